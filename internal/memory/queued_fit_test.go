package memory

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"latentd/internal/apierror"
)

func TestAcquireFitHoldsNoMemoryWhileWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(MinLimit)
		first, second := b.NewReservation(), b.NewReservation()
		requireErrorCode(t, first.Grow(b.Capacity()/2), "")
		dataDropped, admitted := false, make(chan error)
		go func() {
			_, err := b.AcquireFit(t.Context(), b.FitCapacity(), false, func() { dataDropped = true })
			admitted <- err
		}()
		synctest.Wait()
		if !dataDropped || b.Reserved() != b.Capacity()/2 {
			t.Errorf("data dropped: %v; reserved %d bytes, want %d", dataDropped, b.Reserved(), b.Capacity()/2)
		}
		requireErrorCode(t, second.Grow(b.Capacity()/4), "")
		second.Release()
		first.Release()
		if err := <-admitted; err != nil {
			t.Fatal(err)
		}
		requireErrorCode(t, second.Grow(b.Capacity()/2), apierror.Busy)
	})
}

func TestAcquireFitIsNotStarvedByOverlappingRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requestDuration = time.Second
		b := NewBudget(MinLimit)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		var clients sync.WaitGroup
		defer clients.Wait()
		defer cancel()
		for range 2 { // the clients are out of phase, so one of them always holds memory
			clients.Go(func() {
				for ctx.Err() == nil {
					request := b.NewReservation()
					_ = request.Grow(b.Capacity() / 3)
					time.Sleep(requestDuration)
					request.Release()
					time.Sleep(requestDuration / 10)
				}
			})
			time.Sleep(requestDuration / 2)
		}
		startTime := time.Now()
		_, err := b.AcquireFit(ctx, b.FitCapacity(), false, func() {})
		if delay := time.Since(startTime); err != nil || delay > fitStarvationTimeout+requestDuration {
			t.Errorf("AwaitFit returned %v after %v, want nil within %v", err, delay, fitStarvationTimeout+requestDuration)
		}
	})
}

func TestStarvedFitRejectsOnlyNewLargeRequests(t *testing.T) {
	for _, outcome := range []string{"started", "canceled"} {
		t.Run(outcome, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := NewBudget(MinLimit)
				activeRequest, newRequest := b.NewReservation(), b.NewReservation()
				requireErrorCode(t, activeRequest.Grow(b.Capacity()/2), "")
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var fit sync.WaitGroup
				fit.Go(func() { _, _ = b.AcquireFit(ctx, b.FitCapacity(), false, func() {}) })
				time.Sleep(fitStarvationTimeout + time.Second)
				requireErrorCode(t, activeRequest.Grow(largeThresholdBytes), "")
				requireErrorCode(t, newRequest.Grow(maxSmallBytes), "")
				requireErrorCode(t, newRequest.Grow(1), apierror.Busy)
				if outcome == "started" {
					activeRequest.Release()
				} else {
					cancel()
				}
				fit.Wait()
				requireErrorCode(t, newRequest.Grow(1), "")
			})
		})
	}
}

func TestFitWaitingForAnotherFitRejectsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(MinLimit)
		_, err := b.AcquireFit(t.Context(), b.FitCapacity()/2, false, func() {})
		requireErrorCode(t, err, "")
		go func() { _, _ = b.AcquireFit(t.Context(), b.FitCapacity(), false, func() {}) }()
		time.Sleep(2 * fitStarvationTimeout)
		request := b.NewReservation()
		requireErrorCode(t, request.Grow(b.Capacity()/2), "")
	})
}
