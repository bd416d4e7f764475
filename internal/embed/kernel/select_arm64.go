package kernel

// NEON is part of every arm64 processor.
func accelerated() []*Set {
	neon := portable
	neon.Name, neon.multiply, neon.Mix = "neon", multiplyNEON, mixNEON
	return []*Set{&neon}
}

func multiplyNEON(t *tile) {
	var sums [rowStep][Width]int32
	sumsNEON(&sums, t)
	for row := range sums {
		for j, sum := range &sums[row] {
			t.store(row, j, sum)
		}
	}
}

//go:noescape
func sumsNEON(sums *[rowStep][Width]int32, t *tile)

//go:noescape
func mixNEON(dst0, dst1 *[Width]float32, coef0, coef1, m []float32, stride int)
