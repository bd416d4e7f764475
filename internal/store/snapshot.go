package store

import (
	"context"
	"errors"
)

// Snapshot writes a SQLite database as it is at one moment into the empty file
// at path. Writers go on meanwhile.
func (db *DB) Snapshot(ctx context.Context, path string) error {
	return db.Read(ctx, func(r Reader) error { return r.conn.exec(`VACUUM INTO ?`, path) })
}

// IsDamage reports whether err says that a database's content is at fault,
// rather than the disk or the system for the moment.
func IsDamage(err error) bool { return errors.Is(classifySQLite(err), ErrDamaged) }

// AllCopies returns every copy that is on record.
func (r Reader) AllCopies() ([]Copy, error) { return all(r, readCopy, selectCopies) }
