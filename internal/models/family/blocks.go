package family

import (
	"context"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// countBlocks returns the number of blocks that rowCount rows occupy.
func countBlocks(rowCount int) int { return (rowCount + kernel.BlockRows - 1) / kernel.BlockRows }

// Blocks holds weighted rows in cache-sized panels, which are loaded once for the many passes of a fit.
type Blocks struct {
	// Data is the source of the rows.
	Data *dataset.Data
	// TotalWeight is the sum of the weights.
	TotalWeight float64
	blocks      []block
}

type block struct {
	x       kernel.Panel // Values is nil if each pass loads the block on demand
	weights []float64    // 0 for padding
}

// NewBlocksFromColumns is NewBlocks for rows without lags. weights may be nil.
func NewBlocksFromColumns(ctx context.Context, columns [][]float64, weights []float64) (*Blocks, error) {
	return NewBlocks(ctx, &dataset.Data{Values: columns, Weights: weights})
}

// shouldLoadOnDemand reports whether each pass should load one block at a time, to avoid a large copy. That is cheap if
// there are many columns, and necessary with lags, where the copy would be many times the size of the data.
func shouldLoadOnDemand(data *dataset.Data) bool {
	const maxCopiedCells = 1 << 21 // 16 MB
	const minWideColumnCount = 128 // from here, O(d²) arithmetic per row dominates the O(d) copy
	return data.RowCount()*data.ColumnCount() > maxCopiedCells && (data.ColumnCount() >= minWideColumnCount || data.Lags > 0)
}

// NewBlocks divides the rows of data into blocks.
func NewBlocks(ctx context.Context, data *dataset.Data) (*Blocks, error) {
	weights, rowCount, columnCount := data.Weights, data.RowCount(), data.ColumnCount()
	b := &Blocks{Data: data, TotalWeight: data.TotalWeight(), blocks: make([]block, countBlocks(rowCount))}
	var buffer kernel.Panel
	if !shouldLoadOnDemand(data) {
		buffer = kernel.NewPanel(min(rowCount, kernel.BlockRows), len(b.blocks)*columnCount)
	}
	return b, parallel.ForEachRange(ctx, len(b.blocks), float64(kernel.BlockRows*columnCount), func(first, end int) error {
		for i := first; i < end; i++ {
			from := i * kernel.BlockRows
			blockRowCount := min(kernel.BlockRows, rowCount-from)
			x := kernel.Panel{Rows: kernel.PaddedRows(blockRowCount)}
			if buffer.Values != nil {
				x = buffer.SliceColumns(i*columnCount, (i+1)*columnCount).SliceRows(0, x.Rows)
				loadRows(x, data, from)
			}
			blockWeights := kernel.Ones[:blockRowCount]
			if weights != nil {
				blockWeights = weights[from : from+blockRowCount]
			}
			if blockRowCount < x.Rows {
				blockWeights = append(blockWeights[:blockRowCount:blockRowCount], make([]float64, x.Rows-blockRowCount)...)
			}
			b.blocks[i] = block{x, blockWeights}
		}
		return nil
	})
}

// RowCount returns the number of rows.
func (b *Blocks) RowCount() int { return b.Data.RowCount() }

// Row returns a copy of row i, with centers[j] in place of a missing value in column j.
func (b *Blocks) Row(i int, centers []float64) []float64 {
	row, index := slices.Clone(centers), b.Data.RowIndices.At(i)
	for j, column := range b.Data.Values {
		if !math.IsNaN(column[index]) {
			row[j] = column[index]
		}
	}
	return row
}

// Weight returns one row's weight.
func (b *Blocks) Weight(i int) float64 {
	if b.Data.Weights == nil {
		return 1
	}
	return b.Data.Weights[i]
}

// Sum returns the sumCount totals that add accumulates over the blocks. from is a block's first row, and cost is the
// approximate number of CPU cycles per row.
func (b *Blocks) Sum(
	ctx context.Context, sumCount int, cost float64,
	add func(sums []float64, from int, x kernel.Panel, weights []float64, space *Workspace),
) ([]float64, error) {
	return SumBlocks(ctx, len(b.blocks), sumCount, cost*float64(b.RowCount()), func(sums []float64, i int, space *Workspace) {
		x := b.blocks[i].x
		if x.Values == nil {
			x = space.block.Panel(x.Rows, b.Data.ColumnCount())
			loadRows(x, b.Data, i*kernel.BlockRows)
		}
		add(sums, i*kernel.BlockRows, x, b.blocks[i].weights, space)
	})
}

// Fold returns the rows in span as a cross-validation fold. Weights are capped at maxWeight.
func (b *Blocks) Fold(ctx context.Context, span dataset.Span, maxWeight float64) (*Blocks, error) {
	if span.From == span.To {
		return nil, apierror.InvalidValue("the cross-validation fold has no row with a positive weight")
	}
	fold := b.Data.Slice(span)
	var cappedWeights []float64
	for _, weight := range fold.Weights {
		cappedWeights = append(cappedWeights, min(weight, maxWeight))
	}
	fold.Weights = cappedWeights
	return NewBlocks(ctx, fold)
}

// Select returns a copy of the rows at rowIndices. If weights is nil, they keep their original weights.
func (b *Blocks) Select(ctx context.Context, rowIndices []int, weights []float64) (*Blocks, error) {
	if weights == nil && b.Data.Weights != nil {
		weights = numeric.Gather(b.Data.Weights, rowIndices)
	}
	columns, indices := make([][]float64, b.Data.ColumnCount()), make([]int, len(rowIndices))
	for i, row := range rowIndices {
		indices[i] = b.Data.RowIndices.At(row)
	}
	for j, column := range b.Data.Values {
		if err := ctx.Err(); err != nil { // with many lags, the copy is slow
			return nil, err
		}
		columns[j] = numeric.Gather(column, indices)
	}
	labels := b.Data.Labels.MapRows(func(column []float64) []float64 { return numeric.Gather(column, indices) })
	return NewBlocks(ctx, &dataset.Data{Values: columns, Weights: weights, Labels: labels})
}
