package kde

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/numeric"
)

const (
	// The candidates are a geometric grid with ratio 2^¼, from 4 down to about 0.001 robust scales.
	maxCandidate, candidatesPerOctave, candidateCount = 4, 4, 49
	// maxValidationRows bounds the cost of the search. More rows rarely change its result.
	maxValidationRows = 512
	// trimmedFraction of the lowest scores is ignored, because one gross outlier would otherwise set the bandwidth.
	trimmedFraction = 0.01
)

func computeCandidate(index int) float64 {
	return maxCandidate * math.Exp2(-float64(index)/candidatesPerOctave)
}

// selectBandwidth returns the multiple of the bandwidths of pilot that maximizes the trimmed leave-one-out
// log-likelihood of data, which holds the references before imputation. A row's duplicates are left out with it, since
// the likelihood of ties is unbounded.
func selectBandwidth(ctx context.Context, pilot *Model, data *dataset.Data) (float64, error) {
	rowIndices := numeric.NewRandom(0, 0).Perm(data.RowCount())[:min(data.RowCount(), maxValidationRows)]
	scores := numeric.NewColumns(candidateCount, len(rowIndices))
	isVarying := make([]bool, data.ColumnCount())
	for j := range isVarying {
		isVarying[j] = !isConstant(pilot.referencePanel.Column(j)[:data.RowCount()])
	}
	err := pilot.forEachItem(ctx, len(rowIndices), func(i int, evaluator *rowEvaluator) {
		evaluator.loadRow(data, rowIndices[i])
		dimension := 0.0
		for j, value := range evaluator.row {
			if isVarying[j] && !math.IsNaN(value) {
				dimension++
			}
		}
		exponents, _ := evaluator.computeExponents()
		for k, exponent := range exponents {
			if exponent == 0 {
				exponents[k] = math.Inf(-1)
			}
		}
		terms := evaluator.workspace.Inner.Slice(len(exponents))
		for index := range scores {
			bandwidth := computeCandidate(index)
			floats.AddScaledTo(terms, pilot.logWeights, 1/(bandwidth*bandwidth), exponents)
			maximum, sum := kernel.SliceExpShifted(terms, &evaluator.workspace.Scratch)
			if sum > 0 {
				scores[index][i] = maximum + math.Log(sum) - dimension*math.Log(bandwidth)
			}
		}
	})
	totals, order := make([]float64, candidateCount), make([]int, len(rowIndices))
	for index, rowScores := range scores {
		floats.Argsort(rowScores, order)
		for rank := int(math.Round(trimmedFraction * float64(len(order)))); rank < len(order); rank++ {
			totals[index] += pilot.weights[rowIndices[order[rank]]] * rowScores[rank]
		}
	}
	return computeCandidate(slices.Index(totals, slices.Max(totals))), err
}
