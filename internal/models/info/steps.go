package info

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/lagged"
	"latentd/internal/models/mixture"
	"latentd/internal/numeric"
)

// estimatePerStep averages over the steps of sequences, after a burn-in. Steps are correlated, so the standard error
// comes from independent runs, which also accounts for a chain that is not ergodic.
func (c *comparison) estimatePerStep(ctx context.Context) (Estimate, error) {
	const (
		minRuns              = 32           // enough for a stable standard error
		minBurnIn, maxBurnIn = 1000, 10_000 // the burn-in equals the run length, within these bounds
		maxRunCells          = 1 << 20      // bounds the memory of one run
		shortRunLength       = 20           // an unstable model rarely diverges within this length
	)
	c.notes, c.stableRange = append(c.notes, "the value is per step of a long sequence"), computeStableRange(c.p.Model)
	maxRunLength := max(minBurnIn, maxRunCells/c.p.columnCount())
	runCount := max(min(minRuns, c.Samples), (c.Samples+maxRunLength-1)/maxRunLength)
	length := (c.Samples + runCount - 1) / runCount
	estimate, err := c.averageRuns(ctx, runCount, min(max(length, minBurnIn), maxBurnIn), length)
	if errors.Is(err, errOverflow) && c.stableRange != nil {
		return c.averageRuns(ctx, max(minRuns, c.Samples/shortRunLength), shortRunLength, shortRunLength)
	}
	return estimate, err
}

// averageRuns averages runCount runs of length steps after burnIn. It excludes diverged runs, and fails if half diverge.
func (c *comparison) averageRuns(ctx context.Context, runCount, burnIn, length int) (Estimate, error) {
	burnIn += max(c.p.Model.Input().HistoryLength, c.q.Model.Input().HistoryLength)
	means := make([]float64, runCount)
	err := c.forEachRun(ctx, runCount, burnIn+length, func(ctx context.Context, run int) error {
		terms, err := c.sampleTerms(ctx, c.p, burnIn+length, run)
		switch {
		case errors.Is(err, errOverflow) && c.stableRange != nil:
			means[run] = math.NaN()
		case err != nil:
			return err
		case math.IsInf(floats.Max(terms), 1):
			return errOutsideSupport
		default:
			means[run] = kernel.SliceSum(terms[burnIn:]) / float64(len(terms)-burnIn)
		}
		return nil
	})
	if err != nil {
		return Estimate{}, err
	}
	means = slices.DeleteFunc(means, math.IsNaN)
	if 2*len(means) <= runCount {
		return Estimate{}, errOverflow
	}
	stableRunCount := float64(len(means))
	if len(means) < runCount {
		c.notes = append(c.notes, fmt.Sprintf("\"p\" is not stable: %d of %d runs of %d steps diverged, and were excluded",
			runCount-len(means), runCount, burnIn+length))
	}
	return newEstimate(kernel.SliceSum(means)/stableRunCount, stat.Variance(means, nil)/stableRunCount), nil
}

// stableRange is the range of each column in which a lagged model has non-negligible density. Outside it, an unstable
// component can make a run diverge, which is an artifact of the fit.
type stableRange struct{ low, high []float64 }

// computeStableRange returns nil for a model without lags.
func computeStableRange(model models.Model) *stableRange {
	const maxStandardDeviations = 20 // no stable process reaches this
	input := model.Input()
	if input.HistoryLength == 0 || input.Type == dataset.Symbols {
		return nil
	}
	r := &stableRange{slices.Repeat([]float64{math.Inf(1)}, input.ColumnCount), slices.Repeat([]float64{math.Inf(-1)}, input.ColumnCount)}
	states := getEmissions(lagged.JointModel(model))
	for state := range states.Count() {
		for _, distribution := range mixture.AsGMM(states.Select([]int{state})).Gaussians.Distributions {
			for i, mean := range distribution.Mean {
				j, margin := i%len(r.low), maxStandardDeviations*math.Sqrt(distribution.Variance(i))
				r.low[j], r.high[j] = min(r.low[j], mean-margin), max(r.high[j], mean+margin)
			}
		}
	}
	return r
}

// containsAll reports whether columns are finite and, unless r is nil, within r.
func (r *stableRange) containsAll(columns [][]float64) bool {
	for j, column := range columns {
		sum := kernel.SliceSum(column)
		if !numeric.IsFinite(sum) || (r != nil && (floats.Min(column) < r.low[j] || floats.Max(column) > r.high[j])) {
			return false
		}
	}
	return true
}
