package lacuna

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/settings"
	"github.com/lacuna/lacuna/internal/store"
)

// A redirect would send a memory to a place that no erasure could name.
var peerClient = &http.Client{
	Timeout:       30 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Share writes a copy of a memory, without its name or lineage, to a peer that
// the settings name. Forgetting and erasure never reach that copy; an erasure names it.
func (e *Engine) Share(ctx context.Context, id, peerName string) (api.Share, error) {
	peer, ok := e.settings.Peers[peerName]
	if !ok {
		return api.Share{}, api.Invalid.Errorf("peer is not one of those under peers in %s", e.settings.File)
	}

	key, keyErr := peerKey(peer)

	// The copy is on record before the memory leaves, so not even a crash hides it.
	var record store.Copy
	var d api.Draft
	err := e.change(ctx, "share", []string{id, peerName}, func(t *txn, prior []string) (done, error) {
		row, err := e.findToChange(t, api.OpShare, id)
		if err != nil {
			return done{}, err
		} else if err := usable(row); err != nil {
			return done{}, err
		}
		if record, err = t.recordShare(row, peerName, prior); err != nil || record.RemoteID != "" {
			return done{}, err
		} else if keyErr != nil {
			return done{}, api.Upstream.Errorf("nothing was sent to %s: %w", peerName, keyErr)
		}
		// A retry sends the version that was logged, as the peer takes no other under the same key.
		if _, err := (moment{at: record.CreatedAt, asOf: prior != nil}).rewind(ctx, within(t.Reader), row); err != nil {
			return done{}, err
		}
		m, err := t.unseal(ctx, row)
		if err != nil {
			return done{}, err
		}
		d = m.draft()
		d.Space, d.Name = peer.Space, ""
		if m.ExpiresAt != 0 {
			d.TTLSeconds = new(max(1, (m.ExpiresAt-record.CreatedAt)/time.Second.Microseconds()))
		}
		return done{ids: []string{record.ID}, wrote: []*memory{m}}, nil
	})
	if err != nil || record.RemoteID != "" {
		return api.Share{Peer: peerName, RemoteID: record.RemoteID}, err
	}

	ctx = context.WithoutCancel(ctx) // the peer's answer is wanted even if the caller has gone
	if record.RemoteID, err = send(ctx, peer, key, record.ID, d); err != nil {
		return api.Share{}, api.Upstream.Errorf("%s did not confirm the copy, so it may or may not hold one; send the request again with the same Idempotency-Key: %w", peerName, err)
	}
	if err := e.commit(ctx, e.caller.Name, grouped, func(t *txn) error { return t.SaveCopy(record) }); err != nil {
		e.logger.Warn("a peer's id for a copy could not be stored; an erasure will say that it may hold one", "memory", id, "error", err)
	}
	return api.Share{Peer: peerName, RemoteID: record.RemoteID}, nil
}

func (t *txn) recordShare(row *store.Memory, peer string, prior []string) (store.Copy, error) {
	if prior != nil {
		copies, err := t.Copies([]string{row.ID})
		if i := slices.IndexFunc(copies, func(c store.Copy) bool { return c.ID == prior[0] }); i >= 0 {
			return copies[i], nil
		} else if err != nil {
			return store.Copy{}, err
		}
	}
	record := store.Copy{Memory: row.ID, ID: newID(copyID), Kind: heldByPeer, Holder: peer, CreatedAt: t.now}
	if err := t.SaveCopy(record); err != nil {
		return record, err
	}
	return record, t.log(row.Space, api.Entry{Action: "share", Version: row.Number, Details: map[string]string{"peer": peer}}, row)
}

func peerKey(peer settings.Peer) (string, error) {
	key, err := settings.Secret(peer.KeyEnv)
	if err == nil && key == "" {
		err = fmt.Errorf("%s, which holds its key, is not set", peer.KeyEnv)
	}
	return key, err
}

// send returns the id that the peer gave the copy. Its errors hold nothing that the peer wrote.
func send(ctx context.Context, peer settings.Peer, key, idempotencyKey string, d api.Draft) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(peer.URL, "/")+"/v1/memories", bytes.NewReader(encode(d)))
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", idempotencyKey)
	resp, err := peerClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusCreated {
		return "", fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	var reply struct {
		ID string `json:"id"`
	}
	if json.UnmarshalRead(io.LimitReader(resp.Body, api.MaxBody), &reply) != nil || !isID(memoryID, reply.ID) {
		return "", errors.New("its answer is not a memory")
	}
	return reply.ID, nil
}
