package main

import (
	"github.com/spf13/cobra"

	"github.com/lacuna/lacuna/api"
)

// A pager says how much of a list to fetch.
type pager struct {
	limit  int
	cursor string
	all    bool
}

func (p *pager) addFlags(cmd *cobra.Command) {
	cmd.Flags().IntVar(&p.limit, "limit", 100, "show at most this `number`")
	cmd.Flags().BoolVar(&p.all, "all", false, "show them all")
	cmd.Flags().StringVar(&p.cursor, "cursor", "", "go on from an earlier list's `cursor`")
	cmd.MarkFlagsMutuallyExclusive("limit", "all")
}

// gather joins as many pages as p asks for into one.
func gather[T any](p pager, fetch func(api.Paging) (api.Page[T], error)) (api.Page[T], error) {
	list := api.Page[T]{Items: []T{}}
	for cursor := p.cursor; ; cursor = *list.NextCursor {
		limit := api.MaxPage
		if !p.all {
			limit = min(limit, p.limit-len(list.Items))
		}
		page, err := fetch(api.Paging{Limit: &limit, Cursor: cursor})
		if err != nil {
			return list, err
		}
		list.Items, list.NextCursor = append(list.Items, page.Items...), page.NextCursor
		if page.NextCursor == nil || !p.all && len(list.Items) >= p.limit {
			return list, nil
		}
	}
}

// printList prints a list as JSON, or as a table with a row for each item.
func printList[T any](a *app, p pager, fetch func(api.Paging) (api.Page[T], error), what string, heading []any, row func(T) []any) error {
	list, err := gather(p, fetch)
	if err != nil {
		return err
	}
	return a.report(list, func() {
		if len(list.Items) == 0 {
			a.log.printf("No %s.\n", what)
			return
		}
		rows := [][]any{heading}
		for _, item := range list.Items {
			rows = append(rows, row(item))
		}
		a.out.table(rows)
		if list.NextCursor != nil {
			a.notef("there are more %s: give --all, or --cursor %s", what, *list.NextCursor)
		}
	})
}
