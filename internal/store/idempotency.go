package store

import (
	"encoding/binary"
	"strings"
)

// Request records a change that was made under an Idempotency-Key.
type Request struct {
	Hash        []byte // of the caller and the key
	CreatedAt   int64
	Op          string
	Fingerprint []byte
	Bound       []string // the memories whose keys Fingerprint is under
	IDs         []string // what the reply is rebuilt from
}

// Request returns the request with this hash, or nil.
func (r Reader) Request(hash []byte) (*Request, error) {
	return first(r, func(scan scanner) (q Request, err error) {
		var bound, ids string
		err = scan(&q.Hash, &q.CreatedAt, &q.Op, &q.Fingerprint, &bound, &ids)
		q.Bound, q.IDs = strings.Fields(bound), strings.Fields(ids)
		return q, err
	}, `SELECT hash, created_at, op, fingerprint, bound, ids FROM idempotency WHERE hash = ?`, hash)
}

// LockRequest makes other transactions with this hash wait. It comes before any space is locked.
func (tx Tx) LockRequest(hash []byte) error {
	return tx.conn.lock(`SELECT pg_advisory_xact_lock(?)`, int64(binary.BigEndian.Uint64(hash)))
}

// AddRequest stores a request.
func (tx Tx) AddRequest(q Request) error {
	return tx.conn.exec(`INSERT INTO idempotency (hash, created_at, op, fingerprint, bound, ids) VALUES (?, ?, ?, ?, ?, ?)`,
		q.Hash, q.CreatedAt, q.Op, q.Fingerprint, strings.Join(q.Bound, " "), strings.Join(q.IDs, " "))
}
