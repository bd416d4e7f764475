package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lacuna/lacuna/api"
)

// shownFaults is how many faults are printed for people. JSON has them all.
const shownFaults = 50

func checkCommand(a *app) *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check a store's logs, rows and keys",
		Long: `Check every log against its signature, and every row against its log and key.
It is for the owner, runs beside other work, and exits 1 if it finds a fault.

A log that was rolled back whole still agrees with itself. To catch that, keep
the output of "lacuna audit --checkpoint" elsewhere, and give it here later.`,
		Example: "  lacuna check --checkpoint team.checkpoint",
		Args:    needs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			checkpoints := make([][]byte, len(files))
			for i, file := range files {
				var err error
				if checkpoints[i], err = a.readFile(cmd.Context(), file); err != nil {
					return err
				}
			}
			c, err := a.connect(cmd.Context(), existing)
			if err != nil {
				return err
			}
			r, err := c.Check(cmd.Context(), checkpoints...)
			if err != nil {
				return err
			}
			if err := a.report(r, func() { a.printCheck(r) }); err != nil || len(r.Faults) == 0 {
				return err
			}
			return fmt.Errorf("the store is damaged; faults found: %d", len(r.Faults))
		},
	}
	cmd.Flags().StringArrayVar(&files, "checkpoint", nil, "a saved checkpoint's `file`, which its log must extend (repeat for more)")
	return cmd
}

func (a *app) printCheck(r api.CheckReport) {
	for _, f := range r.Faults[:min(len(r.Faults), shownFaults)] {
		for _, where := range []string{f.Space, f.ID} {
			if where != "" {
				a.out.printf("%s: ", where)
			}
		}
		a.out.printf("%s\n", f.Detail)
	}
	if more := len(r.Faults) - shownFaults; more > 0 {
		a.out.printf("and %d more, which --json lists\n", more)
	}
	if len(r.Faults) == 0 {
		a.out.printf("%s ", a.out.paint(green, "The store is sound."))
	}
	a.out.printf("Checked %s and %d log entries.\n", memories(r.Memories), r.Entries)
	if r.Pending > 0 {
		a.out.printf("Erasures still pending: %d\n", r.Pending)
	}
}
