// Package index finds the memories of a space by keyword, vector and label.
// An index exists only in RAM.
package index

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"sync"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// A Label is a keyed hash of a fact that filters can ask for.
type Label uint64

var seed = maphash.MakeSeed()

// NewLabel returns the label for a value of a field.
func NewLabel(field, value string) Label {
	return Label(maphash.Comparable(seed, [2]string{field, value}))
}

// A Doc is what the index is told of a memory.
type Doc struct {
	Pos                   uint32
	Hidden                bool
	Text, Speaker, Thread string
	OccurredAt, ExpiresAt int64
	Labels                []Label
	Vector                []float32
}

// A Filter selects docs.
type Filter struct {
	All          []Label
	Any          [][]Label
	Since, Until *int64
}

// An Entry is a doc's place in time.
type Entry struct {
	OccurredAt int64
	Pos        uint32
}

// A Query asks for the best docs.
type Query struct {
	Text   string
	Vector []float32
	Filter Filter
	Now    int64
	Limit  int
}

// A Hit is a doc that a search found.
type Hit struct {
	Index int
	Pos   uint32
	Score float64
	Parts Parts
}

// Parts sum to a score.
type Parts struct{ Keyword, Vector, Neighbours, Speaker, Date float64 }

type doc struct {
	Doc
	terms []uint64
}

// An Index holds one space. It is safe for concurrent use.
type Index struct {
	mu   sync.RWMutex
	docs map[uint32]*doc
}

// New returns an empty index.
func New() *Index { return &Index{docs: map[uint32]*doc{}} }

func terms(text string) (out []uint64) {
	for _, w := range Words(text) {
		env := snowballstem.NewEnv(w)
		english.Stem(env)
		out = append(out, maphash.String(seed, env.Current()))
	}
	return out
}

// Put inserts docs, or replaces those of the same Pos.
func (x *Index) Put(docs ...Doc) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, d := range docs {
		t := terms(d.Text)
		d.Text, d.Speaker, d.Thread = "", "", ""
		d.Labels, d.Vector = slices.Clone(d.Labels), slices.Clone(d.Vector)
		x.remove(d.Pos)
		x.docs[d.Pos] = &doc{d, t}
	}
}

func (x *Index) remove(pos uint32) {
	if d := x.docs[pos]; d != nil {
		clear(d.terms)
		clear(d.Labels)
		clear(d.Vector)
		delete(x.docs, pos)
	}
}

// Remove overwrites what the index holds of the docs.
func (x *Index) Remove(pos ...uint32) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, p := range pos {
		x.remove(p)
	}
}

// Bytes estimates the RAM that the index holds.
func (x *Index) Bytes() int64 {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return int64(len(x.docs)) * 1024
}

// Wipe overwrites everything.
func (x *Index) Wipe() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for p := range x.docs {
		x.remove(p)
	}
}

func (f Filter) passes(d *doc) bool {
	has := func(l Label) bool { return slices.Contains(d.Labels, l) }
	for _, l := range f.All {
		if !has(l) {
			return false
		}
	}
	for _, ls := range f.Any {
		if !slices.ContainsFunc(ls, has) {
			return false
		}
	}
	return (f.Since == nil || d.OccurredAt >= *f.Since) && (f.Until == nil || d.OccurredAt < *f.Until)
}

func newestFirst(a, b Entry) int {
	return cmp.Or(cmp.Compare(b.OccurredAt, a.OccurredAt), cmp.Compare(b.Pos, a.Pos))
}

// List returns the docs that pass a filter, newest first.
func (x *Index) List(f Filter, before *Entry, limit int) (out []Entry) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, d := range x.docs {
		if e := (Entry{d.OccurredAt, d.Pos}); f.passes(d) && (before == nil || newestFirst(*before, e) < 0) {
			out = append(out, e)
		}
	}
	slices.SortFunc(out, newestFirst)
	return out[:min(len(out), max(limit, 0))]
}

// Search returns the best docs of the indexes, best first.
func Search(q Query, indexes ...*Index) (hits []Hit) {
	want := terms(q.Text)
	for i, x := range indexes {
		x.mu.RLock()
		df, n := make([]float64, len(want)), 0.0
		var live []*doc
		for _, d := range x.docs {
			if d.Hidden || d.ExpiresAt != 0 && d.ExpiresAt <= q.Now {
				continue
			}
			live, n = append(live, d), n+1
			for j, t := range want {
				if slices.Contains(d.terms, t) {
					df[j]++
				}
			}
		}
		for _, d := range live {
			var p Parts
			for j, t := range want {
				if slices.Contains(d.terms, t) {
					p.Keyword += math.Log(1 + (n-df[j]+0.5)/(df[j]+0.5))
				}
			}
			if len(d.Vector) > 0 && len(d.Vector) == len(q.Vector) {
				var ab, aa, bb float64
				for j, v := range d.Vector {
					a, b := float64(v), float64(q.Vector[j])
					ab, aa, bb = ab+a*b, aa+a*a, bb+b*b
				}
				p.Vector = ab / math.Sqrt(aa*bb)
			}
			if s := p.Keyword + p.Vector; s > 0 && q.Filter.passes(d) {
				hits = append(hits, Hit{i, d.Pos, s, p})
			}
		}
		x.mu.RUnlock()
	}
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Index, b.Index), cmp.Compare(a.Pos, b.Pos))
	})
	return hits[:min(len(hits), max(q.Limit, 0))]
}
