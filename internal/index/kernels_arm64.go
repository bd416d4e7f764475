//go:build !purego

package index

// accelerated returns the kernels in assembly. Every arm64 processor has NEON.
func accelerated() []kernels {
	neon := portable
	neon.name, neon.estimate = "neon", estimateNEON
	return []kernels{neon}
}

//go:noescape
func estimateNEON(signs, tables []byte, out []uint16)

func prefetch([]int8) {}
