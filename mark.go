package lacuna

import (
	"context"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/store"
)

// Forget takes a memory and its links out of sight. It destroys nothing and
// leaves derivatives alone; [Engine.Unforget] undoes it.
func (e *Engine) Forget(ctx context.Context, id string) error {
	return e.mark(ctx, api.OpForget, "forget", id)
}

// Unforget brings a forgotten memory back.
func (e *Engine) Unforget(ctx context.Context, id string) error {
	return e.mark(ctx, api.OpForget, "unforget", id)
}

// Pin keeps a memory from the sweep. It is no protection from erasure.
func (e *Engine) Pin(ctx context.Context, id string) error {
	return e.mark(ctx, api.OpCurate, "pin", id)
}

// Unpin undoes [Engine.Pin].
func (e *Engine) Unpin(ctx context.Context, id string) error {
	return e.mark(ctx, api.OpCurate, "unpin", id)
}

// Attest records that the caller vouches for a memory, which keeps it from the sweep.
func (e *Engine) Attest(ctx context.Context, id string) error {
	return e.mark(ctx, api.OpCurate, "attest", id)
}

// Quarantine takes a memory out of recall. It stays readable by id.
func (e *Engine) Quarantine(ctx context.Context, id string) error {
	return e.mark(ctx, api.OpCurate, "quarantine", id)
}

// Release undoes [Engine.Quarantine].
func (e *Engine) Release(ctx context.Context, id string) error {
	return e.mark(ctx, api.OpCurate, "release", id)
}

// Demote takes a promoted copy out of recall. It stays readable by id.
func (e *Engine) Demote(ctx context.Context, id string) error {
	return e.mark(ctx, api.OpCurate, "demote", id)
}

func (e *Engine) mark(ctx context.Context, op api.Op, action, id string) error {
	if err := e.Enabled(op); err != nil {
		return err
	}
	return e.change(ctx, action, id, func(t *txn, prior []string) (done, error) {
		if prior != nil {
			return done{}, t.noneErased(id)
		}
		row, err := e.findToChange(t, op, id)
		switch {
		case err != nil:
			return done{}, err
		case action == "demote" && alive(row) && row.PromotedFrom == "":
			return done{}, api.Invalid.Errorf("%s is not a promoted copy; demote the copy that promote returned", id)
		case op == api.OpForget && alive(row): // the one change that a forgotten memory takes
		default:
			err = usable(row)
		}
		if err == nil {
			err = t.mark(row, api.Entry{Action: action})
		}
		return done{}, err
	})
}

// mark makes and logs the entry's change of state, unless the memory is so already.
func (t *txn) mark(row *store.Memory, entry api.Entry) error {
	if row.Garbled {
		return t.damage(row.ID)
	}
	marks := marksOf(row)
	if changed, _ := marks.apply(entry.Action, t.actor); !changed {
		return nil
	}
	row.Changes = append(row.Changes, store.Change{Time: t.now, Action: entry.Action, Actor: t.actor})
	if err := t.SaveState(row); err != nil {
		return err
	}
	return t.log(row.Space, entry, row)
}
