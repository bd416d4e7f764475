package index

import (
	"encoding/binary"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/clipperhouse/uax29/v2/graphemes"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Words returns the words of a text in order, with case and accents folded.
// Punctuation always ends a word, so "Caroline's" gives "caroline" and "s".
// In scripts whose words cannot be told from spaces, such as Chinese or Thai,
// each character is a word.
func Words(text string) []string {
	text = fold(text)
	out := make([]string, 0, len(text)/5+1)
	for t := range tokens(text) {
		if t.kind != symbol {
			out = append(out, text[t.start:t.end])
		}
	}
	return out
}

type tokenKind uint8

const (
	none      tokenKind = iota
	word                // a run of letters and digits
	character           // one character of an unspaced script
	symbol              // an emoji or other pictograph
)

type token struct {
	start, end int
	kind       tokenKind
}

// unspaced holds the scripts in which a space does not mark each word. Korean
// is among them because it writes particles on to the word before.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Bopomofo, unicode.Yi,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
	{R16: []unicode.Range16{{Lo: 'ー', Hi: 'ー', Stride: 1}}},
}

// tokens splits folded text.
func tokens(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		start := -1
		for i := 0; i < len(text); {
			kind, size := none, 1
			if c := text[i]; c-'a' < 26 || c-'0' < 10 {
				kind = word
			} else if c >= utf8.RuneSelf {
				kind, size = firstCharacter(text[i:], start >= 0)
			}
			if kind == word {
				if start < 0 {
					start = i
				}
			} else {
				if start >= 0 && !yield(token{start, i, word}) {
					return
				}
				start = -1
				if kind != none && !yield(token{i, i + size, kind}) {
					return
				}
			}
			i += size
		}
		if start >= 0 {
			yield(token{start, len(text), word})
		}
	}
}

// firstCharacter classifies the character that text starts with.
func firstCharacter(text string, inWord bool) (kind tokenKind, size int) {
	r, size := utf8.DecodeRuneInString(text)
	switch {
	case unicode.IsMark(r) && inWord:
		return word, size
	case unicode.IsNumber(r):
		return word, size
	case unicode.IsLetter(r):
		if r < 0x0E00 || !unicode.In(r, unspaced...) {
			return word, size
		}
		return character, len(graphemes.FromString(text).First())
	case unicode.Is(unicode.So, r) && r != utf8.RuneError:
		return symbol, len(graphemes.FromString(text).First())
	}
	return none, size
}

// ignorable holds what writers leave out or add at will: the accents of Latin,
// Greek and Cyrillic, the vowel points of Hebrew and Arabic, and invisible
// hints. The marks of other scripts are part of the spelling.
var ignorable = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x00AD, Hi: 0x00AD, Stride: 1}, {Lo: 0x0300, Hi: 0x036F, Stride: 1}, {Lo: 0x0591, Hi: 0x05BD, Stride: 1}, {Lo: 0x05BF, Hi: 0x05BF, Stride: 1},
		{Lo: 0x05C1, Hi: 0x05C2, Stride: 1}, {Lo: 0x05C4, Hi: 0x05C5, Stride: 1}, {Lo: 0x05C7, Hi: 0x05C7, Stride: 1}, {Lo: 0x0610, Hi: 0x061A, Stride: 1},
		{Lo: 0x0640, Hi: 0x0640, Stride: 1}, {Lo: 0x064B, Hi: 0x065F, Stride: 1}, {Lo: 0x0670, Hi: 0x0670, Stride: 1}, {Lo: 0x1AB0, Hi: 0x1AFF, Stride: 1},
		{Lo: 0x1DC0, Hi: 0x1DFF, Stride: 1}, {Lo: 0x200C, Hi: 0x200F, Stride: 1}, {Lo: 0x2060, Hi: 0x2060, Stride: 1}, {Lo: 0x20D0, Hi: 0x20FF, Stride: 1},
		{Lo: 0xFE00, Hi: 0xFE0F, Stride: 1}, {Lo: 0xFE20, Hi: 0xFE2F, Stride: 1}, {Lo: 0xFEFF, Hi: 0xFEFF, Stride: 1},
	},
	R32:         []unicode.Range32{{Lo: 0x1F3FB, Hi: 0x1F3FF, Stride: 1}, {Lo: 0xE0100, Hi: 0xE01EF, Stride: 1}},
	LatinOffset: 1,
}

// plain spells the letters that Unicode does not decompose.
var plain = map[rune]string{
	'ø': "o", 'ł': "l", 'đ': "d", 'ð': "d", 'ħ': "h", 'ı': "i", 'æ': "ae", 'œ': "oe", 'þ': "th",
	'’': "'", 'ʼ': "'",
}

var foldCase = cases.Fold()

// fold removes case, accents and differences of presentation such as width.
func fold(text string) string {
	if lower, ok := lowerASCII(text); ok {
		return lower
	}
	// Decomposition would turn this sign into letters of the word before it.
	text = strings.ReplaceAll(text, "™", " ")
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range foldCase.String(norm.NFKD.String(text)) {
		if r < utf8.RuneSelf {
			b.WriteByte(byte(r))
		} else if s, ok := plain[r]; ok {
			b.WriteString(s)
		} else if !unicode.Is(ignorable, r) || r == '\u0306' && strings.HasSuffix(b.String(), "и") {
			b.WriteRune(r) // й is a letter of its own, and the stemmer needs it
		}
	}
	return norm.NFC.String(b.String())
}

// lowerASCII folds a text eight bytes at a time, if it is all ASCII.
func lowerASCII(text string) (string, bool) {
	const high = 0x80 * eachByte
	b := make([]byte, len(text)+8)
	copy(b, text)
	for i := 0; i < len(text); i += 8 {
		w := binary.LittleEndian.Uint64(b[i:])
		if w&high != 0 {
			return "", false
		}
		upper := (w + (0x80-'A')*eachByte) &^ (w + (0x7f-'Z')*eachByte) & high
		binary.LittleEndian.PutUint64(b[i:], w|upper>>2)
	}
	return unsafe.String(&b[0], len(text)), true
}
