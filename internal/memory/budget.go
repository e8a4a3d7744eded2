// Package memory implements admission control for the process's memory. Requests and fits reserve their estimated
// memory before allocating it. If it is not available, a request is rejected and a fit waits.
package memory

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"latentd/internal/apierror"
)

// MinLimit is the smallest supported memory limit in bytes.
const MinLimit = 128 << 20

const (
	// baselineBytes is the memory of the idle process, including the store's buffers.
	baselineBytes = 64 << 20
	// maxSmallBytes is the largest reservation that is charged to the separate pool for small requests.
	maxSmallBytes = 128 << 10
	// largeThresholdBytes is the size above which reserved memory affects garbage collection.
	largeThresholdBytes = 1 << 20
	// idleReleaseDelay is the time from the last large release until free memory is returned to the operating system.
	idleReleaseDelay = 5 * time.Second
	// fitPollInterval is how often a fit checks whether requests have released the memory that it needs.
	fitPollInterval = 2 * time.Millisecond
	// fitStarvationTimeout is how long requests may delay a fit before new large requests are rejected in its favor.
	// It exceeds the duration of most requests, so that a brief overlap rejects none.
	fitStarvationTimeout = 3 * time.Second
	// minIdleGarbageBytes is the amount of garbage above which returning memory to the operating system is worth a collection.
	minIdleGarbageBytes = 32 << 20
)

// Budget tracks the memory that requests and fits have reserved. It is safe for concurrent use.
type Budget struct {
	capacity, fitCapacity        int64
	largeReserved, smallReserved atomic.Int64
	// garbageBytes is the total of large releases since the budget last forced a collection.
	garbageBytes atomic.Int64
	idleTimer    *time.Timer
	gcTuner      gcTuner
	// fitSemaphore admits fits in FIFO order up to fitCapacity, which leaves a quarter of capacity to requests.
	fitSemaphore *semaphore.Weighted
	// While starvedFitCount is positive, no request may grow from small to large.
	starvedFitCount atomic.Int32
	// cachedBytes is the part of largeReserved that ResizeCache has reserved.
	cachedBytes atomic.Int64
	// evict is nil unless SetEvictor was called.
	evict atomic.Pointer[func(byteCount int64)]
}

// NewBudget returns a budget with a capacity of 2/3 (limit - baselineBytes). The remaining third is for small requests,
// cached models, connections and garbage.
func NewBudget(limit int64) *Budget {
	b := &Budget{capacity: (limit - baselineBytes) / 3 * 2}
	b.fitCapacity = b.capacity / 4 * 3
	b.fitSemaphore = semaphore.NewWeighted(b.fitCapacity)
	b.idleTimer = time.AfterFunc(idleReleaseDelay, func() {
		b.garbageBytes.Store(0)
		debug.FreeOSMemory()
	})
	b.idleTimer.Stop()
	return b
}

// Capacity returns the maximum bytes that fits and large requests may reserve in total.
func (b *Budget) Capacity() int64 { return b.capacity }

// FitCapacity returns the maximum bytes that fits may reserve in total.
func (b *Budget) FitCapacity() int64 { return b.fitCapacity }

// Reserved returns the bytes that are currently reserved.
func (b *Budget) Reserved() int64 { return b.largeReserved.Load() + b.smallReserved.Load() }

// collectGarbageIfNeeded is called after a reservation. It forces a collection if reserved memory plus garbage exceeds
// the capacity. The runtime would collect only after the allocation, which is too late if that is a large fraction of
// the limit.
func (b *Budget) collectGarbageIfNeeded() {
	if b.gcTuner.isHighPercent.Load() && b.hasLargeReservations() {
		b.updateGCPercent()
	}
	if garbage := b.garbageBytes.Load(); garbage > b.capacity/8 && garbage+b.largeReserved.Load() > b.capacity {
		b.garbageBytes.Store(0)
		runtime.GC()
	}
}

func (b *Budget) release(byteCount int64) {
	if byteCount == 0 {
		return
	}
	b.largeReserved.Add(-byteCount)
	if byteCount > largeThresholdBytes && b.garbageBytes.Add(byteCount) > minIdleGarbageBytes {
		b.idleTimer.Reset(idleReleaseDelay)
	}
}

// CheckFit returns a TooLarge error if byteCount exceeds FitCapacity.
func (b *Budget) CheckFit(byteCount int64) error {
	if byteCount > b.fitCapacity {
		return apierror.Errorf(apierror.TooLarge, "the fit needs about %d MiB of memory, and the limit for fits is %d MiB: "+
			"send fewer rows, request a smaller model, or raise LATENTD_MEMORY_BYTES", ceilMebibytes(byteCount), b.fitCapacity>>20)
	}
	return nil
}

// AcquireFit reserves byteCount bytes, in FIFO order, for a fit that passed CheckFit. If isExclusive is set, no other
// fit runs until release is called. A waiting fit reserves nothing, and onWait is called before each wait.
func (b *Budget) AcquireFit(ctx context.Context, byteCount int64, isExclusive bool, onWait func()) (release func(), err error) {
	weight := max(byteCount, 1)
	if isExclusive {
		weight = b.fitCapacity
	}
	if !b.fitSemaphore.TryAcquire(weight) {
		onWait()
		if err := b.fitSemaphore.Acquire(ctx, weight); err != nil {
			return nil, err
		}
	}
	if !b.reserveFit(byteCount) {
		onWait()
		if err := b.waitForRequests(ctx, byteCount); err != nil {
			b.fitSemaphore.Release(weight)
			return nil, err
		}
	}
	b.collectGarbageIfNeeded()
	return func() {
		b.release(byteCount)
		b.fitSemaphore.Release(weight)
	}, nil
}

// waitForRequests reserves bytes for a fit that only requests are blocking. After fitStarvationTimeout it counts the
// fit as starved, which bounds the remaining wait by the duration of the large requests that are in progress.
func (b *Budget) waitForRequests(ctx context.Context, byteCount int64) error {
	starvation := time.After(fitStarvationTimeout)
	for !b.reserveFit(byteCount) {
		select {
		case <-time.After(fitPollInterval):
		case <-starvation: // fires once
			b.starvedFitCount.Add(1)
			defer b.starvedFitCount.Add(-1)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// reserveFit reserves byteCount bytes if they are available. It always admits a small fit, since the worker count
// bounds those.
func (b *Budget) reserveFit(byteCount int64) bool {
	if byteCount <= maxSmallBytes {
		b.largeReserved.Add(byteCount)
		return true
	}
	b.evictFor(byteCount)
	return b.largeReserved.Load()+byteCount <= b.capacity && tryReserve(&b.largeReserved, byteCount, b.capacity)
}

func ceilMebibytes(byteCount int64) int64 { return (byteCount-1)>>20 + 1 }
