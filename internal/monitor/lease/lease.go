// Package lease runs a task on one replica at a time.
package lease

import (
	"context"
	"crypto/rand"
	"sync"
	"time"
)

// renewalsPerDuration leaves a third of the duration to stop the task after a renewal has timed out.
const renewalsPerDuration = 3

// Store grants named leases.
type Store interface {
	// TryLease acquires or renews the lease name for holder, and reports whether holder has it.
	TryLease(ctx context.Context, name, holder string, duration time.Duration) (bool, error)
	ReleaseLease(ctx context.Context, name, holder string) error
}

// Elector competes for leases on behalf of one replica.
type Elector struct {
	Store Store
	// Duration is the time without a renewal after which another replica takes a lease over.
	Duration time.Duration
}

// Run calls task whenever this replica acquires the lease name, and cancels the task's context when a renewal fails.
// task must run until then. Run returns after ctx is canceled and task has returned.
func (e Elector) Run(ctx context.Context, name string, task func(context.Context)) {
	holder, interval := rand.Text(), e.Duration/renewalsPerDuration
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	tryLease := func() bool {
		attemptContext, cancel := context.WithTimeout(ctx, interval)
		defer cancel()
		isHeld, err := e.Store.TryLease(attemptContext, name, holder, e.Duration)
		return err == nil && isHeld
	}
	waitForTick := func() bool {
		select {
		case <-ticker.C:
			return true
		case <-ctx.Done():
			return false
		}
	}
	for isRunning := true; isRunning; isRunning = waitForTick() {
		if !tryLease() {
			continue
		}
		taskContext, cancel := context.WithCancel(ctx)
		var group sync.WaitGroup
		group.Go(func() { task(taskContext) })
		for isHeld := true; isHeld; {
			isHeld = waitForTick() && tryLease()
		}
		cancel()
		group.Wait()
	}
	releaseContext, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(interval, time.Second))
	defer cancel()
	_ = e.Store.ReleaseLease(releaseContext, name, holder) // if this fails, the lease expires
}
