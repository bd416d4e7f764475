package lacuna

import (
	"testing"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/index"
)

// warmStore has two memories in each space, and has recalled from each in turn.
func warmStore(t *testing.T, budget int64, spaces ...string) *Engine {
	e, err := Open(t.Context(), t.TempDir(), WithErasure(true))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	e.indexes.budget = budget
	for _, space := range spaces {
		items := []api.BatchItem{{Draft: api.Draft{Text: "tea", Subjects: []string{"ada"}}}, {Draft: api.Draft{Text: "tea"}}}
		if _, err := e.RememberBatch(t.Context(), api.Batch{Space: space, Memories: items}); err != nil {
			t.Fatal(err)
		}
		if results, err := e.Recall(t.Context(), api.Query{Space: space, Query: "tea"}); len(results) != 2 {
			t.Fatalf("recall gave %v, %v", results, err)
		}
	}
	return e
}

func teaIn(x *index.Index) int { return len(index.Search(index.Query{Text: "tea", Limit: 10}, x)) }

// A recall would bring the index to the head by itself, so only a look inside tells.
func TestP5AnErasureLeavesTheIndexWithNoRecallToPromptIt(t *testing.T) {
	t.Parallel()
	e := warmStore(t, 1<<30, "a", "b")
	x, err := e.Erase(t.Context(), api.ErasureRequest{Target: api.Target{Subjects: []string{"ada"}}})
	if err != nil || x.Stages.Index != api.ProgressDone {
		t.Fatalf("%+v, %v", x, err)
	}
	for _, space := range []string{"a", "b"} {
		if n := teaIn(e.indexes.bySpace[space][0].index); n != 1 {
			t.Errorf("the index of %s has %d memories", space, n)
		}
	}
}

func TestAnIndexPastTheBudgetIsWipedAndBuiltAgain(t *testing.T) {
	t.Parallel()
	e := warmStore(t, 1, "a", "b")
	last := e.indexes.bySpace["b"][0].index
	if results, err := e.Recall(t.Context(), api.Query{Space: "a", Query: "tea"}); len(results) != 2 {
		t.Fatalf("recall gave %v, %v", results, err)
	}
	if len(e.indexes.bySpace) != 1 || teaIn(last) != 0 {
		t.Errorf("%d indexes are in RAM, and the dropped one has %d memories", len(e.indexes.bySpace), teaIn(last))
	}
}
