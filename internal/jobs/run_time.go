package jobs

import (
	"context"
	"sync"
	"time"

	"latentd/internal/store"
)

// runTimeInterval is how often a running job's run time is stored, and so the maximum that a crash leaves uncounted.
const runTimeInterval = time.Second

// trackRunTime stores the job's total run time periodically until stop is called, and once more if the pool is stopping.
// A failed write is not retried, because the next one supersedes it.
func (r *jobRunner) trackRunTime(attempt *store.Attempt) (stop func()) {
	startTime := time.Now()
	saveRunTime := func() {
		if err := r.store.SetRunTime(attempt.QueueEntry, attempt.PreviousRunTime+time.Since(startTime)); err != nil {
			r.log.Debug("storing the job's run time failed", "error", err)
		}
	}
	ctx, cancel := context.WithCancel(r.ctx)
	var tracker sync.WaitGroup
	tracker.Go(func() {
		for sleepContext(ctx, runTimeInterval) {
			saveRunTime()
		}
	})
	return func() {
		cancel()
		tracker.Wait()
		if r.IsStopping() {
			saveRunTime()
		}
	}
}
