package index

import (
	"math"
	"math/rand/v2"
)

// maxDims is the longest vector. Up to it, an estimate fits in 16 bits.
const maxDims = 4096

// padded rounds a vector's length up to what the kernels take in one step.
func padded(dims int) int { return (dims + 63) &^ 63 }

// A code is a vector quantised by itself alone, twice over: to a byte a
// dimension for scoring, and to a bit a dimension for scanning.
type code struct {
	dims  int
	row   []int8  // padded
	scale float32 // 1 over the length of row
	signs []byte  // of the rotated vector
}

// largest returns the greatest magnitude in v, or 0 if v has no direction:
// when it is empty, too long, all zero or not finite.
func largest(v []float32) float64 {
	var top uint32
	for _, f := range v {
		top = max(top, math.Float32bits(f)&^(1<<31))
	}
	if len(v) > maxDims || top > math.Float32bits(math.MaxFloat32) {
		return 0
	}
	return float64(math.Float32frombits(top))
}

// encode quantises v, and returns the zero code if v has no direction.
func (r *rotator) encode(v []float32) code {
	top := largest(v)
	if top == 0 {
		return code{}
	}
	width := padded(len(v))
	c := code{dims: len(v), row: make([]int8, width), signs: make([]byte, width/8)}
	in := r.input(width)
	step, squares := 127/top, 0
	for i, f := range v {
		n := int(float64(f)*step+128.5) - 128 // positive when cut, so it rounds
		c.row[i], in[i] = int8(n), float32(n)
		squares += n * n
	}
	c.scale = float32(1 / math.Sqrt(float64(squares)))
	out := r.rotate()
	for i := range c.signs {
		f := (*[8]float32)(out[8*i:])
		c.signs[i] = byte(sign(f[0]) | sign(f[1])<<1 | sign(f[2])<<2 | sign(f[3])<<3 |
			sign(f[4])<<4 | sign(f[5])<<5 | sign(f[6])<<6 | sign(f[7])<<7)
	}
	return c
}

func sign(f float32) uint32 { return math.Float32bits(f) >> 31 }

// A rotator applies one fixed pseudo-random rotation, up to scale. It spreads
// any vector evenly over the dimensions, so that signs say as much of a sparse
// or all-positive vector as of any other, and their error is known.
type rotator struct{ a, b []float32 }

// flips holds random signs. Each pass of a rotation starts one further on.
var flips = func() (f [maxDims/8 + 8][8]float32) {
	random := rand.NewPCG(1, 2)
	for i := range f {
		for j := range f[i] {
			f[i][j] = float32(random.Uint64()>>63)*2 - 1
		}
	}
	return f
}()

// input returns zeros, for the caller to fill with what is to be rotated.
func (r *rotator) input(width int) []float32 {
	if len(r.a) != width {
		r.wipe()
		r.a, r.b = make([]float32, width), make([]float32, width)
	}
	clear(r.a)
	return r.a
}

// rotate repeats a pass of random signs, 8-point Hadamard transforms and a
// shuffle until each dimension has reached every other.
func (r *rotator) rotate() []float32 {
	n := len(r.a) / 8
	for pass, reach := 0, 1; reach < len(r.a); pass, reach = pass+1, reach*8 {
		in := r.a
		in0, in1, in2, in3 := in[:n], in[n:][:n], in[2*n:][:n], in[3*n:][:n]
		in4, in5, in6, in7 := in[4*n:][:n], in[5*n:][:n], in[6*n:][:n], in[7*n:][:n]
		signs := flips[pass:][:n]
		for i := range n {
			s := &signs[i]
			a, b, c, d := in0[i]*s[0], in1[i]*s[1], in2[i]*s[2], in3[i]*s[3]
			e, f, g, h := in4[i]*s[4], in5[i]*s[5], in6[i]*s[6], in7[i]*s[7]
			a, b, c, d, e, f, g, h = a+b, a-b, c+d, c-d, e+f, e-f, g+h, g-h
			a, b, c, d, e, f, g, h = a+c, b+d, a-c, b-d, e+g, f+h, e-g, f-h
			o := (*[8]float32)(r.b[8*i:])
			o[0], o[1], o[2], o[3], o[4], o[5], o[6], o[7] = a+e, b+f, c+g, d+h, a-e, b-f, c-g, d-h
		}
		r.a, r.b = r.b, r.a
	}
	return r.a
}

func (r *rotator) wipe() {
	clear(r.a)
	clear(r.b)
}

// A probe is a query's vector, made ready for both kinds of code.
type probe struct {
	dims  int
	row   []int16 // padded
	scale float64 // 1 over the length of row

	// The rotated vector is rounded to whole weights. An estimate is the sum
	// of the weights of the dimensions where a code has the same sign. For each
	// four dimensions, tables has that sum for each of the 16 sets of signs.
	tables      []byte
	zero, slope float64 // on average, an estimate is zero + slope × cosine
}

// newProbe returns nil if v has no direction.
func newProbe(v []float32) *probe {
	if largest(v) == 0 {
		return nil
	}
	width := padded(len(v))
	p := &probe{dims: len(v), row: make([]int16, width), tables: make([]byte, 4*width)}
	var squares float64
	for _, f := range v {
		squares += float64(f) * float64(f)
	}
	var r rotator
	in := r.input(width)
	step := math.MaxInt16 / math.Sqrt(squares)
	squares = 0
	for i, f := range v {
		n := math.RoundToEven(float64(f) * step)
		p.row[i], in[i] = int16(n), float32(n)
		squares += n * n
	}
	p.scale = 1 / math.Sqrt(squares)

	out := r.rotate()
	abs := func(i int) float64 { return math.Abs(float64(out[i])) }
	var top float64
	for i := 0; i < width; i += 4 {
		top = max(top, abs(i)+abs(i+1)+abs(i+2)+abs(i+3))
	}
	// Two entries must sum within a byte, and all within 16 bits. Rounding can
	// add 2 to an entry.
	step = float64(min(127, math.MaxUint16/(width/4))-2) / top
	squares = 0
	for i, f := range out {
		weight := byte(abs(i)*step + 0.5)
		table := (*[16]byte)(p.tables[i/4*16:])
		for signs := range uint32(16) {
			table[signs] += weight & byte((signs>>(i%4)^sign(f))&1-1)
		}
		p.zero += float64(weight) / 2
		squares += float64(weight) * float64(weight)
	}
	p.slope = math.Sqrt(squares*float64(width)*2/math.Pi) / 2
	return p
}

// floor returns the estimate that a vector at the given cosine reaches 49
// times in 50. The variance is that of the signs of a normal vector.
func (p *probe) floor(cosine float64) uint16 {
	const deviations = 2
	c2 := min(cosine*cosine, 1)
	variance := ((math.Pi/2-1)*(1-c2) + (math.Pi-3)/2*c2) / float64(len(p.row))
	return uint16(max(0, p.zero+p.slope*(cosine-deviations*math.Sqrt(variance))))
}
