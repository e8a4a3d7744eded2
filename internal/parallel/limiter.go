package parallel

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// unscheduledTime is how long a call runs before it needs a slot. A one-row score takes a hundredth of it, and a
	// burst of expensive calls costs this much CPU time each before it is under control.
	unscheduledTime = 500 * time.Microsecond
	// timeSlice is how long a call keeps its slot before it may be preempted: long against a goroutine switch,
	// short against the latency of a request.
	timeSlice = 2 * time.Millisecond
)

// ErrQueueFull is the error of a call that was evicted from a Limiter's full queue.
var ErrQueueFull = errors.New("too many calls are waiting for a CPU slot")

// Limiter bounds the duration of CPU-bound calls and the number that run at once, without an estimate of their cost.
// Scheduling is cooperative: a call acquires and yields its slot inside the Err method of its context, which
// computations already poll for cancellation. The policy is least attained service, so a short call never waits for
// a long one to finish.
type Limiter struct {
	timeout   time.Duration
	queueSize int

	mutex     sync.Mutex
	freeSlots int
	queue     []*waiter // by ascending runTime, then by arrival
}

// waiter is a call in the queue. granted receives true with a slot, or false on eviction.
type waiter struct {
	runTime time.Duration
	granted chan bool
}

// NewLimiter returns a limiter that runs slotCount calls at once, queues queueSize more, and ends each after timeout.
func NewLimiter(slotCount, queueSize int, timeout time.Duration) *Limiter {
	return &Limiter{timeout: timeout, queueSize: queueSize, freeSlots: slotCount}
}

// Run calls compute with a context whose Err method may block until the call has a slot, so compute must not call
// Err while it holds a lock that other calls need. If the limiter ends the call, Run returns context.DeadlineExceeded
// or ErrQueueFull in place of compute's error.
func (l *Limiter) Run(ctx context.Context, compute func(context.Context) error) (err error) {
	call := &limitedCall{Context: ctx, limiter: l, startTime: time.Now()}
	call.nextCheck.Store(int64(min(unscheduledTime, l.timeout)))
	defer func() { err = cmp.Or(call.finish(), err) }()
	return compute(call)
}

// enqueue adds a call that has run for runTime. With hasSlot, the call gives up its slot in the same step, and gets it
// back at once if no queued call has run for less. A full queue evicts the call that has run longest.
func (l *Limiter) enqueue(runTime time.Duration, hasSlot bool) *waiter {
	w := &waiter{runTime: runTime, granted: make(chan bool, 1)}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	index, _ := slices.BinarySearchFunc(l.queue, runTime+1, func(queued *waiter, target time.Duration) int {
		return cmp.Compare(queued.runTime, target)
	})
	l.queue = slices.Insert(l.queue, index, w)
	if hasSlot {
		l.freeSlots++
	}
	l.grantSlot()
	if len(l.queue) > l.queueSize {
		l.queue[l.queueSize].granted <- false
		l.queue = l.queue[:l.queueSize]
	}
	return w
}

// grantSlot gives a free slot to the head of the queue. The caller holds l.mutex.
func (l *Limiter) grantSlot() {
	if l.freeSlots > 0 && len(l.queue) > 0 {
		l.freeSlots--
		l.queue[0].granted <- true
		l.queue = slices.Delete(l.queue, 0, 1)
	}
}

func (l *Limiter) releaseSlot() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.freeSlots++
	l.grantSlot()
}

// dequeue removes a canceled call, and releases any slot that it was granted concurrently.
func (l *Limiter) dequeue(w *waiter) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.queue = slices.DeleteFunc(l.queue, func(queued *waiter) bool { return queued == w })
	if len(w.granted) > 0 && <-w.granted {
		l.freeSlots++
		l.grantSlot()
	}
}

// limitedCall is the context of one call. Until unscheduledTime has passed it has no timer and touches no shared state.
type limitedCall struct {
	context.Context
	limiter   *Limiter
	startTime time.Time
	// nextCheck is the time since startTime from which Err consults the limiter. It is never past the timeout.
	nextCheck atomic.Int64

	// timed is the parent context with the deadline, created on first use.
	timed     context.Context
	cancel    context.CancelFunc
	timedOnce sync.Once

	// mutex is held while the call is queued, which blocks all of its goroutines.
	mutex      sync.Mutex
	hasSlot    bool
	sliceStart time.Time
	runTime    time.Duration
	finished   bool
	// failure is why the limiter ended the call, or nil.
	failure error
}

func (c *limitedCall) Deadline() (time.Time, bool) { return c.getTimedContext().Deadline() }

func (c *limitedCall) Done() <-chan struct{} { return c.getTimedContext().Done() }

func (c *limitedCall) Err() error {
	if c.isWithinSlice() {
		return c.Context.Err()
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	timed := c.getTimedContext()
	if !c.finished && !c.isWithinSlice() && timed.Err() == nil {
		c.awaitSlot(timed)
	}
	err := timed.Err()
	if errors.Is(err, context.DeadlineExceeded) {
		c.failure = err
	}
	return err
}

func (c *limitedCall) isWithinSlice() bool {
	return time.Since(c.startTime) < time.Duration(c.nextCheck.Load())
}

func (c *limitedCall) getTimedContext() context.Context {
	c.timedOnce.Do(func() { c.timed, c.cancel = context.WithDeadline(c.Context, c.startTime.Add(c.limiter.timeout)) })
	return c.timed
}

// awaitSlot returns when the call has a new time slice, or timed has ended. The caller holds c.mutex.
func (c *limitedCall) awaitSlot(timed context.Context) {
	if c.hasSlot {
		c.runTime += time.Since(c.sliceStart)
	}
	w := c.limiter.enqueue(c.runTime, c.hasSlot)
	c.setHasSlot(false)
	select {
	case <-timed.Done():
		c.limiter.dequeue(w)
	case granted := <-w.granted:
		if !granted {
			c.failure = ErrQueueFull
			c.cancel()
			return
		}
		c.setHasSlot(true)
		c.sliceStart = time.Now()
		c.nextCheck.Store(int64(min(time.Since(c.startTime)+timeSlice, c.limiter.timeout)))
	}
}

// setHasSlot counts a call with a slot as a busy goroutine, so that For starts workers only on idle cores.
func (c *limitedCall) setHasSlot(hasSlot bool) {
	switch {
	case hasSlot && !c.hasSlot:
		busyCount.Add(1)
	case !hasSlot && c.hasSlot:
		busyCount.Add(-1)
	}
	c.hasSlot = hasSlot
}

// finish releases the slot and the timer, and returns c.failure.
func (c *limitedCall) finish() error {
	c.timedOnce.Do(func() { c.timed, c.cancel = c.Context, func() {} })
	c.nextCheck.Store(0)
	c.cancel()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.finished = true
	if c.hasSlot {
		c.setHasSlot(false)
		c.limiter.releaseSlot()
	}
	return c.failure
}
