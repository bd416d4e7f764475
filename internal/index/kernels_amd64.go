//go:build !purego

package index

import features "golang.org/x/sys/cpu"

// accelerated returns the kernels in assembly that this processor runs,
// fastest first.
func accelerated() (sets []kernels) {
	if !features.X86.HasAVX2 {
		return nil
	}
	if features.X86.HasAVX512F && features.X86.HasAVX512BW {
		sets = append(sets, kernels{"avx512", estimateAVX512, atLeastAVX2, dotAVX2})
	}
	return append(sets, kernels{"avx2", estimateAVX2, atLeastAVX2, dotAVX2})
}

//go:noescape
func estimateAVX512(signs, tables []byte, out []uint16)

//go:noescape
func estimateAVX2(signs, tables []byte, out []uint16)

//go:noescape
func atLeastAVX2(values []uint16, floor uint16, out []uint64)

//go:noescape
func dotAVX2(a []int16, b []int8) int32

// prefetch starts to bring a row into the cache.
//
//go:noescape
func prefetch(row []int8)
