package lacuna

import (
	"context"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/keyring"
	"github.com/lacuna/lacuna/internal/store"
)

// link is a link with its ends. Its content is sealed under a key that takes
// both of theirs, so the erasure of either end takes it.
type link struct {
	store.Link
	linkContent
	from, to *memory // with their keys, and without content
}

type linkContent struct {
	Type       string         `json:"type"`
	Properties jsontext.Value `json:"properties,omitzero"`
}

func (l *link) key() keyring.Key { return keyring.Joint(l.from.key, l.to.key) }
func (l *link) place() string    { return l.ID + "/" + l.Space + "/" + l.From + "/" + l.To }
func (l *link) usable() error    { return usable(&l.from.Memory, &l.to.Memory) }

func (l *link) present() api.Link {
	return api.Link{
		ID: l.ID, Space: l.Space, From: l.From, To: l.To, Type: l.Type, Properties: presentObject(l.Properties),
		Author: l.Author, CreatedAt: toTime(l.CreatedAt), UpdatedAt: toTime(l.UpdatedAt),
	}
}

// withEnds reads a link's ends and their keys.
func (c *core) withEnds(ctx context.Context, r store.Reader, row store.Link) (*link, error) {
	rows, err := r.Outlines([]string{row.From, row.To})
	if err != nil {
		return nil, err
	}
	from, to := rows[row.From], rows[row.To]
	if from == nil || to == nil {
		return nil, errLinkDamaged(row.ID)
	}
	keys, err := c.ring.Lookup(ctx, from.KeyID, to.KeyID)
	if err != nil {
		return nil, err
	}
	return &link{Link: row, from: &memory{Memory: *from, key: keys[0]}, to: &memory{Memory: *to, key: keys[1]}}, nil
}

func (l *link) open() error {
	if l.from.key.State == keyring.Destroyed || l.to.key.State == keyring.Destroyed {
		return errStale
	}
	if plain, err := l.key().Open(l.place(), l.Sealed); err != nil || json.Unmarshal(plain, &l.linkContent) != nil {
		return errLinkDamaged(l.ID)
	}
	return nil
}

func errLinkDamaged(id string) error {
	return api.Damaged.Errorf("the link %s or one of its ends fails its check; run `lacuna check`", id)
}

// saveLink seals a link, stores it with save, and logs the action.
func (t *txn) saveLink(l *link, action string, save func(*store.Link) error) error {
	key := l.key()
	if key.State != keyring.Live {
		return errLinkDamaged(l.ID)
	}
	plain := encode(&l.linkContent)
	l.Sealed = key.Seal(l.place(), plain)
	if err := save(&l.Link); err != nil {
		return err
	}
	return t.logLink(l, api.Entry{Action: action, HMAC: hex.EncodeToString(key.MAC(plain))})
}

func (t *txn) logLink(l *link, entry api.Entry) error {
	entry.Link = l.ID
	if l.From == l.To {
		return t.log(l.Space, entry, &l.from.Memory)
	}
	return t.log(l.Space, entry, &l.from.Memory, &l.to.Memory)
}

func checkLink(l api.NewLink) error {
	return firstOf(checkText("from", l.From, maxName), checkText("to", l.To, maxName),
		checkText("type", l.Type, maxLabel), checkObject("properties", l.Properties))
}

// Link makes a typed link between two memories of one space.
func (e *Engine) Link(ctx context.Context, n api.NewLink) (shown api.Link, err error) {
	if err := checkLink(n); err != nil {
		return shown, err
	}
	err = e.change(ctx, "link", n, func(t *txn, prior []string) (done, error) {
		if prior != nil {
			return done{}, e.showLink(t, prior[0], &shown)
		}
		to, err := e.find(ctx, n.To, t.Memory)
		if err != nil {
			return done{}, err
		}
		from, err := e.findToChange(t, api.OpWrite, n.From)
		if err != nil {
			return done{}, err
		} else if from.Space != to.Space {
			return done{}, api.Invalid.Errorf("from and to must be in the same space")
		}
		l, err := t.withEnds(ctx, t.Reader, store.Link{
			ID: newID(linkID), Space: from.Space, From: from.ID, To: to.ID, Author: t.actor, CreatedAt: t.now, UpdatedAt: t.now,
		})
		if err != nil {
			return done{}, err
		} else if err := l.usable(); err != nil {
			return done{}, err
		}
		l.linkContent = linkContent{n.Type, object(n.Properties)}
		shown = l.present()
		return done{ids: []string{l.ID}, wrote: []*memory{l.from, l.to}}, t.saveLink(l, "link", t.AddLink)
	})
	return shown, err
}

// findLink locks and returns a link that the caller may change and that is in sight. It is not yet opened.
func (e *Engine) findLink(t *txn, id string) (*link, error) {
	if !isID(linkID, id) {
		return nil, notFound("link", linkID, id)
	}
	if err := t.LockSpaceOf(id); err != nil {
		return nil, err
	}
	row, err := t.Link(id)
	if row == nil || !e.can(t.ctx, api.OpRead, row.Space) {
		return nil, firstOf(err, notFound("link", linkID, id))
	}
	if err := e.need(t.ctx, api.OpWrite, row.Space); err != nil {
		return nil, err
	}
	l, err := t.withEnds(t.ctx, t.Reader, *row)
	if err != nil {
		return nil, err
	}
	return l, l.usable()
}

func (e *Engine) showLink(t *txn, id string, shown *api.Link) error {
	l, err := e.findLink(t, id)
	if err == nil {
		err = l.open()
		*shown = l.present()
	}
	return err
}

// UpdateLink applies a JSON merge patch to a link's properties.
func (e *Engine) UpdateLink(ctx context.Context, id string, patch stdjson.RawMessage) (shown api.Link, err error) {
	if len(patch) == 0 {
		return shown, api.Invalid.Errorf("properties must not be missing")
	} else if err := checkObject("properties", patch); err != nil {
		return shown, err
	}
	err = e.change(ctx, "update_link", []any{id, patch}, func(t *txn, prior []string) (done, error) {
		if prior != nil {
			return done{}, e.showLink(t, id, &shown)
		}
		l, err := e.findLink(t, id)
		if err != nil {
			return done{}, err
		} else if err := l.open(); err != nil {
			return done{}, err
		}
		l.Properties, l.UpdatedAt = object(mergePatch(l.Properties, jsontext.Value(patch))), t.now
		if err := checkObject("properties", l.Properties); err != nil {
			return done{}, err
		}
		shown = l.present()
		return done{wrote: []*memory{l.from, l.to}}, t.saveLink(l, "update_link", t.ReviseLink)
	})
	return shown, err
}

// Unlink removes a link. That is an edit, and needs no switch.
func (e *Engine) Unlink(ctx context.Context, id string) error {
	return e.change(ctx, "unlink", id, func(t *txn, prior []string) (done, error) {
		if prior != nil {
			return done{}, nil
		}
		l, err := e.findLink(t, id)
		if err != nil {
			return done{}, err
		} else if err := t.RemoveLink(id); err != nil {
			return done{}, err
		}
		return done{}, t.logLink(l, api.Entry{Action: "unlink"})
	})
}

// Links lists the links from and to a memory, less those with a forgotten end.
func (e *Engine) Links(ctx context.Context, id string, p api.Paging) (api.Page[api.Link], error) {
	page, err := newPager[api.Link]("links", p)
	if err != nil {
		return page.Page, err
	}
	err = e.view(ctx, func(r store.Reader) error {
		if _, err := e.findInSight(ctx, r, id); err != nil {
			return err
		}
		page.reset()
		return e.eachLink(ctx, r, id, page.after, func(l *link) bool {
			return l.usable() != nil || page.add(l.present(), l.ID)
		})
	})
	return page.Page, err
}

// eachLink calls fn, while it returns true, for a memory's links with id > after. Damaged ones are left out.
func (c *core) eachLink(ctx context.Context, r store.Reader, id, after string, fn func(*link) bool) error {
	for {
		rows, err := r.Links(id, after, fetchSize)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			l, err := c.withEnds(ctx, r, row)
			if err == nil {
				err = l.open()
			}
			if err == nil && !fn(l) {
				return nil
			} else if err != nil && !errors.Is(err, api.Damaged) {
				return err
			}
			after = row.ID
		}
	}
}
