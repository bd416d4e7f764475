package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lacuna/lacuna/api"
)

// contentFlags adds the fields that both a new memory and a new version can have.
func contentFlags(f *pflag.FlagSet, d *api.Draft) {
	f.StringVar(&d.Kind, "kind", "", "a `label` such as message, fact or summary")
	f.StringVar(&d.Speaker, "speaker", "", "`who` said it")
	f.StringVar(&d.Thread, "thread", "", "the `conversation` that it is part of")
	f.StringArrayVar(&d.Subjects, "subject", nil, "a `person` it is about, for export and erasure (repeat for more)")
	f.StringArrayVar(&d.Tags, "tag", nil, "a `tag` (repeat for more)")
	f.StringVar(&d.Source, "source", "", "`where` it comes from")
	f.Var(objectFlag(&d.Metadata), "metadata", "any `JSON` object")
	f.Var(objectFlag(&d.Provenance), "provenance", "a `JSON` object that says how it was captured")
	f.Var(optional(&d.Importance, parseNumber), "importance", "a `number` from 0 to 1")
	f.Var(optional(&d.OccurredAt, parseTime), "occurred-at", "the `time` that it happened")
	f.Var(optional(&d.TTLSeconds, parseSeconds), "ttl", "leave recall after this `duration`, such as 30d")
	f.Var(vectorFlag(&d.Vector), "vector", "your own embedding, a `JSON` list")
}

// text returns arg, or all of standard input if arg is "-".
func (a *app) text(ctx context.Context, arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	data, err := await(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.in, api.MaxBody+1)) })
	switch {
	case err != nil:
		return "", err
	case len(data) > api.MaxBody:
		return "", errors.New("standard input is far too long for one memory; lacuna import reads a file of many")
	case !utf8.Valid(data):
		return "", errors.New("standard input is not UTF-8")
	}
	return string(data), nil
}

// await gives up on a read of standard input, which nothing can cancel, when ctx ends.
func await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var v T
	done := make(chan error, 1)
	go func() {
		var err error
		v, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return v, err
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
}

func rememberCommand(a *app) *cobra.Command {
	var d api.Draft
	cmd := &cobra.Command{
		Use:   "remember TEXT",
		Short: "Store a memory and print its id",
		Long:  "Store a memory and print its id. If TEXT is -, it is read from standard input.",
		Example: `  said=$(lacuna remember "I moved to Lisbon in May." --subject ada)
  lacuna remember "Ada lives in Lisbon." --kind fact --subject ada --derived-from $said`,
		Args: needs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			if d.Text, err = a.text(ctx, args[0]); err != nil {
				return err
			}
			c, err := a.connect(ctx, creating)
			if err != nil {
				return err
			}
			m, err := c.Remember(ctx, d)
			if err != nil {
				return err
			}
			return a.report(m, func() { a.out.printf("%s\n", m.ID) })
		},
	}
	f := cmd.Flags()
	spaceFlag(f, &d.Space)
	f.StringVar(&d.Name, "name", "", "your own `handle` for it, unique in its space")
	f.StringSliceVar(&d.DerivedFrom, "derived-from", nil, "the `ids` of its sources, which erasure follows")
	f.Var(once(&d.Corrects), "corrects", "attach it as a correction to this `id`")
	f.Var(once(&d.Adjusts), "adjusts", "supersede the memory with this `id`")
	contentFlags(f, &d)
	return cmd
}

func updateCommand(a *app) *cobra.Command {
	var d api.Draft
	var ifVersion *int
	cmd := &cobra.Command{
		Use:   "update ID [TEXT]",
		Short: "Store a new version of a memory",
		Long: `Store a new version of a memory. The fields that are given replace the old ones,
and an empty value clears one. Earlier versions stay readable until it is erased.`,
		Example: `  lacuna update $id "Ada lives in Porto." --if-version 1
  lacuna update $id --ttl ''`,
		Args: needs(1, 2),
	}
	f := cmd.Flags()
	contentFlags(f, &d)
	var fields []string
	f.VisitAll(func(flag *pflag.Flag) {
		flag.Annotations = map[string][]string{mayBeEmpty: nil}
		fields = append(fields, flag.Name)
	})
	f.Var(optional(&ifVersion, parseInt), "if-version", "refuse unless this `number` is the current version")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		p := patchOf(f, d)
		p.IfVersion = ifVersion
		if len(args) == 2 {
			text, err := a.text(ctx, args[1])
			if err != nil {
				return err
			}
			p.Text = api.Set(text)
		} else if !slices.ContainsFunc(fields, f.Changed) {
			return wrongCallf("give the new text, or a flag for a field to change")
		}
		c, err := a.connect(ctx, existing)
		if err != nil {
			return err
		}
		m, err := c.Update(ctx, args[0], p)
		if err != nil {
			return err
		}
		return a.report(m, func() { a.out.printf("%s is now at version %d\n", m.ID, orZero(m.Version)) })
	}
	return cmd
}

// patchOf returns the fields of d whose flags were given.
func patchOf(f *pflag.FlagSet, d api.Draft) api.Patch {
	return api.Patch{
		Kind:       given(f, "kind", &d.Kind),
		Speaker:    given(f, "speaker", &d.Speaker),
		Thread:     given(f, "thread", &d.Thread),
		Subjects:   given(f, "subject", &d.Subjects),
		Tags:       given(f, "tag", &d.Tags),
		Source:     given(f, "source", &d.Source),
		Metadata:   given(f, "metadata", &d.Metadata),
		Provenance: given(f, "provenance", &d.Provenance),
		Importance: given(f, "importance", d.Importance),
		OccurredAt: given(f, "occurred-at", d.OccurredAt),
		TTLSeconds: given(f, "ttl", d.TTLSeconds),
		Vector:     given(f, "vector", &d.Vector),
	}
}

func given[T any](f *pflag.FlagSet, name string, value *T) api.Optional[T] {
	flag := f.Lookup(name).Value
	list, isList := flag.(pflag.SliceValue)
	if flag.String() == "" || isList && slices.Equal(list.GetSlice(), []string{""}) {
		value = nil
	}
	return api.Optional[T]{Given: f.Changed(name), Value: value}
}
