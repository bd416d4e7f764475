package tokenizer

import (
	"encoding/binary"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// A charsmap is SentencePiece's table of character replacements: a Darts
// double-array trie whose values are offsets of NUL-terminated strings.
type charsmap struct {
	trie         []byte
	replacements string
}

func parseCharsmap(data []byte) (charsmap, error) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return charsmap{}, errors.New("the table of character replacements is cut short")
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return charsmap{data[4:end], string(data[end:])}, nil
}

// normalize yields the characters of text after replacement. As in the
// reference, a grapheme of under 6 bytes is tried whole before its characters are.
func (c charsmap) normalize(text string) iter.Seq[rune] {
	return func(yield func(rune) bool) {
		for clusters := graphemes.FromString(text); clusters.Next(); {
			rest := clusters.Value()
			for whole := len(rest) < 6; rest != ""; whole = false {
				_, size := utf8.DecodeRuneInString(rest)
				part, _ := c.replace(rest[:size])
				if whole && size < len(rest) {
					if all, ok := c.replace(rest); ok {
						part, size = all, len(rest)
					}
				}
				for _, r := range part {
					if !yield(r) {
						return
					}
				}
				rest = rest[size:]
			}
		}
	}
}

// replace returns the replacement for the shortest prefix of s that has one,
// or else s and false.
func (c charsmap) replace(s string) (string, bool) {
	const leafBit, wideBit, valueBit = 1 << 8, 1 << 9, 1 << 31
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & wideBit >> 6) }
	at := offset(c.unit(0))
	for i := 0; i < len(s) && s[i] != 0; i++ {
		at ^= uint32(s[i])
		unit := c.unit(at)
		if unit&(valueBit|0xff) != uint32(s[i]) {
			break
		}
		if at ^= offset(unit); unit&leafBit != 0 {
			start := min(int(c.unit(at)&^valueBit), len(c.replacements))
			replacement, _, _ := strings.Cut(c.replacements[start:], "\x00")
			return replacement, true
		}
	}
	return s, false
}

func (c charsmap) unit(i uint32) uint32 {
	if i >= uint32(len(c.trie)/4) {
		return 0
	}
	return binary.LittleEndian.Uint32(c.trie[4*i:])
}
