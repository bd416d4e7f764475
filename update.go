package lacuna

import (
	"context"
	"encoding/json"

	"github.com/lacuna/lacuna/api"
)

// Update stores a new version of a memory. The earlier ones stay readable.
func (e *Engine) Update(ctx context.Context, id string, p api.Patch) (shown api.Memory, err error) {
	if err := checkPatch(p); err != nil {
		return shown, err
	}
	defer e.wakeQueue()
	err = e.change(ctx, "update", []any{id, p}, func(t *txn, prior []string) (done, error) {
		if prior != nil {
			shown, err = e.get(ctx, t.Reader, id)
			return done{}, err
		}
		row, err := e.findToChange(t, api.OpWrite, id)
		if err != nil {
			return done{}, err
		}
		if err := t.lock(row.Space); err != nil {
			return done{}, err
		}
		if err := firstOf(fitVector(t.spaces[row.Space].Space, valueOr(p.Vector.Value, nil)), usable(row)); err != nil {
			return done{}, err
		}
		if valueOr(p.IfVersion, row.Number) != row.Number {
			return done{}, about(id, api.VersionConflict.Errorf("%s is at version %d; read it again before you change it", id, row.Number))
		}
		if err := t.expire(row); err != nil { // a new TTL must not hide that the old one ran out
			return done{}, err
		}
		old, err := t.unseal(ctx, row)
		if err != nil {
			return done{}, err
		}
		m, err := t.revise(old, p)
		if err != nil {
			return done{}, err
		}
		shown, err = t.show(ctx, t.Reader, &m.Memory)
		return done{wrote: []*memory{m}}, err
	})
	return shown, err
}

func checkPatch(p api.Patch) error {
	if p == (api.Patch{IfVersion: p.IfVersion}) {
		return api.Invalid.Errorf("the update is empty; give a field to change, such as text")
	}
	if valueOr(p.IfVersion, 1) < 1 {
		return api.Invalid.Errorf("if_version must be 1 or more")
	}
	return CheckDraft(patched(api.Draft{Text: "unchanged"}, p))
}

func patched(d api.Draft, p api.Patch) api.Draft {
	replace(&d.Text, p.Text)
	replace(&d.Kind, p.Kind)
	replace(&d.Speaker, p.Speaker)
	replace(&d.Thread, p.Thread)
	replace(&d.Subjects, p.Subjects)
	replace(&d.Tags, p.Tags)
	replace(&d.Source, p.Source)
	replace(&d.Metadata, p.Metadata)
	replace(&d.Provenance, p.Provenance)
	replace(&d.Vector, p.Vector)
	if p.Importance.Given {
		d.Importance = p.Importance.Value
	}
	if p.OccurredAt.Given {
		d.OccurredAt = p.OccurredAt.Value
	}
	d.TTLSeconds = p.TTLSeconds.Value
	return d
}

func replace[T any](field *T, with api.Optional[T]) {
	if with.Given {
		var cleared T
		*field = valueOr(with.Value, cleared)
	}
}

// draft returns what a caller would send to store this version's content again.
func (m *memory) draft() api.Draft {
	return api.Draft{
		Text: m.Text, Name: m.Name, Kind: m.Kind, Speaker: m.Speaker, Thread: m.Thread,
		Subjects: m.Subjects, Tags: m.Tags, Source: m.Source,
		Metadata: json.RawMessage(m.Metadata), Provenance: json.RawMessage(m.Provenance),
		Importance: new(m.Importance), OccurredAt: new(toTime(m.OccurredAt)),
	}
}

// revise stores and logs the version that follows old.
func (t *txn) revise(old *memory, p api.Patch) (_ *memory, err error) {
	d := patched(old.draft(), p)
	m := &memory{Memory: old.Memory, content: contentOf(d), key: old.key}
	m.Number, m.UpdatedAt = old.Number+1, t.now
	m.OccurredAt = valueOr(d.OccurredAt, toTime(m.CreatedAt)).UnixMicro()
	if p.TTLSeconds.Given {
		m.ExpiresAt = t.expiry(d.TTLSeconds)
		m.ExpiryDue = m.ExpiresAt
	}

	// A vector carries over only while what it was made from is the same.
	model, vector := "", d.Vector
	if !p.Vector.Given && m.Text == old.Text && (old.Model == "" || m.passage() == old.passage()) {
		if vector, err = t.vector(old); err != nil {
			return nil, err
		}
		model = old.Model
	}
	m.sealVector(model, vector)

	if err := t.log(m.Space, api.Entry{Action: "update", Version: m.Number, HMAC: m.seal()}, &m.Memory); err != nil {
		return nil, err
	}
	if err := t.Revise(&m.Memory, old.Version); err != nil {
		return nil, err
	}
	return m, t.enqueue(m)
}
