package parallel

import "sync/atomic"

// busyCount is the number of CPU-bound goroutines: callers of AcquireCore, calls that hold a Limiter slot, and workers.
// No worker starts if it would exceed coreCount, so that the runtime's additional Ps stay free for requests.
var busyCount atomic.Int64

// AcquireCore records that the calling goroutine keeps a core busy until it calls release.
func AcquireCore() (release func()) {
	busyCount.Add(1)
	return func() { busyCount.Add(-1) }
}

// IsOversubscribed reports whether more goroutines are busy than there are cores. A spinning worker should then exit.
func IsOversubscribed() bool { return busyCount.Load() > int64(coreCount) }
