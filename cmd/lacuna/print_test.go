package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"github.com/lacuna/lacuna/api"
)

const hostile = "x\x1b]0;title\a\x1b[2J\u009b31m\u202egnp.exe\u2066\r\b\x7f\u2028y"

var steering = regexp.MustCompile(`[\x00-\x09\x0b-\x1f\x7f-\x{9f}\x{2028}-\x{202e}\x{2066}-\x{2069}]`)

func TestStoredTextCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.serve("--enable-erasure")
	object, _ := json.Marshal(map[string]string{hostile: hostile})
	args := []string{"remember", hostile, "--metadata", string(object), "--provenance", string(object)}
	for _, field := range []string{"name", "kind", "speaker", "thread", "subject", "tag", "source"} {
		args = append(args, "--"+field, hostile)
	}
	id := u.run(args...)
	correction := u.run("remember", hostile, "--corrects", id)
	u.run("link", id, hostile, correction, "--properties", string(object))
	u.write("bad.jsonl", string(object))

	for _, args := range [][]string{
		{"show", id}, {"list"}, {"recall", "title"}, {"export", id}, {"erase", id, "--dry-run"},
		{"erase", "--subject", strings.ToUpper(hostile)}, {"import", "bad.jsonl"}, {"import", hostile}, {hostile},
	} {
		for _, mode := range []string{"--json=false", "--json"} {
			out, _ := u.command(append(args, mode)...).CombinedOutput()
			if steering.Match(out) || mode != "--json" && !strings.Contains(string(out), "gnp.exe") {
				t.Errorf("%q %s prints %q", args, mode, out)
			}
		}
	}
	// The other commands, present and future, get the memory's id and the text itself.
	for _, cmd := range new(app).rootCommand().Commands() {
		if cmd.Name() == "serve" {
			continue
		}
		for _, args := range [][]string{{}, {id}, {hostile}} {
			if out, _ := u.command(append([]string{cmd.Name()}, args...)...).CombinedOutput(); steering.Match(out) {
				t.Errorf("%s %q prints %q", cmd.Name(), args, out)
			}
		}
	}
	if got := decode[struct{ Text string }](u, "show", id).Text; got != hostile {
		t.Errorf("JSON gives the text as %q", got)
	}
}

func TestBytesThatAreNotUTF8AreRefused(t *testing.T) {
	t.Parallel()
	const latin1 = "caf\xe9"
	u := newUser(t)
	id := u.run("remember", "kept")
	u.write("bad.csv", "text\n"+latin1)
	for _, args := range [][]string{
		{"remember", latin1}, {"remember", "-"}, {"remember", "x", "--subject", "a", "--subject", latin1},
		{"remember", "x", "--metadata", `{"a":"` + latin1 + `"}`}, {"remember", "x", "--metadata", `{"a":"\ud800"}`},
		{"remember", "x", "--name", latin1, "--name", latin1}, {"update", id, "-"}, {"recall", latin1}, {"list", "--tag", latin1},
		{"export", "--subject", latin1}, {"import", "bad.csv"}, {"import", "-"},
	} {
		cmd := u.command(args...)
		cmd.Stdin = strings.NewReader(latin1)
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "UTF-8") {
			t.Errorf("%q: %v: %s", args, err, out)
		}
	}
	if left := decode[api.Page[api.Memory]](u, "list").Items; len(left) != 1 || *left[0].Text != "kept" {
		t.Errorf("the store has changed: %+v", left)
	}
}

func TestEscapingKeepsOrdinaryText(t *testing.T) {
	const text = `naïve "quotes" C:\new 東京 שלום 👩‍👩‍👧`
	if got := safef("%s", text); got != text {
		t.Errorf("got %s", got)
	}
	if got := safef("%v", fmt.Errorf("a\nb%s", "\x1b")); got != `a\nb\x1b` {
		t.Errorf("got %s", got)
	}
}

func TestExcerptFitsItsColumns(t *testing.T) {
	for text, want := range map[string]safe{
		"short\n  text":          "short text",
		strings.Repeat("a", 30):  safe(strings.Repeat("a", 30)),
		strings.Repeat("a", 31):  safe(strings.Repeat("a", 29) + "…"),
		strings.Repeat("東", 100): safe(strings.Repeat("東", 14) + "…"),
	} {
		if got := excerpt(text, 30); got != want || uniseg.StringWidth(string(got)) > 30 {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
