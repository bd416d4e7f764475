// Embedded runs lacuna inside a Go program, with no server. An agent that may
// only write keeps notes, the owner erases one person, and the receipt is
// verified after the store is closed.
//
//	go run ./examples/embedded
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/lacuna/lacuna"
	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/receipt"
)

const space = "clinic"

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "lacuna-example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	owner, err := lacuna.Open(ctx, dir, lacuna.WithErasure(true))
	if err != nil {
		return err
	}
	defer owner.Close()
	agent, err := owner.As("agent", api.Grant{Spaces: []string{space}, Ops: []api.Op{api.OpWrite}})
	if err != nil {
		return err
	}

	// The third memory does not name Ada. Its lineage ties it to her.
	_, err = agent.RememberBatch(ctx, api.Batch{Space: space, Memories: []api.BatchItem{
		{Ref: "ada", Draft: api.Draft{Text: "Ada is allergic to penicillin.", Subjects: []string{"ada"}}},
		{Draft: api.Draft{Text: "Ben is allergic to latex.", Subjects: []string{"ben"}}},
		{Draft: api.Draft{Text: "The patient in room 4 is allergic to an antibiotic.", DerivedFrom: []string{"ada"}}},
	}})
	if err != nil {
		return err
	}
	if err := ask(ctx, agent, "Who is allergic?"); err != nil {
		return err
	}

	request := api.ErasureRequest{
		Target: api.Target{Subjects: []string{"ada"}, Spaces: []string{space}},
		Reason: "subject_request",
	}
	_, err = agent.Erase(ctx, request)
	fmt.Println("The agent is forbidden to erase:", errors.Is(err, api.Forbidden))

	erasure, err := owner.Erase(ctx, request)
	if err != nil {
		return err
	}
	fmt.Printf("The owner erased %d memories.\n", erasure.Count)
	if err := ask(ctx, agent, "Who is allergic?"); err != nil {
		return err
	}

	signed, err := owner.Receipt(ctx, erasure.ID)
	if err != nil {
		return err
	}
	verifierKey := owner.VerifierKey()
	if err := owner.Close(); err != nil {
		return err
	}
	proof, err := receipt.Verify(signed, verifierKey)
	if err != nil {
		return err
	}
	fmt.Printf("The receipt verifies: %d memories, for the reason %s.\n", proof.Count, proof.Reason)
	return nil
}

func ask(ctx context.Context, e *lacuna.Engine, question string) error {
	results, err := e.Recall(ctx, api.Query{Space: space, Query: question})
	if err != nil {
		return err
	}
	fmt.Println(question)
	for _, r := range results {
		fmt.Println("-", *r.Memory.Text)
	}
	return nil
}
