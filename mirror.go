package lacuna

import (
	"context"
	"fmt"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/store"
)

func (c *core) mirrorFailure(err error) error {
	return fmt.Errorf("keyring.mirror in %s: %w; mend its folder, or take the setting out", c.settings.File, err)
}

// openMirror opens the mirror if there is one, and repairs the keyring from it.
func (c *core) openMirror() error {
	if c.settings.Keyring.Mirror == "" {
		return nil
	}
	mirror, err := c.ringFile.OpenCopy(c.settings.Keyring.Mirror)
	if err != nil {
		return c.mirrorFailure(err)
	}
	c.mirror, c.closers = mirror, append(c.closers, func() error {
		_ = c.ringFile.ReturnUnused() // in the mirror too, while it is open
		return mirror.Close()
	})
	merged, err := c.ringFile.Merge(mirror)
	if merged.Added+merged.Destroyed > 0 {
		c.logger.Warn("the keyring lacked what its mirror has, and is repaired", "keys_added", merged.Added, "keys_destroyed", merged.Destroyed)
	}
	return err
}

// startMirror brings the mirror up to date and keeps it so. One that the
// settings no longer name goes on record as a key backup.
func (c *core) startMirror(ctx context.Context) (err error) {
	var label string
	if c.mirror != nil {
		if label, err = c.mirror.Label(""); err != nil {
			return c.mirrorFailure(err)
		}
	}
	var copies keyCopies
	err = c.read(ctx, func(r store.Reader) (err error) {
		copies, err = loadKeyCopies(r)
		return err
	})
	for former, known := range copies {
		if err == nil && known.Mirror && former != label {
			err = c.dropMirror(ctx, former)
		}
	}
	if err != nil || c.mirror == nil {
		return err
	}

	if copies[label].Mirror {
		_, err = c.mirror.Merge(c.ringFile)
	} else {
		m := &merge{core: c, actor: system.Name, folder: c.settings.Keyring.Mirror, into: c.mirror, mirror: true}
		if err = m.begin(ctx, "start_mirror"); err == nil {
			_, err = m.run(ctx)
		}
	}
	if err != nil {
		return c.mirrorFailure(err)
	}
	c.ringFile.Mirror(c.mirror)
	return nil
}

func (c *core) dropMirror(ctx context.Context, label string) error {
	return c.editKeyCopies(ctx, system.Name, func(t *txn, copies keyCopies) (err error) {
		former := copies[label]
		former.Mirror = false
		if former.Until, err = t.latest(); err != nil {
			return err
		}
		if former.Missed, err = t.PendingErasures(); err != nil {
			return err
		}
		copies[label] = former
		c.logger.Warn("a former mirror still holds keys, so erasures name it until it is backed up to or retired", "key_copy", label, "folder", former.Folder)
		return t.log(systemSpace, api.Entry{Action: "stop_mirror", Details: map[string]string{"key_copy": label}})
	})
}
