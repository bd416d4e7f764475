package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/importer"
)

// A parsed is a flag that hands its text to a function.
type parsed struct {
	text string
	set  func(string) error
}

func (p *parsed) String() string { return p.text }
func (p *parsed) Type() string   { return "string" }

// Set leaves an empty value for checkText to judge.
func (p *parsed) Set(s string) error {
	if p.text = s; s == "" {
		return nil
	}
	return p.set(s)
}

// optional is a flag that leaves *dst nil unless it is given.
func optional[T any](dst **T, parse func(string) (T, error)) pflag.Value {
	return &parsed{set: func(s string) error {
		v, err := parse(s)
		*dst = &v
		return err
	}}
}

func parseInt(s string) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil {
		return 0, errors.New("it must be a whole number")
	}
	return n, nil
}

func parseNumber(s string) (float64, error) {
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, errors.New("it must be a number such as 0.5")
	}
	return n, nil
}

func parseTime(s string) (api.Time, error) {
	t, err := importer.ParseTime(s)
	return api.Time{Time: t}, err
}

// parseSeconds reads a length of time: 90 (seconds), 1h30m or 30d.
func parseSeconds(s string) (int64, error) {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return n, nil
	}
	if days, ok := strings.CutSuffix(s, "d"); ok {
		if n, err := strconv.ParseInt(days, 10, 32); err == nil {
			return n * 24 * 60 * 60, nil
		}
	}
	d, err := time.ParseDuration(s)
	if err != nil || d%time.Second != 0 {
		return 0, errors.New("it must be a length of time in whole seconds, such as 90s, 12h or 30d")
	}
	return int64(d / time.Second), nil
}

func objectFlag(dst *json.RawMessage) pflag.Value {
	return &parsed{set: func(s string) error {
		if !json.Valid([]byte(s)) || !strings.HasPrefix(strings.TrimSpace(s), "{") {
			return errors.New(`it must be a JSON object such as '{"team": "blue"}'`)
		}
		*dst = json.RawMessage(s)
		return nil
	}}
}

func vectorFlag(dst *[]float32) pflag.Value {
	return &parsed{set: func(s string) error {
		// JSON's null would be read as 0, or as no vector.
		if strings.Contains(s, "null") || json.Unmarshal([]byte(s), dst) != nil {
			return errors.New("it must be a JSON list of numbers such as '[0.1, 0.2]'")
		}
		return nil
	}}
}

// choiceFlag adds a flag that takes one of a few words, which the shell can complete.
func choiceFlag[S ~string](cmd *cobra.Command, dst *S, name, usage string, choices ...string) {
	cmd.Flags().Var(&parsed{set: func(s string) error {
		if !slices.Contains(choices, s) {
			return fmt.Errorf("it must be one of %s", joined(choices))
		}
		*dst = S(s)
		return nil
	}}, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func spaceFlag(f *pflag.FlagSet, dst *string) {
	f.Var(once(dst), "space", "the `space` (default \"default\")")
}

// once is a flag that refuses a second value, where dropping the first would
// quietly change which memories are meant.
func once(dst *string) pflag.Value {
	return &parsed{set: func(s string) error {
		if *dst != "" {
			return errors.New("it can be given only once")
		}
		*dst = s
		return nil
	}}
}
