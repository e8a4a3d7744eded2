package hmm

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/parallel"
)

// laneLayout maps concatenated sequences to SIMD lanes, regardless of their lengths. Each lane holds a contiguous chunk
// of rows that continues in the next lane. A group is kernel.Lanes lanes and is the unit of thread parallelism. A block
// is kernel.BlockSteps time steps of a group, with row index step·kernel.Lanes + lane.
type laneLayout struct {
	sequences
	from, to                   int // the range of rows in the layout
	groupCount, blocksPerGroup int
	// firstRows and lastRows index the rows that start and end a sequence or the layout.
	firstRows, lastRows boundaryIndex
	// packedRows caches the rows of all blocks in lane order. It is empty until packRows is called.
	packedRows kernel.Panel
}

// boundary is the first or last row of a sequence, as a row index within its block.
type boundary struct{ row, sequence int32 }

// boundaryIndex lists boundaries by block, and within a block by sequence, in compressed sparse row form.
type boundaryIndex struct {
	boundaries   []boundary
	blockOffsets []int32
}

// newBoundaryIndex builds the index by counting sort. rows[i] is the lane-order index for sequence firstSequence+i.
func newBoundaryIndex(rows []int32, firstSequence, blockCount int) boundaryIndex {
	c := boundaryIndex{make([]boundary, len(rows)), make([]int32, blockCount+1)}
	for _, row := range rows {
		c.blockOffsets[row/kernel.BlockRows]++
	}
	for block := range blockCount {
		c.blockOffsets[block+1] += c.blockOffsets[block]
	}
	for i, row := range slices.Backward(rows) {
		c.blockOffsets[row/kernel.BlockRows]--
		c.boundaries[c.blockOffsets[row/kernel.BlockRows]] = boundary{row % kernel.BlockRows, int32(firstSequence + i)}
	}
	return c
}

func (c boundaryIndex) inBlock(block int) []boundary {
	return c.boundaries[c.blockOffsets[block]:c.blockOffsets[block+1]]
}

// newLaneLayout returns the layout of rows [from, to) of s. cyclesPerRow determines the number of groups.
func newLaneLayout(s sequences, from, to int, cyclesPerRow float64) *laneLayout {
	// A lane must be long enough to amortize the steps that the scan recomputes at its start.
	const minLaneLength = 2048
	rowCount := to - from
	t := &laneLayout{sequences: s, from: from, to: to}
	t.groupCount = parallel.ChunkCount(cyclesPerRow*float64(rowCount), max(min(2, rowCount/(4*kernel.BlockRows)), rowCount/(minLaneLength*kernel.Lanes)))
	t.blocksPerGroup = (rowCount + t.groupCount*kernel.BlockRows - 1) / (t.groupCount * kernel.BlockRows)
	first := t.findSequence(from)
	firstRows, lastRows := make([]int32, t.findSequence(to-1)+1-first), make([]int32, t.findSequence(to-1)+1-first)
	for i := range firstRows {
		span := t.sequenceSpan(first + i)
		firstRows[i], lastRows[i] = t.toLaneOrder(span.From), t.toLaneOrder(span.To-1)
	}
	t.firstRows, t.lastRows = newBoundaryIndex(firstRows, first, t.blockCount()), newBoundaryIndex(lastRows, first, t.blockCount())
	return t
}

// sequenceSpan returns the rows of sequence that are in the layout, relative to t.from.
func (t *laneLayout) sequenceSpan(sequence int) dataset.Span {
	return dataset.Span{From: max(t.from, t.startRow(sequence)) - t.from, To: min(t.to, t.ends[sequence]) - t.from}
}

func (t *laneLayout) blockCount() int { return t.groupCount * t.blocksPerGroup }
func (t *laneLayout) laneLength() int { return t.blocksPerGroup * kernel.BlockSteps }

// toLaneOrder converts a row offset from t.from to block·kernel.BlockRows plus the row index within the block.
func (t *laneLayout) toLaneOrder(offset int) int32 {
	lane, step := uint32(offset)/uint32(t.laneLength()), uint32(offset)%uint32(t.laneLength())
	return int32((lane/kernel.Lanes*uint32(t.laneLength())+step)*kernel.Lanes + lane%kernel.Lanes)
}

// blockOffset returns the row offset of the first lane of block. Consecutive lanes are laneLength rows apart.
func (t *laneLayout) blockOffset(block int) int {
	return block/t.blocksPerGroup*kernel.Lanes*t.laneLength() + block%t.blocksPerGroup*kernel.BlockSteps
}

// countFullLanes returns the number of lanes of block without padding, that is, without steps beyond t.to.
func (t *laneLayout) countFullLanes(block int) int {
	remainingRows := t.to - t.from - t.blockOffset(block)
	return max(0, min(kernel.Lanes, (remainingRows-kernel.BlockSteps+t.laneLength())/t.laneLength()))
}

// viewByStep returns the per-row values of a block as a panel with one column per time step.
func viewByStep(values []float64, laneCount int) kernel.Panel {
	return kernel.Panel{Values: values, Rows: laneCount, Columns: kernel.BlockSteps, Stride: kernel.Lanes}
}

// identityIndices makes kernel.GatherTranspose a plain transpose.
var identityIndices = floats.Span(make([]float64, kernel.Lanes), 0, kernel.Lanes-1)

// viewByLane returns the first laneCount lanes of block as a panel with one column per lane. values is in time order.
func (t *laneLayout) viewByLane(values []float64, block, laneCount int) kernel.Panel {
	return kernel.Panel{Values: values[t.blockOffset(block):], Rows: kernel.BlockSteps, Columns: laneCount, Stride: t.laneLength()}
}

// packRows fills packedRows, so that the repeated passes of a fit need not gather the rows.
func (t *laneLayout) packRows(ctx context.Context) error {
	columnCount := len(t.columns)
	t.packedRows = kernel.NewPanel(kernel.BlockRows, t.blockCount()*columnCount)
	return family.ForEachItem(ctx, t.blockCount(), t.groupCount, func(_, block int, _ *family.Workspace) {
		t.gatherBlock(t.packedRows.SliceColumns(block*columnCount, (block+1)*columnCount), block)
	})
}

// loadBlock returns the rows of block, in memory that t or space owns.
func (t *laneLayout) loadBlock(block int, space *family.Workspace) kernel.Panel {
	if t.packedRows.Values != nil {
		return t.packedRows.SliceColumns(block*len(t.columns), (block+1)*len(t.columns))
	}
	x := space.Rows.Panel(kernel.BlockRows, len(t.columns))
	t.gatherBlock(x, block)
	return x
}

// gatherBlock fills x with the rows of block. Padding repeats other rows, which are valid inputs.
func (t *laneLayout) gatherBlock(x kernel.Panel, block int) {
	fullLaneCount := t.countFullLanes(block)
	if t.rowIndices != nil || fullLaneCount == 0 {
		t.gatherLanes(x, block, 0, kernel.Lanes)
		return
	}
	for j, column := range t.columns {
		kernel.GatherTranspose(viewByStep(x.Column(j), kernel.Lanes), t.viewByLane(column[t.from:], block, fullLaneCount), identityIndices)
	}
	if fullLaneCount < kernel.Lanes {
		t.gatherLanes(x, block, fullLaneCount, fullLaneCount+1)
	}
}

// gatherLanes is the scalar form of gatherBlock for lanes [from, to).
func (t *laneLayout) gatherLanes(x kernel.Panel, block, from, to int) {
	var rowIndices [kernel.BlockSteps]int
	for lane, start := from, t.from+t.blockOffset(block); lane < to; lane++ {
		for step := range rowIndices {
			rowIndices[step] = t.rowIndices.At(min(start+lane*t.laneLength()+step, t.to-1))
		}
		for j, column := range t.columns {
			destination := x.Values[j*x.Stride+lane:]
			for step, rowIndex := range &rowIndices {
				destination[step*kernel.Lanes] = column[rowIndex]
			}
		}
	}
}

// scatterBlock copies the per-row values of block to destination, which is in time order.
func (t *laneLayout) scatterBlock(destination []float64, block int, values []float64) {
	start, fullLaneCount := t.blockOffset(block), t.countFullLanes(block)
	if fullLaneCount > 0 {
		kernel.GatherTranspose(t.viewByLane(destination, block, fullLaneCount), viewByStep(values, fullLaneCount), identityIndices)
	}
	for step, offset := 0, start+fullLaneCount*t.laneLength(); fullLaneCount < kernel.Lanes && offset+step < len(destination); step++ {
		destination[offset+step] = values[step*kernel.Lanes+fullLaneCount]
	}
}

// buildMask returns 1 for each row of block, and 0 for padding and boundaries. The result is buffer or kernel.Ones.
func (t *laneLayout) buildMask(block int, boundaries []boundary, buffer []float64) []float64 {
	start, fullLaneCount := t.blockOffset(block), t.countFullLanes(block)
	if fullLaneCount == kernel.Lanes && len(boundaries) == 0 {
		return kernel.Ones
	}
	copy(buffer, kernel.Ones)
	for lane := fullLaneCount; lane < kernel.Lanes; lane++ {
		for step := max(0, t.to-t.from-start-lane*t.laneLength()); step < kernel.BlockSteps; step++ {
			buffer[step*kernel.Lanes+lane] = 0
		}
	}
	for _, c := range boundaries {
		buffer[c.row] = 0
	}
	return buffer
}

// runChain runs chain over block from entry, and returns its results and the link mask. space owns both.
func (t *laneLayout) runChain(chain *kernel.Chain, block int, entry, blockLikelihoods kernel.Panel, space *laneWorkspace) (*kernel.ChainWorkspace, []float64) {
	boundaries, result := t.firstRows, &space.forward
	if chain.Backward {
		boundaries, result = t.lastRows, &space.backward
	}
	linkMask := t.buildMask(block, boundaries.inBlock(block), space.linkMask.Slice(kernel.BlockRows))
	chain.Run(result, entry, blockLikelihoods, linkMask)
	return result, linkMask
}
