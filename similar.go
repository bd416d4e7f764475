package lacuna

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/likeness"
	"github.com/lacuna/lacuna/internal/store"
)

// similar finds the copies that nobody declared: readable memories outside the
// doomed set of which any version mentions a subject or repeats doomed text.
func (e *Engine) similar(ctx context.Context, p *plan, subjects []string) ([]api.Similar, error) {
	if len(p.doomed) == 0 && subjects == nil {
		return []api.Similar{}, nil
	}
	skipDamaged := func(string) {}
	var texts likeness.Builder
	for doomed := range slices.Chunk(p.doomed, fetchSize) {
		var rows []store.Memory
		err := e.read(ctx, func(r store.Reader) error {
			return r.EachMemory(idsOf(doomed), func(row store.Memory) error {
				rows = append(rows, row)
				return nil
			})
		})
		if err == nil {
			err = e.eachVersion(ctx, e.read, rows, func(m *memory) { texts.Add(m.Text) }, skipDamaged)
		}
		if err != nil {
			return nil, err
		}
	}
	matcher := texts.Matcher(subjects)

	spaces, err := e.spacesFor(ctx, e.read, api.OpRead)
	if err != nil {
		return nil, err
	}
	doomed := setOf(idsOf(p.doomed))
	var mu sync.Mutex
	found := map[string]likeness.Kind{}
	others := scan{from: e.read, visit: func(rows []store.Memory) error {
		rows = slices.DeleteFunc(rows, func(row store.Memory) bool { return doomed[row.ID] })
		return e.eachVersion(ctx, e.read, rows, func(m *memory) {
			if kind := matcher.Match(m.Text); kind != likeness.None {
				mu.Lock()
				defer mu.Unlock()
				found[m.ID] = max(found[m.ID], kind)
			}
		}, skipDamaged)
	}}
	for _, space := range spaces {
		if err := others.between(ctx, store.Space{}, space); err != nil {
			return nil, err
		}
	}
	similar := make([]api.Similar, 0, len(found))
	for _, id := range slices.SortedFunc(maps.Keys(found), cmp.Compare) {
		similar = append(similar, api.Similar{ID: id, Why: found[id].String()})
	}
	return similar, nil
}
