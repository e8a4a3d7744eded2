package handlers

import (
	"context"
	"errors"
	"net/http"

	"latentd/internal/apierror"
	"latentd/internal/parallel"
)

// callQueueSize is how many calls may wait for a CPU slot. A queued call costs no CPU time, whereas a rejected one
// that is retried at once does, and the memory budget already bounds what queued calls hold.
const callQueueSize = 512

// runLimited runs the CPU-bound part of a request under the call timeout and the concurrency limit.
func (s *server) runLimited[Result any](r *http.Request, compute func(context.Context) (Result, error)) (Result, error) {
	var result Result
	err := s.limiter.Run(r.Context(), func(ctx context.Context) (err error) {
		result, err = compute(ctx)
		return err
	})
	switch {
	case errors.Is(err, parallel.ErrQueueFull):
		return result, apierror.Errorf(apierror.Busy, "%d calls are already waiting for CPU time: retry shortly", callQueueSize)
	case err == context.DeadlineExceeded: //nolint:errorlint // a wrapped one is the timeout of a database query
		return result, apierror.Errorf(codeCallTimeout,
			"the call did not finish within LATENTD_CALL_TIMEOUT (%v): request fewer rows or samples, or raise the setting", s.CallTimeout)
	}
	return result, err
}
