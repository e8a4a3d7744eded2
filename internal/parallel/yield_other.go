//go:build !linux

package parallel

// Yield calls sched_yield, so that a thread that a request has woken need not wait some milliseconds for the end of the
// time slice. It takes under a microsecond if no thread is runnable.
func Yield() {}
