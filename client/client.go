// Package client calls a lacuna server. Its methods have the names and
// signatures of the embedded engine's.
//
// A refusal is an [*api.Error]; test for its code with [errors.Is]. Any other
// error means that no answer came from lacuna, so a change may or may not have
// been made. To be able to repeat it safely, give it a key of your own with
// [api.WithIdempotencyKey].
//
// The client repeats a request after a broken connection, a 429 or a 503. Each
// change carries an Idempotency-Key, so the server does it at most once.
package client

import (
	"context"
	"net/http"
	"strings"

	"github.com/lacuna/lacuna/api"
)

// Client is a connection to one server under one key. It is safe for concurrent use.
type Client struct {
	url     string
	key     string
	http    http.Client
	retries int
}

// Option changes how a [Client] sends requests.
type Option func(*Client)

// WithHTTPClient sends requests through h. Redirects are still not followed.
func WithHTTPClient(h *http.Client) Option { return func(c *Client) { c.http = *h } }

// WithRetries sets how often a request is repeated, 4 by default.
func WithRetries(n int) Option { return func(c *Client) { c.retries = n } }

// The standard transport keeps two idle connections, too few for concurrent callers.
var transport = func() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	t := standard.Clone()
	t.MaxIdleConnsPerHost = t.MaxIdleConns
	t.WriteBufferSize, t.ReadBufferSize = 32<<10, 32<<10 // a vector goes, and ten memories come, in one system call
	return t
}()

// New returns a client of the server at url, such as http://127.0.0.1:7717.
// It sets no time limit: each call ends with its context.
func New(url, key string, opts ...Option) *Client {
	c := &Client{url: strings.TrimRight(url, "/"), key: key, http: http.Client{Transport: transport}, retries: 4}
	for _, opt := range opts {
		opt(c)
	}
	// A followed redirect turns a POST into a GET, whose success would pass for the change's.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

// Health returns the state of the server. It needs no key.
func (c *Client) Health(ctx context.Context) (api.Health, error) {
	return fetch[api.Health](ctx, c, get("/health", nil))
}

// VerifierKey returns the public key that verifies receipts and checkpoints. It needs no key.
func (c *Client) VerifierKey(ctx context.Context) (string, error) {
	reply, err := fetch[struct {
		Key string `json:"key"`
	}](ctx, c, get("/v1/verifier-key", nil))
	return reply.Key, err
}
