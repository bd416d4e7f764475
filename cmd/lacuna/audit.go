package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/client"
)

func auditCommand(a *app) *cobra.Command {
	var filter api.AuditFilter
	var pages pager
	var checkpoint bool
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show the log of a space, oldest first",
		Example: `  lacuna audit --action erase
  lacuna audit --space team --checkpoint > team.checkpoint`,
		Args: needs(0, 0),
		RunE: a.withClient(existing, func(ctx context.Context, c *client.Client, _ []string) error {
			filter.Space = cmp.Or(filter.Space, "default")
			if checkpoint {
				note, err := c.Checkpoint(ctx, filter.Space)
				if err != nil {
					return err
				}
				return a.report(map[string]string{"checkpoint": string(note)}, func() { a.out.signed(note) })
			}
			return a.printEntries(pages, true, func(p api.Paging) (api.Page[api.Entry], error) {
				filter.Paging = p
				return c.Audit(ctx, filter)
			})
		}),
	}
	f := cmd.Flags()
	spaceFlag(f, &filter.Space)
	f.Var(once(&filter.Memory), "memory", "only entries that list this `id`")
	f.Var(once(&filter.Action), "action", "only entries of this `action`, such as create or erase")
	f.BoolVar(&checkpoint, "checkpoint", false, "print the log's signed checkpoint in place of its entries")
	pages.addFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("checkpoint", "memory")
	cmd.MarkFlagsMutuallyExclusive("checkpoint", "action")
	return cmd
}

func historyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "history ID",
		Short: "Show all that has happened to a memory",
		Args:  needs(1, 1),
		RunE: a.withClient(existing, func(ctx context.Context, c *client.Client, args []string) error {
			return a.printEntries(pager{all: true}, false, func(p api.Paging) (api.Page[api.Entry], error) {
				return c.History(ctx, args[0], p)
			})
		}),
	}
}

func (a *app) printEntries(pages pager, withMemories bool, fetch func(api.Paging) (api.Page[api.Entry], error)) error {
	return printList(a, pages, fetch, "entries", []any{"#", "TIME", "ACTOR", "ACTION", "DETAILS"}, func(e api.Entry) []any {
		var details []string
		if n := len(e.Memories); withMemories && n > 2 {
			details = append(details, memories(n))
		} else if withMemories {
			details = append(details, e.Memories...)
		}
		if e.Version > 1 {
			details = append(details, fmt.Sprintf("version %d", e.Version))
		}
		details = append(details, e.Link, e.Erasure, e.Reason, e.Reference)
		for _, key := range slices.Sorted(maps.Keys(e.Details)) {
			details = append(details, key+"="+e.Details[key])
		}
		details = slices.DeleteFunc(details, func(s string) bool { return s == "" })
		return []any{e.Index, moment(e.Time.Time), e.Actor, e.Action, strings.Join(details, " ")}
	})
}
