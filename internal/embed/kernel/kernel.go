// Package kernel is the arithmetic of a transformer encoder, in portable Go
// and in assembly that is chosen at run time.
//
// A row's result never depends on the rows beside it, or on its place among
// them. That is what makes a text's vector the same in any batch.
package kernel

// Width divides the length of every row, in and out, of a Dense layer.
const Width = 32

// Lanes is how many numbers Softmax takes at a time.
const Lanes = 8

// A Set is one implementation of every kernel.
type Set struct {
	Name string

	// GELU replaces each x with x·Φ(x). Width divides len(x).
	GELU func(x []float32)
	// AddNorm replaces x with the layer normalisation of x+y. Width divides len(x).
	AddNorm func(x, y, gain, bias []float32, epsilon float32)
	// Softmax works in place. Lanes divides len(x); pad with -Inf.
	Softmax func(x []float32)
	// Mix sets dst[j] to the sum over i of coef[i]·m[i·stride+j], for j < Width
	// and for two rows at once. The two may be the same row.
	Mix func(dst0, dst1 *[Width]float32, coef0, coef1, m []float32, stride int)

	// quantize rounds x, scaled to length quantum, into dst, and returns the
	// factor that scales it back.
	quantize func(dst []int16, x []float32) float32
	// multiply computes a tile of at most tileRows rows.
	multiply func(*tile)
	tileRows int
}

// Sets lists the implementations that this processor can run, fastest first.
func Sets() []*Set { return append(accelerated(), &portable) }
