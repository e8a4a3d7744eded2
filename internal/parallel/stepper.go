package parallel

import (
	"context"
	"time"
)

const (
	// yieldInterval is the time between a Stepper's calls of Yield. On a loaded machine each call loses a time slice.
	yieldInterval = time.Millisecond
	// minStall is the shortest wait for a worker that indicates that the operating system descheduled it.
	minStall = time.Millisecond
	// serialDuration is how long a Stepper uses no workers after a stall.
	serialDuration = 50 * time.Millisecond
)

// Stepper runs a long series of parallel loops that each take tens of microseconds, such as minibatch steps. The zero
// value is ready to use. It is not safe for concurrent use.
type Stepper struct{ lastYield, serialUntil time.Time }

// For is the function For, except that it yields once per yieldInterval instead of once per chunk, and runs serially
// for serialDuration after waiting for a descheduled worker.
func (s *Stepper) For(ctx context.Context, chunkCount int, work func(chunk int) error) (err error) {
	if time.Since(s.lastYield) > yieldInterval {
		Yield()
		s.lastYield = time.Now()
	}
	startTime := time.Now()
	if chunkCount == 1 || startTime.Before(s.serialUntil) {
		for chunk := 0; chunk < chunkCount && err == nil; chunk++ {
			err = ctx.Err()
			if err == nil {
				err = work(chunk)
			}
		}
		return err
	}
	group := &taskGroup{ctx: ctx, work: work}
	group.start(chunkCount)
	workTime := time.Since(startTime)
	err = group.wait()
	waitTime := time.Since(startTime) - workTime
	if waitTime > minStall+2*workTime {
		s.serialUntil = time.Now().Add(serialDuration)
	}
	return err
}
