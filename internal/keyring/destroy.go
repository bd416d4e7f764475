package keyring

import (
	"context"
	"fmt"
	"slices"
)

// Destroy overwrites every slot that holds one of the keys with a mark that
// names by, and syncs. It is the only function that destroys keys, and it can
// be repeated.
//
// A damaged slot may still hold most of its key, so one that resembles an id is
// overwritten too. An id with no slot gets a mark at the end of the file, which
// wins if a copy of the key is ever merged in.
func (r *Ring) Destroy(_ context.Context, by string, ids ...ID) error {
	r.writing.Lock()
	defer r.writing.Unlock()

	marks := map[int64]slot{}
	end := r.slots
	for _, id := range ids {
		e := r.entries[id]
		at := slices.Clone(r.twins[id])
		for i, damaged := range r.damaged {
			if resembles(damaged, id) {
				at = append(at, i)
			}
		}
		if e.state == Live {
			at = append(at, e.slot)
		} else if e.state == Absent && len(at) == 0 {
			at = append(at, end)
			end++
		}
		for _, i := range at {
			marks[i] = newSlot(kindMark, id, []byte(by))
		}
	}
	if len(marks) == 0 {
		return nil
	}

	for i, mark := range marks {
		if _, err := r.file.WriteAt(mark[:], i*slotSize); err != nil {
			return fmt.Errorf("destroying keys: %w", err)
		}
	}
	if err := r.file.Sync(); err != nil {
		return fmt.Errorf("destroying keys: %w", err)
	}

	// Memory follows the disk, so that after a failure a retry writes it all again.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.slots = end
	for i, mark := range marks {
		r.admit(mark.key(), i)
		delete(r.twins, mark.id())
		delete(r.damaged, i)
	}
	return nil
}
