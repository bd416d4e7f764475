package keyring

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
)

// Keys are appended ahead of use in batches that double between these sizes,
// so that a short-lived process wastes few and a busy one seldom syncs.
const (
	minBatch = 4
	maxBatch = 1024
)

// Ring is a keyring file, held open by the one process that has the store's lock.
type Ring struct {
	name    string
	signing string

	writing sync.Mutex // guards the fields below, and is held across a sync
	file    *os.File
	slots   int64          // in the file, with the header and a torn last one
	fresh   []Key          // appended by this process and not yet handed out
	batch   int            // the size of the last batch
	twins   map[ID][]int64 // further slots that hold a key that is in entries
	damaged map[int64]ID   // slots that fail their check, and what stands in their id field

	mu      sync.RWMutex // guards entries, which is written only under both locks
	entries map[ID]entry
}

type entry struct {
	state  State
	secret [32]byte
	slot   int64
}

// Open reads the keyring in dir. The error wraps [os.ErrNotExist] if there is none.
func Open(dir string) (*Ring, error) {
	file, err := os.OpenFile(filepath.Join(dir, ringFile), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	r := &Ring{file: file, twins: map[ID][]int64{}, damaged: map[int64]ID{}, entries: map[ID]entry{}}
	if err = r.load(bufio.NewReaderSize(file, 1<<16)); err == nil {
		r.signing, err = readSigningKey(dir)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("keyring in %s: %w", dir, err), file.Close())
	}
	return r, nil
}

func (r *Ring) load(in io.Reader) error {
	for ; ; r.slots++ {
		var s slot
		n, err := io.ReadFull(in, s[:])
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		switch {
		case r.slots == 0 && (!s.is(kindHeader) || s.id() != magic):
			return errors.New("its header is damaged, or of a format newer than 1")
		case r.slots == 0:
			r.name = trimZeros(s.payload())
		case n == 0:
			return nil
		default:
			r.admit(s.key(), r.slots)
		}
	}
}

// admit notes what a slot holds. A mark beats a key, and a key beats damage.
func (r *Ring) admit(k Key, at int64) {
	if k.State == Absent {
		r.damaged[at] = k.ID
		return
	}
	loser := entry{k.State, k.secret, at}
	if old := r.entries[k.ID]; k.State > old.state {
		r.entries[k.ID], loser = loser, old
	}
	if loser.state == Live {
		r.twins[k.ID] = append(r.twins[k.ID], loser.slot)
	}
}

// Name returns the name of the store that the keyring belongs to.
func (r *Ring) Name() string { return r.name }

// SigningKey returns the store's private key in sumdb/note form.
func (r *Ring) SigningKey() string { return r.signing }

// Used reports whether the keyring has ever held a key.
func (r *Ring) Used() bool {
	r.writing.Lock()
	defer r.writing.Unlock()
	return r.slots > 1
}

// Lookup returns what is known of each id, in order.
func (r *Ring) Lookup(_ context.Context, ids ...ID) ([]Key, error) {
	keys := make([]Key, len(ids))
	r.mu.RLock()
	defer r.mu.RUnlock()
	for i, id := range ids {
		e := r.entries[id]
		keys[i] = Key{ID: id, State: e.state, secret: e.secret}
	}
	return keys, nil
}

// Take returns n new keys for use in a space. They are on disk already. Only
// slots that this process appended are handed out, so no restore of an older
// database can cause a key to be used twice.
func (r *Ring) Take(_ context.Context, _ string, n int) ([]Key, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if len(r.fresh) < n {
		r.batch = min(max(2*r.batch, minBatch), maxBatch)
		if err := r.appendKeys(max(r.batch, n-len(r.fresh))); err != nil {
			return nil, fmt.Errorf("adding keys to the keyring: %w", err)
		}
	}
	keys := append([]Key(nil), r.fresh[:n]...)
	clear(r.fresh[:n])
	r.fresh = r.fresh[n:]
	return keys, nil
}

func (r *Ring) appendKeys(n int) error {
	keys := make([]Key, n)
	buf := make([]byte, 0, n*slotSize)
	for i := range keys {
		k := &keys[i]
		k.State = Live
		rand.Read(k.ID[:])
		rand.Read(k.secret[:])
		s := newSlot(kindKey, k.ID, k.secret[:])
		buf = append(buf, s[:]...)
	}
	defer clear(buf)
	if _, err := r.file.WriteAt(buf, r.slots*slotSize); err != nil {
		return err
	}
	if err := r.file.Sync(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, k := range keys {
		r.admit(k, r.slots)
		r.slots++
	}
	r.fresh = append(r.fresh, keys...)
	return nil
}

// Close closes the file.
func (r *Ring) Close() error {
	r.writing.Lock()
	defer r.writing.Unlock()
	return r.file.Close()
}
