package lacuna

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/store"
)

// subjectSearch finds the memories of which any version names a subject. No
// hash of a subject is on disk, so it opens every memory in scope. The long
// part runs before the store-wide lock, and catchUp does the rest inside it.
type subjectSearch struct {
	*Engine
	op     api.Op
	scope  []string // nil for wherever the caller may
	wanted map[string]bool
	folded map[string]bool

	heads map[string]store.Space // how far each space has been searched

	mu      sync.Mutex
	found   map[string]bool
	others  map[string][]string // ids, by a spelling that differs only in letter case
	damaged map[string]bool     // could not be searched
}

var fold = cases.Fold() // stateless, and safe for concurrent use

func foldSubject(s string) string { return norm.NFC.String(fold.String(s)) }

// searchSubjects does the part of a target's search that needs no lock.
func (e *Engine) searchSubjects(ctx context.Context, target api.Target, op api.Op) (*subjectSearch, error) {
	s := &subjectSearch{
		Engine: e, op: op, scope: target.Spaces, wanted: map[string]bool{}, folded: map[string]bool{},
		heads: map[string]store.Space{}, found: map[string]bool{}, others: map[string][]string{}, damaged: map[string]bool{},
	}
	for _, subject := range target.Subjects {
		s.wanted[normalSubject(subject)] = true
		s.folded[foldSubject(normalSubject(subject))] = true
	}
	// The second pass takes in what was written during the first.
	for range 2 {
		if err := s.catchUp(ctx, scan{from: e.read}); err != nil {
			return nil, failure(err)
		}
	}
	return s, nil
}

// catchUp searches whatever has been written since the last call.
func (s *subjectSearch) catchUp(ctx context.Context, how scan) error {
	if len(s.wanted) == 0 {
		return nil
	}
	spaces, err := s.spaces(ctx, how.from)
	if err != nil {
		return err
	}
	how.visit = func(rows []store.Memory) error {
		return s.eachVersion(ctx, how.from, rows, s.match, func(id string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.damaged[id] = true
		})
	}
	for _, space := range spaces {
		space.Embedded = 0 // a new vector names nobody
		if err := how.between(ctx, s.heads[space.Name], space); err != nil {
			return err
		}
		s.heads[space.Name] = space
	}
	return nil
}

func (s *subjectSearch) spaces(ctx context.Context, from source) (spaces []store.Space, err error) {
	if s.scope == nil {
		return s.spacesFor(ctx, from, s.op)
	}
	err = from(ctx, func(r store.Reader) error {
		for _, name := range s.scope {
			space, err := r.Space(name)
			if err != nil {
				return err
			} else if s.can(ctx, s.op, name) {
				spaces = append(spaces, space)
			}
		}
		return nil
	})
	return spaces, err
}

func (s *subjectSearch) match(m *memory) {
	for _, subject := range m.Subjects {
		subject = normalSubject(subject)
		if !s.folded[foldSubject(subject)] {
			continue
		}
		s.mu.Lock()
		if s.wanted[subject] {
			s.found[m.ID] = true
		} else {
			s.others[subject] = append(s.others[subject], m.ID)
		}
		s.mu.Unlock()
	}
}

// searched returns what was searched, as names or grant patterns.
// A pattern must not claim a space that the authorizer rules out, or a reserved one with memories.
func (s *subjectSearch) searched(r store.Reader) ([]string, error) {
	if s.scope != nil {
		return s.scope, nil
	}
	names := slices.Collect(maps.Keys(s.heads))
	if s.authorizer != nil {
		return names, nil
	}
	patterns := slices.DeleteFunc(s.patterns(s.op), func(p string) bool { return s.reserved(s.op, p) })
	for _, name := range []string{globalSpace, systemSpace} {
		if s.reserved(s.op, name) && slices.ContainsFunc(patterns, func(p string) bool { return matches(p, name) }) {
			if space, err := r.Space(name); err != nil || space.Memories > 0 {
				return names, err
			}
		}
	}
	return patterns, nil
}

// living returns those of the ids that have not been erased meanwhile.
func living(r store.Reader, ids []string) ([]*store.Memory, error) {
	rows, err := r.Outlines(ids)
	return slices.DeleteFunc(inOrder(rows), func(row *store.Memory) bool { return !alive(row) }), err
}

// ambiguity refuses a search that met a subject spelt in another letter case.
func (s *subjectSearch) ambiguity(r store.Reader) error {
	var examples []string
	for _, ids := range s.others {
		rows, err := living(r, ids)
		if err != nil {
			return err
		} else if len(rows) > 0 {
			examples = append(examples, rows[0].ID)
		}
	}
	if examples == nil {
		return nil
	}
	slices.Sort(examples)
	err := api.AmbiguousSubject.Errorf("a subject is also spelt in another letter case, as in %s; list each spelling that is the same person, or set exact to leave the others",
		strings.Join(examples[:min(len(examples), 5)], ", "))
	err.IDs = examples
	return err
}
