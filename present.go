package lacuna

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/store"
)

func toTime(micros int64) api.Time { return api.Time{Time: time.UnixMicro(micros).UTC()} }

func optionalTime(micros int64) *api.Time {
	if micros == 0 {
		return nil
	}
	return new(toTime(micros))
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// list returns a slice whose JSON is never null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// present returns a memory as callers see it, less its corrections.
func (m *memory) present(now int64) api.Memory {
	marks := marksOf(&m.Memory)
	return api.Memory{
		ID: m.ID, Space: m.Space, Version: new(m.Number), Status: statusOf(&m.Memory, now),
		Text: optional(m.Text), Name: optional(m.Name), Kind: optional(m.Kind),
		Speaker: optional(m.Speaker), Thread: optional(m.Thread), Source: optional(m.Source),
		Subjects: list(m.Subjects), Tags: list(m.Tags),
		Metadata: presentObject(m.Metadata), Provenance: presentObject(m.Provenance),
		Importance: new(m.Importance), Author: optional(m.Author),
		OccurredAt: new(toTime(m.OccurredAt)), CreatedAt: toTime(m.CreatedAt),
		UpdatedAt: new(toTime(m.UpdatedAt)), ExpiresAt: optionalTime(m.ExpiresAt),
		Pinned: marks.pinned, AttestedBy: list(marks.attestedBy),
		DerivedFrom: list(m.DerivedFrom), ErasedSources: m.ErasedSources,
		Corrects: optional(m.Corrects), Corrections: []api.Correction{},
		Adjusts: optional(m.Adjusts), SupersededBy: optional(m.SupersededBy), PromotedFrom: optional(m.PromotedFrom),
	}
}

func tombstone(row *store.Memory) api.Memory {
	return api.Memory{
		ID: row.ID, Space: row.Space, Status: api.StatusErased, CreatedAt: toTime(row.CreatedAt),
		ErasedAt: new(toTime(row.UpdatedAt)), Erasure: optional(row.Erasure),
		Subjects: []string{}, Tags: []string{}, Metadata: presentObject(nil), Provenance: presentObject(nil),
		AttestedBy: []string{}, DerivedFrom: []string{}, Corrections: []api.Correction{},
	}
}

// show returns a row as callers see it at present.
func (c *core) show(ctx context.Context, r store.Reader, row *store.Memory) (api.Memory, error) {
	if !alive(row) {
		return tombstone(row), nil
	}
	m, err := c.unseal(ctx, row)
	if err != nil {
		return api.Memory{}, err
	}
	when := c.moment(nil)
	shown := m.present(when.at)
	err = c.attachCorrections(ctx, r, when, &shown)
	return shown, err
}

// attachCorrections gives each memory the corrections that are active at the moment.
func (c *core) attachCorrections(ctx context.Context, r store.Reader, when moment, memories ...*api.Memory) error {
	ids := make([]string, len(memories))
	for i, m := range memories {
		ids[i] = m.ID
	}
	ties, err := r.TiesOf(store.Corrects, ids)
	if err != nil {
		return err
	}
	for _, tie := range ties {
		row, err := r.Memory(tie.Memory)
		if err != nil {
			return err
		} else if row == nil {
			continue
		}
		if ok, err := when.rewind(ctx, within(r), row); err != nil {
			return err
		} else if !ok || statusOf(row, when.at) != api.StatusActive {
			continue
		}
		correction, err := c.unseal(ctx, row)
		if errors.Is(err, api.Damaged) {
			continue // damage affects one memory, not the one that it corrects
		} else if err != nil {
			return err
		}
		if m := memories[slices.Index(ids, tie.Origin)]; m.Space == row.Space {
			m.Corrections = append(m.Corrections, api.Correction{ID: row.ID, Text: correction.Text})
		}
	}
	return nil
}
