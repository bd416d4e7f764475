package lacuna_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/lacuna/lacuna"
	"github.com/lacuna/lacuna/api"
)

// Erasing a person also erases what was derived from their memories.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lacuna")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	e, err := lacuna.Open(ctx, dir, lacuna.WithErasure(true))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	said, err := e.Remember(ctx, api.Draft{Text: "I am allergic to peanuts.", Subjects: []string{"ada"}})
	if err != nil {
		log.Fatal(err)
	}
	note, err := e.Remember(ctx, api.Draft{Text: "Leave the satay off Friday's menu.", DerivedFrom: []string{said.ID}})
	if err != nil {
		log.Fatal(err)
	}
	results, err := e.Recall(ctx, api.Query{Query: "What is on the menu?"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*results[0].Memory.Text)

	erasure, err := e.Erase(ctx, api.ErasureRequest{Target: api.Target{Subjects: []string{"ada"}}})
	if err != nil {
		log.Fatal(err)
	}
	if note, err = e.Get(ctx, note.ID); err != nil {
		log.Fatal(err)
	}
	fmt.Println(erasure.Count, "memories erased; the note is", note.Status)
	// Output:
	// Leave the satay off Friday's menu.
	// 2 memories erased; the note is erased
}
