package memory

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"latentd/internal/apierror"
)

func requireErrorCode(t *testing.T, err error, want apierror.Code) {
	t.Helper()
	var got apierror.Code
	if clientError, ok := errors.AsType[*apierror.Error](err); ok {
		got = clientError.Code
	}
	if got != want {
		t.Fatalf("got %v, want the code %q", err, want)
	}
}

func TestGrowAdmitsSmallReservationsWhenFull(t *testing.T) {
	b := NewBudget(MinLimit)
	first, second, smallRequest := b.NewReservation(), b.NewReservation(), b.NewReservation()
	requireErrorCode(t, first.Grow(b.Capacity()+1), apierror.TooLarge)
	requireErrorCode(t, first.Grow(b.Capacity()), "")
	requireErrorCode(t, first.Grow(1), apierror.TooLarge)
	requireErrorCode(t, second.Grow(maxSmallBytes+1), apierror.Busy)
	requireErrorCode(t, smallRequest.Grow(maxSmallBytes), "")
	requireErrorCode(t, smallRequest.Grow(1), apierror.Busy)
	requireErrorCode(t, first.Resize(b.Capacity()/2), "")
	requireErrorCode(t, second.Grow(b.Capacity()/2), "")
}

func TestConcurrentReservationsReleaseAllBytes(t *testing.T) {
	b := NewBudget(MinLimit)
	var clients sync.WaitGroup
	for seed := range uint64(8) {
		clients.Go(func() {
			random, reservation := rand.New(rand.NewPCG(seed, 0)), b.NewReservation()
			defer reservation.Release()
			for range 300 {
				if byteCount := random.Int64N(1 << random.IntN(24)); random.IntN(3) == 0 {
					_ = reservation.Resize(byteCount)
				} else {
					_ = reservation.Grow(byteCount)
				}
			}
		})
	}
	clients.Wait()
	if b.largeReserved.Load() != 0 || b.smallReserved.Load() != 0 {
		t.Errorf("%d and %d bytes are still reserved", b.largeReserved.Load(), b.smallReserved.Load())
	}
}

func TestAcquireFitWaitsForRequestsAndExclusiveFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(MinLimit)
		tryAcquireFit := func(byteCount int64, isExclusive bool) (release func()) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			release, _ = b.AcquireFit(ctx, byteCount, isExclusive, func() {})
			return release
		}
		request := b.NewReservation()
		requireErrorCode(t, request.Grow(b.Capacity()), "")
		if tryAcquireFit(1<<20, false) != nil {
			t.Error("a fit started although a request held all the memory")
		}
		request.Release()
		release := tryAcquireFit(0, true)
		if release == nil || tryAcquireFit(0, false) != nil {
			t.Fatal("an exclusive fit was not admitted, or another fit ran concurrently")
		}
		release()
		if tryAcquireFit(0, false) == nil || tryAcquireFit(0, true) != nil || b.Reserved() != 0 {
			t.Error("the next fit was not admitted, or an exclusive fit ran concurrently with it")
		}
	})
}
