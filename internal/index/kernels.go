package index

// kernels are the inner loops of a vector search. They work in integers, so
// every set of them gives the same answers to the bit.
type kernels struct {
	name string
	// estimate sums, for each slot of whole blocks of signs, the entries of
	// the tables that its signs select.
	estimate func(signs, tables []byte, out []uint16)
	// atLeast sets a bit of out for each value that reaches the floor. There
	// are 64 values to a word of out.
	atLeast func(values []uint16, floor uint16, out []uint64)
	// dot multiplies rows of the same padded length.
	dot func(a []int16, b []int8) int32
}

// cpu is the fastest set that this processor runs.
var cpu = append(accelerated(), portable)[0]

var portable = kernels{"portable", estimatePortable, atLeastPortable, dotPortable}

// estimatePortable joins each pair of tables into one for a whole byte, and
// takes eight bytes of a slot in one step.
func estimatePortable(signs, tables []byte, out []uint16) {
	clear(out)
	size := len(tables) / 32 * blockSlots
	var joined [8][256]uint8
	for column := 0; column < len(tables)/32; column += 8 {
		for i := range joined {
			pair := (*[32]byte)(tables[(column+i)*32:])
			for b := range 256 {
				joined[i][b] = pair[b&15] + pair[16+b>>4]
			}
		}
		for b := range len(out) / blockSlots {
			in := (*[8 * blockSlots]byte)(signs[b*size+column*blockSlots:])
			sums := (*[blockSlots]uint16)(out[b*blockSlots:])
			for i := range blockSlots {
				sums[(i>>1|i<<5)&63] += uint16(joined[0][in[i]]) + uint16(joined[1][in[i+64]]) +
					uint16(joined[2][in[i+128]]) + uint16(joined[3][in[i+192]]) +
					uint16(joined[4][in[i+256]]) + uint16(joined[5][in[i+320]]) +
					uint16(joined[6][in[i+384]]) + uint16(joined[7][in[i+448]])
			}
		}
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
