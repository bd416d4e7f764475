package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/lacuna/lacuna/api"
)

// Link links two memories of one space.
func (c *Client) Link(ctx context.Context, l api.NewLink) (api.Link, error) {
	return fetch[api.Link](ctx, c, change(http.MethodPost, "/v1/links", l))
}

// Links lists the links from and to a memory.
func (c *Client) Links(ctx context.Context, memoryID string, p api.Paging) (api.Page[api.Link], error) {
	return fetch[api.Page[api.Link]](ctx, c, get(memoryPath(memoryID)+"/links", params(p)))
}

// UpdateLink applies a JSON merge patch (RFC 7396) to a link's properties.
func (c *Client) UpdateLink(ctx context.Context, id string, mergePatch json.RawMessage) (api.Link, error) {
	body := map[string]json.RawMessage{"properties": mergePatch}
	return fetch[api.Link](ctx, c, change(http.MethodPatch, "/v1/links/"+url.PathEscape(id), body))
}

// Unlink removes a link.
func (c *Client) Unlink(ctx context.Context, id string) error {
	return c.act(ctx, change(http.MethodDelete, "/v1/links/"+url.PathEscape(id), nil))
}
