package neural

import (
	"context"
	"sync"

	"latentd/internal/kernel"
	"latentd/internal/parallel"
)

// BlockSize is the maximum number of rows in a forward pass. It is small enough for the activations to stay in cache.
const BlockSize = 2 * kernel.Lanes

// Workspace holds one goroutine's buffers for the forward and backward pass of a block of rows. A row's outputs do not
// depend on the other rows. The panels that its methods return alias these buffers.
type Workspace struct {
	network MLP
	// activations holds the input of each layer, with a last column of ones for the biases, and then the MLP's output.
	activations []kernel.Panel
	// activationDerivatives holds the derivatives of the SiLU that produced the input of each layer.
	activationDerivatives []kernel.Panel
	paddedRowCount        int
}

// NewWorkspace allocates the buffers for one block.
func (m MLP) NewWorkspace() *Workspace {
	workspace := &Workspace{network: m, activationDerivatives: make([]kernel.Panel, len(m))}
	for l, layer := range m {
		workspace.activations = append(workspace.activations, kernel.NewPanel(BlockSize, layer.ColumnCount))
		copy(workspace.activations[l].Column(layer.ColumnCount-1), kernel.Ones)
		if l > 0 {
			workspace.activationDerivatives[l] = kernel.NewPanel(BlockSize, layer.ColumnCount-1)
		}
	}
	workspace.activations = append(workspace.activations, kernel.NewPanel(BlockSize, m.OutputCount()))
	return workspace
}

// StartBlock begins a block of rowCount ≤ BlockSize rows, and returns the zero-padded input panel for the caller to
// fill.
func (w *Workspace) StartBlock(rowCount int) kernel.Panel {
	w.paddedRowCount = kernel.PaddedRows(rowCount)
	x := w.layerInput(0)
	clearRowsFrom(x, rowCount)
	return x
}

// layerInput returns the input of layer l without the bias column, or the MLP's output if l is the layer count.
func (w *Workspace) layerInput(l int) kernel.Panel {
	values := w.activations[l].SliceRows(0, w.paddedRowCount)
	if l < len(w.network) {
		values.Columns--
	}
	return values
}

// Forward returns the network's outputs.
func (w *Workspace) Forward(parameters []float64) kernel.Panel {
	for l, layer := range w.network {
		if l > 0 {
			kernel.SiLU(w.layerInput(l), w.activationDerivatives[l].SliceRows(0, w.paddedRowCount))
		}
		kernel.Dense(w.layerInput(l+1), w.activations[l].SliceRows(0, w.paddedRowCount), parameters[layer.offset:], layer.stride)
	}
	return w.layerInput(len(w.network))
}

// Backward backpropagates rowCount rows and adds the result to gradient. The caller must first overwrite the outputs of
// Forward with the objective's derivatives with respect to them.
func (w *Workspace) Backward(parameters, gradient []float64, rowCount int) {
	clearRowsFrom(w.layerInput(len(w.network)), rowCount)
	for l := len(w.network) - 1; l >= 0; l-- {
		kernel.AddProducts(gradient[w.network[l].offset:], w.layerInput(l+1), w.activations[l].SliceRows(0, w.paddedRowCount))
		if l > 0 {
			kernel.MultiplyElementwise(w.backpropagateLayer(parameters, l), w.activationDerivatives[l].SliceRows(0, w.paddedRowCount))
		}
	}
}

// InputDerivatives overwrites the inputs with the objective's derivatives with respect to them. Call it after Backward.
func (w *Workspace) InputDerivatives(parameters []float64) kernel.Panel {
	return w.backpropagateLayer(parameters, 0)
}

func (w *Workspace) backpropagateLayer(parameters []float64, l int) kernel.Panel {
	derivatives := w.layerInput(l)
	kernel.DenseTransposed(derivatives, w.layerInput(l+1), parameters[w.network[l].offset:], w.network[l].stride)
	return derivatives
}

func clearRowsFrom(p kernel.Panel, row int) {
	for j := 0; j < p.Columns && row < p.Rows; j++ {
		clear(p.Column(j)[row:])
	}
}

// WorkerPool reuses a model's inference buffers between calls. The zero value is ready to use.
type WorkerPool[Worker any] struct{ pool sync.Pool }

// ForEachBlock divides rowCount rows into blocks of blockSize, and calls work concurrently on the range [from, to) of
// each. costPerRow is in multiply-adds.
func (w *WorkerPool[Worker]) ForEachBlock(
	ctx context.Context, newWorker func() *Worker, rowCount, blockSize, costPerRow int, work func(worker *Worker, from, to int),
) error {
	const multiplyAddsPerCycle = 8 // multiply-adds
	blockCount := (rowCount + blockSize - 1) / blockSize
	chunkCount := parallel.ChunkCount(float64(rowCount)*float64(costPerRow)/multiplyAddsPerCycle, blockCount)
	return parallel.For(ctx, chunkCount, func(chunk int) error {
		worker, ok := w.pool.Get().(*Worker)
		if !ok {
			worker = newWorker()
		}
		defer w.pool.Put(worker)
		for block, end := parallel.ChunkRange(blockCount, chunkCount, chunk); block < end && ctx.Err() == nil; block++ {
			work(worker, block*blockSize, min(rowCount, (block+1)*blockSize))
		}
		return ctx.Err()
	})
}
