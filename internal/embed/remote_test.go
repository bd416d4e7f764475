package embed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"
)

const secret = "marmalade"

// endpoint is a loopback mock and the embedder that speaks to it.
type endpoint struct {
	*remote
	calls atomic.Int32
	waits []time.Duration
}

func newEndpoint(t *testing.T, handle func(w http.ResponseWriter, call int, input []string)) *endpoint {
	t.Helper()
	e := &endpoint{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Model string
			Input []string
		}
		err := json.NewDecoder(r.Body).Decode(&req)
		if err != nil || req.Model != "m" || r.URL.Path != "/v1/embeddings" || r.Header.Get("Authorization") != "Bearer k" {
			t.Errorf("request to %s for %q with %v: %v", r.URL, req.Model, r.Header, err)
		}
		handle(w, int(e.calls.Add(1)), req.Input)
	}))
	t.Cleanup(server.Close)
	opened, err := Open(t.Context(), Config{Name: "m", URL: server.URL + "/v1/?token=" + secret, Key: "k\n"})
	if err != nil {
		t.Fatal(err)
	}
	e.remote = opened.(*remote)
	e.sleep = func(_ context.Context, d time.Duration) error {
		e.waits = append(e.waits, d)
		return nil
	}
	return e
}

// answer replies, last text first, with vectors whose slope is the text's length.
func answer(w http.ResponseWriter, input []string) {
	var data []string
	for i, text := range slices.Backward(input) {
		data = append(data, fmt.Sprintf(`{"index":%d,"embedding":[%d,1]}`, i, len(text)))
	}
	fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(data, ","))
}

func lengths(t *testing.T, e Embedder, texts ...string) []int {
	t.Helper()
	vectors, err := e.Embed(t.Context(), texts)
	if err != nil {
		t.Fatal(err)
	}
	var got []int
	for _, v := range vectors {
		if norm := math.Hypot(float64(v[0]), float64(v[1])); math.Abs(norm-1) > 1e-6 {
			t.Errorf("vector of length %v", norm)
		}
		got = append(got, int(v[0]/v[1]+0.5))
	}
	return got
}

func TestRemoteBatchesCutsAndOrders(t *testing.T) {
	e := newEndpoint(t, func(w http.ResponseWriter, _ int, input []string) {
		if len(input) > remoteBatch || strings.ContainsRune(input[0], utf8.RuneError) {
			t.Errorf("a batch of %d, or a split character", len(input))
		}
		answer(w, input)
	})
	texts, want := []string{strings.Repeat("語", 80_000), ""}, []int{7998, 1}
	for i := 2; i < 70; i++ {
		texts, want = append(texts, strings.Repeat("a", i)), append(want, i)
	}
	if got := lengths(t, e, texts...); !slices.Equal(got, want) || e.calls.Load() != 3 {
		t.Errorf("got %v in %d calls", got, e.calls.Load())
	}
}

func TestRemoteFindsTheEndpointsLimits(t *testing.T) {
	e := newEndpoint(t, func(w http.ResponseWriter, _ int, input []string) {
		switch {
		case len(input) > 2:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		case slices.ContainsFunc(input, func(s string) bool { return len(s) > 600 }):
			http.Error(w, `{"error":{"message":"input (992 tokens) is too large to process."}}`, http.StatusInternalServerError)
		default:
			answer(w, input)
		}
	})
	if got := lengths(t, e, "a", strings.Repeat("b", 2000), "ccc", "dddd", "ee"); !slices.Equal(got, []int{1, 500, 3, 4, 2}) {
		t.Errorf("got %v", got)
	}
}

func TestRemoteWaitsAsTold(t *testing.T) {
	e := newEndpoint(t, func(w http.ResponseWriter, call int, input []string) {
		switch call {
		case 1:
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			w.Header().Set("Retry-After", time.Now().Add(25*time.Second).UTC().Format(http.TimeFormat))
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			panic(http.ErrAbortHandler)
		default:
			answer(w, input)
		}
	})
	lengths(t, e, "a")
	if len(e.waits) != 3 || e.waits[0] != 7*time.Second || e.waits[1] < 10*time.Second || e.waits[2] < time.Second {
		t.Errorf("waited %v", e.waits)
	}
}

func TestRemoteFailures(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a redirect was followed")
	}))
	defer elsewhere.Close()
	pair := func(second string) string { return `{"data":[{"index":0,"embedding":[1,2]},` + second + `]}` }
	for _, c := range []struct {
		name, header, value, body string
		status, calls             int
		want                      string
	}{
		{name: "bad key", status: 401, calls: 1, want: "key_env"},
		{name: "wrong path", status: 404, calls: 1, want: "embedder.url"},
		{name: "unknown model", status: 400, calls: 2, want: "embedder.name"},
		{name: "outage", status: 502, calls: attempts, want: "status 502"},
		{name: "long wait", status: 429, header: "Retry-After", value: "3600", calls: 1, want: "status 429"},
		{name: "redirect", status: 307, header: "Location", value: elsewhere.URL, calls: 1, want: "redirects"},
		{name: "cut short", status: 200, header: "Content-Length", value: "999", calls: attempts, want: "no complete"},
		{name: "not JSON", status: 200, calls: 1, want: "not a list"},
		{name: "too few", status: 200, body: `{"data":[]}`, calls: 1, want: "0 vectors for 2"},
		{name: "repeated", status: 200, body: pair(`{"index":0,"embedding":[1,2]}`), calls: 1, want: "index"},
		{name: "out of range", status: 200, body: pair(`{"index":2,"embedding":[1,2]}`), calls: 1, want: "index"},
		{name: "ragged", status: 200, body: pair(`{"index":1,"embedding":[1]}`), calls: 1, want: "1 numbers after one of 2"},
		{name: "zero", status: 200, body: pair(`{"index":1,"embedding":[0,0]}`), calls: 1, want: "zero"},
		{name: "infinite", status: 200, body: pair(`{"index":1,"embedding":[1e99,0]}`), calls: 1, want: "not a list"},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := newEndpoint(t, func(w http.ResponseWriter, _ int, input []string) {
				if c.header != "" {
					w.Header().Set(c.header, c.value)
				}
				w.WriteHeader(c.status)
				if c.body == "" {
					fmt.Fprint(w, input)
				}
				_, _ = io.WriteString(w, c.body)
			})
			_, err := e.Embed(t.Context(), []string{secret, "b"})
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret) || errors.Is(err, ErrRejected) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if int(e.calls.Load()) != c.calls {
				t.Errorf("%d calls, want %d", e.calls.Load(), c.calls)
			}
		})
	}
}

func TestRemoteRejectsOnlyWhatTheEndpointSinglesOut(t *testing.T) {
	e := newEndpoint(t, func(w http.ResponseWriter, _ int, input []string) {
		if slices.Contains(input, secret) {
			http.Error(w, secret, http.StatusBadRequest)
			return
		}
		answer(w, input)
	})
	if _, err := e.Embed(t.Context(), []string{"a", secret}); !errors.Is(err, ErrRejected) || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v", err)
	}
}

func TestRemoteGivesUpOnSilence(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	e := newEndpoint(t, func(http.ResponseWriter, int, []string) { <-release })
	e.client.Timeout = 20 * time.Millisecond
	if _, err := e.Embed(t.Context(), []string{"a"}); err == nil || !strings.HasSuffix(err.Error(), "timed out") {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := e.Embed(ctx, []string{"a"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestRemoteSettings(t *testing.T) {
	e, err := Open(t.Context(), Config{Name: "m", URL: "https://me:" + secret + "@127.0.0.1:8443/v1/embeddings"})
	if err != nil || e.Remote() != "127.0.0.1:8443" || e.Model() != "m" || !strings.HasSuffix(e.(*remote).url, "8443/v1/embeddings") {
		t.Errorf("got %+v, %v", e, err)
	}
	for _, c := range []Config{{Name: "m", URL: "localhost:11434"}, {Name: "m", URL: "http://me:" + secret + "@[/"}, {URL: "http://127.0.0.1/v1"}} {
		if _, err := Open(t.Context(), c); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
