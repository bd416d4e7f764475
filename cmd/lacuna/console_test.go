package main

import (
	"io"
	"net/http"
	"testing"
)

func TestServeHasTheConsole(t *testing.T) {
	t.Parallel()
	reply, err := http.Get(newUser(t).serve().URL + "/console")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	wantAll(t, string(page), "Sign in")
}
