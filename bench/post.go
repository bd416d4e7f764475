package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"
)

// post sends JSON, and reads the reply into out unless that is nil.
func post(ctx context.Context, url string, body []byte, out any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+ownerKey)
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %s", url, reply.Status, data)
	}
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(data, out)
}

func postValue(ctx context.Context, url string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	return post(ctx, url, body, out)
}

const batchSize = 1000

// postBatches sends the messages before n in batches over two connections, and
// returns the time that took. Making the bodies is not timed, as the client
// shares the server's cores. If reply is set, it says where each answer goes.
func postBatches(ctx context.Context, url string, n int, batch func(from, to int) any, reply func(from int) any) (took time.Duration, err error) {
	const round = 100 * batchSize
	for first := 0; first < n; first += round {
		var bodies [][]byte
		for from := first; from < min(first+round, n); from += batchSize {
			body, err := json.Marshal(batch(from, min(from+batchSize, n)))
			if err != nil {
				return 0, err
			}
			bodies = append(bodies, body)
		}
		var senders errgroup.Group
		senders.SetLimit(2)
		start := time.Now()
		for i, body := range bodies {
			var out any
			if reply != nil {
				out = reply(first + i*batchSize)
			}
			senders.Go(func() error { return post(ctx, url, body, out) })
		}
		if err := senders.Wait(); err != nil {
			return 0, err
		}
		took += time.Since(start)
	}
	return took, nil
}
