package lacuna

import (
	"context"
	"slices"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/store"
)

// marks are what a memory's changes of state add up to.
type marks struct {
	forgotten, quarantined, demoted, pinned bool
	attestedBy                              []string
}

// apply makes one change, and reports whether that changed anything and whether it is known.
func (m *marks) apply(action, actor string) (changed, known bool) {
	set := func(mark *bool, to bool) (bool, bool) {
		was := *mark
		*mark = to
		return was != to, true
	}
	switch action {
	case "forget", "unforget":
		return set(&m.forgotten, action == "forget")
	case "quarantine", "release":
		return set(&m.quarantined, action == "quarantine")
	case "pin", "unpin":
		return set(&m.pinned, action == "pin")
	case "demote":
		return set(&m.demoted, true)
	case "attest":
		if changed = !slices.Contains(m.attestedBy, actor); changed {
			m.attestedBy = append(m.attestedBy, actor)
		}
		return changed, true
	}
	return false, false
}

func marksOf(row *store.Memory) (m marks) {
	for _, c := range row.Changes {
		m.apply(c.Action, c.Actor)
	}
	return m
}

func alive(row *store.Memory) bool { return row != nil && row.Erasure == "" }

func statusOf(row *store.Memory, now int64) api.Status {
	switch m := marksOf(row); {
	case !alive(row):
		return api.StatusErased
	case m.forgotten:
		return api.StatusForgotten
	case m.quarantined:
		return api.StatusQuarantined
	case m.demoted:
		return api.StatusDemoted
	case row.SupersededBy != "":
		return api.StatusSuperseded
	case row.ExpiresAt != 0 && row.ExpiresAt <= now:
		return api.StatusExpired
	}
	return api.StatusActive
}

// usable refuses memories that are forgotten or erased, which can be neither changed nor cited.
func usable(rows ...*store.Memory) error {
	for _, row := range rows {
		if marksOf(row).forgotten {
			return errForgotten(row.ID)
		}
	}
	for _, row := range rows {
		if !alive(row) {
			return errErased(row.ID)
		}
	}
	return nil
}

// moment is the time that a read is about: the present, or the one in as_of.
type moment struct {
	at   int64
	asOf bool
}

func (c *core) moment(asOf *api.Time) moment {
	if asOf != nil {
		return moment{asOf.UnixMicro(), true}
	}
	return moment{at: c.now()}
}

// rewind turns a row into what it was at the moment. It returns false if the
// memory did not exist then, or is forgotten or erased now.
func (when moment) rewind(ctx context.Context, from source, row *store.Memory) (ok bool, err error) {
	if !when.asOf {
		return true, nil
	}
	if usable(row) != nil || row.CreatedAt > when.at {
		return false, nil //nolint:nilerr // being out of sight is an answer
	}
	row.Changes = slices.DeleteFunc(row.Changes, func(c store.Change) bool { return c.Time > when.at })
	if row.SupersededAt > when.at {
		row.SupersededBy, row.SupersededAt = "", 0
	}
	if row.UpdatedAt <= when.at {
		return true, nil
	}
	err = from(ctx, func(r store.Reader) error {
		v, err := r.VersionAt(row.Seq, when.at)
		if ok = v != nil; ok {
			row.Version = *v
		}
		return err
	})
	return ok, err
}
