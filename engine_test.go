package lacuna_test

import (
	"testing"

	"github.com/lacuna/lacuna"
	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/receipt"
)

func TestRememberRecallErase(t *testing.T) {
	ctx := t.Context()
	e, err := lacuna.Open(ctx, t.TempDir(), lacuna.WithErasure(true))
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	ids, err := e.RememberBatch(ctx, api.Batch{Memories: []api.BatchItem{
		{Ref: "a", Draft: api.Draft{Text: "Ada keeps bees", Name: "ada", Subjects: []string{"Ada"}}},
		{Draft: api.Draft{Text: "Someone keeps bees", DerivedFrom: []string{"a"}}},
		{Draft: api.Draft{Text: "Bo is afraid of bees and of Ada"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	if results, err := e.Recall(ctx, api.Query{Query: "bees"}); len(results) != 3 {
		t.Fatalf("recall before: %v, %v", results, err)
	}
	q := api.ErasureRequest{Target: api.Target{Subjects: []string{"Ada"}}}
	if plan, err := e.PlanErasure(ctx, q); plan.Count != 2 || len(plan.Similar) != 1 {
		t.Fatalf("plan: %v, %v", plan, err)
	}
	erasure, err := e.Erase(api.WithIdempotencyKey(ctx, "once"), q)
	if err != nil || erasure.Count != 2 || erasure.State != api.ProgressDone {
		t.Fatalf("erasure: %v, %v", erasure, err)
	}
	if results, err := e.Recall(ctx, api.Query{Query: "bees"}); len(results) != 1 || results[0].Memory.ID != ids[2] {
		t.Fatalf("recall after: %v, %v", results, err)
	}
	if page, err := e.List(ctx, api.Timeline{}); len(page.Items) != 1 {
		t.Fatalf("timeline: %v, %v", page, err)
	}
	signed, err := e.Receipt(ctx, erasure.ID)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := receipt.Verify(signed, e.VerifierKey()); err != nil {
		t.Fatal(err)
	}
}
