package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // --timezone works where the system has no zone files

	"github.com/spf13/cobra"

	"github.com/lacuna/lacuna/internal/importer"
)

func importCommand(a *app) *cobra.Command {
	o := importer.Options{Columns: map[string]string{}}
	var skip int
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Store the memories in a file",
		Long: `Store the memories in a file, or in standard input if FILE is -.

The file can be JSON Lines, a JSON array, CSV with a header, a lacuna export, the
file of the MCP reference memory server, or what mem0's get_all returns. All of
it is checked before any is stored. A memory whose name is taken is skipped.`,
		Example: `  lacuna import examples/quickstart.jsonl
  lacuna import notes.csv --space team --date-order dmy --column Body=text`,
		Args: needs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			o.Name = args[0]
			data, err := a.readFile(ctx, o.Name)
			if err != nil {
				return err
			}
			file, err := importer.Read(data, o)
			if err != nil {
				return fmt.Errorf("nothing was imported from %s:\n%w", o.Name, err)
			}
			if skip < 0 || skip > file.Len() {
				return wrongCallf("--skip must be from 0 to %d, the number of memories in the file", file.Len())
			}
			for _, note := range file.Notes {
				a.notef("%s", note)
			}
			if dryRun {
				return a.report(map[string]any{"format": file.Format, "memories": file.Len()}, func() {
					a.out.printf("%s is %s with %s, and has no faults. Nothing was imported.\n", o.Name, file.Format, memories(file.Len()))
				})
			}
			return a.store(ctx, file, skip)
		},
	}
	f := cmd.Flags()
	f.Var(once(&o.Space), "space", "the `space` of memories that name none (default \"default\")")
	f.IntVar(&skip, "skip", 0, "resume after this `number` of memories")
	f.BoolVar(&dryRun, "dry-run", false, "only check the file")
	choiceFlag(cmd, &o.DateOrder, "date-order", "the `order` of a date such as 01/02/2026: dmy, mdy or ymd",
		string(importer.DayFirst), string(importer.MonthFirst), string(importer.YearFirst))
	f.Var(&parsed{set: func(s string) (err error) {
		o.Zone, err = time.LoadLocation(s)
		return err
	}}, "timezone", "the `zone` of times that give none, such as Europe/Lisbon (default UTC)")
	f.Var(&parsed{set: func(s string) error {
		i := strings.LastIndex(s, "=")
		if i <= 0 || i == len(s)-1 {
			return errors.New("it must be HEADING=FIELD")
		}
		o.Columns[strings.TrimSpace(s[:i])] = strings.TrimSpace(s[i+1:])
		return nil
	}}, "column", "read a CSV column as a field, as `HEADING=FIELD`; FIELD may be metadata.NAME, or - to leave it out")
	f.StringVar(&o.ListSeparator, "list-separator", "", "the `text` between the subjects, tags or sources in a CSV cell")
	return cmd
}

func (a *app) store(ctx context.Context, file *importer.File, skip int) error {
	c, err := a.connect(ctx, creating)
	if err != nil {
		return err
	}
	set, clear := a.log.progress("importing", file.Steps())
	outcome, err := file.Store(ctx, c, skip, set)
	clear()
	_ = a.report(outcome, func() {
		a.out.printf("Imported %s", memories(outcome.Imported))
		if outcome.Links > 0 {
			a.out.printf(" and %s", counted(outcome.Links, "link", "links"))
		}
		if outcome.Skipped > 0 {
			a.out.printf(", and skipped %s whose name or id the store already has", counted(outcome.Skipped, "memory", "others"))
		}
		a.out.printf(".\n")
	})
	switch {
	case err == nil:
		return nil
	case outcome.Unsure > 0:
		return fmt.Errorf("%w\nThe next %s got no clear answer, and went in all or none. See which with lacuna list, then resume with --skip %d or --skip %d",
			err, memories(outcome.Unsure), outcome.Done+outcome.Unsure, outcome.Done)
	case outcome.Done > skip:
		return fmt.Errorf("%s\nResume with --skip %d", err.Error(), outcome.Done)
	}
	return err
}
