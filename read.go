package lacuna

import (
	"context"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/store"
)

// Get returns a memory's current version, or its tombstone.
func (e *Engine) Get(ctx context.Context, id string) (m api.Memory, err error) {
	err = e.view(ctx, func(r store.Reader) error {
		m, err = e.get(ctx, r, id)
		return err
	})
	return m, err
}

func (e *Engine) get(ctx context.Context, r store.Reader, id string) (api.Memory, error) {
	row, err := e.findInSight(ctx, r, id)
	if err != nil {
		return api.Memory{}, err
	}
	return e.show(ctx, r, row)
}

// findInSight is [Engine.find] for reads that a forgotten memory refuses.
func (e *Engine) findInSight(ctx context.Context, r store.Reader, id string) (*store.Memory, error) {
	row, err := e.find(ctx, id, r.Memory)
	if err == nil && marksOf(row).forgotten {
		return nil, errForgotten(id)
	}
	return row, err
}

// Version returns one version of a memory, counted from 1. Of a forgotten
// memory it gives all but the last, and of an erased one the tombstone.
func (e *Engine) Version(ctx context.Context, id string, n int) (m api.Memory, err error) {
	if n < 1 {
		return m, api.Invalid.Errorf("the version must be 1 or more")
	}
	err = e.view(ctx, func(r store.Reader) error {
		row, err := e.find(ctx, id, r.Memory)
		if err != nil {
			return err
		}
		status := statusOf(row, e.now())
		switch {
		case status == api.StatusErased:
		case n > row.Number:
			return api.NotFound.Errorf("%s has only versions 1 to %d", id, row.Number)
		case n == row.Number && status == api.StatusForgotten:
			return errForgotten(id)
		case n < row.Number:
			versions, err := r.Versions(row.Seq, n, n+1)
			if err != nil {
				return err
			} else if len(versions) == 0 {
				return e.damage(id)
			}
			row.Version = versions[0]
		}
		m, err = e.show(ctx, r, row)
		m.Status = status // an earlier version's expiry is past history
		return err
	})
	return m, err
}

// Lineage returns a memory's sources and derivatives, one step each way.
func (e *Engine) Lineage(ctx context.Context, id string) (l api.Lineage, err error) {
	err = e.view(ctx, func(r store.Reader) error {
		row, err := e.findInSight(ctx, r, id)
		if err != nil {
			return err
		}
		ties, err := r.TiesOf(store.Derived, []string{id})
		l = api.Lineage{Sources: list(row.DerivedFrom), Derivatives: tied(ties)}
		return err
	})
	return l, err
}
