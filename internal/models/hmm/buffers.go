package hmm

import (
	"slices"
	"sync"

	"latentd/internal/kernel"
	"latentd/internal/models/family"
)

// passBuffers is the reusable memory of one recursion over all rows.
type passBuffers struct {
	rowValues, forward, backward, sums kernel.Buffer
	cacheColumnCount                   int // the column count of the largest cache so far
	// lowMemory is set for all but the primary buffers of a fit, so that concurrent passes do not each hold a large cache.
	lowMemory    bool
	backpointers []uint16
}

// allocateCache returns a panel of kernel.BlockRows rows and up to columnCount columns. It grows only if the request
// exceeds its size by a quarter, to avoid a reallocation whenever the search adds states.
func (r *passBuffers) allocateCache(columnCount int) kernel.Panel {
	if columnCount > r.cacheColumnCount+r.cacheColumnCount/4 {
		r.cacheColumnCount = columnCount
	}
	return r.rowValues.Panel(kernel.BlockRows, min(columnCount, r.cacheColumnCount))
}

// inferenceBufferPool holds the passBuffers of Forward and Viterbi, which the garbage collector may free.
var inferenceBufferPool = sync.Pool{New: func() any { return new(passBuffers) }}

// fitBufferPool holds the passBuffers of a fit. Unlike sync.Pool it retains them, because they are expensive to
// reallocate.
type fitBufferPool struct {
	mutex      sync.Mutex
	idle       []*passBuffers // the primary buffers, if idle, are last
	hasPrimary bool
}

func (r *fitBufferPool) acquireBuffers() *passBuffers {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.idle) == 0 {
		buffers := &passBuffers{lowMemory: r.hasPrimary}
		r.hasPrimary = true
		return buffers
	}
	last := r.idle[len(r.idle)-1]
	r.idle = r.idle[:len(r.idle)-1]
	return last
}

func (r *fitBufferPool) releaseBuffers(buffers *passBuffers) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if buffers.lowMemory {
		r.idle = slices.Insert(r.idle, 0, buffers)
	} else {
		r.idle = append(r.idle, buffers)
	}
}

// laneWorkspace extends the workspace of one goroutine with the buffers of the lane-parallel recursions.
type laneWorkspace struct {
	*family.Workspace
	forward, backward kernel.ChainWorkspace
	linkMask, states  kernel.Buffer
}

var laneWorkspacePool = sync.Pool{New: func() any { return new(laneWorkspace) }}

// acquireLaneWorkspace takes a laneWorkspace from the pool and attaches base to it. The caller must release it.
func acquireLaneWorkspace(base *family.Workspace) *laneWorkspace {
	space := laneWorkspacePool.Get().(*laneWorkspace)
	space.Workspace = base
	return space
}

func (w *laneWorkspace) release() {
	w.Workspace = nil
	laneWorkspacePool.Put(w)
}
