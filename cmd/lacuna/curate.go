package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/client"
)

var (
	forgetCommand     = eachID("forget", "forgotten", "Hide memories from every read, until unforget", (*client.Client).Forget)
	unforgetCommand   = eachID("unforget", "unforgotten", "Bring forgotten memories back", (*client.Client).Unforget)
	pinCommand        = eachID("pin", "pinned", "Keep memories from the sweep", (*client.Client).Pin)
	unpinCommand      = eachID("unpin", "unpinned", "Take the pin off memories", (*client.Client).Unpin)
	attestCommand     = eachID("attest", "attested", "Vouch for memories, under your key's name", (*client.Client).Attest)
	quarantineCommand = eachID("quarantine", "quarantined", "Take suspect memories out of recall", (*client.Client).Quarantine)
	releaseCommand    = eachID("release", "released", "Release memories from quarantine", (*client.Client).Release)
	demoteCommand     = eachID("demote", "demoted", "Take promoted copies out of recall", (*client.Client).Demote)
	unlinkCommand     = eachID("unlink", "unlinked", "Remove links, by their own ids", (*client.Client).Unlink)
)

// eachID returns a command that changes each of its arguments in turn, and stops at a refusal.
func eachID(name, past, short string, change func(*client.Client, context.Context, string) error) command {
	return func(a *app) *cobra.Command {
		return &cobra.Command{
			Use:   name + " ID...",
			Short: short,
			Args:  needs(1, -1),
			RunE: a.withClient(existing, func(ctx context.Context, c *client.Client, ids []string) (err error) {
				done := 0
				for ; done < len(ids); done++ {
					if err = change(c, ctx, ids[done]); err != nil {
						err = fmt.Errorf("%s: %w", ids[done], err)
						break
					}
				}
				if done > 0 {
					_ = a.report(map[string][]string{past: ids[:done]}, func() {
						for _, id := range ids[:done] {
							a.out.printf("%s %s\n", past, id)
						}
					})
				}
				return err
			}),
		}
	}
}

func promoteCommand(a *app) *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "promote ID",
		Short: "Copy a memory into another space and print the copy's id",
		Long:  "Copy a memory into another space and print the copy's id.\nAn erasure of the original names the copy and leaves it.",
		Args:  needs(1, 1),
		RunE: a.withClient(existing, func(ctx context.Context, c *client.Client, args []string) error {
			m, err := c.Promote(ctx, args[0], to)
			if err != nil {
				return err
			}
			return a.report(m, func() { a.out.printf("%s\n", m.ID) })
		}),
	}
	cmd.Flags().StringVar(&to, "to", "global", "the `space` of the copy")
	return cmd
}

func shareCommand(a *app) *cobra.Command {
	var peer string
	cmd := &cobra.Command{
		Use:   "share ID --peer NAME",
		Short: "Copy a memory to another lacuna server",
		Long:  "Copy a memory to a peer that the settings name.\nForgetting and erasure do not reach the copy; an erasure's receipt names it.",
		Args:  needs(1, 1),
		RunE: a.withClient(existing, func(ctx context.Context, c *client.Client, args []string) error {
			s, err := c.Share(ctx, args[0], peer)
			if err != nil {
				return err
			}
			return a.report(s, func() { a.out.printf("%s holds a copy as %s\n", s.Peer, s.RemoteID) })
		}),
	}
	cmd.Flags().Var(once(&peer), "peer", "the peer's `name` in the settings")
	_ = cmd.MarkFlagRequired("peer")
	return cmd
}

func linkCommand(a *app) *cobra.Command {
	var l api.NewLink
	cmd := &cobra.Command{
		Use:     "link FROM TYPE TO",
		Short:   "Link two memories and print the link's id",
		Example: `  lacuna link $ada works_at $acme --properties '{"since": 2021}'`,
		Args:    needs(3, 3),
		RunE: a.withClient(existing, func(ctx context.Context, c *client.Client, args []string) error {
			l.From, l.Type, l.To = args[0], args[1], args[2]
			link, err := c.Link(ctx, l)
			if err != nil {
				return err
			}
			return a.report(link, func() { a.out.printf("%s\n", link.ID) })
		}),
	}
	cmd.Flags().Var(objectFlag(&l.Properties), "properties", "any `JSON` object")
	return cmd
}
