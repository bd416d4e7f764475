package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/lacuna/lacuna/api"
)

// chroma is a Chroma server on loopback, called through its REST API.
type chroma struct {
	*run
	collections, url string
}

func (r *run) newChroma() (*chroma, error) {
	home := filepath.Join(r.cache, "chroma")
	program := filepath.Join(home, "bin", "chroma")
	if _, err := os.Stat(program); errors.Is(err, os.ErrNotExist) {
		log.Print("installing Chroma from PyPI")
		if err := r.exec("python3", "-m", "venv", home); err != nil {
			return nil, err
		}
		if err := r.exec(filepath.Join(home, "bin", "pip"), "install", "chromadb==1.5.9"); err != nil {
			return nil, err
		}
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "run", "--path", filepath.Join(r.scratch, "chroma"), "--host", "127.0.0.1", "--port", port)
	cmd.Env = append(os.Environ(), "ANONYMIZED_TELEMETRY=False")
	c := &chroma{run: r, collections: "http://127.0.0.1:" + port + "/api/v2/tenants/default_tenant/databases/default_database/collections"}
	_, err = r.serve(cmd, func() error { return c.create("ready") })
	return c, err
}

func (c *chroma) create(name string) error {
	var made struct {
		ID string `json:"id"`
	}
	err := postValue(c.ctx, c.collections, map[string]any{"name": name, "metadata": map[string]string{"hnsw:space": "cosine"}}, &made)
	c.url = c.collections + "/" + made.ID
	return err
}

func (c *chroma) load(corpus corpus, n int) (time.Duration, error) {
	if err := c.create(fmt.Sprint("memories-", n)); err != nil {
		return 0, err
	}
	return postBatches(c.ctx, c.url+"/add", n, func(from, to int) any {
		columns := map[string][]any{}
		for i := from; i < to; i++ {
			m := corpus.message(i)
			for name, value := range map[string]any{
				"ids": strconv.Itoa(i), "documents": m.Text, "embeddings": m.Vector,
				"metadatas": map[string]any{"speaker": m.Speaker, "thread": m.Thread, "occurred_at": m.OccurredAt.Unix()},
			} {
				columns[name] = append(columns[name], value)
			}
		}
		return columns
	}, nil)
}

func (c *chroma) find(q api.Query) (places []int, err error) {
	var found struct {
		IDs [1][]string `json:"ids"`
	}
	err = postValue(c.ctx, c.url+"/query", map[string]any{
		"query_embeddings": [][]float32{q.Vector}, "n_results": topK, "include": []string{"documents", "metadatas", "distances"},
	}, &found)
	for _, id := range found.IDs[0] {
		place, bad := strconv.Atoi(id)
		places, err = append(places, place), errors.Join(err, bad)
	}
	return places, err
}

func (c *chroma) erase(place int) error {
	return postValue(c.ctx, c.url+"/delete", map[string]any{"ids": []string{strconv.Itoa(place)}}, nil)
}
