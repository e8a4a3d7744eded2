package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"latentd/internal/memory"
	"latentd/internal/parallel"
)

// ballastBytes is the size of a heap ballast, which reduces the GC frequency of a small heap. The collector counts it,
// but its pages are never touched and so use no physical memory.
const ballastBytes = 64 << 20

// tuneRuntime configures the Go scheduler and garbage collector for concurrent fits and requests.
func (s settings) tuneRuntime(budget *memory.Budget) {
	// While fits fill every P, the runtime polls the network only every 10 ms. One extra P is not enough, as the
	// collector or a large request takes it: requests then wait 20 ms, against 2 with four.
	// Expensive calls occupy up to one P for each core, and each worker one more.
	runtime.GOMAXPROCS(parallel.ThreadCount() + s.Workers + 4)
	if os.Getenv("GOGC") == "" {
		budget.StartGCTuning()
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		// The runtime's limit is soft, and excludes the program's code and SQLite's allocations.
		const heapPercent, nonHeapBytes = 85, 44 << 20
		debug.SetMemoryLimit(s.MemoryBytes/100*heapPercent - nonHeapBytes + ballastBytes)
	}
}
