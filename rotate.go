package lacuna

import (
	"context"
	"strconv"
	"time"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/keydb"
	"github.com/lacuna/lacuna/internal/store"
)

// Rotate gives a cluster a new root key, and new keys to the spaces that have had
// erasures. It returns when the old root key is to be destroyed: after grace, or
// after cluster.grace if that is shorter. From then on no copy of the databases
// gives back what was erased before the call, and older backups of the keyring
// are unreadable. Only the owner can ask. Nodes also rotate on a schedule.
func (e *Engine) Rotate(ctx context.Context, grace time.Duration) (time.Time, error) {
	if err := e.needOwner(); err != nil {
		return time.Time{}, err
	} else if e.node == nil {
		return time.Time{}, api.Invalid.Errorf("only a store on PostgreSQL has a root key to rotate; in a folder, an erasure destroys its keys at once")
	} else if grace < 0 {
		return time.Time{}, api.Invalid.Errorf("the grace period must not be negative")
	}
	at, err := e.rotate(ctx, e.caller.Name, keydb.Due{Begin: true, Expire: true}, min(grace, e.settings.Cluster.Grace))
	if err != nil {
		return time.Time{}, api.Internal.Errorf("the rotation is not finished, and no key is lost; rotate again: %w", err)
	}
	return toTime(at).Time, nil
}

func (c *core) schedule() keydb.Schedule {
	return keydb.Schedule{Every: c.settings.Cluster.RotateEvery, Grace: c.settings.Cluster.Grace}
}

// rotateIfDue also takes up a rotation that was cut off, on whichever node.
func (c *core) rotateIfDue(ctx context.Context) error {
	due, err := c.node.keys.Due(ctx, c.schedule())
	if err == nil && c.node.leads(func(store.Node) bool { return true }) {
		// A rotation that keeps failing must not add a root at each try.
		due.Begin = due.Begin && !due.Rewrap
		_, err = c.rotate(ctx, system.Name, due, c.settings.Cluster.Grace)
	}
	return err
}

// rotate does the steps that are due. The keyring is the record of them, and the log follows it.
func (c *core) rotate(ctx context.Context, actor string, due keydb.Due, grace time.Duration) (destroyAt int64, err error) {
	log := func(action, detail string, version int64) error {
		return c.commit(ctx, actor, grouped, func(t *txn) error {
			return t.log(systemSpace, api.Entry{Action: action, Details: map[string]string{detail: strconv.FormatInt(version, 10)}})
		})
	}
	var version int64
	if due.Begin {
		if version, err = c.node.keys.Begin(ctx); err == nil {
			err = log("rotate", "root", version)
		}
	}
	if err == nil && (due.Begin || due.Rewrap) {
		destroyAt, err = c.node.keys.Rewrap(ctx, grace)
	}
	if due.Expire {
		oldest, failed := c.node.keys.Expire(ctx)
		if failed == nil && oldest != 0 {
			failed = log("destroy_root", "before", oldest)
		}
		err = firstOf(err, failed)
	}
	return destroyAt, err
}

func lingering(until int64) api.Residual {
	return api.Residual{
		Where: heldByDatabase, Until: new(toTime(until)),
		Detail: "PostgreSQL's files, WAL and backups can hold the wrapped keys of these memories, which open until a rotation destroys the present root key",
	}
}

// addLingering says of an erasure on PostgreSQL how long old copies of its keys can be opened.
func (c *core) addLingering(ctx context.Context, x *erasure, shown *api.Erasure) (err error) {
	if c.node == nil {
		return nil
	}
	until, err := c.node.keys.Lingers(ctx, x.ID, c.schedule())
	if err == nil && until == 0 && x.Stage < stageKeys {
		return c.addWouldLinger(ctx, shown.Count, &shown.Residual)
	}
	if until != 0 {
		shown.ErasedFromDisk, shown.Residual = false, append(shown.Residual, lingering(until))
	}
	return err
}

// addWouldLinger is [core.addLingering] for keys that are not destroyed yet.
func (c *core) addWouldLinger(ctx context.Context, memories int, residual *[]api.Residual) error {
	if c.node == nil || memories == 0 {
		return nil
	}
	until, err := c.node.keys.WouldLinger(ctx, c.schedule())
	*residual = append(*residual, lingering(until))
	return err
}
