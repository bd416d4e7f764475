package client_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/client"
)

// first passes a proxy the first n requests, and counts all.
func first(n int32, count *atomic.Int32, p proxy) proxy {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if count.Add(1) <= n {
			p(w, r, server)
			return
		}
		server.ServeHTTP(w, r)
	}
}

func loseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// cutReply passes on all of the reply but its last two bytes.
func cutReply(w http.ResponseWriter, r *http.Request, server http.Handler) {
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, r)
	maps.Copy(w.Header(), reply.Header())
	_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()-2])
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func answer(status int, retryAfter, body string) proxy {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", retryAfter)
		w.Header().Set("Location", "/v1/memories")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestRetriesDoTheWorkOnce(t *testing.T) {
	for name, fault := range map[string]proxy{
		"reply lost":   loseReply,
		"reply cut":    cutReply,
		"rate limited": answer(429, "0", `{"code":"rate_limited"}`),
		"unavailable":  answer(503, "", `{"code":"unavailable"}`),
		"bad gateway":  answer(502, "", "<html>"),
	} {
		t.Run(name, func(t *testing.T) {
			var count atomic.Int32
			e, url := serve(t, "", first(2, &count, fault))
			m := must(client.New(url, ownerKey).Remember(t.Context(), api.Draft{Text: "once"}))
			equal(t, "stored", must(e.List(t.Context(), api.Timeline{})).Items, []api.Memory{m})
			equal(t, "requests", count.Load(), 3)
		})
	}
}

func TestRetriesEnd(t *testing.T) {
	for name, tc := range map[string]struct {
		fault    proxy
		requests int
		code     error // nil for an error that must not pass for lacuna's
	}{
		"after the last":      {answer(503, "", `{"code":"unavailable"}`), 2, api.Unavailable},
		"at a long wait":      {answer(429, "3600", `{"code":"rate_limited"}`), 1, api.RateLimited},
		"at a peer's failure": {answer(502, "", `{"code":"upstream"}`), 1, api.Upstream},
		"at a redirect":       {answer(301, "", ""), 1, nil},
		"at another's page":   {answer(200, "", "CANARY"), 1, nil},
		"at another's 404":    {answer(404, "", "CANARY"), 1, nil},
		"with no answer":      {loseReply, 2, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var count atomic.Int32
			_, url := serve(t, "", first(9, &count, tc.fault))
			_, err := client.New(url, ownerKey, client.WithRetries(1)).List(t.Context(), api.Timeline{Subject: "CANARY"})
			_, isProblem := errors.AsType[*api.Error](err)
			if err == nil || isProblem != (tc.code != nil) || isProblem && !errors.Is(err, tc.code) || strings.Contains(err.Error(), "CANARY") {
				t.Errorf("got %v, want %v", err, tc.code)
			}
			equal(t, "requests", count.Load(), tc.requests)
		})
	}
}

func TestRetryAfterIsHonouredUntilTheContextEnds(t *testing.T) {
	var count atomic.Int32
	_, url := serve(t, "", first(1, &count, answer(429, "20", `{"code":"rate_limited"}`)))
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := client.New(url, ownerKey).Health(ctx); !errors.Is(err, context.DeadlineExceeded) || count.Load() > 1 {
		t.Errorf("got %v after %d requests", err, count.Load())
	}
}

func TestOwnIdempotencyKeyIsUsed(t *testing.T) {
	_, url := serve(t, "", nil)
	ctx, c, draft := api.WithIdempotencyKey(t.Context(), "k"), client.New(url, ownerKey), api.Draft{Text: "x"}
	m := must(c.Remember(ctx, draft))
	equal(t, "repeat", must(c.Remember(ctx, draft)), m)
	if first := must(c.Remember(t.Context(), draft)); first.ID == must(c.Remember(t.Context(), draft)).ID {
		t.Error("two calls without a key were taken for one")
	}
}

func TestLostSecretIsAnError(t *testing.T) {
	_, url := serve(t, "", first(1, new(atomic.Int32), loseReply))
	grants := []api.Grant{{Spaces: []string{"team"}, Ops: []api.Op{api.OpRead}}}
	key, err := client.New(url, ownerKey).CreateKey(t.Context(), api.NewKey{Name: "bot", Grants: grants})
	if err == nil || key.ID == "" || !strings.Contains(err.Error(), key.ID) {
		t.Errorf("got %+v, %v", key, err)
	}
}

func TestCutExportIsAnErrorAndNotRepeated(t *testing.T) {
	e, url := serve(t, "", first(1, new(atomic.Int32), cutReply))
	for range 2 {
		must(e.Remember(t.Context(), api.Draft{Text: "x"}))
	}
	records := 0
	err := client.New(url, ownerKey).Export(t.Context(), api.Export{Target: api.Target{WholeSpace: "default"}}, func(api.Record) error {
		records++
		return nil
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) || records != 1 {
		t.Errorf("got %v after %d records", err, records)
	}
}
