package kernel

import (
	"math"

	"golang.org/x/sys/cpu"
)

func accelerated() []*Set {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	avx2 := Set{
		Name:     "avx2",
		GELU:     geluAVX2,
		AddNorm:  addNormAVX2,
		Softmax:  softmaxAVX2,
		Mix:      mixAVX2,
		quantize: quantizeAVX2,
		multiply: multiplyAVX2,
		tileRows: rowStep,
	}
	if !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512VNNI {
		return []*Set{&avx2}
	}
	vnni := avx2
	vnni.Name, vnni.multiply, vnni.tileRows = "avx512vnni", multiplyVNNI, 3*rowStep
	return []*Set{&vnni, &avx2}
}

// floats holds the constants that the assembly broadcasts.
type floats struct { //nolint:unused // read by assembly
	quantum, tiny, half, one, geluLimit, log2E, exp2Floor float32
}

var constants = floats{quantum, tiny, 0.5, 1, geluLimit, math.Log2E, exp2Floor} //nolint:unused // read by assembly

//go:noescape
func multiplyVNNI(t *tile)

//go:noescape
func multiplyAVX2(t *tile)

//go:noescape
func quantizeAVX2(dst []int16, x []float32) float32

//go:noescape
func geluAVX2(x []float32)

//go:noescape
func addNormAVX2(x, y, gain, bias []float32, epsilon float32)

//go:noescape
func softmaxAVX2(x []float32)

//go:noescape
func mixAVX2(dst0, dst1 *[Width]float32, coef0, coef1, m []float32, stride int)
