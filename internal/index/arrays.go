package index

import (
	"iter"
	"math/bits"
	"slices"
	"unsafe"
)

// extend lengthens s to at least n with zeros. Unlike append, it overwrites an
// array that it outgrows, which Remove could never reach again. Every array of
// an index grows through it, and is zero beyond its length.
func extend[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:max(n, len(s))]
	}
	room := cap(s) + cap(s)/4
	if cap(s) < 32 {
		room = 2 * cap(s)
	}
	grown := slices.Grow([]T(nil), max(n, room))[:n]
	copy(grown, s)
	clear(s)
	return grown
}

// push is append by way of extend.
func push[T any](s []T, v T) []T {
	if len(s) == cap(s) {
		s = extend(s, len(s)+1)[:len(s)]
	}
	return append(s, v)
}

// held returns the bytes of the array behind s.
func held[T any](s []T) int64 {
	var v T
	return int64(cap(s)) * int64(unsafe.Sizeof(v))
}

// A bitset is a set of slots.
type bitset []uint64

func (b bitset) has(slot uint32) bool { return b[slot/64]>>(slot%64)&1 != 0 }
func (b bitset) add(slot uint32)      { b[slot/64] |= 1 << (slot % 64) }
func (b bitset) drop(slot uint32)     { b[slot/64] &^= 1 << (slot % 64) }

func (b bitset) count() int {
	n := 0
	for _, w := range b {
		n += bits.OnesCount64(w)
	}
	return n
}

// all yields the slots from the highest down. The newest docs mostly come
// first that way.
func (b bitset) all() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for i, w := range slices.Backward(b) {
			for w != 0 {
				top := bits.Len64(w) - 1
				if !yield(uint32(i*64 + top)) {
					return
				}
				w &^= 1 << top
			}
		}
	}
}
