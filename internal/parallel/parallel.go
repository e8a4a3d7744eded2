// Package parallel distributes chunks of work over the CPU cores. Results do not depend on the thread count: callers
// derive the chunks of a floating-point reduction from its size alone, and merge them in chunk order.
package parallel

import (
	"context"
	"fmt"
	"math/bits"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// coreCount is read before main raises GOMAXPROCS to reserve additional Ps for requests.
var coreCount = runtime.GOMAXPROCS(0)

// ThreadCount returns the number of cores that work is spread over.
func ThreadCount() int { return coreCount }

type threadsKey struct{}

// WithThreads returns a context under which For uses threadCount threads, even if the cores are busy.
func WithThreads(ctx context.Context, threadCount int) context.Context {
	return context.WithValue(ctx, threadsKey{}, threadCount)
}

// ChunkCount returns the number of chunks, at most maxCount, for work that costs about cycles CPU cycles. It is a
// power of two, so that it divides evenly among the usual core counts.
func ChunkCount(cycles float64, maxCount int) int {
	const minCyclesPerChunk = 60_000 // amortizes the dispatch to a worker
	const maxChunkCount = 64         // balances the load, and bounds the number of partial results
	chunkCount := max(1, min(int(min(cycles/minCyclesPerChunk, maxChunkCount)), maxCount))
	return 1 << (bits.Len(uint(chunkCount)) - 1)
}

// ChunkRange returns the range [from, to) of one chunk when n items are divided into chunkCount chunks.
func ChunkRange(n, chunkCount, chunk int) (from, to int) {
	return n * chunk / chunkCount, n * (chunk + 1) / chunkCount
}

// ForEachRange divides n items, which each cost about cycles CPU cycles, into chunks, and calls work on the range
// [from, to) of each as For does.
func ForEachRange(ctx context.Context, n int, cycles float64, work func(from, to int) error) error {
	chunkCount := ChunkCount(cycles*float64(n), n)
	return For(ctx, chunkCount, func(chunk int) error { return work(ChunkRange(n, chunkCount, chunk)) })
}

// For calls work(0) … work(chunkCount−1) concurrently, and returns when all started calls have returned. It starts no
// chunk with a higher index than a failed one, nor any after ctx is done, and returns the error of the lowest failed
// chunk. A panic in work is propagated to the caller. Chunk 0 runs on the calling goroutine, so only it may block on a
// client without occupying a worker.
func For(ctx context.Context, chunkCount int, work func(chunk int) error) error {
	if chunkCount == 1 {
		if err := ctx.Err(); err != nil {
			return err
		}
		return work(0)
	}
	group := &taskGroup{ctx: ctx, work: work, yieldsAfterChunk: true}
	group.start(chunkCount)
	return group.wait()
}

// start dispatches chunkCount chunks to workers, and runs chunks on the calling goroutine until none is unclaimed.
func (g *taskGroup) start(chunkCount int) {
	threadCount, isExplicit := g.ctx.Value(threadsKey{}).(int)
	if !isExplicit {
		threadCount = coreCount
	}
	threadCount = min(threadCount, chunkCount)
	g.claimed, g.done = make([]atomic.Bool, chunkCount), make(chan struct{})
	g.remainingCount.Store(int64(chunkCount))
	g.firstFailedChunk.Store(int64(chunkCount))
	for thread := 1; thread < threadCount; thread++ {
		firstChunk, _ := ChunkRange(chunkCount, threadCount, thread)
		task := func() { g.runChunks(firstChunk, !isExplicit) }
		if !tryDispatch(isExplicit, task) {
			pending := new(task)
			pendingTask.Store(pending)
			defer pendingTask.CompareAndSwap(pending, nil)
			break
		}
	}
	g.runChunks(0, false)
}

// wait blocks until all chunks have ended, and returns their error or propagates their panic.
func (g *taskGroup) wait() error {
	if !spinWait(func() bool { return g.remainingCount.Load() == 0 }) {
		<-g.done
	}
	if g.panicMessage != "" {
		panic(g.panicMessage)
	}
	return g.err
}

// taskGroup is the shared state of one call of For.
type taskGroup struct {
	ctx              context.Context
	work             func(chunk int) error
	yieldsAfterChunk bool // if all cores are busy
	claimed          []atomic.Bool
	remainingCount   atomic.Int64 // counts chunks, not threads, so For never waits for a worker that starts late
	done             chan struct{}

	mutex            sync.Mutex
	firstFailedChunk atomic.Int64
	err              error
	panicMessage     string
}

// runChunks claims and runs unclaimed chunks in order from firstChunk, for memory locality, and wraps around. If
// isOptional is true, it returns early when the cores are oversubscribed.
func (g *taskGroup) runChunks(firstChunk int, isOptional bool) {
	for i := 0; i < len(g.claimed) && (!isOptional || !IsOversubscribed()); i++ {
		chunk := (firstChunk + i) % len(g.claimed)
		if chunk == 0 && firstChunk > 0 || g.claimed[chunk].Load() || g.claimed[chunk].Swap(true) {
			continue
		}
		if int64(chunk) < g.firstFailedChunk.Load() {
			g.runChunk(chunk)
			if g.yieldsAfterChunk && busyCount.Load() >= int64(coreCount) {
				Yield()
			}
		}
		if g.remainingCount.Add(-1) == 0 {
			close(g.done)
		}
	}
}

// runChunk runs one chunk, and records its error or panic.
func (g *taskGroup) runChunk(chunk int) {
	err := g.ctx.Err()
	defer func() {
		recovered := recover()
		if recovered == nil && err == nil {
			return
		}
		g.mutex.Lock()
		defer g.mutex.Unlock()
		if recovered != nil {
			g.panicMessage = fmt.Sprintf("%v\n%s", recovered, debug.Stack())
		}
		if int64(chunk) < g.firstFailedChunk.Load() {
			g.firstFailedChunk.Store(int64(chunk))
			g.err = err
		}
	}()
	if err == nil {
		err = g.work(chunk)
	}
}
