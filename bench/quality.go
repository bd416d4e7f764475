package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lacuna/lacuna/api"
)

// A finder returns, for each question of a conversation, the places of the ten messages that it finds.
type finder func(conversation) ([][]int, error)

// quality prints Recall@10: the mean share of a question's evidence among ten results.
func quality(r *run) error {
	hybrid, err := r.newServer()
	if err != nil {
		return err
	}
	if health, err := hybrid.Health(r.ctx); err != nil || health.Embedder == "none" {
		return errors.Join(err, errors.New("the server has no embedding model"))
	}
	keywords, err := r.newServer("--embedder", "none")
	if err != nil {
		return err
	}

	header := []string{"Recall@10", "all"}
	for _, c := range r.conversations {
		header = append(header, c.name)
	}
	printHeader(header...)
	for _, system := range []struct {
		name string
		find finder
	}{
		{"lacuna, default settings", hybrid.answer},
		{"lacuna, keywords only", keywords.answer},
		{"lacuna, default settings, no thread or speaker", asNotes(hybrid.answer)},
		{"lacuna, keywords only, no thread or speaker", asNotes(keywords.answer)},
		{"SQLite FTS5", r.answerByFTS5},
	} {
		var all []float64
		var each []string
		for _, c := range r.conversations {
			found, err := system.find(c)
			if err != nil {
				return err
			}
			shares := c.shares(found)
			all, each = append(all, shares...), append(each, fmt.Sprintf("%.3f", mean(shares)))
		}
		printRow(append([]string{system.name, fmt.Sprintf("%.3f", mean(all))}, each...)...)
	}
	return nil
}

func (c conversation) shares(found [][]int) []float64 {
	shares := make([]float64, len(found))
	for i, q := range c.questions {
		for _, ref := range q.Evidence {
			if slices.ContainsFunc(found[i], func(place int) bool { return c.messages[place].Ref == ref }) {
				shares[i] += 1 / float64(len(q.Evidence))
			}
		}
	}
	return shares
}

// asNotes stores each message as "speaker: text", with only its date beside it.
func asNotes(find finder) finder {
	return func(c conversation) ([][]int, error) {
		c.name, c.messages = c.name+"-notes", slices.Clone(c.messages)
		for i, m := range c.messages {
			c.messages[i].Draft = api.Draft{Text: m.Speaker + ": " + m.Text, OccurredAt: m.OccurredAt}
		}
		return find(c)
	}
}

func (s *server) answer(c conversation) (found [][]int, err error) {
	s.ids, s.places = nil, map[string]int{}
	for some := range slices.Chunk(c.messages, api.MaxBatch) {
		ids, err := s.RememberBatch(s.ctx, api.Batch{Space: c.name, Memories: some})
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			s.places[id] = len(s.places)
		}
	}
	for ; ; time.Sleep(50 * time.Millisecond) {
		if health, err := s.Health(s.ctx); err != nil {
			return nil, err
		} else if health.Indexing == 0 {
			break
		}
	}
	found = make([][]int, len(c.questions))
	for i, q := range c.questions {
		if found[i], err = s.find(api.Query{Space: c.name, Query: q.Query}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (r *run) answerByFTS5(c conversation) (found [][]int, err error) {
	var messages []api.Draft
	var queries []string
	for _, m := range c.messages {
		messages = append(messages, m.Draft)
	}
	for _, q := range c.questions {
		queries = append(queries, q.Query)
	}
	answers, err := r.fts5(messages, queries)
	for _, a := range answers {
		found = append(found, a.Places)
	}
	return found, err
}
