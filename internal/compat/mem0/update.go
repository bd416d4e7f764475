package mem0

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/lacuna/lacuna"
	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/compat"
)

type change struct {
	Text           string               `json:"text"`
	Metadata       json.RawMessage      `json:"metadata"`
	Timestamp      moment               `json:"timestamp"`
	ExpirationDate api.Optional[string] `json:"expiration_date"`
}

// patch returns the checked patch that makes the change in m.
func (q change) patch(m *api.Memory) (p api.Patch, err error) {
	if q.Text != "" {
		p.Text = api.Set(q.Text)
	}
	if q.Metadata != nil {
		p.Metadata = api.Set(q.Metadata)
	}
	if q.Timestamp.Time != nil {
		p.OccurredAt = api.Set(*q.Timestamp.Time)
	}
	if day := q.ExpirationDate; day.Given {
		if p.TTLSeconds.Given = true; day.Value != nil {
			if p.TTLSeconds.Value, err = TTL(*day.Value, time.Now()); err != nil {
				return p, err
			}
		}
		provenance := compat.Parse(m.Provenance).(map[string]any)
		provenance["expiration_date"] = day.Value
		p.Provenance = api.Set(compat.Encode(provenance))
	}
	if p == (api.Patch{}) {
		return p, api.Invalid.Errorf("give at least one of text, metadata, timestamp and expiration_date")
	}
	return p, lacuna.CheckDraft(api.Draft{Text: cmp.Or(q.Text, *m.Text), Metadata: q.Metadata, OccurredAt: q.Timestamp.Time})
}

func update(c *compat.Call) (any, error) {
	var q change
	if err := c.Body(&q); err != nil {
		return nil, err
	}
	m, err := findLiving(c, c.Request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	p, err := q.patch(m)
	if err != nil {
		return nil, err
	}
	if *m, err = c.Engine.Update(c.Ctx, m.ID, p); err != nil {
		return nil, err
	}
	return present(m), nil
}

// updateBatch checks every change before it makes the first. The engine has no
// batch of updates, so a failure after that says how many were made.
func updateBatch(c *compat.Call) (any, error) {
	var q struct {
		Memories few[struct {
			ID string `json:"memory_id"`
			change
		}] `json:"memories"`
	}
	if err := cmp.Or(c.Body(&q), c.Allowed(api.OpWrite)); err != nil {
		return nil, err
	} else if len(q.Memories) == 0 {
		return nil, errNoMemories
	}
	ids, patches := make([]string, len(q.Memories)), make([]api.Patch, len(q.Memories))
	for i, item := range q.Memories {
		m, err := findLiving(c, item.ID)
		if err == nil {
			ids[i] = m.ID
			patches[i], err = item.patch(m)
		}
		if err != nil {
			return nil, annotate(err, "memories[%d], so nothing was changed", i)
		}
	}
	for i, id := range ids {
		if _, err := c.Engine.Update(c.Ctx, id, patches[i]); err != nil {
			return nil, annotate(err, "memories[%d], after those before it were updated", i)
		}
	}
	return map[string]string{"message": fmt.Sprintf("Successfully updated %d memories", len(ids))}, nil
}

var errNoMemories = api.Invalid.Errorf("memories must not be empty")

// annotate says where in a request a refusal arose.
func annotate(err error, format string, args ...any) error {
	if problem, ok := errors.AsType[*api.Error](err); ok {
		return problem.Code.Errorf("at %s: %s", fmt.Sprintf(format, args...), problem.Detail)
	}
	return err
}
