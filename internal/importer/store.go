package importer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/client"
)

// batchBytes keeps a request well under the server's limit. A single memory may pass it.
const batchBytes = api.MaxBody / 4

// Outcome is what an import has done, whether or not it finished.
type Outcome struct {
	Imported int               `json:"imported"`
	Skipped  int               `json:"skipped"` // their names or ids were in the store already
	Links    int               `json:"links"`
	Done     int               `json:"done"`            // memories dealt with from the top of the file: where to resume
	Unsure   int               `json:"unsure,omitzero"` // memories after those, sent without an answer
	Refs     map[string]string `json:"refs"`
}

// A run is one attempt to store a file.
type run struct {
	*File
	Outcome
	client   *client.Client
	progress func(steps int)
	ids      []string // of each memory, once known
	fresh    []bool   // whether this run wrote it
}

// Steps returns the number that Store's progress counts up to.
func (f *File) Steps() int { return f.Len() + len(f.links) }

// Store sends the file's memories, less the first skip. When ctx ends it
// finishes the request under way, so that the outcome says where to resume.
func (f *File) Store(ctx context.Context, c *client.Client, skip int, progress func(steps int)) (Outcome, error) {
	r := run{File: f, client: c, progress: progress, ids: make([]string, len(f.memories)), fresh: make([]bool, len(f.memories))}
	r.Done, r.Refs = skip, map[string]string{}
	var err error
	for _, step := range []func(context.Context) error{r.findSkipped, r.checkCitedIDs, r.storeMemories, r.storeLinks, r.storeRecords} {
		if err = step(ctx); err != nil {
			break
		}
	}
	for ref, i := range f.refs {
		if r.ids[i] != "" {
			r.Refs[ref] = r.ids[i]
		}
	}
	return r.Outcome, err
}

// checkCitedIDs makes sure of the stored memories that the file cites.
func (r *run) checkCitedIDs(ctx context.Context) error {
	seen := map[string]bool{}
	for i := r.Done; i < len(r.memories); i++ {
		for _, id := range citations(r.memories[i].draft) {
			if _, isRef := r.refs[id]; isRef || seen[id] {
				continue
			}
			seen[id] = true
			m, err := r.client.Get(ctx, id)
			if err == nil && m.Status == api.StatusErased {
				err = api.Erased.Errorf("it has been erased, so nothing can be derived from it")
			}
			if err != nil {
				return fmt.Errorf("%s cites %s: %w", r.memories[i].at, id, err)
			}
		}
	}
	return nil
}

// batchEnd returns where the batch that starts at r.Done ends.
func (r *run) batchEnd(most int, size func(i int) int) int {
	end, bytes := r.Done+1, size(r.Done)
	for ; end < min(r.Len(), r.Done+most) && bytes+size(end) <= batchBytes; end++ {
		bytes += size(end)
	}
	return end
}

func (r *run) storeMemories(ctx context.Context) error {
	most := api.MaxBatch
	for r.Done < len(r.memories) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		end := r.batchEnd(most, func(i int) int { return r.memories[i].size })
		ids, err := r.client.RememberBatch(context.WithoutCancel(ctx), r.batch(end))
		problem, _ := errors.AsType[*api.Error](err)
		taken := errors.Is(err, api.NameTaken) && problem.Item != nil
		switch {
		case err == nil:
			for _, id := range ids {
				r.ids[r.Done], r.fresh[r.Done] = id, true
				r.Done++
			}
			r.Imported += len(ids)
			most = min(2*most, api.MaxBatch)
		case taken && *problem.Item > 0:
			// The name's holder may be in this batch, so store what comes before.
			most = *problem.Item
		case taken:
			// What cites this memory's ref cites the name's holder. More taken
			// names are likely, and each refuses a whole batch, so start small.
			r.ids[r.Done] = problem.ID
			r.Done++
			r.Skipped++
			most = 1
		default:
			return r.failed(err, end, func(i int) place { return r.memories[i].at })
		}
		r.progress(r.Done)
	}
	return nil
}

// batch returns the memories from r.Done to end. Their refs are their places in the file.
func (r *run) batch(end int) (b api.Batch) {
	for i := r.Done; i < end; i++ {
		d := recite(r.memories[i].draft, func(c string) string {
			j, isRef := r.refs[c]
			switch {
			case !isRef:
				return c
			case j < r.Done:
				return r.ids[j]
			}
			return strconv.Itoa(j)
		})
		b.Memories = append(b.Memories, api.BatchItem{Ref: strconv.Itoa(i), Draft: d})
	}
	return b
}

// failed names the place of the error with which the batch up to end was answered.
func (r *run) failed(err error, end int, at func(i int) place) error {
	problem, ok := errors.AsType[*api.Error](err)
	if !ok || problem.Status >= http.StatusInternalServerError && problem.Code != api.DiskFull {
		r.Unsure = end - r.Done
	} else if i := problem.Item; i != nil && *i >= 0 && r.Done+*i < end {
		return fmt.Errorf("%s: %w", at(r.Done+*i), err)
	}
	return err
}

func (r *run) storeRecords(ctx context.Context) error {
	for r.Done < len(r.records) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		end := r.batchEnd(api.MaxBatch, func(i int) int { return r.records[i].size })
		var batch []api.Record
		for _, rec := range r.records[r.Done:end] {
			batch = append(batch, rec.Record)
		}
		reply, err := r.client.Import(context.WithoutCancel(ctx), batch)
		if err != nil {
			return r.failed(err, end, func(i int) place { return r.records[i].at })
		}
		r.Imported += len(reply.Imported)
		r.Skipped += len(reply.Skipped)
		r.Done = end
		r.progress(r.Done)
	}
	return nil
}

// storeLinks makes the links that the store does not have yet.
func (r *run) storeLinks(ctx context.Context) error {
	type edge struct{ from, to, kind string }
	have, listed := map[edge]bool{}, map[string]bool{}
	for n, l := range r.links {
		from, to := r.ids[l.from], r.ids[l.to]
		if !r.fresh[l.from] && !listed[from] {
			listed[from] = true
			err := eachItem(func(p api.Paging) (api.Page[api.Link], error) { return r.client.Links(ctx, from, p) },
				func(old api.Link) { have[edge{old.From, old.To, old.Type}] = true })
			if err != nil && !errors.Is(err, api.Forgotten) {
				return fmt.Errorf("%s: %w", l.at, err)
			}
		}
		if e := (edge{from, to, l.kind}); !have[e] {
			have[e] = true
			// An end that was imported before and forgotten since stays as it is.
			if _, err := r.client.Link(ctx, api.NewLink{From: from, To: to, Type: l.kind}); err == nil {
				r.Links++
			} else if !errors.Is(err, api.Forgotten) {
				return fmt.Errorf("%s: %w", l.at, err)
			}
		}
		r.progress(r.Done + n + 1)
	}
	return nil
}

func eachItem[T any](fetch func(api.Paging) (api.Page[T], error), visit func(T)) error {
	for p := (api.Paging{Limit: new(api.MaxPage)}); ; {
		page, err := fetch(p)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			visit(item)
		}
		if page.NextCursor == nil {
			return nil
		}
		p.Cursor = *page.NextCursor
	}
}
