// Package likeness tells whether a text mentions a name or repeats a
// distinctive part of some other texts. Its cost is linear in all the text.
package likeness

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"
	"unicode"

	"github.com/lacuna/lacuna/internal/index"
)

// Kind says how a text is like the others. A greater one outranks a lesser.
type Kind int

// The kinds.
const (
	None Kind = iota
	Repeats
	Mentions
)

func (k Kind) String() string { return [...]string{"none", "repeats", "mentions"}[k] }

const (
	// quoteWords in a row are a quotation.
	quoteWords = 8
	// A whole text of fewer than shortWords, such as "Thanks!", is too common to tell.
	shortWords = 3
	// A pair of words that more than maxOwners of the texts have is not distinctive.
	maxOwners = 4
	// A near repeat has at least half of a text's distinctive pairs, and minPairs of them.
	minPairs = 3
	// codeDigits in one word make it a number or code that identifies something.
	codeDigits = 6
)

var seed = maphash.MakeSeed()

// Builder collects the texts to look for. The zero value is ready for use.
type Builder struct {
	parts  map[uint64]bool    // whole texts, quotations and codes
	owners map[uint64][]int32 // by pair of words, up to maxOwners+1 texts that have it
	texts  int32

	hasShort bool // a text of just shortWords
}

// Add adds a text.
func (b *Builder) Add(text string) {
	if b.parts == nil {
		b.parts, b.owners = map[uint64]bool{}, map[uint64][]int32{}
	}
	words := index.Words(text)
	hashes := hashAll(words)
	if whole := hashRun(hashes); len(words) >= shortWords && b.parts[whole] {
		return // a second copy would make its own pairs look common
	}
	for _, part := range parts(text, hashes) {
		b.parts[part] = true
	}
	for _, pair := range pairs(hashes, func(uint64) bool { return true }) {
		if len(b.owners[pair]) <= maxOwners {
			b.owners[pair] = append(b.owners[pair], b.texts)
		}
	}
	b.texts++
	b.hasShort = b.hasShort || len(words) == shortWords
}

// Matcher looks for the texts and names. It is safe for concurrent use.
type Matcher struct {
	Builder
	distinctive []int32               // by text, how many distinctive pairs it has
	names       map[string][][]string // by first word
	wordless    []string              // names without a word in them
	sieve       sieve                 // of the parts and the distinctive pairs
}

// A sieve has a bit set for each of some hashes. It fits a core's cache, and
// so turns most others away faster than the maps can.
type sieve []uint64

func (s sieve) place(hash uint64) (word *uint64, bit uint64) {
	at, _ := bits.Mul64(hash, uint64(len(s)))
	return &s[at], 1 << (hash % 64)
}

func (s sieve) add(hash uint64) {
	word, bit := s.place(hash)
	*word |= bit
}

func (s sieve) mayHave(hash uint64) bool {
	word, bit := s.place(hash)
	return *word&bit != 0
}

func (m *Matcher) hasPart(hash uint64) bool { return m.sieve.mayHave(hash) && m.parts[hash] }

// Matcher returns a matcher for the texts added so far and these names. It uses up b.
func (b *Builder) Matcher(names []string) *Matcher {
	m := &Matcher{Builder: *b, distinctive: make([]int32, b.texts), names: map[string][][]string{}}
	m.sieve = make(sieve, (len(m.parts)+len(m.owners))/4+1)
	for part := range m.parts {
		m.sieve.add(part)
	}
	for pair, owners := range m.owners {
		if len(owners) > maxOwners {
			delete(m.owners, pair)
			continue
		}
		m.sieve.add(pair)
		for _, text := range owners {
			m.distinctive[text]++
		}
	}
	for _, name := range names {
		if words := index.Words(name); len(words) > 0 {
			m.names[words[0]] = append(m.names[words[0]], words)
		} else {
			m.wordless = append(m.wordless, strings.TrimSpace(name))
		}
	}
	return m
}

// Match says how text is like what m looks for. Letter case and accents do not count.
func (m *Matcher) Match(text string) Kind {
	words := index.Words(text)
	for i, word := range words {
		for _, name := range m.names[word] {
			if slices.Equal(name, words[i:min(i+len(name), len(words))]) {
				return Mentions
			}
		}
	}
	if slices.ContainsFunc(m.wordless, func(name string) bool { return strings.Contains(text, name) }) {
		return Mentions
	}

	hashes := hashAll(words)
	if slices.ContainsFunc(parts(text, hashes), m.hasPart) {
		return Repeats
	}
	// The shortest texts have too few pairs to be found by them inside another.
	for i := shortWords; m.hasShort && i <= len(hashes); i++ {
		if m.hasPart(hashRun(hashes[i-shortWords : i])) {
			return Repeats
		}
	}
	shared := map[int32]int32{}
	for _, pair := range pairs(hashes, m.sieve.mayHave) {
		for _, owner := range m.owners[pair] {
			if shared[owner]++; shared[owner] >= minPairs && 2*shared[owner] >= m.distinctive[owner] {
				return Repeats
			}
		}
	}
	return None
}

func hashAll(words []string) []uint64 {
	hashes := make([]uint64, len(words))
	for i, word := range words {
		hashes[i] = maphash.String(seed, word)
	}
	return hashes
}

func hashRun(words []uint64) (h uint64) {
	for _, word := range words {
		h = (h^h>>29)*0x9e3779b97f4a7c15 + word
	}
	return h
}

// parts returns the hashes of the parts of a text that are distinctive by themselves.
func parts(text string, words []uint64) []uint64 {
	parts := make([]uint64, 0, len(words))
	if len(words) >= shortWords {
		parts = append(parts, hashRun(words))
	}
	for i := quoteWords; i <= len(words); i++ {
		parts = append(parts, hashRun(words[i-quoteWords:i]))
	}
	if !strings.ContainsAny(text, "@0123456789") {
		return parts
	}
	for field := range strings.FieldsSeq(text) {
		if field = strings.TrimFunc(field, unicode.IsPunct); isCode(field) {
			parts = append(parts, maphash.String(seed, strings.ToLower(field)))
		}
	}
	return parts
}

// isCode reports whether a word looks like an e-mail address, or a phone, card or case number.
func isCode(word string) bool {
	digits := 0
	for _, c := range word {
		if unicode.IsDigit(c) {
			digits++
		}
	}
	_, host, at := strings.Cut(word, "@")
	return digits >= codeDigits || at && strings.Contains(host, ".")
}

// pairs returns the hashes of a text's distinct pairs of neighbouring words, of those to keep.
func pairs(words []uint64, keep func(uint64) bool) []uint64 {
	pairs := make([]uint64, 0, len(words))
	for i := 2; i <= len(words); i++ {
		if pair := hashRun(words[i-2 : i]); keep(pair) {
			pairs = append(pairs, pair)
		}
	}
	slices.Sort(pairs)
	return slices.Compact(pairs)
}
