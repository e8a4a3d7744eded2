package family

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/parallel"
)

// LoadPanel fills x with the rows of columns that start at index from. Padding rows repeat the last row, so that they
// are valid inputs for any density.
func LoadPanel(x kernel.Panel, columns [][]float64, from int) {
	for j, column := range columns {
		destination := x.Column(j)
		padding, last := destination[copy(destination, column[from:]):], column[len(column)-1]
		for ; len(padding) >= 4; padding = padding[4:] {
			padding[0], padding[1], padding[2], padding[3] = last, last, last, last
		}
		for i := range padding {
			padding[i] = last
		}
	}
}

// loadRows is LoadPanel for data that may have RowIndices. It copies each contiguous run of rows at once.
func loadRows(x kernel.Panel, data *dataset.Data, from int) {
	if data.RowIndices == nil {
		LoadPanel(x, data.Values, from)
		return
	}
	indices := data.RowIndices[from:min(from+x.Rows, data.RowCount())]
	for first, end := 0, 0; first < len(indices); first = end {
		for end++; end < len(indices) && indices[end] == indices[end-1]+1; {
			end++
		}
		for j, column := range data.Values {
			copy(x.Values[j*x.Stride:][first:end], column[indices[first]:])
		}
	}
	for j := range data.Values {
		for i, column := len(indices), x.Column(j); i < x.Rows; i++ {
			column[i] = column[i-1]
		}
	}
}

// ForEachBlock calls work concurrently for each block [from, to) of the rows of columns, loaded into the panel x. cost
// is the approximate number of CPU cycles per row.
func ForEachBlock(ctx context.Context, columns [][]float64, cost float64, work func(from, to int, x kernel.Panel, space *Workspace)) error {
	rowCount := len(columns[0])
	blockCount := countBlocks(rowCount)
	return ForEachItem(ctx, blockCount, parallel.ChunkCount(cost*float64(rowCount), blockCount), func(_, block int, space *Workspace) {
		from := block * kernel.BlockRows
		to := min(from+kernel.BlockRows, rowCount)
		x := space.Rows.Panel(kernel.PaddedRows(to-from), len(columns))
		LoadPanel(x, columns, from)
		work(from, to, x, space)
	})
}

// SumBlocks is a parallel reduction: it returns the sumCount totals that add accumulates over countBlocks blocks. cycles
// is the approximate total cost. The result does not depend on the number of threads.
func SumBlocks(ctx context.Context, blockCount, sumCount int, cycles float64, add func(sums []float64, block int, space *Workspace)) ([]float64, error) {
	// Each chunk has separate partial sums, so it needs enough work to amortize them, and all must fit in 16 MB.
	const minBlocksPerChunk, minCyclesPerSum, maxPartialSums = 8, 100, 2 << 20
	const padding = 16 // unused capacity that prevents false sharing between threads
	chunkCount := parallel.ChunkCount(cycles, min(blockCount, max(2, min(blockCount/minBlocksPerChunk, maxPartialSums/sumCount, int(cycles/minCyclesPerSum)/sumCount))))
	partialSums := make([][]float64, chunkCount)
	err := ForEachItem(ctx, blockCount, chunkCount, func(chunk, block int, space *Workspace) {
		if partialSums[chunk] == nil {
			partialSums[chunk] = make([]float64, sumCount, sumCount+padding)
		}
		add(partialSums[chunk], block, space)
	})
	if err != nil {
		return nil, err
	}
	for _, sums := range partialSums[1:] {
		floats.Add(partialSums[0], sums)
	}
	return partialSums[0], nil
}
