package search

import (
	"context"
	"sync/atomic"
	"testing"

	"latentd/internal/models/em"
)

// WithIterationLimit returns a context and the number of iterations that fits have run under it. The context is
// canceled after maxIterations, so that an infinite loop fails the test instead of blocking it.
func WithIterationLimit(t *testing.T, maxIterations int64) (context.Context, *atomic.Int64) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	iterationCount := new(atomic.Int64)
	return em.WithIterationObserver(ctx, func() {
		if iterationCount.Add(1) > maxIterations {
			cancel()
		}
	}), iterationCount
}
