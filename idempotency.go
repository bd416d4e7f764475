package lacuna

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/keyring"
	"github.com/lacuna/lacuna/internal/store"
)

// requestLife is how long an Idempotency-Key is honoured.
const requestLife = 30 * 24 * time.Hour

const maxIdempotencyKey = 1024

// done is what a change leaves for its retries.
type done struct {
	ids []string // what the reply is rebuilt from
	// wrote are the memories that the request's content went into. The
	// fingerprint is under all their keys, so it dies with any of them.
	wrote []*memory
	// refusal is an answer that leaves the key unused, though what the change logged is kept.
	refusal error
}

// changeFunc makes a change. On a retry, prior holds the ids of the first
// time, is never nil, and the function only rebuilds the reply.
type changeFunc func(t *txn, prior []string) (done, error)

// change commits a caller's change, at most once for each Idempotency-Key.
// request is what tells this change from another of the same op.
func (e *Engine) change(ctx context.Context, op string, request any, fn changeFunc) error {
	return e.changeIn(ctx, grouped, op, request, fn)
}

func (e *Engine) changeIn(ctx context.Context, company company, op string, request any, fn changeFunc) error {
	var id, digest []byte
	if key := api.IdempotencyKey(ctx); len(key) > maxIdempotencyKey {
		return api.Invalid.Errorf("Idempotency-Key is over %d bytes", maxIdempotencyKey)
	} else if key != "" {
		id, digest = hash([]byte(e.caller.ID+"\x00"+key)), digestOf(request)
	}
	var d done
	err := e.commit(ctx, e.caller.Name, company, func(t *txn) error {
		prior, err := t.priorRequest(id, op, digest)
		if err != nil {
			return err
		}
		if d, err = fn(t, prior); err != nil || id == nil || prior != nil || d.refusal != nil {
			return err
		}
		q := store.Request{Hash: id, CreatedAt: t.now, Op: op, Fingerprint: digest, IDs: d.ids}
		for _, m := range d.wrote {
			q.Bound, q.Fingerprint = append(q.Bound, m.ID), m.key.MAC(q.Fingerprint)
		}
		return t.AddRequest(q)
	})
	return firstOf(err, d.refusal)
}

// digestOf hashes a request as it is encoded, so that a large one is not held twice.
func digestOf(request any) []byte {
	h := sha256.New()
	if json.MarshalWrite(h, request, packedVectors, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) != nil {
		panic("lacuna: a checked request has no JSON form") // the error may quote content
	}
	return h.Sum(nil)
}

// packedVectors spares a fingerprint the spelling of each number, which takes longer than storing it.
var packedVectors = json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, v []float32) error {
	return json.MarshalEncode(enc, pack(v))
}))

var errKeyReused = api.IdempotencyConflict.Errorf("this Idempotency-Key was used for another request; use a new key for each change")

// priorRequest returns the ids that this request gave before, or nil if it is new.
func (t *txn) priorRequest(id []byte, op string, digest []byte) ([]string, error) {
	if id == nil {
		return nil, nil
	}
	if err := t.LockRequest(id); err != nil {
		return nil, err
	}
	q, err := t.Request(id)
	if q == nil {
		return nil, err
	}
	if q.Op != op {
		return nil, errKeyReused
	}
	rows, err := t.Outlines(q.Bound)
	if err != nil {
		return nil, err
	}
	keyIDs := make([]keyring.ID, len(q.Bound))
	for i, id := range q.Bound {
		if !alive(rows[id]) {
			return nil, errErased(id)
		}
		keyIDs[i] = rows[id].KeyID
	}
	keys, err := t.ring.Lookup(t.ctx, keyIDs...)
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		if key.State != keyring.Live {
			return nil, t.damage(q.Bound[i])
		}
		digest = key.MAC(digest)
	}
	if !hmac.Equal(digest, q.Fingerprint) {
		return nil, errKeyReused
	}
	return append([]string{}, q.IDs...), nil
}

// noneErased refuses the retry of a change whose fingerprint is under no key, once one of its memories is erased.
func (t *txn) noneErased(ids ...string) error {
	erased, err := t.Erased(ids)
	if len(erased) > 0 {
		return errErased(erased[0])
	}
	return err
}

func (c *core) dropOldRequests(ctx context.Context) error {
	return c.commit(ctx, system.Name, grouped, func(t *txn) error {
		return t.RemoveRequests(t.now - requestLife.Microseconds())
	})
}
