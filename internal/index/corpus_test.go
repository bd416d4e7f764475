package index

import (
	"math/rand/v2"
	"strconv"
	"strings"
)

// A corpus makes seeded messages: words by Zipf's law, of which half are stop
// words, and vectors in clusters around a shared direction.
type corpus struct {
	*rand.Rand
	zipf    *rand.Zipf
	centres [][]float32
}

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func newCorpus(seed uint64, dims int) *corpus {
	c := &corpus{Rand: newRandom(seed)}
	c.zipf = rand.NewZipf(c.Rand, 1.2, 10, 50_000)
	shared := c.near(make([]float32, dims), 0.5)
	for range 100 {
		c.centres = append(c.centres, c.near(shared, 0.7))
	}
	for range 2000 {
		c.centres = append(c.centres, c.near(c.centres[c.IntN(100)], 0.7))
	}
	return c
}

func (c *corpus) near(centre []float32, noise float64) []float32 {
	v := make([]float32, len(centre))
	for i := range v {
		v[i] = centre[i] + float32(noise*c.NormFloat64())
	}
	return v
}

func (c *corpus) vector() []float32 { return c.near(c.centres[c.IntN(len(c.centres))], 0.7) }

func (c *corpus) text(words int) string {
	var b strings.Builder
	for i := range words {
		if i%2 == 1 {
			b.WriteString([]string{"the", "and", "I", "to", "a", "it", "you", "of"}[c.IntN(8)])
		} else {
			for n := c.zipf.Uint64() + 60; n > 0; n /= 60 {
				b.WriteByte("bdfgklmnprtv"[n%12])
				b.WriteByte("aeiou"[n/12%5])
			}
		}
		b.WriteByte(' ')
	}
	return b.String()
}

var speakers = []string{"Ann", "Bo", "Cyrus", "Dita"}

func (c *corpus) docs(from, n int) []Doc {
	docs := make([]Doc, n)
	for i := range docs {
		pos := from + i
		speaker, thread := speakers[c.IntN(len(speakers))], strconv.Itoa(pos/25)
		docs[i] = Doc{
			Pos: uint32(pos), Text: c.text(8 + c.IntN(40)), Speaker: speaker, Thread: thread,
			OccurredAt: int64(pos/250) * microsPerDay, Vector: c.vector(),
			Labels: []Label{
				NewLabel("kind", "message"), NewLabel("subject", speaker), NewLabel("thread", thread),
				NewLabel("name", strconv.Itoa(pos)), NewLabel("tag", strconv.Itoa(pos%10)),
			},
		}
	}
	return docs
}

func indexOf(docs ...Doc) *Index {
	x := New()
	for len(docs) > 0 {
		n := min(len(docs), 2000)
		x.Put(docs[:n]...)
		docs = docs[n:]
	}
	return x
}
