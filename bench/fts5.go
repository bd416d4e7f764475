package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"

	"github.com/lacuna/lacuna/api"
)

//go:embed fts5.py
var fts5Script string

type fts5Answer struct {
	Places  []int
	Seconds float64
}

// fts5 answers queries from an FTS5 table in RAM, and times them in its own process.
func (r *run) fts5(messages []api.Draft, queries []string) (answers []fts5Answer, err error) {
	texts := make([]string, len(messages))
	for i, m := range messages {
		texts[i] = m.Speaker + ": " + m.Text
	}
	in, err := json.Marshal(map[string][]string{"texts": texts, "queries": queries})
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(r.ctx, "python3", "-X", "utf8", "-c", fts5Script)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(in), os.Stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &answers)
	}
	return answers, err
}
