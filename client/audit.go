package client

import (
	"context"
	"strconv"

	"github.com/lacuna/lacuna/api"
)

// Audit lists entries of a space's log, oldest first.
func (c *Client) Audit(ctx context.Context, f api.AuditFilter) (api.Page[api.Entry], error) {
	query := params(f.Paging, "space", f.Space, "memory", f.Memory, "action", f.Action)
	if f.From != 0 {
		query.Set("from", strconv.FormatInt(f.From, 10))
	}
	return fetch[api.Page[api.Entry]](ctx, c, get("/v1/audit", query))
}

// Checkpoint returns the signed head of a space's log.
func (c *Client) Checkpoint(ctx context.Context, space string) ([]byte, error) {
	return c.read(ctx, get("/v1/audit/checkpoint", params(api.Paging{}, "space", space)))
}

// Consistency returns the RFC 6962 proof that a space's log of size to extends that of size from.
func (c *Client) Consistency(ctx context.Context, space string, from, to int64) ([][]byte, error) {
	query := params(api.Paging{}, "space", space, "from", strconv.FormatInt(from, 10), "to", strconv.FormatInt(to, 10))
	reply, err := fetch[struct {
		Hashes [][]byte `json:"hashes"`
	}](ctx, c, get("/v1/audit/consistency", query))
	return reply.Hashes, err
}

// Check checks the store's logs, rows and keys, and that its logs extend the
// saved checkpoints. Damage is in the report. Only the owner can ask.
func (c *Client) Check(ctx context.Context, checkpoints ...[]byte) (api.CheckReport, error) {
	texts := make([]string, len(checkpoints))
	for i, signed := range checkpoints {
		texts[i] = string(signed)
	}
	return fetch[api.CheckReport](ctx, c, ask("/v1/checks", map[string][]string{"checkpoints": texts}))
}
