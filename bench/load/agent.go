package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/client"
)

const (
	spaces     = 8
	batchSize  = 10
	vocabulary = 20000
)

// An agent is one client. It shares its space with others but changes only its
// own memories, so no request of its has a reason to be refused.
type agent struct {
	*client.Client
	report *report
	random *rand.Rand
	words  *rand.Zipf
	name   string
	space  string
	quota  int
	ids    []string // oldest first
}

func newAgent(n, quota int, c *client.Client, r *report) *agent {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	return &agent{
		Client: c, report: r, random: random, words: rand.NewZipf(random, 1.1, 10, vocabulary),
		name: fmt.Sprint("agent-", n), space: fmt.Sprint("tenant:", n%spaces), quota: quota,
	}
}

func (a *agent) text(words int) string {
	var b strings.Builder
	for range words {
		fmt.Fprintf(&b, "w%x ", a.words.Uint64())
	}
	return b.String()
}

func (a *agent) draft() api.Draft {
	return api.Draft{Space: a.space, Text: a.text(10 + a.random.IntN(40)), Thread: a.name, Subjects: []string{a.name}}
}

func (a *agent) some() string { return a.ids[a.random.IntN(len(a.ids))] }

func (a *agent) fill(ctx context.Context) error {
	for len(a.ids) < a.quota {
		if err := a.batch(ctx, min(a.quota-len(a.ids), api.MaxBatch)); err != nil {
			return err
		}
	}
	return nil
}

func (a *agent) batch(ctx context.Context, n int) error {
	var b api.Batch
	for range n {
		b.Memories = append(b.Memories, api.BatchItem{Draft: a.draft()})
	}
	ids, err := a.RememberBatch(ctx, b)
	a.ids = append(a.ids, ids...)
	return err
}

func (a *agent) remember(ctx context.Context) error {
	d := a.draft()
	if len(a.ids) > 0 && a.random.IntN(4) == 0 {
		d.DerivedFrom = []string{a.some()}
	}
	m, err := a.Remember(ctx, d)
	if err == nil {
		a.ids = append(a.ids, m.ID)
	}
	return err
}

// erase takes the oldest memories, with their derivatives.
func (a *agent) erase(ctx context.Context) error {
	e, err := a.Erase(ctx, api.ErasureRequest{Target: api.Target{Memories: a.ids[:batchSize]}})
	if err == nil && e.State != api.ProgressDone {
		e, err = a.AwaitErasure(ctx, e.ID)
	}
	a.ids = slices.DeleteFunc(a.ids, func(id string) bool { return slices.Contains(e.Erased, id) })
	return err
}

func (a *agent) step(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	start := time.Now()
	done := func(operation string, err error) {
		a.report.count(operation, time.Since(start), err)
		start = time.Now()
	}
	switch roll := a.random.IntN(100); {
	case len(a.ids) >= a.quota+batchSize:
		done("erase 10", a.erase(ctx))
	case roll < 20 || len(a.ids) == 0:
		done("remember", a.remember(ctx))
	case roll < 21:
		done("remember 10", a.batch(ctx, batchSize))
	case roll < 26:
		done("update", errorOf(a.Update(ctx, a.some(), api.Patch{Text: api.Set(a.draft().Text)})))
	case roll < 28:
		id := a.some()
		done("forget", a.Forget(ctx, id))
		done("unforget", a.Unforget(ctx, id))
	case roll < 33:
		done("list 20", errorOf(a.List(ctx, api.Timeline{Space: a.space, Paging: api.Paging{Limit: new(20)}})))
	case roll < 55:
		done("get", errorOf(a.Get(ctx, a.some())))
	default:
		done("recall", errorOf(a.Recall(ctx, api.Query{Space: a.space, Query: a.text(5)})))
	}
}

func errorOf[T any](_ T, err error) error { return err }
