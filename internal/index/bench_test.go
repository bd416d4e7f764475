package index

import (
	"runtime"
	"strconv"
	"testing"
)

func heapBytes() int64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// bySize runs a benchmark on indexes of several sizes.
func bySize(b *testing.B, run func(b *testing.B, c *corpus, x *Index, n int)) {
	for _, n := range []int{10_000, 20_000, 100_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			c, x := newCorpus(1, 384), New()
			for from := 0; from < n; from += 2000 {
				x.Put(c.docs(from, 2000)...)
			}
			run(b, c, x, n)
		})
	}
}

func BenchmarkSearch(b *testing.B) {
	bySize(b, func(b *testing.B, c *corpus, x *Index, _ int) {
		for _, mode := range []string{"keyword", "vector", "hybrid", "filtered"} {
			queries := make([]Query, 500)
			for i := range queries {
				q := Query{Limit: 10}
				if mode != "vector" {
					q.Text = speakers[i%len(speakers)] + " " + c.text(8)
				}
				if mode != "keyword" {
					q.Vector = c.vector()
				}
				if mode == "filtered" {
					q.Filter.All = []Label{NewLabel("tag", "3")}
				}
				queries[i] = q
			}
			b.Run(mode, func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					Search(queries[i%len(queries)], x)
				}
			})
		}
	})
}

func BenchmarkList(b *testing.B) {
	bySize(b, func(b *testing.B, _ *corpus, x *Index, _ int) {
		for name, label := range map[string]Label{"name": NewLabel("name", "77"), "all": NewLabel("kind", "message")} {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					x.List(Filter{All: []Label{label}}, nil, 50)
				}
			})
		}
	})
}

// BenchmarkReplace times a removal and the Put that fills its place.
func BenchmarkReplace(b *testing.B) {
	bySize(b, func(b *testing.B, c *corpus, x *Index, n int) {
		docs := c.docs(0, 1000)
		for i := 0; b.Loop(); i++ {
			d := docs[i%len(docs)]
			d.Pos = uint32(c.IntN(n))
			x.Remove(d.Pos)
			x.Put(d)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	docs := newCorpus(1, 384).docs(0, 100_000)
	before := heapBytes()
	var x *Index
	for b.Loop() {
		x = indexOf(docs...)
	}
	b.ReportMetric(float64(heapBytes()-before)/float64(len(docs)), "B/doc")
	runtime.KeepAlive(x)
	runtime.KeepAlive(docs)
}

func BenchmarkEstimate(b *testing.B) {
	p := newProbe(newCorpus(1, 384).vector())
	signs, out := make([]byte, pageSlots*384/8), make([]uint16, pageSlots)
	for _, k := range append(accelerated(), portable) {
		b.Run(k.name, func(b *testing.B) {
			for b.Loop() {
				k.estimate(signs, p.tables, out)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/pageSlots, "ns/vector")
		})
	}
}
