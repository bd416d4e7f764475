package lacuna

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/lacuna/lacuna/internal/store"
)

// lastRead spares a recall the reading of its spaces' heads, for as long as
// nothing is written. It serves only where this process is the one writer.
type lastRead struct {
	writes atomic.Uint64 // counts each transaction's start and its end, so it is odd during one
	spaces sync.Map      // of readSpace, by name
}

type readSpace struct {
	store.Space
	writes uint64 // as it was before the reading
}

// currentSpaces returns those of the named spaces that exist, with every acknowledged change in their heads.
func (c *core) currentSpaces(ctx context.Context, names []string) (spaces []store.Space, err error) {
	writes := c.lastRead.writes.Load()
	for _, name := range names {
		if known, ok := c.lastRead.spaces.Load(name); ok && known.(readSpace).writes == writes {
			spaces = append(spaces, known.(readSpace).Space)
		}
	}
	if len(spaces) == len(names) {
		return spaces, nil
	}
	spaces = nil
	err = c.read(ctx, func(r store.Reader) error {
		for _, name := range names {
			s, err := r.Space(name)
			if err != nil {
				return err
			} else if s.ID == 0 {
				continue
			}
			spaces = append(spaces, s)
			if c.db.OneWriter() && writes%2 == 0 {
				c.lastRead.spaces.Store(name, readSpace{s, writes})
			}
		}
		return nil
	})
	return spaces, err
}
