package family

import (
	"context"
	"sync"

	"latentd/internal/kernel"
	"latentd/internal/parallel"
)

// Workspace is the working memory of one goroutine.
type Workspace struct {
	kernel.Scratch
	// Rows, Densities and Totals belong to the caller of a distribution's methods.
	Rows, Densities, Totals kernel.Buffer
	// Responsibilities belongs to a mixture, and Inner to its components.
	Responsibilities, Inner kernel.Buffer
	// Outer also belongs to components. It keeps its contents while NormalizeLogJoint or any components that they wrap run.
	Outer kernel.Buffer

	missing           MissingCells
	marginal, imputed kernel.Buffer
	block             kernel.Buffer
}

var workspacePool = sync.Pool{New: func() any { return new(Workspace) }}

// acquireWorkspace takes a workspace from the pool. The caller must release it.
func acquireWorkspace(ctx context.Context) *Workspace {
	space := workspacePool.Get().(*Workspace)
	space.missing.ctx = ctx
	return space
}

func (space *Workspace) release() {
	space.missing.ctx = nil
	workspacePool.Put(space)
}

// ForEachItem calls work for each item from 0 to itemCount−1, in chunkCount concurrent chunks that each have a workspace.
func ForEachItem(ctx context.Context, itemCount, chunkCount int, work func(chunk, item int, space *Workspace)) error {
	return parallel.For(ctx, chunkCount, func(chunk int) error {
		space := acquireWorkspace(ctx)
		defer space.release()
		for item, end := parallel.ChunkRange(itemCount, chunkCount, chunk); item < end && ctx.Err() == nil; item++ {
			work(chunk, item, space)
		}
		return ctx.Err()
	})
}
