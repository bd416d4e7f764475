package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/client"
)

func sweepCommand(a *app) *cobra.Command {
	var s api.Sweep
	cmd := &cobra.Command{
		Use:   "sweep",
		Short: "Forget the memories of a space that have faded",
		Long: `Forget each memory whose importance, halved for every half-life since its last
update, is under the threshold. Memories that are pinned, attested, important,
young, corrections, sources or linked to are spared. unforget brings one back.`,
		Args: needs(0, 0),
		RunE: a.withClient(existing, func(ctx context.Context, c *client.Client, _ []string) error {
			ids, err := c.Sweep(ctx, s)
			if err != nil {
				return err
			}
			return a.report(map[string][]string{"forgotten": ids}, func() {
				for _, id := range ids {
					a.out.printf("%s\n", id)
				}
				if s.DryRun {
					a.log.printf("The sweep would forget %s.\n", memories(len(ids)))
				} else {
					a.log.printf("Forgot %s.\n", memories(len(ids)))
				}
			})
		}),
	}
	f := cmd.Flags()
	spaceFlag(f, &s.Space)
	f.BoolVar(&s.DryRun, "dry-run", false, "only list what would be forgotten")
	f.Var(optional(&s.Threshold, parseNumber), "threshold", "forget under this `importance` (default 0.1)")
	f.Var(optional(&s.HalfLifeSeconds, parseSeconds), "half-life", "importance halves in this `duration` (default 30d)")
	f.Var(optional(&s.MinAgeSeconds, parseSeconds), "min-age", "spare what is younger than this `duration` (default 30d)")
	return cmd
}
