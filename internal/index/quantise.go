package index

import (
	"encoding/binary"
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

// load puts v in the rotator, and returns its greatest magnitude. That is 0 if
// v has no direction: when it is empty, too long, all zero or not finite.
func (r *rotator) load(v []float32) float32 {
	if len(v) == 0 || len(v) > maxDims {
		return 0
	}
	if width := padded(len(v)); len(r.a) != width {
		r.wipe()
		r.a, r.b = make([]float32, width), make([]float32, width)
	}
	clear(r.a[copy(r.a, v):])
	top := math.Float32frombits(cpu.largest(r.a))
	if !(top <= math.MaxFloat32) {
		return 0
	}
	const tiny = 0x1p-100 // dividing by less may overflow
	if top < tiny {
		for i := range r.a {
			r.a[i] /= tiny
		}
		top /= tiny
	}
	return top
}

// encode quantises v, and returns the zero code if v has no direction.
func (r *rotator) encode(v []float32) code {
	top := r.load(v)
	if top == 0 {
		return code{}
	}
	c := code{dims: len(v), row: make([]int8, len(r.a)), signs: make([]byte, len(r.a)/8)}
	c.scale = float32(1 / math.Sqrt(float64(cpu.round(r.a, math.MaxInt8/top, c.row))))
	cpu.signs(r.rotate(), c.signs)
	return c
}

func sign(f float32) uint32 { return math.Float32bits(f) >> 31 }

// A rotator applies one fixed pseudo-random rotation, up to scale. It spreads
// any vector evenly over the dimensions, so that signs say as much of a sparse
// or all-positive vector as of any other, and their error is known.
type rotator struct{ a, b []float32 }

// flips holds random signs. Each pass of a rotation starts further on in them.
var flips = func() (f [maxDims + 4*64]float32) {
	random := rand.NewPCG(1, 2)
	for i := range f {
		f[i] = float32(random.Uint64()>>63)*2 - 1
	}
	return f
}()

// rotate mixes what was loaded until each dimension has reached every other.
func (r *rotator) rotate() []float32 {
	for pass, reach := 0, 1; reach < len(r.a); pass, reach = pass+1, reach*8 {
		cpu.mix(r.a, flips[64*pass:][:len(r.a)], r.b)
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

const eachByte = 0x0101010101010101

// signBit has, for each bit of a nibble, a byte for each of the 16 nibbles that
// is 1 where that bit is set.
var signBit = [4][2]uint64{
	{0x0100010001000100, 0x0100010001000100},
	{0x0101000001010000, 0x0101000001010000},
	{0x0101010100000000, 0x0101010100000000},
	{0, eachByte},
}

// newProbe returns nil if v has no direction.
func newProbe(v []float32) *probe {
	var r rotator
	if r.load(v) == 0 {
		return nil
	}
	width := padded(len(v))
	p := &probe{dims: len(v), row: make([]int16, width), tables: make([]byte, 4*width)}
	var squares float64
	for _, f := range v {
		squares += float64(f) * float64(f)
	}
	step := math.MaxInt16 / math.Sqrt(squares)
	squares = 0
	for i, f := range v {
		n := math.RoundToEven(float64(f) * step)
		p.row[i], r.a[i] = int16(n), float32(n)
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
		weight := uint64(abs(i)*step + 0.5)
		for half, agrees := range signBit[i%4] {
			if sign(f) == 0 {
				agrees ^= eachByte
			}
			entries := p.tables[i/4*16+half*8:]
			binary.LittleEndian.PutUint64(entries, binary.LittleEndian.Uint64(entries)+weight*agrees)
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
