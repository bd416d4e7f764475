package lacuna

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/audit"
	"github.com/lacuna/lacuna/internal/keyring"
	"github.com/lacuna/lacuna/internal/lineage"
	"github.com/lacuna/lacuna/internal/store"
)

// reconcile makes whatever the database or the keyring knows to be erased so in
// both, as either may be an old copy. Only a signed entry or a sound mark counts
// as knowing: damage is reported, and never causes an erasure.
func (c *core) reconcile(ctx context.Context) error {
	// An erasure that cannot be finished now stays pending, and keeps nobody from reading.
	c.report("finishing erasures", c.finishPending(ctx))
	if err := c.destroyAgain(ctx); err != nil {
		return fmt.Errorf("destroying the keys of past erasures: %w", err)
	}
	marked, err := c.markedRows(ctx)
	if err != nil {
		return err
	}
	revived, err := c.reconcileAPIKeys(ctx)
	if err != nil || len(marked) == 0 && len(revived) == 0 {
		return err
	}

	// The database is older than the keyring, so its logs are about to fork.
	err = c.commit(ctx, system.Name, alone, func(t *txn) error {
		err := t.startEpoch("older data")
		for i := 0; err == nil && i < len(revived); i++ {
			err = t.revoke(&revived[i])
		}
		for _, id := range slices.Sorted(maps.Keys(marked)) {
			if err == nil {
				err = t.eraseAgain(id, marked[id])
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("erasing again what older data brought back: %w", err)
	}
	c.report("finishing erasures", c.finishPending(ctx))
	return nil
}

func (c *core) keysGone(ctx context.Context, erase api.Entry) (bool, error) {
	ids, err := parseKeyIDs(erase.Keys)
	if err != nil {
		return false, err
	}
	keys, err := c.ring.Lookup(ctx, ids...)
	return err == nil && !slices.ContainsFunc(keys, func(k keyring.Key) bool { return k.State != keyring.Destroyed }), err
}

// destroyAgain destroys each key that a signed erase entry lists and that an old keyring brought back.
func (c *core) destroyAgain(ctx context.Context) error {
	for after := int64(0); ; {
		var rows []store.Entry
		err := c.read(ctx, func(r store.Reader) (err error) {
			rows, err = r.EraseEntries(after, fetchSize)
			return err
		})
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			after = row.Seq
			if err := c.destroyListed(ctx, row); errors.Is(err, audit.ErrDamaged) {
				c.report("checking past erasures", err)
			} else if err != nil {
				return err
			}
		}
	}
}

func (c *core) destroyListed(ctx context.Context, row store.Entry) error {
	entry, err := parseEntry(row)
	if err != nil {
		return err
	}
	if gone, err := c.keysGone(ctx, entry); gone || err != nil {
		return err
	}
	var signed signedEntry
	err = c.view(ctx, func(r store.Reader) (err error) {
		signed, err = c.prove(r, entry.Space, row.Seq)
		return err
	})
	if err != nil {
		return err
	} else if signed.Action != "erase" {
		return audit.ErrDamaged
	}
	c.logger.Warn("the keyring is older than an erasure, whose keys are destroyed again", "erasure", signed.Erasure)
	return c.destroyKeys(ctx, signed)
}

// markedRows returns, by the erasure that their key's mark names, the memories
// that should be gone. On the way it notes those whose key is absent.
func (c *core) markedRows(ctx context.Context) (map[string][]string, error) {
	marked := map[string][]string{}
	for after, more := int64(0), true; more; {
		err := c.view(ctx, func(r store.Reader) error {
			uses, err := r.KeyUses(after, 8192)
			if more = len(uses) > 0; err != nil || !more {
				return err
			}
			after = uses[len(uses)-1].Seq
			ids := make([]keyring.ID, len(uses))
			for i, use := range uses {
				ids[i] = use.KeyID
			}
			keys, err := c.ring.Lookup(ctx, ids...)
			for i, key := range keys {
				if key.State == keyring.Live {
					continue
				}
				if ours, err := createdWith(r, uses[i]); err != nil {
					return err
				} else if by := key.DestroyedBy(); ours && isID(erasureID, by) {
					marked[by] = append(marked[by], uses[i].ID)
				} else {
					c.damaged.Store(uses[i].ID, true)
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for range c.damaged.Range {
		c.logger.Warn("some memories have no key, and are reported as damaged; run `lacuna check`")
		break
	}
	return marked, nil
}

// createdWith reports whether the log agrees that this key is this memory's, so
// that no one damaged row can pass for an erased one.
func createdWith(r store.Reader, use store.KeyUse) (bool, error) {
	rows, err := r.EntriesAt([]int64{use.Seq})
	if len(rows) == 0 {
		return false, err
	}
	entry, _ := parseEntry(rows[0]) // a damaged entry lists nothing
	return slices.Equal(entry.Memories, []string{use.ID}) && slices.Equal(entry.Keys, []string{use.KeyID.String()}), nil
}

// reconcileAPIKeys destroys the keys of revoked API keys, and returns those
// that are revoked in the keyring alone.
func (c *core) reconcileAPIKeys(ctx context.Context) (revived []store.APIKey, err error) {
	var rows []store.APIKey
	err = c.read(ctx, func(r store.Reader) (err error) {
		rows, err = r.APIKeys()
		return err
	})
	for i := 0; err == nil && i < len(rows); i++ {
		var keys []keyring.Key
		if rows[i].RevokedAt != 0 {
			err = c.destroyRevoked(ctx, rows[i])
		} else if keys, err = c.ring.Lookup(ctx, rows[i].KeyID); err == nil && keys[0].DestroyedBy() == rows[i].ID {
			revived = append(revived, rows[i])
		}
	}
	return revived, err
}

// startEpoch gives every log a new origin, and says so in each. A log never
// signs two histories under one origin. The new epoch is the time, as the
// epochs of a history that was lost are unknown.
func (t *txn) startEpoch(why string) error {
	spaces, err := t.Spaces()
	if err != nil {
		return err
	}
	previous := t.epoch.Load()
	epoch := strconv.FormatInt(max(previous+1, t.now), 10)
	t.epoch.Store(max(previous+1, t.now))
	for _, s := range spaces {
		if t.verifyHead(s) != nil {
			continue // a damaged log is not extended, so it cannot fork
		}
		details := map[string]string{"epoch": epoch, "previous": strconv.FormatInt(previous, 10), "why": why}
		if err := t.log(s.Name, api.Entry{Action: "epoch", Details: details}); err != nil {
			return err
		}
	}
	return t.SetMeta(metaEpoch, epoch)
}

// eraseAgain repeats an erasure on data from before it. What went with these
// memories is among them, so nothing more is followed but their corrections.
func (t *txn) eraseAgain(original string, ids []string) (err error) {
	p := &plan{scope: api.Scope{Kind: "memories", Cascade: api.CascadeNone}}
	if p.targets, err = living(t.Reader, ids); err != nil || len(p.targets) == 0 {
		return err
	}
	p.scope.Spaces, _ = bySpace(p.targets)
	if _, err := p.follow(t.Reader, noCaps); err != nil {
		return err
	} else if err := p.findPromoted(t.Reader); err != nil {
		return err
	}
	// It keeps its id where that is free, so that tombstones name the erasure on the receipt.
	job := store.Erasure{ID: original, Caller: system.ID}
	if known, err := t.Reader.Erasure(original); err != nil {
		return err
	} else if known != nil {
		job.ID = newID(erasureID)
	}
	t.logger.Warn("the data is older than an erasure, which is made again", "erasure", original, "memories", len(p.doomed))
	return t.erase(p, job, erasureRecord{Actor: system.Name, Reason: reasons[0], Replays: original})
}

var noCaps = lineage.Caps{Depth: math.MaxInt, Nodes: math.MaxInt}
