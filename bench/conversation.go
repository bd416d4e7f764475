package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lacuna/lacuna/api"
)

type conversation struct {
	name      string
	messages  []api.BatchItem
	questions []question
}

// A question's evidence is the refs of the messages that answer it.
type question struct {
	Query    string   `json:"query"`
	Evidence []string `json:"evidence"`
}

func readConversations(dir string) (all []conversation, err error) {
	const suffix = ".memories.jsonl"
	paths, _ := filepath.Glob(filepath.Join(dir, "*"+suffix))
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no file named N%s", dir, suffix)
	}
	for _, path := range paths {
		stem := strings.TrimSuffix(path, suffix)
		c := conversation{name: filepath.Base(stem)}
		if c.messages, err = readLines[api.BatchItem](path); err != nil {
			return nil, err
		}
		if c.questions, err = readLines[question](stem + ".questions.jsonl"); err != nil {
			return nil, err
		}
		c.messages = slices.DeleteFunc(c.messages, func(m api.BatchItem) bool { return m.Kind != "message" })
		all = append(all, c)
	}
	return all, nil
}

func readLines[T any](path string) (lines []T, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for d := json.NewDecoder(f); d.More(); {
		var line T
		if err := d.Decode(&line); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		lines = append(lines, line)
	}
	return lines, nil
}
