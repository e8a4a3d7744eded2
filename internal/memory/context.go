package memory

import (
	"context"
	"sync"
)

// Reserver grants or denies memory. It is safe for concurrent use.
type Reserver interface{ Reserve(byteCount int64) error }

// reserverKey is the context key of the Reserver.
type reserverKey struct{}

// Context is the context of a request, with the memory that the request holds until its response has been sent.
type Context struct {
	context.Context
	// Reservation may be resized and released by the request's own goroutine, while no other calls Reserve.
	Reservation Reservation
	mutex       sync.Mutex
}

// NewContext returns a child of parent in which Reserve charges the budget.
func (b *Budget) NewContext(parent context.Context) *Context {
	return &Context{Context: parent, Reservation: b.NewReservation()}
}

// Value implements context.Context.
func (c *Context) Value(key any) any {
	if key == (reserverKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Reserve implements Reserver.
func (c *Context) Reserve(byteCount int64) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.Reservation.Grow(byteCount)
}

// Reserve charges bytes to the request that ctx belongs to. Call it before allocating them. It returns a client error
// if the budget cannot cover them, and does nothing outside a request. It is safe for concurrent use.
func Reserve(ctx context.Context, byteCount int64) error {
	if reserver, ok := ctx.Value(reserverKey{}).(Reserver); ok {
		return reserver.Reserve(byteCount)
	}
	return nil
}

// WithReserver returns a child of ctx in which Reserve calls reserver.
func WithReserver(ctx context.Context, reserver Reserver) context.Context {
	return context.WithValue(ctx, reserverKey{}, reserver)
}

// WithoutReservation returns a child of ctx in which Reserve does nothing, for a loop whose peak is already reserved.
func WithoutReservation(ctx context.Context) context.Context {
	return WithReserver(ctx, nil)
}

// Float64Bytes returns the size of count float64 values. It saturates far above any memory limit.
func Float64Bytes[Count int | float64](count Count) int64 { return int64(min(8*float64(count), 1<<60)) }
