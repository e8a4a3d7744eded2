package hmm

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/memory"
	"latentd/internal/models/family"
)

// emissionLikelihoods evaluates p(xₜ | zₜ = k) for the rows of a block. The first row of a sequence is multiplied by
// its prior, so that every recursion can start a sequence from a prediction of ones.
type emissionLikelihoods struct {
	inferenceInput
	// scaled selects likelihoods divided by the row's maximum, whose log is the row's shift, instead of log likelihoods.
	scaled bool
	// lookupTable is empty, or has one column of K likelihoods and a shift for each symbol and for the missing value. The
	// first half is for the first row of a sequence, and the second half for other rows.
	lookupTable kernel.Panel
}

// newEmissionLikelihoods returns the evaluator, with a lookup table if the vocabulary is small relative to the row
// count.
func (in *inferenceInput) newEmissionLikelihoods(ctx context.Context, scaled bool) (*emissionLikelihoods, error) {
	e, stateCount, entryCount := &emissionLikelihoods{inferenceInput: *in, scaled: scaled}, in.model.StateCount(), in.symbolCount+1
	const minRowsPerEntry = 8 // amortizes the cost of building the table
	if in.symbolCount == 0 || minRowsPerEntry*entryCount > in.rowCount() {
		return e, nil
	}
	if err := memory.Reserve(ctx, memory.Float64Bytes(2*entryCount*(stateCount+1))); err != nil {
		return nil, err
	}
	symbols := slices.Repeat([]float64{math.NaN()}, 2*entryCount)
	for symbol := range in.symbolCount {
		symbols[symbol], symbols[entryCount+symbol] = float64(symbol), float64(symbol)
	}
	e.lookupTable = kernel.Panel{Values: make([]float64, (stateCount+1)*len(symbols)), Rows: stateCount + 1, Columns: len(symbols), Stride: stateCount + 1}
	return e, family.ForEachBlock(ctx, [][]float64{symbols}, 2*in.emissions.Cost(), func(from, to int, x kernel.Panel, space *family.Workspace) {
		buffer := space.Densities.Panel(x.Rows, stateCount+2)
		out := buffer.SliceColumns(0, stateCount)
		in.emissions.LogDensities(out, x, space)
		for row := range min(to, entryCount) - from {
			addToRow(out, row, in.model.logInitial)
		}
		if scaled {
			kernel.ExpShifted(out, buffer.Column(stateCount), buffer.Column(stateCount+1))
		}
		for k := range e.lookupTable.Rows {
			for i, value := range buffer.Column(k)[:to-from] {
				e.lookupTable.Values[(from+i)*e.lookupTable.Stride+k] = value
			}
		}
	})
}

func addToRow(p kernel.Panel, row int, values []float64) {
	for k, value := range values {
		p.Values[k*p.Stride+row] += value
	}
}

func (e *emissionLikelihoods) hasLookupTable() bool { return e.lookupTable.Values != nil }

// evaluateBlock returns the likelihoods and shifts of the block x. space owns both results.
func (e *emissionLikelihoods) evaluateBlock(x kernel.Panel, firstRows []boundary, space *family.Workspace) (values kernel.Panel, shifts []float64) {
	stateCount := e.model.StateCount()
	buffer := space.Densities.Panel(kernel.BlockRows, stateCount+1)
	values = buffer.SliceColumns(0, stateCount)
	if !e.hasLookupTable() || slices.ContainsFunc(firstRows, func(first boundary) bool { return e.hasStreamPrior(int(first.sequence)) }) {
		return values, e.computeBlock(values, x, firstRows, space)
	}
	table, indices, entryCount := e.lookupTable.SliceColumns(e.lookupTable.Columns/2, e.lookupTable.Columns), x.Column(0), float64(e.symbolCount+1)
	if len(firstRows) > 0 {
		table, indices = e.lookupTable, space.Totals.Slice(kernel.BlockRows)
		copy(indices, x.Column(0))
		floats.AddConst(entryCount, indices)
		for _, first := range firstRows {
			indices[first.row] -= entryCount
			if math.IsNaN(indices[first.row]) {
				indices[first.row] = entryCount - 1
			}
		}
	}
	if !e.scaled {
		kernel.GatherTranspose(values, table.SliceRows(0, stateCount), indices)
		return values, nil
	}
	kernel.GatherTranspose(buffer, table, indices)
	return values, buffer.Column(stateCount)
}

// computeBlock is evaluateBlock without the lookup table. It writes the likelihoods to out.
func (e *emissionLikelihoods) computeBlock(out, x kernel.Panel, firstRows []boundary, space *family.Workspace) (shifts []float64) {
	e.emissions.LogDensities(out, x, space)
	for _, first := range firstRows {
		addToRow(out, int(first.row), e.logPrior(int(first.sequence)))
	}
	if !e.scaled {
		return nil
	}
	vectors := space.Totals.Panel(kernel.BlockRows, 2)
	kernel.ExpShifted(out, vectors.Column(0), vectors.Column(1))
	return vectors.Column(0)
}
