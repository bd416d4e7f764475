package index

import (
	"encoding/binary"
	"math"
)

// kernels are the inner loops of vector search. Every set of them gives the
// same answers to the bit. A vector given to one has its padded length.
type kernels struct {
	name string
	// estimate sums, for each slot of whole blocks of signs, the entries of
	// the tables that its signs select.
	estimate func(signs, tables []byte, out []uint16)
	// atLeast sets a bit of out for each value that reaches the floor. There
	// are 64 values to a word of out.
	atLeast func(values []uint16, floor uint16, out []uint64)
	dot     func(a []int16, b []int8) int32

	// largest returns the bits of the greatest magnitude, taking NaN as greatest.
	largest func(v []float32) uint32
	// round scales v and rounds it, both in place and into row, and returns
	// the sum of its squares.
	round func(v []float32, scale float32, row []int8) int32
	// mix multiplies v by flips and cuts it in eight. The Hadamard transform
	// of the i-th number of each eighth becomes the i-th eight numbers of out.
	mix func(v, flips, out []float32)
	// signs packs the sign bits of v.
	signs func(v []float32, out []byte)
}

// cpu is the fastest set that this processor runs.
var cpu = append(accelerated(), portable)[0]

var portable = kernels{
	"portable", estimatePortable, atLeastPortable, dotPortable,
	largestPortable, roundPortable, mixPortable, signsPortable,
}

// estimatePortable joins each pair of tables into one for a whole byte, and
// takes eight bytes of a slot in one step.
func estimatePortable(signs, tables []byte, out []uint16) {
	clear(out)
	size := len(tables) / 32 * blockSlots
	var joined [8][256]uint8
	for column := 0; column < len(tables)/32; column += 8 {
		for i := range joined {
			t := tables[(column+i)*32:][:32]
			low, high := binary.LittleEndian.Uint64(t), binary.LittleEndian.Uint64(t[8:])
			for j, entry := range t[16:] {
				binary.LittleEndian.PutUint64(joined[i][16*j:], low+uint64(entry)*eachByte)
				binary.LittleEndian.PutUint64(joined[i][16*j+8:], high+uint64(entry)*eachByte)
			}
		}
		for b := range len(out) / blockSlots {
			addColumns((*[blockSlots]uint16)(out[b*blockSlots:]), (*[8 * blockSlots]byte)(signs[b*size+column*blockSlots:]), &joined)
		}
	}
}

func addColumns(sums *[blockSlots]uint16, in *[8 * blockSlots]byte, t *[8][256]uint8) {
	for i := range blockSlots {
		sums[(i>>1|i<<5)&63] += uint16(t[0][in[i]]) + uint16(t[1][in[i+64]]) + uint16(t[2][in[i+128]]) + uint16(t[3][in[i+192]]) +
			uint16(t[4][in[i+256]]) + uint16(t[5][in[i+320]]) + uint16(t[6][in[i+384]]) + uint16(t[7][in[i+448]])
	}
}

func atLeastPortable(values []uint16, floor uint16, out []uint64) {
	for i := range out {
		var word uint64
		for j, v := range (*[64]uint16)(values[i*64:]) {
			if v >= floor {
				word |= 1 << j
			}
		}
		out[i] = word
	}
}

func dotPortable(a []int16, b []int8) int32 {
	var sum int32
	for i := 0; i < len(a); i += 4 {
		x, y := (*[4]int16)(a[i:]), (*[4]int8)(b[i:])
		sum += int32(x[0])*int32(y[0]) + int32(x[1])*int32(y[1]) + int32(x[2])*int32(y[2]) + int32(x[3])*int32(y[3])
	}
	return sum
}

func largestPortable(v []float32) (top uint32) {
	for _, f := range v {
		top = max(top, math.Float32bits(f)&^(1<<31))
	}
	return top
}

func roundPortable(v []float32, scale float32, row []int8) (squares int32) {
	const whole = 3 << 22 // a float32 this large has no fraction
	for i, f := range v {
		n := int32(float32(float32(f*scale)+whole)) - whole
		v[i], row[i] = float32(n), int8(n)
		squares += n * n
	}
	return squares
}

func mixPortable(v, flips, out []float32) {
	n := len(v) / 8
	for i := range n {
		at := func(eighth int) float32 { return v[eighth*n+i] * flips[eighth*n+i] }
		a, b, c, d, e, f, g, h := at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)
		a, b, c, d, e, f, g, h = a+b, a-b, c+d, c-d, e+f, e-f, g+h, g-h
		a, b, c, d, e, f, g, h = a+c, b+d, a-c, b-d, e+g, f+h, e-g, f-h
		o := (*[8]float32)(out[8*i:])
		o[0], o[1], o[2], o[3], o[4], o[5], o[6], o[7] = a+e, b+f, c+g, d+h, a-e, b-f, c-g, d-h
	}
}

func signsPortable(v []float32, out []byte) {
	for i := range out {
		f := (*[8]float32)(v[8*i:])
		out[i] = byte(sign(f[0]) | sign(f[1])<<1 | sign(f[2])<<2 | sign(f[3])<<3 |
			sign(f[4])<<4 | sign(f[5])<<5 | sign(f[6])<<6 | sign(f[7])<<7)
	}
}
