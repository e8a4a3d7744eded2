package parallel

import "golang.org/x/sys/unix"

// Yield calls sched_yield, so that a thread that a request has woken need not wait some milliseconds for the end of the
// time slice. It takes under a microsecond if no thread is runnable.
func Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
