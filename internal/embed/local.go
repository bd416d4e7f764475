package embed

import (
	"context"
	"fmt"
)

func openLocal(context.Context, Config) (Embedder, error) {
	return nil, fmt.Errorf("%w: this build cannot run a model in the process", ErrUnavailable)
}
