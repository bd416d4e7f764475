package embed

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/adrg/xdg"
)

const toyName = "someone/toy"

// hub is a loopback Hugging Face in front of an empty cache.
type hub struct {
	files              modelFiles
	requests, weighted atomic.Int32
	// fault, if set, answers in place of the store that holds the weights.
	fault atomic.Pointer[http.HandlerFunc]
}

func newHub(t *testing.T, files modelFiles) *hub {
	t.Helper()
	h := &hub{files: files}
	weights := files["model.safetensors"]
	mux := http.NewServeMux()
	mux.HandleFunc("/"+toyName+"/resolve/main/{file...}", func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		content, ok := files[r.PathValue("file")]
		switch {
		case r.Header.Get("Authorization") != "Bearer token":
			w.WriteHeader(http.StatusUnauthorized)
		case !ok:
			w.WriteHeader(http.StatusNotFound)
		case content == weights:
			w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(weights))))
			http.Redirect(w, r, "/store", http.StatusFound)
		default:
			_, _ = io.WriteString(w, content)
		}
	})
	mux.HandleFunc("/store", func(w http.ResponseWriter, r *http.Request) {
		h.weighted.Add(1)
		w.Header().Set("Content-Length", strconv.Itoa(len(weights)))
		if fault := h.fault.Load(); fault != nil {
			(*fault)(w, r)
			return
		}
		_, _ = io.WriteString(w, weights)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL+"/")
	t.Setenv("HF_TOKEN", "token")
	t.Setenv("HF_HUB_OFFLINE", "0")
	override(t, &xdg.CacheHome, modelFiles{}.folder(t))
	return h
}

func override[T any](t *testing.T, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}

func wantUnavailable(t *testing.T, c Config, cause string) {
	t.Helper()
	if _, err := Open(t.Context(), c); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want unavailable for %q", err, cause)
	}
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(cacheDir(c.Name)), "*", "*")); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
}

func TestDownloadHappensOnce(t *testing.T) {
	h := newHub(t, toyModel("F32"))
	stale := filepath.Join(filepath.Dir(cacheDir(toyName)), ".toy.partial", "sentence_bert_config.json")
	if err := save(stale, strings.NewReader("left by a killed process")); err != nil {
		t.Fatal(err)
	}
	var progress [4]strings.Builder
	var wg sync.WaitGroup
	for i := range progress {
		wg.Go(func() {
			if _, err := Open(t.Context(), Config{Name: toyName, Download: true, Progress: &progress[i]}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	var shown string
	for i := range progress {
		shown += progress[i].String()
	}
	if h.weighted.Load() != 1 || !strings.Contains(shown, toyName) || !strings.Contains(shown, "100%") {
		t.Errorf("%d downloads, showing %q", h.weighted.Load(), shown)
	}

	before := h.requests.Load()
	cached := mustOpen(t, toyName)
	if !slices.Equal(mustEmbed(t, cached, "a")[0], mustEmbed(t, mustOpen(t, h.files.folder(t)), "a")[0]) {
		t.Error("the cached model differs from the hub's")
	}
	if cached.Model() != toyName || h.requests.Load() != before {
		t.Errorf("%s made %d more requests", cached.Model(), h.requests.Load()-before)
	}

	if err := os.Truncate(cached.weights.Name(), 9000); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), Config{Name: toyName}); err == nil || !strings.Contains(err.Error(), "remove "+cacheDir(toyName)) {
		t.Errorf("a damaged cache gave %v", err)
	}
}

func TestBrokenDownloadIsNeverUsed(t *testing.T) {
	weights := toyModel("F32")["model.safetensors"]
	for cause, fault := range map[string]http.HandlerFunc{
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, weights[:9000]) },
		"SHA-256":        func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, weights[:len(weights)-1]+"!") },
		"status 503":     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"not answering": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, weights[:9000])
			<-r.Context().Done()
		},
	} {
		t.Run(cause, func(t *testing.T) {
			h := newHub(t, toyModel("F32"))
			c := Config{Name: toyName, Download: true}
			t.Run("broken", func(t *testing.T) {
				if cause == "not answering" {
					override(t, &stallTimeout, 200*time.Millisecond)
				}
				h.fault.Store(&fault)
				wantUnavailable(t, c, cause)
			})
			h.fault.Store(nil)
			if _, err := Open(t.Context(), c); err != nil {
				t.Errorf("the next start: %v", err)
			}
		})
	}
}

func TestModelIsUnavailable(t *testing.T) {
	h := newHub(t, toyModel("F32").replace("model.safetensors", "{", "<"))
	c := Config{Name: toyName, Download: true}
	wantUnavailable(t, Config{Name: toyName}, "not been downloaded")
	t.Setenv("HF_HUB_OFFLINE", "True")
	wantUnavailable(t, c, "HF_HUB_OFFLINE")
	if h.requests.Load() != 0 {
		t.Error("the hub was contacted without leave")
	}
	t.Setenv("HF_HUB_OFFLINE", "")
	wantUnavailable(t, c, "bad header")
	wantUnavailable(t, Config{Name: "someone/else", Download: true}, "no config.json")
	t.Setenv("HF_TOKEN", "")
	wantUnavailable(t, c, "HF_TOKEN")

	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	t.Setenv("HF_ENDPOINT", silent.URL)
	override(t, &contactTimeout, 20*time.Millisecond)
	wantUnavailable(t, c, "not answering")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Open(ctx, c); !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnavailable) {
		t.Errorf("an interrupted start gave %v", err)
	}
}

func TestDownloadStaysInItsFolder(t *testing.T) {
	newHub(t, toyModel("F32").replace("modules.json", "1_Pooling", "../other"))
	wantUnavailable(t, Config{Name: toyName, Download: true}, "outside its folder")
}

func TestUnsupportedModelCostsNoLargeDownload(t *testing.T) {
	h := newHub(t, toyModel("F32").replace("config.json", `"bert"`, `"mpnet"`))
	_, err := Open(t.Context(), Config{Name: toyName, Download: true})
	if err == nil || !strings.Contains(err.Error(), "mpnet") || errors.Is(err, ErrUnavailable) || h.weighted.Load() != 0 {
		t.Errorf("got %v after %d downloads", err, h.weighted.Load())
	}
}
