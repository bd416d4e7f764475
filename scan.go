package lacuna

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/store"
)

// scanStride is how many places of a log one step of a scan covers.
const scanStride = 2048

// scan reads a space's memories a page at a time. It holds no snapshot between
// pages, so it delays no erasure; to be exact, scan again from where it ended.
type scan struct {
	from    source
	vectors bool
	// inTx is set when from is one transaction, which serves one goroutine.
	inTx bool
	// visit may be called from several goroutines at once. Rows may be tombstones.
	visit func(rows []store.Memory) error
	// gone, if set, is told of each changed memory that has no row any more.
	gone func(seq int64)
}

// between visits every memory that was written, changed or erased between two
// heads of a space. From the zero head, that is all of them.
func (s scan) between(ctx context.Context, was, is store.Space) error {
	if was.LogSize > 0 && (is.LogSize > was.LogSize || is.Embedded > was.Embedded) {
		if err := s.changed(ctx, was, is); err != nil {
			return err
		}
	}
	if s.inTx || is.LogSize-was.LogSize <= scanStride {
		return s.span(ctx, is.Seq(was.LogSize), is.Seq(is.LogSize))
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for start := was.LogSize; start < is.LogSize; start += scanStride {
		workers.Go(func() error { return s.span(ctx, is.Seq(start), is.Seq(min(start+scanStride, is.LogSize))) })
	}
	return workers.Wait()
}

func (s scan) span(ctx context.Context, from, to int64) error {
	for from < to {
		var rows []store.Memory
		err := s.from(ctx, func(r store.Reader) (err error) {
			rows, from, err = r.Page(from, to, s.vectors)
			return err
		})
		if err == nil {
			err = s.visit(rows)
		}
		if err = firstOf(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// fetchSize is how many memories are fetched at once by seq or id. Each may hold 400 KiB.
const fetchSize = 128

func (s scan) changed(ctx context.Context, was, is store.Space) error {
	var seqs []int64
	err := s.from(ctx, func(r store.Reader) (err error) {
		seqs, err = r.Changed(was, is)
		return err
	})
	if err != nil {
		return err
	}
	for seqs := range slices.Chunk(seqs, fetchSize) {
		var rows []store.Memory
		err := s.from(ctx, func(r store.Reader) (err error) {
			rows, err = r.MemoriesAt(seqs, s.vectors)
			return err
		})
		if err != nil {
			return err
		}
		for _, seq := range seqs {
			if s.gone != nil && rowAt(rows, seq) == nil {
				s.gone(seq)
			}
		}
		if err := s.visit(rows); err != nil {
			return err
		}
	}
	return nil
}

// rowAt finds a row among some that are in order of seq, or returns nil.
func rowAt(rows []store.Memory, seq int64) *store.Memory {
	if i, ok := slices.BinarySearchFunc(rows, seq, func(m store.Memory, seq int64) int { return int(min(max(m.Seq-seq, -1), 1)) }); ok {
		return &rows[i]
	}
	return nil
}

// eachVersion calls fn for every version of the rows that are not erased, the
// current one first, and damaged for each memory of which one does not open.
func (c *core) eachVersion(ctx context.Context, from source, rows []store.Memory, fn func(*memory), damaged func(id string)) error {
	keys, err := c.keysOf(ctx, rows)
	if err != nil {
		return err
	}
	for i := range rows {
		if !alive(&rows[i]) {
			continue
		}
		m, err := c.open(&rows[i], keys[i])
		if err == nil {
			fn(m)
			err = c.eachEarlier(ctx, from, m, func(v *memory) error { fn(v); return nil })
		}
		if errors.Is(err, api.Damaged) {
			damaged(rows[i].ID)
		} else if err != nil && !errors.Is(err, errStale) {
			return err
		}
	}
	return nil
}

// eachEarlier calls fn for m's earlier versions, oldest first.
func (c *core) eachEarlier(ctx context.Context, from source, m *memory, fn func(*memory) error) error {
	for first := 1; first < m.Number; first += fetchSize {
		end := min(first+fetchSize, m.Number)
		var versions []store.Version
		var erased []string
		err := from(ctx, func(r store.Reader) (err error) {
			if versions, err = r.Versions(m.Seq, first, end); err == nil && len(versions) < end-first {
				erased, err = r.Erased([]string{m.ID})
			}
			return err
		})
		switch {
		case err != nil:
			return err
		case len(erased) > 0:
			return errStale
		case len(versions) < end-first:
			return c.damage(m.ID)
		}
		for _, v := range versions {
			earlier, err := c.openVersion(m, v)
			if err == nil {
				err = fn(earlier)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
