package info

import (
	"context"
	"fmt"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Joint is a sparse distribution of pairs (x, y). Omitted cells have probability 0.
type Joint struct {
	cells *List
	// x and y hold each cell's row and column.
	x, y           []int
	xCount, yCount int
	Notes          []string
}

// maxCells bounds a joint table, and the distinct pairs among samples.
const maxCells = 4_000_000

var errTooManyCells = apierror.Errorf(apierror.TooLarge, "there are more than %d combinations of x and y: merge some of their values", maxCells)

// NewJoint validates a table with one row for each x and one column for each y. Error pointers are relative to the table.
func NewJoint(table [][]float64, normalize bool) (*Joint, error) {
	if len(table) == 0 {
		return nil, apierror.InvalidValue("the table is empty: give a row for each value of x")
	}
	j := &Joint{xCount: len(table), yCount: len(table[0])}
	err := family.CheckMatrixSize(table, j.xCount, j.yCount)
	if err != nil {
		return nil, err
	}
	if j.xCount*j.yCount > maxCells {
		return nil, errTooManyCells
	}
	for x, row := range table {
		if err := checkNonNegative(row); err != nil {
			return nil, apierror.InItem(x, err)
		}
	}
	if j.cells, err = NewList(slices.Concat(table...), normalize); err != nil {
		return nil, err
	}
	j.x, j.y = make([]int, len(j.cells.weights)), make([]int, len(j.cells.weights))
	for cell := range j.x {
		j.x[cell], j.y[cell] = cell/j.yCount, cell%j.yCount
	}
	return j, nil
}

// CountPairs returns the empirical distribution of (x[i], y[i]). x and y have the same positive length, and hold codes
// below xCount and yCount. Only observed pairs are stored.
func CountPairs(x, y []int32, xCount, yCount int) (*Joint, error) {
	j, cells := &Joint{xCount: xCount, yCount: yCount}, map[[2]int32]int{}
	var frequencies []float64
	for i := range x {
		cell, seen := cells[[2]int32{x[i], y[i]}]
		if !seen {
			cell = len(cells)
			if cell == maxCells {
				return nil, errTooManyCells
			}
			cells[[2]int32{x[i], y[i]}] = cell
			j.x, j.y, frequencies = append(j.x, int(x[i])), append(j.y, int(y[i])), append(frequencies, 0)
		}
		frequencies[cell]++
	}
	j.cells = newUncheckedList(frequencies)
	// The plug-in estimate has a bias of about (xCount−1)(yCount−1)/2n nats (Miller, 1955).
	if (j.xCount-1)*(j.yCount-1) > len(x)/10 {
		j.Notes = []string{fmt.Sprintf("%d samples are few for %d × %d distinct values, so the mutual information is likely "+
			"overstated: values are compared as symbols, so discretize continuous values first", len(x), j.xCount, j.yCount)}
	}
	return j, nil
}

// Measures holds the mutual information and the entropies of a Joint, in nats.
type Measures struct{ MutualInformation, EntropyX, EntropyY, EntropyXGivenY, EntropyYGivenX float64 }

// Measure returns the mutual information and the entropies. Each is summed separately, which avoids cancellation.
func (j *Joint) Measure(ctx context.Context) (Measures, error) {
	weights, total := j.cells.weights, j.cells.total
	x, y := make([]float64, j.xCount), make([]float64, j.yCount)
	for cell, weight := range weights {
		x[j.x[cell]] += weight
		y[j.y[cell]] += weight
	}
	marginalX, marginalY, product := numeric.Gather(x, j.x), numeric.Gather(y, j.y), make([]float64, len(weights), len(weights)+1)
	for cell, weight := range weights {
		// Where the product underflows, the cell's weight is negligible.
		product[cell] = max(marginalX[cell]*marginalY[cell], min(weight, math.SmallestNonzeroFloat64))
	}
	joint, independent := j.cells, newUncheckedList(product)
	if len(weights) < j.xCount*j.yCount { // one extra cell represents all omitted cells
		joint = &List{append(slices.Clip(weights), 0), total}
		independent = &List{append(product, max(0, total*total-independent.total)), total * total}
	}
	// The only possible error is the cancellation of ctx, which is returned below.
	ignoreError := func(value float64, _ error) float64 { return value }
	return Measures{
		MutualInformation: ignoreError(joint.klDivergence(ctx, independent)),
		EntropyX:          ignoreError(newUncheckedList(x).crossEntropy(ctx, newUncheckedList(x))),
		EntropyY:          ignoreError(newUncheckedList(y).crossEntropy(ctx, newUncheckedList(y))),
		EntropyXGivenY:    ignoreError(j.cells.meanLogRatio(ctx, marginalY, weights)),
		EntropyYGivenX:    ignoreError(j.cells.meanLogRatio(ctx, marginalX, weights)),
	}, ctx.Err()
}
