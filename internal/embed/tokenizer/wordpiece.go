package tokenizer

import (
	"encoding/json"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// wordPiece cuts text into words, and each word greedily into known pieces.
type wordPiece struct {
	vocab   map[string]int32
	unk     int32
	prefix  string // marks a piece that continues a word
	maxWord int    // a word of more characters is unknown

	clean, splitHan, stripAccents, lower bool
}

func newWordPiece(f *file) (*Tokenizer, error) {
	m, n := f.Model, f.Normalizer
	w := &wordPiece{
		prefix: m.Prefix, maxWord: m.MaxWord,
		clean: n.Clean, splitHan: n.SplitHan, lower: n.Lowercase, stripAccents: n.Lowercase,
	}
	if n.StripAccents != nil {
		w.stripAccents = *n.StripAccents
	}
	if err := json.Unmarshal(m.Vocab, &w.vocab); err != nil {
		return nil, err
	}
	t := &Tokenizer{split: w.split}
	for _, id := range w.vocab {
		t.size = max(t.size, int(id)+1)
	}
	return t, require(w.vocab, map[string]*int32{m.Unk: &w.unk, "[CLS]": &t.first, "[SEP]": &t.last})
}

func (w *wordPiece) split(ids []int32, text string, limit int) []int32 {
	e := encoding{wordPiece: w, ids: ids}
	for text != "" && len(e.ids) < limit {
		r, size := utf8.DecodeRuneInString(text)
		e.normalize(r, text[:size])
		text = text[size:]
	}
	e.endWord()
	return e.ids
}

// encoding is the state of one call of split.
type encoding struct {
	*wordPiece
	ids       []int32
	word, key []byte
	letters   int // in the word, of which only maxWord are kept
}

func (e *encoding) normalize(r rune, char string) {
	if e.clean && invisible(r) {
		return
	}
	if e.splitHan && isHan(r) {
		e.endWord()
		defer e.endWord()
	}
	if !e.stripAccents || r < utf8.RuneSelf {
		e.add(r)
		return
	}
	// The table is far quicker than the general form, but leaves out Hangul.
	if parts := norm.NFD.PropertiesString(char).Decomposition(); parts != nil {
		char = string(parts)
	} else if unicode.Is(unicode.Hangul, r) {
		char = norm.NFD.String(char)
	}
	for _, part := range char {
		if !unicode.Is(unicode.Mn, part) {
			e.add(part)
		}
	}
}

func (e *encoding) add(r rune) {
	if unicode.IsSpace(r) {
		e.endWord()
		return
	}
	if unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r) {
		e.endWord()
		defer e.endWord()
	}
	if e.lower {
		r = unicode.ToLower(r)
	}
	if e.letters++; e.letters <= e.maxWord {
		e.word = utf8.AppendRune(e.word, r)
	}
}

// endWord takes the longest known piece from the word again and again. If any
// part has none, the whole word is unknown.
func (e *encoding) endWord() {
	before := len(e.ids)
	known := e.letters <= e.maxWord
	for rest, prefix := e.word, ""; known && len(rest) > 0; prefix = e.prefix {
		e.key = append(append(e.key[:0], prefix...), rest...)
		known = false
		for n := len(rest); n > 0 && !known; n-- {
			var id int32
			if id, known = e.vocab[string(e.key[:len(prefix)+n])]; known {
				e.ids, rest = append(e.ids, id), rest[n:]
			}
		}
	}
	if !known {
		e.ids = append(e.ids[:before], e.unk)
	}
	e.word, e.letters = e.word[:0], 0
}

func invisible(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co)
}

// isHan has the reference's ranges, with its gap from U+2B820 to U+2B91F.
func isHan(r rune) bool {
	return 0x3400 <= r && r <= 0x4DBF || 0x4E00 <= r && r <= 0x9FFF || 0xF900 <= r && r <= 0xFAFF ||
		0x20000 <= r && r <= 0x2A6DF || 0x2A700 <= r && r <= 0x2B81F ||
		0x2B920 <= r && r <= 0x2CEAF || 0x2F800 <= r && r <= 0x2FA1F
}
