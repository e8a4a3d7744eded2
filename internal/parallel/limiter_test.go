package parallel

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// simulateWork polls ctx between steps of one millisecond. It must run in a synctest bubble.
func simulateWork(ctx context.Context, stepCount int) error {
	for range stepCount {
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

func runSteps(ctx context.Context, l *Limiter, stepCount int) error {
	return l.Run(ctx, func(ctx context.Context) error { return simulateWork(ctx, stepCount) })
}

func TestLimiterBoundsConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slotCount, callCount, stepCount = 2, 10, 101
		l, startTime := NewLimiter(slotCount, callCount, time.Hour), time.Now()
		var calls sync.WaitGroup
		for range callCount {
			calls.Go(func() {
				if err := runSteps(t.Context(), l, stepCount); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		// The first step of each call needs no slot. The clock is synctest's.
		want := time.Millisecond * (1 + callCount*(stepCount-1)/slotCount)
		if got := time.Since(startTime); got < want || got > want+2*timeSlice {
			t.Errorf("the calls took %v, want %v", got, want)
		}
		if l.freeSlots != slotCount || len(l.queue) != 0 {
			t.Errorf("%d slots are free and %d calls are queued", l.freeSlots, len(l.queue))
		}
	})
}

func TestLimiterPrefersShortCallAndEvictsLongest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = time.Second
		l, startTime, results := NewLimiter(1, 1, timeout), time.Now(), make(chan error)
		for range 2 {
			go func() { results <- runSteps(t.Context(), l, 1e6) }()
		}
		time.Sleep(timeout / 2)
		if err := runSteps(t.Context(), l, 10); err != nil || time.Since(startTime) > timeout/2+20*time.Millisecond {
			t.Errorf("the short call ended at %v with %v", time.Since(startTime), err)
		}
		for _, want := range []error{ErrQueueFull, context.DeadlineExceeded} {
			if got := <-results; !errors.Is(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
		if got := time.Since(startTime); got < timeout || got > timeout+timeSlice || l.freeSlots != 1 {
			t.Errorf("the last call ended at %v, leaving %d free slots", got, l.freeSlots)
		}
	})
}

func TestLimiterEndsQueuedCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter(0, 1, time.Minute)
		if err := runSteps(t.Context(), l, 1); err != nil {
			t.Errorf("a call that needs no slot gave %v", err)
		}
		if err := runSteps(t.Context(), l, 2); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want a timeout", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := runSteps(ctx, l, 2); !errors.Is(err, context.Canceled) || len(l.queue) != 0 {
			t.Errorf("got %v with %d calls queued, want a cancellation and none", err, len(l.queue))
		}
	})
}
