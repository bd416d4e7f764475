package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/lacuna/lacuna/api"
)

// Caller returns the name and grants of the client's key.
func (c *Client) Caller(ctx context.Context) (api.Caller, error) {
	return fetch[api.Caller](ctx, c, get("/v1/caller", nil))
}

// CreateKey makes an API key. The secret is sent only once, so a repeat under
// your own Idempotency-Key returns the key without it. If the client's own
// retry meets that case, it returns the key and an error.
func (c *Client) CreateKey(ctx context.Context, k api.NewKey) (api.Key, error) {
	key, err := fetch[api.Key](ctx, c, change(http.MethodPost, "/v1/keys", k))
	if err == nil && key.Secret == "" && api.IdempotencyKey(ctx) == "" {
		err = fmt.Errorf("key %s was made, but the reply with its secret was lost; revoke it and make another", key.ID)
	}
	return key, err
}

// Keys lists the API keys, without their secrets.
func (c *Client) Keys(ctx context.Context, p api.Paging) (api.Page[api.Key], error) {
	return fetch[api.Page[api.Key]](ctx, c, get("/v1/keys", params(p)))
}

// RevokeKey revokes an API key for good.
func (c *Client) RevokeKey(ctx context.Context, id string) error {
	return c.act(ctx, change(http.MethodDelete, "/v1/keys/"+url.PathEscape(id), nil))
}

// Spaces lists the spaces that the caller can read.
func (c *Client) Spaces(ctx context.Context, p api.Paging) (api.Page[api.Space], error) {
	return fetch[api.Page[api.Space]](ctx, c, get("/v1/spaces", params(p)))
}
