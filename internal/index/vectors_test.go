package index

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"testing"
)

func cosine(a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	return ab / math.Sqrt(aa*bb)
}

func TestKernelsMatchScalarReference(t *testing.T) {
	random := newRandom(1)
	for _, dims := range []int{1, 64, 65, 384, 1000, 1536, maxDims} {
		c := newCorpus(1, 1)
		query := c.near(make([]float32, dims), 1)
		p := newProbe(query)
		var v vectors
		var r rotator
		var codes []code
		for slot := range uint32(3 * blockSlots) {
			vector := c.near(make([]float32, dims), 1)
			if slot == 70 {
				vector = query // gives the highest sums
			}
			codes = append(codes, r.encode(vector))
			v.put(slot, codes[slot])
		}
		for _, k := range append(accelerated(), portable) {
			estimates := make([]uint16, len(codes))
			k.estimate(v.pages[0].signs, p.tables, estimates)
			for slot, code := range codes {
				var estimate, dot int
				for i, b := range code.signs {
					estimate += int(p.tables[32*i+int(b&15)]) + int(p.tables[32*i+16+int(b>>4)])
				}
				for i := range code.row {
					dot += int(code.row[i]) * int(p.row[i])
				}
				if got := k.dot(p.row, v.row(uint32(slot))); int(estimates[slot]) != estimate || int(got) != dot {
					t.Fatalf("%s, %d dimensions, slot %d: estimate %d and dot %d, want %d and %d",
						k.name, dims, slot, estimates[slot], got, estimate, dot)
				}
			}

			for i := range estimates {
				estimates[i] = uint16(random.Uint32())
			}
			for _, floor := range []uint16{0, 1, estimates[5], math.MaxInt16 + 1, math.MaxUint16} {
				reached := bitset{1, 2, 3}
				k.atLeast(estimates, floor, reached)
				for i, e := range estimates {
					if reached.has(uint32(i)) != (e >= floor) {
						t.Fatalf("%s is wrong about %d at floor %d", k.name, e, floor)
					}
				}
			}
		}
	}
}

func TestKernelsEncodeAlike(t *testing.T) {
	defer func(k kernels) { cpu = k }(cpu)
	c := newCorpus(1, 1)
	for _, dims := range []int{1, 7, 64, 384, 1000, maxDims} {
		for range 10 {
			v := c.near(make([]float32, dims), math.Pow(10, float64(c.IntN(70)-35)))
			cpu = portable
			want := new(rotator).encode(v)
			top := float64(max(slices.Max(v), -slices.Min(v)))
			for i, f := range v {
				if exact := float64(f) * 127 / top; math.Abs(float64(want.row[i])-exact) > 0.5001 {
					t.Fatalf("%v became %d", exact, want.row[i])
				}
			}
			for _, cpu = range accelerated() {
				if got := new(rotator).encode(v); !reflect.DeepEqual(got, want) {
					t.Fatalf("%s gives %v, want %v", cpu.name, got, want)
				}
			}

			var r rotator
			w := c.near(v, 1)
			r.load(v)
			a := slices.Clone(r.rotate())
			r.load(w)
			if before, after := cosine(v, w), cosine(a, r.rotate()); math.Abs(before-after) > 1e-4 {
				t.Fatalf("rotation changed a cosine from %v to %v", before, after)
			}
		}
	}
}

func TestScanFindsTheExactTopTen(t *testing.T) {
	shapes := map[string]func(c *corpus) []float32{
		"clustered": (*corpus).vector,
		"random":    func(c *corpus) []float32 { return c.near(make([]float32, 100), 1) },
		"three":     func(c *corpus) []float32 { return c.near(make([]float32, 3), 1) },
		"positive": func(c *corpus) []float32 {
			v := c.vector()
			for i := range v {
				v[i] = float32(math.Abs(float64(v[i])))
			}
			return v
		},
		"sparse": func(c *corpus) []float32 {
			v := make([]float32, 256)
			for range 6 {
				v[c.IntN(len(v))] = c.Float32()
			}
			return v
		},
	}
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			c := newCorpus(2, 192)
			docs := make([]Doc, 4000)
			for i := range docs {
				docs[i] = Doc{Pos: uint32(i), Vector: shape(c)}
			}
			x := indexOf(docs...)
			const queries = 50
			var found float64
			for range queries {
				query := shape(c)
				exact := make([]float64, len(docs))
				for i, d := range docs {
					exact[i] = cosine(query, d.Vector)
				}
				tenth := slices.SortedFunc(slices.Values(exact), func(a, b float64) int { return cmp.Compare(b, a) })[9]
				for _, h := range Search(Query{Vector: query, Limit: 10}, x) {
					if math.Abs(h.Score-exact[h.Pos]) > 0.005 || h.Parts != (Parts{Vector: h.Score}) {
						t.Fatalf("got %+v at a cosine of %v", h, exact[h.Pos])
					}
					if exact[h.Pos] >= tenth-0.0005 {
						found++
					}
				}
			}
			if share := found / queries / 10; share < 0.98 {
				t.Errorf("found %.3f of the exact top 10", share)
			}
		})
	}
}

func TestVectorsWithNoDirectionAreAbsent(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for _, v := range [][]float32{{}, {0, 0}, {1, nan}, {inf, 1}, slices.Repeat([]float32{1}, maxDims+1)} {
		x := indexOf(Doc{Pos: 1, Text: "tea", Vector: v}, Doc{Pos: 2, Vector: []float32{3e38, -1e-40}})
		expect(t, Search(Query{Vector: []float32{1e-40, 0}, Limit: 5}, x), 2)
		expect(t, Search(Query{Vector: v, Limit: 5}, x))
		expect(t, Search(Query{Text: "tea", Vector: v, Limit: 5}, x), 1)
	}
}

func TestVectorLength(t *testing.T) {
	two, three := []float32{1, 2}, []float32{1, 2, 3}
	x := indexOf(Doc{Pos: 1, Text: "tea", Vector: two}, Doc{Pos: 2, Vector: two})
	expect(t, Search(Query{Vector: three, Limit: 5}, x))
	if got, want := Search(Query{Text: "tea", Vector: three, Limit: 5}, x), ask(x, "tea"); !slices.Equal(got, want) {
		t.Errorf("a vector of another length changed %v to %v", want, got)
	}
	x.Put(Doc{Pos: 1, Vector: three}, Doc{Pos: 2, Vector: three})
	expect(t, Search(Query{Vector: three, Limit: 5}, x), 1, 2)
	expect(t, Search(Query{Vector: two, Limit: 5}, x))
}

func TestVectorsWithGapsBetweenThem(t *testing.T) {
	c := newCorpus(3, 64)
	docs := c.docs(0, 3*pageSlots)
	for i := 10; i < 2*pageSlots; i++ {
		docs[i].Vector = nil
	}
	x := indexOf(docs...)
	for _, pos := range []uint32{3, 2*pageSlots + 3} {
		expect(t, Search(Query{Vector: docs[pos].Vector, Limit: 1}, x), pos)
	}
	if got := len(Search(Query{Vector: c.vector(), Limit: math.MaxInt}, x)); got != pageSlots+10 {
		t.Errorf("got %d hits with no limit", got)
	}
}

func TestScanOnSeveralCores(t *testing.T) {
	c := newCorpus(11, 1)
	var v vectors
	var r rotator
	var probes []*probe
	const pages = 25 // of the longest vectors, enough for two shares
	for page := range uint32(pages) {
		vector := c.near(make([]float32, maxDims), 1)
		v.put(page*pageSlots+7, r.encode(vector))
		probes = append(probes, newProbe(vector))
	}
	for page, p := range probes {
		estimates := make([]uint16, pages*pageSlots)
		v.estimate(p, v.present, estimates)
		if got := slices.Index(estimates, slices.Max(estimates)); got != page*pageSlots+7 {
			t.Errorf("the vector of page %d is nearest to slot %d", page, got)
		}
	}
}
