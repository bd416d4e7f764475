package tokenizer

import (
	"encoding/json"
	"errors"
	"slices"
	"unicode"
	"unicode/utf8"
)

const (
	// wordMark begins each word, in place of the space before it.
	wordMark = "▁"
	// An unknown character scores this far below the rarest piece.
	unknownPenalty = 10
)

// unigram cuts text at spaces, and each word into its likeliest pieces.
type unigram struct {
	chars    charsmap
	vocab    map[string]int32
	scores   []float64 // log probabilities, by token
	longest  int       // piece, in bytes
	unk      int32
	unkScore float64
}

func newUnigram(f *file) (*Tokenizer, error) {
	var pieces [][2]any
	if err := json.Unmarshal(f.Model.Vocab, &pieces); err != nil {
		return nil, err
	}
	chars, err := parseCharsmap(f.Normalizer.Charsmap)
	if err != nil {
		return nil, err
	}
	u := &unigram{chars: chars, vocab: make(map[string]int32, len(pieces)), scores: make([]float64, len(pieces)), unk: f.Model.UnkID}
	for id, pair := range pieces {
		piece, isText := pair[0].(string)
		score, isNumber := pair[1].(float64)
		if !isText || !isNumber {
			return nil, errors.New("the vocabulary is not a list of pieces and scores")
		}
		u.vocab[piece], u.scores[id] = int32(id), score
		u.longest, u.unkScore = max(u.longest, len(piece)), min(u.unkScore, score-unknownPenalty)
	}
	t := &Tokenizer{split: u.split, size: max(len(pieces), int(u.unk)+1)}
	return t, require(u.vocab, map[string]*int32{"<s>": &t.first, "</s>": &t.last})
}

func (u *unigram) split(ids []int32, text string, limit int) []int32 {
	word := []byte(wordMark)
	for r := range u.chars.normalize(text) {
		space := unicode.IsSpace(r)
		if !space {
			word = utf8.AppendRune(word, r)
		}
		// Some scripts have no spaces. This much of a word fills the limit.
		if space || len(word) > limit*u.longest {
			if ids, word = u.pieces(ids, word), word[:len(wordMark)]; len(ids) >= limit {
				break
			}
		}
	}
	return u.pieces(ids, word)
}

// pieces appends the split of word that has the highest score, by Viterbi's algorithm.
func (u *unigram) pieces(ids []int32, word []byte) []int32 {
	if len(word) == len(wordMark) {
		return ids
	}
	// best[end] is the last piece of the best split of word[:end].
	type step struct {
		score float64
		size  int
		id    int32
	}
	best := make([]step, len(word)+1)
	for start := 0; start < len(word); {
		_, char := utf8.DecodeRune(word[start:])
		for end := start + char; end <= min(len(word), start+max(char, u.longest)); end++ {
			if end < len(word) && !utf8.RuneStart(word[end]) {
				continue
			}
			next := step{best[start].score + u.unkScore, end - start, u.unk}
			if id, ok := u.vocab[string(word[start:end])]; ok {
				next.score, next.id = best[start].score+u.scores[id], id
			} else if next.size > char {
				continue
			}
			if best[end].size == 0 || next.score > best[end].score {
				best[end] = next
			}
		}
		start += char
	}
	before := len(ids)
	for end := len(word); end > 0; end -= best[end].size {
		// A run of unknown characters is one token.
		if id := best[end].id; id != u.unk || len(ids) == before || ids[len(ids)-1] != u.unk {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids[before:])
	return ids
}
