package store

// Copy records that a memory's content left, or may have left, lacuna's reach.
type Copy struct {
	Memory    string
	ID        string // of the export or share, or the embedder's host
	Kind      string
	Holder    string
	RemoteID  string // the id that a peer gave it, once known
	CreatedAt int64
}

const selectCopies = `SELECT memory, id, kind, holder, remote_id, created_at FROM copies `

func readCopy(scan scanner) (c Copy, err error) {
	err = scan(&c.Memory, &c.ID, &c.Kind, &c.Holder, &c.RemoteID, &c.CreatedAt)
	return c, err
}

// Copies returns the copies of these memories, oldest first.
func (r Reader) Copies(memories []string) ([]Copy, error) {
	return all(r, readCopy, selectCopies+`WHERE memory = ANY(?) ORDER BY created_at, id, memory`, memories)
}

// SaveCopy records a copy, or the remote id of one that is recorded.
func (tx Tx) SaveCopy(c Copy) error {
	return tx.conn.exec(`INSERT INTO copies (memory, id, kind, holder, remote_id, created_at) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (memory, id) DO UPDATE SET remote_id = excluded.remote_id`, c.Memory, c.ID, c.Kind, c.Holder, c.RemoteID, c.CreatedAt)
}
