package search

import (
	"cmp"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
	"latentd/internal/parallel"
)

// Budget holds the hyperparameters of a search.
type Budget struct {
	SampleRows       int // in a subsample, or 0 to search on all rows
	RestartCount     int
	MaxFailedMoves   int // consecutive split-merge moves without improvement
	BurnInIterations int // after a split, before the result is compared
	// IsExpensive is true if an E-step takes much time and memory. Restarts then run sequentially, and moves are few.
	IsExpensive bool
}

// The costs of an E-step, in multiply-adds, below which a search tries harder and above which it economizes. The second
// is about 10 ms. They and the factors in ScaleToData are empirical: the "defaults" benchmark measures their effect.
const cheapStepCost, expensiveStepCost = 1.5e7, 2.5e8

// ScaleToData adapts a model's default budget to data, where an E-step takes about rowCost multiply-adds per row.
// Small data is searched in full and for longer, because it has many local optima with similar objectives.
func (b Budget) ScaleToData(data *dataset.Data, rowCost int) Budget {
	const minCheapRestarts, minExpensiveRestarts, minBurnInIterations = 10, 2, 4
	if data.RowCount() < 2*b.SampleRows {
		b.SampleRows, b.BurnInIterations = 0, b.BurnInIterations*3/2
		stepCost := float64(data.RowCount() * rowCost)
		// The first test avoids MissingCostFactor, which reads every cell.
		if stepCost < cheapStepCost && stepCost*family.MissingCostFactor(data) < cheapStepCost {
			b.RestartCount, b.MaxFailedMoves = max(minCheapRestarts, b.RestartCount*5/3), b.MaxFailedMoves+1
		}
	}
	if cmp.Or(b.SampleRows, data.RowCount())*rowCost > expensiveStepCost {
		b.RestartCount, b.BurnInIterations = max(minExpensiveRestarts, b.RestartCount/3), max(minBurnInIterations, b.BurnInIterations/2)
		b.MaxFailedMoves, b.IsExpensive = 1, true
	}
	return b
}

// EstimateMemory bounds the float64 values that a search holds for models with componentCount components and
// parameterCount parameters.
func EstimateMemory(options em.Options, componentCount, parameterCount int) float64 {
	// Each restart holds a model, its factors and its statistics, and so does each iterate of a SQUAREM step.
	const copiesPerRun, defaultRestarts, squaremIterates = 3, 16, 4
	// Each thread holds some panels with a column for each component, and partial sums.
	const panelCount, partialSumCount, maxPartialSumValues = 8, 64, 2 << 20
	perThread := panelCount*kernel.BlockRows*componentCount + min(partialSumCount*parameterCount, maxPartialSumValues)
	runCount := cmp.Or(options.Restarts, defaultRestarts) + squaremIterates
	return float64(copiesPerRun*runCount*parameterCount + parallel.ThreadCount()*perThread + 4*options.MaxIterations)
}
