package jobs

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"latentd/internal/store"
)

const (
	retryInterval = 500 * time.Millisecond
	// outageTimeout is how long a job waits for an unreachable database: far longer than a restart or a failover.
	outageTimeout = time.Hour
	// maxStoreErrors is how many errors other than an outage end a retry loop. Such errors are usually permanent.
	maxStoreErrors = 5
)

// retryStoreOperation calls operation until it succeeds, ctx ends, the job is superseded, outageTimeout passes, or it
// has returned maxErrors errors other than store.ErrUnreachable. It returns the last error.
func retryStoreOperation(ctx context.Context, log *slog.Logger, maxErrors int, operation func() error) error {
	var firstFailure time.Time
	for errorCount := 0; ; {
		err := operation()
		if err == nil || errors.Is(err, store.ErrSuperseded) || ctx.Err() != nil {
			return err
		}
		if !errors.Is(err, store.ErrUnreachable) {
			errorCount++
		}
		if errorCount >= maxErrors {
			return err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
			log.Warn("the store failed; the job waits for it", "error", err)
		}
		if time.Since(firstFailure) >= outageTimeout || !sleepContext(ctx, retryInterval) {
			return err
		}
	}
}
