package compat

import (
	"math"

	"github.com/lacuna/lacuna"
	"github.com/lacuna/lacuna/api"
)

// MaxRanked is the most results that one recall gives.
const MaxRanked = 200

// CheckFilter bounds a filter, which may be tested against every memory of a space.
func CheckFilter(field string, raw []byte) error {
	if len(raw) > 64<<10 {
		return api.Invalid.Errorf("%s is over its limit of 64 KiB", field)
	}
	return nil
}

// Score maps a recall's score to one from 0 to 1, in the same order. A plain match gets about 0.6.
func Score(native float64) float64 { return -math.Expm1(-max(native, 0)) }

// Each visits a timeline of the call's space until visit returns false.
func (c *Call) Each(q api.Timeline, visit func(*api.Memory) bool) error {
	return c.each(c.Engine, q, visit)
}

func (c *Call) each(e *lacuna.Engine, q api.Timeline, visit func(*api.Memory) bool) error {
	for q.Space, q.Limit = c.Space, new(api.MaxPage); ; {
		page, err := e.List(c.Ctx, q)
		if err != nil {
			return err
		}
		for i := range page.Items {
			if !visit(&page.Items[i]) {
				return nil
			}
		}
		if page.NextCursor == nil {
			return nil
		}
		q.Cursor = *page.NextCursor
	}
}

// Erasable returns the ids of the memories on a timeline that keep accepts, for
// a caller that may erase them. It looks as the owner, because a delete must
// not leave a memory behind for being forgotten, which the caller may not see.
func (c *Call) Erasable(q api.Timeline, keep func(*api.Memory) bool) (ids []string, err error) {
	if err := c.Allowed(api.OpErase); err != nil {
		return nil, err
	}
	q.Status = []api.Status{
		api.StatusActive, api.StatusExpired, api.StatusSuperseded, api.StatusDemoted, api.StatusQuarantined, api.StatusForgotten,
	}
	err = c.each(c.owner, q, func(m *api.Memory) bool {
		if keep == nil || keep(m) {
			ids = append(ids, m.ID)
		}
		return true
	})
	return ids, err
}

// maxReply bounds the content of a reply whose protocol has no cursor.
const maxReply = 64 << 20

// A Budget adds up the content of a reply.
type Budget int

// Fits counts a memory, and reports whether the reply is still within its limit.
func (b *Budget) Fits(m *api.Memory) bool {
	*b += Budget(len(*m.Text) + len(m.Metadata) + 512)
	return b.Err() == nil
}

// Err refuses a reply that has passed its limit. One cut short would pass for the last page.
func (b *Budget) Err() error {
	if *b > maxReply {
		return api.Invalid.Errorf("the reply would be over %d MiB; ask for fewer at a time", maxReply>>20)
	}
	return nil
}
