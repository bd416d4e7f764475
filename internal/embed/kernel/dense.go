package kernel

import (
	"runtime"
	"slices"
	"sync/atomic"
)

// quantum is the Euclidean length of a quantised row. Each element then fits
// in 16 bits and, by the Cauchy-Schwarz inequality, each partial sum of a dot
// product fits in 32, so products are exact in any order. Eight bits would be
// faster, but move all-MiniLM-L6-v2's vectors to a cosine of 0.996 or worse.
const quantum = 32000

// tiny keeps a row of zeros from being divided by zero.
const tiny = 1e-30

// rowStep divides the number of rows in a tile.
const rowStep = 4

// PadRows returns how many rows the output of Apply must have room for.
func PadRows(rows int) int { return (rows + rowStep - 1) / rowStep * rowStep }

// Dense is a fully connected layer with 16-bit weights.
type Dense struct {
	set     *Set
	in, out int
	// weights holds a panel for each Width outputs, as [in/2][Width][2]int16,
	// which is the order in which a tile reads them.
	weights     []int16
	scale, bias []float32
}

// NewDense returns a layer whose weights are all zero.
func (s *Set) NewDense(in, out int) *Dense {
	return &Dense{s, in, out, make([]int16, in*out), make([]float32, out), make([]float32, out)}
}

// SetPanel gives the Width outputs from first on their weights, one row an
// output, and their biases, all multiplied by factor.
func (d *Dense) SetPanel(first int, weights, bias []float32, factor float32) {
	panel := d.weights[first*d.in:][:Width*d.in]
	row := make([]int16, d.in)
	for j := range Width {
		d.scale[first+j] = factor * d.set.quantize(row, weights[j*d.in:][:d.in])
		d.bias[first+j] = factor * bias[j]
		for k := 0; k < len(row); k += 2 {
			*(*[2]int16)(panel[k*Width+2*j:]) = [2]int16(row[k:])
		}
	}
}

// Scratch is the working memory of Apply. The zero value is ready to use.
type Scratch struct {
	rows  []int16
	scale []float32
	tile  tile

	partner *partner
}

// A tile is the product of a few rows with one panel. Assembly reads its
// fields, and relies on Apply to have checked the slices' bounds.
type tile struct {
	rows, in, out int
	dst           []float32 // rows of Width, out apart
	src           []int16   // rows of in
	srcScale      []float32
	panel         []int16
	scale, bias   *[Width]float32
	// A tile prefetches its share of the next panel, step bytes for each pair
	// of inputs, so that memory is read while the multipliers are busy.
	ahead *int16
	step  int
}

// Apply computes a row of dst from each row of src. It also overwrites the
// rows of dst that PadRows adds. src and dst may overlap.
func (d *Dense) Apply(dst, src []float32, s *Scratch) {
	rows := len(src) / d.in
	padded := PadRows(rows)
	s.rows = slices.Grow(s.rows[:0], padded*d.in)[:padded*d.in]
	s.scale = slices.Grow(s.scale[:0], padded)[:padded]
	for r := range rows {
		s.scale[r] = d.set.quantize(s.rows[r*d.in:][:d.in], src[r*d.in:][:d.in])
	}
	clear(s.rows[rows*d.in:])

	p := &product{Dense: d, dst: dst, rows: s.rows, rowScale: s.scale}
	p.unclaimed.Store(int32(d.out / Width))
	p.unfinished.Store(int32(d.out / Width))
	if s.partner != nil {
		s.partner.offer.Store(p)
	}
	p.work(&s.tile, 0, Width)
	for p.unfinished.Load() > 0 {
		runtime.Gosched()
	}
}

// A product is one call of Apply. Two goroutines can share it, one from each end of the panels.
type product struct {
	*Dense
	dst      []float32
	rows     []int16
	rowScale []float32

	unclaimed, unfinished atomic.Int32 // panels
}

// work multiplies by the panel at first, and by each a stride further, while any is unclaimed.
func (p *product) work(t *tile, first, stride int) {
	padded, size := len(p.rowScale), Width*p.in
	tiles := (padded + p.set.tileRows - 1) / p.set.tileRows
	t.in, t.out, t.step = p.in, p.out, (4*Width+tiles-1)/tiles
	for ; p.unclaimed.Add(-1) >= 0; first += stride {
		t.panel = p.weights[first*p.in:][:size]
		t.scale, t.bias = (*[Width]float32)(p.scale[first:]), (*[Width]float32)(p.bias[first:])
		next := p.weights[min(max(first+stride, 0), p.out-Width)*p.in:]
		for i := range tiles {
			r := i * p.set.tileRows
			t.rows = min(p.set.tileRows, padded-r)
			t.dst = p.dst[r*p.out : (r+t.rows)*p.out][first:]
			t.src, t.srcScale = p.rows[r*p.in:], p.rowScale[r:]
			t.ahead = &next[i*size/tiles]
			p.set.multiply(t)
		}
		p.unfinished.Add(-1)
	}
}
