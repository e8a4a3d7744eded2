package parallel

import (
	"sync/atomic"
	"time"
)

// spinDuration is how long an idle worker polls for another task. Waking a sleeping thread takes about as long as a
// pass over a small dataset, and a fit runs many passes in succession.
const spinDuration = 100 * time.Microsecond

var (
	idleCount atomic.Int64 // the number of spinning workers, minus the tasks already sent to them
	tasks     = make(chan func(), 1024)
	// pendingTask is a task for which no core was free. Often a worker of the previous pass is about to become idle.
	pendingTask atomic.Pointer[func()]
)

// tryDispatch runs task on a worker goroutine if a core is idle or force is true. It reports whether it did.
func tryDispatch(force bool, task func()) bool {
	switch {
	case reserveIdleWorker():
		tasks <- task
	case busyCount.Add(1) <= int64(coreCount) || force:
		go runWorker(task)
	default:
		busyCount.Add(-1)
		return false
	}
	return true
}

// takePendingTask removes and returns pendingTask, or returns nil. The caller is an idle worker.
func takePendingTask() func() {
	if pendingTask.Load() == nil || !reserveIdleWorker() {
		return nil
	}
	if task := pendingTask.Swap(nil); task != nil {
		return *task
	}
	idleCount.Add(1)
	return nil
}

// reserveIdleWorker decrements idleCount if it is positive, and reports whether it did.
func reserveIdleWorker() bool {
	for n := idleCount.Load(); n > 0; n = idleCount.Load() {
		if idleCount.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

// runWorker runs task, and then further tasks until none arrives within spinDuration.
func runWorker(task func()) {
	defer busyCount.Add(-1)
	for {
		task()
		idleCount.Add(1)
		hasTask := !IsOversubscribed() && spinWait(func() bool {
			select {
			case task = <-tasks:
				return true
			default:
				task = takePendingTask()
				return task != nil
			}
		})
		if !hasTask {
			if reserveIdleWorker() {
				return
			}
			task = <-tasks // tryDispatch has already reserved this worker
		}
	}
}

// spinWait polls isReady for up to spinDuration, and reports whether it returned true. It yields to the operating
// system: runtime.Gosched would wake the idle Ps and migrate the goroutine among them, which slowed a fit by a third.
func spinWait(isReady func() bool) bool {
	const pollsPerYield = 200 // amortizes the clock read and the system call
	for start := time.Now(); time.Since(start) < spinDuration; Yield() {
		for range pollsPerYield {
			if isReady() {
				return true
			}
		}
	}
	return false
}
