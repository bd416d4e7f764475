// Package wordpiece splits text into a BERT model's tokens, as Hugging Face's
// tokenizers library does.
package wordpiece

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A Tokenizer is safe for concurrent use.
type Tokenizer struct {
	vocab         map[string]int32
	literals      []literal
	literalStarts [256]bool
	unk, cls, sep int32
	size          int
	prefix        string // marks a piece that continues a word
	maxWord       int    // a word of more characters is unknown

	clean, splitHan, stripAccents, lower bool
}

// A literal, such as [SEP], is matched in the raw text.
type literal struct {
	ID         int32
	Content    string
	Normalized bool
	SingleWord bool `json:"single_word"`
}

// Parse reads a tokenizer.json.
func Parse(data []byte) (*Tokenizer, error) {
	var file struct {
		Added      []literal `json:"added_tokens"`
		Normalizer struct {
			Type         string
			Clean        bool  `json:"clean_text"`
			SplitHan     bool  `json:"handle_chinese_chars"`
			StripAccents *bool `json:"strip_accents"`
			Lowercase    bool
		}
		PreTokenizer struct{ Type string } `json:"pre_tokenizer"`
		Model        struct {
			Type    string
			Unk     string `json:"unk_token"`
			Prefix  string `json:"continuing_subword_prefix"`
			MaxWord int    `json:"max_input_chars_per_word"`
			Vocab   map[string]int32
		}
	}
	// Another kind of tokenizer has another shape of vocabulary, which the
	// decoder skips. Its name is the more useful error.
	err := json.Unmarshal(data, &file)
	m, n := file.Model, file.Normalizer
	switch {
	case m.Type != "" && m.Type != "WordPiece":
		return nil, fmt.Errorf("the tokenizer is %q, not WordPiece: %w", m.Type, errors.ErrUnsupported)
	case err != nil:
		return nil, err
	case n.Type != "BertNormalizer" || file.PreTokenizer.Type != "BertPreTokenizer":
		return nil, fmt.Errorf("the tokenizer prepares text with %q and %q, not as BERT does: %w", n.Type, file.PreTokenizer.Type, errors.ErrUnsupported)
	}
	t := &Tokenizer{
		vocab: m.Vocab, literals: file.Added, prefix: m.Prefix, maxWord: m.MaxWord,
		clean: n.Clean, splitHan: n.SplitHan, lower: n.Lowercase, stripAccents: n.Lowercase,
	}
	if n.StripAccents != nil {
		t.stripAccents = *n.StripAccents
	}
	for _, l := range t.literals {
		if l.Normalized || l.SingleWord || l.Content == "" {
			return nil, fmt.Errorf("the added token %q is not a plain special token: %w", l.Content, errors.ErrUnsupported)
		}
		t.literalStarts[l.Content[0]] = true
		t.size = max(t.size, int(l.ID)+1)
	}
	for _, id := range t.vocab {
		t.size = max(t.size, int(id)+1)
	}
	for token, id := range map[string]*int32{m.Unk: &t.unk, "[CLS]": &t.cls, "[SEP]": &t.sep} {
		var ok bool
		if *id, ok = t.vocab[token]; !ok {
			return nil, fmt.Errorf("the vocabulary lacks %q: %w", token, errors.ErrUnsupported)
		}
	}
	return t, nil
}

// Size is one more than the highest token.
func (t *Tokenizer) Size() int { return t.size }

// Encode returns [CLS], the text's first tokens and [SEP], at most limit in
// all. It reads no more of the text than those tokens need.
func (t *Tokenizer) Encode(text string, limit int) []int32 {
	e := encoding{Tokenizer: t, ids: append(make([]int32, 0, min(limit, len(text)/3+4)), t.cls)}
	for text != "" && len(e.ids) < limit-1 {
		if l := t.literalAt(text); l.Content != "" {
			e.endWord()
			e.ids = append(e.ids, l.ID)
			text = text[len(l.Content):]
			continue
		}
		r, size := utf8.DecodeRuneInString(text)
		e.normalize(r, text[:size])
		text = text[size:]
	}
	e.endWord()
	return append(e.ids[:min(len(e.ids), limit-1)], t.sep)
}

// literalAt returns the longest literal that begins text, if any.
func (t *Tokenizer) literalAt(text string) (longest literal) {
	if t.literalStarts[text[0]] {
		for _, l := range t.literals {
			if len(l.Content) > len(longest.Content) && strings.HasPrefix(text, l.Content) {
				longest = l
			}
		}
	}
	return longest
}

// encoding is the state of one call of Encode.
type encoding struct {
	*Tokenizer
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
	for _, part := range norm.NFD.String(char) {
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
