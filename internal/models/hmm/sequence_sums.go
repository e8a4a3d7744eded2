package hmm

import (
	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
)

// sequenceSums sums a per-row value over each sequence of a layout. Blocks may be set in any order, and repeatedly.
type sequenceSums struct {
	*laneLayout
	// trailingSums holds, for each run of kernel.BlockSteps consecutive rows, the sum after its last sequence end.
	trailingSums []float64
	// finalSums holds, for each element of lastRows, the sum of that sequence's rows in its final run.
	finalSums []float64
}

func newSequenceSums(t *laneLayout, buffer *kernel.Buffer) sequenceSums {
	sums := buffer.Slice(t.blockCount()*kernel.Lanes + len(t.lastRows.boundaries))
	return sequenceSums{t, sums[:t.blockCount()*kernel.Lanes], sums[t.blockCount()*kernel.Lanes:]}
}

// setBlock records values, which has one element per row of block.
func (t sequenceSums) setBlock(block int, values []float64) {
	const l = kernel.Lanes
	v, trailingSums := (*[kernel.BlockRows]float64)(values), t.trailingSums[t.blockOffset(block)/kernel.BlockSteps:]
	for i := range l {
		trailingSums[i*t.blocksPerGroup] = (v[i] + v[i+l]) + (v[i+2*l] + v[i+3*l]) + ((v[i+4*l] + v[i+5*l]) + (v[i+6*l] + v[i+7*l]))
	}
	sum := func(from, to int32) (sum float64) {
		for row := from; row < to; row += l {
			sum += v[row]
		}
		return sum
	}
	finalSums, next := t.finalSums[t.lastRows.blockOffsets[block]:], int32(-1)
	for i, last := range t.lastRows.inBlock(block) {
		lane := last.row % l
		if next%l != lane {
			next = lane
		}
		finalSums[i], trailingSums[int(lane)*t.blocksPerGroup] = sum(next, last.row+l), sum(last.row+l, kernel.BlockRows)
		next = last.row + l
	}
}

// addTo adds the sum of each sequence to its element of bySequence.
func (t sequenceSums) addTo(bySequence []float64) {
	for i, last := range t.lastRows.boundaries {
		span := t.sequenceSpan(int(last.sequence))
		bySequence[last.sequence] += t.finalSums[i] + floats.Sum(t.trailingSums[span.From/kernel.BlockSteps:(span.To-1)/kernel.BlockSteps])
	}
}
