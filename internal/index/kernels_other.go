//go:build !(amd64 || arm64) || purego

package index

func accelerated() []kernels { return nil }

func prefetch([]int8) {}
