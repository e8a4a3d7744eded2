package memory

import (
	"sync/atomic"

	"latentd/internal/apierror"
)

// Reservation is the memory that one request has reserved. It is not safe for concurrent use. Up to maxSmallBytes it is
// charged to a separate pool, so that single-row scores succeed while the budget is full.
type Reservation struct {
	budget        *Budget
	reservedBytes int64
	isLarge       bool
}

// NewReservation returns an empty reservation.
func (b *Budget) NewReservation() Reservation { return Reservation{budget: b} }

var errBusy = apierror.Errorf(apierror.Busy, "the memory that this request needs is reserved for other requests or fits: retry shortly")

// Grow reserves byteCount more bytes. It returns a TooLarge error if the total exceeds the budget's capacity, and a
// Busy error if the memory is temporarily unavailable.
func (r *Reservation) Grow(byteCount int64) error {
	b := r.budget
	if byteCount > b.capacity-r.reservedBytes {
		return apierror.Errorf(apierror.TooLarge, "the request needs %d MiB of memory or more, and the limit for requests is %d MiB: "+
			"reduce the size of the request or its response, or raise LATENTD_MEMORY_BYTES", ceilMebibytes(r.reservedBytes)+byteCount>>20, b.capacity>>20)
	}
	switch {
	case r.reservedBytes+byteCount <= maxSmallBytes && !r.isLarge:
		if !tryReserve(&b.smallReserved, byteCount, b.capacity/8) {
			return errBusy
		}
	case r.isLarge:
		b.evictFor(byteCount)
		if !tryReserve(&b.largeReserved, byteCount, b.capacity) {
			return errBusy
		}
	default:
		b.evictFor(r.reservedBytes + byteCount)
		if b.starvedFitCount.Load() > 0 || !tryReserve(&b.largeReserved, r.reservedBytes+byteCount, b.capacity) {
			return errBusy
		}
		b.smallReserved.Add(-r.reservedBytes)
		r.isLarge = true
	}
	r.reservedBytes += byteCount
	if r.isLarge {
		b.collectGarbageIfNeeded()
	}
	return nil
}

// tryReserve adds byteCount to reserved unless the sum exceeds capacity, and reports whether it did.
func tryReserve(reserved *atomic.Int64, byteCount, capacity int64) bool {
	if byteCount > 0 && reserved.Add(byteCount) > capacity {
		reserved.Add(-byteCount)
		return false
	}
	return true
}

// Resize grows or shrinks the reservation to byteCount bytes.
func (r *Reservation) Resize(byteCount int64) error {
	if byteCount >= r.reservedBytes {
		return r.Grow(byteCount - r.reservedBytes)
	}
	if r.isLarge {
		r.budget.release(r.reservedBytes - byteCount)
	} else {
		r.budget.smallReserved.Add(byteCount - r.reservedBytes)
	}
	r.reservedBytes, r.isLarge = byteCount, r.isLarge && byteCount > 0
	return nil
}

// Release shrinks the reservation to 0 bytes.
func (r *Reservation) Release() {
	if r.reservedBytes > 0 {
		_ = r.Resize(0)
	}
}
