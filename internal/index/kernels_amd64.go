//go:build !purego

package index

import features "golang.org/x/sys/cpu"

// accelerated returns the kernels in assembly that this processor runs,
// fastest first.
func accelerated() (sets []kernels) {
	if !features.X86.HasAVX2 {
		return nil
	}
	avx2 := kernels{"avx2", estimateAVX2, atLeastAVX2, dotAVX2, largestAVX2, roundAVX2, mixAVX2, signsAVX2}
	if features.X86.HasAVX512F && features.X86.HasAVX512BW {
		avx512 := avx2
		avx512.name, avx512.estimate = "avx512", estimateAVX512
		sets = append(sets, avx512)
	}
	return append(sets, avx2)
}

//go:noescape
func estimateAVX512(signs, tables []byte, out []uint16)

//go:noescape
func estimateAVX2(signs, tables []byte, out []uint16)

//go:noescape
func atLeastAVX2(values []uint16, floor uint16, out []uint64)

//go:noescape
func dotAVX2(a []int16, b []int8) int32

//go:noescape
func largestAVX2(v []float32) uint32

//go:noescape
func roundAVX2(v []float32, scale float32, row []int8) int32

//go:noescape
func mixAVX2(v, flips, out []float32)

//go:noescape
func signsAVX2(v []float32, out []byte)

// prefetch starts to bring a row into the cache.
//
//go:noescape
func prefetch(row []int8)
