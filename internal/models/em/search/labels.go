package search

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// In a fit with L labels, the first L components are the labeled ones. Moves keep them at their indices: a split appends
// its second half, a merge keeps the lower index of its pair, and two labeled components are never merged.

// ForLabels returns the selection for data with labels, which may be nil. The default is then one component for each
// label, unless there is only one label.
func (c SelectionOptions) ForLabels(o em.Options, labels *dataset.Labels) SelectionOptions {
	c.MinCount = labels.Count()
	if c.Counts == nil && c.MinCount > 1 && !o.IsExplicit(c.Field) {
		c.Counts = []int{c.MinCount}
	}
	return c
}

// checkLabelCount rejects a component count below the number of labels.
func (c SelectionOptions) checkLabelCount() error {
	if c.Counts != nil && c.Counts[0] < c.MinCount {
		return apierror.InvalidField(c.Field, `%q must be at least %d, the number of distinct values in "label_column", got %d`, c.Field, c.MinCount, c.Counts[0])
	}
	return nil
}

// ExcludeLabeledPairs removes the pairs of two components below labelCount.
func ExcludeLabeledPairs(pairs []MergeCandidate, labelCount int) []MergeCandidate {
	return slices.DeleteFunc(pairs, func(pair MergeCandidate) bool { return pair.B < labelCount })
}

// InitializeWithLabels is Estimator.Initialize for blocks that may have labels. EM cannot exchange two components, so
// each label takes the initial component that best fits its rows, and then moves it to those rows.
func InitializeWithLabels(ctx context.Context, estimator family.Estimator, blocks *family.Blocks, count int, random *rand.Rand) (family.SufficientStats, error) {
	stats, err := estimator.Initialize(ctx, blocks, count, random)
	labelCount := blocks.Data.Labels.Count()
	if err != nil || labelCount == 0 {
		return stats, err
	}
	components, err := estimator.Estimate(ctx, stats)
	if err != nil {
		return stats, err
	}
	var labeledRows []int
	for row := range blocks.RowCount() {
		if _, isLabeled := blocks.Data.GetLabel(row); isLabeled {
			labeledRows = append(labeledRows, row)
		}
	}
	if labeledRows == nil { // possible in the training half of the holdout criterion
		return stats, nil
	}
	labeled, err := blocks.Select(ctx, labeledRows, nil)
	if err != nil {
		return stats, err
	}
	logLikelihoods, err := sumLogDensitiesByLabel(ctx, labeled, components)
	if err != nil {
		return stats, err
	}
	order := MatchGreedily(logLikelihoods, count)
	labeledStats, labeledWeights, err := accumulateByLabel(ctx, labeled, components.Select(order))
	if err != nil {
		return stats, err
	}
	// The initial component counts as d + 1 rows, the minimum for a full-rank covariance, since a label may have only one row.
	priorRows, meanWeight := float64(blocks.Data.ColumnCount()+1), blocks.TotalWeight/float64(count)
	ordered := numeric.Gather(stats.Partition(count), order)
	for k, observed := range labeledStats.Partition(count)[:labelCount] {
		priorWeight := priorRows * blocks.TotalWeight / float64(blocks.RowCount())
		prior := ordered[k].Scale(priorWeight / max(floats.Sum(ordered[k].Weights()), family.MinWeight))
		ordered[k] = observed.Add(prior).Scale(meanWeight / (labeledWeights[k] + priorWeight))
	}
	return family.Concat(ordered...), nil
}

// sumLogDensitiesByLabel returns, for each label, the log-likelihood ratio of its rows under each component to the best
// component of each row. Every row of blocks must have a label.
func sumLogDensitiesByLabel(ctx context.Context, blocks *family.Blocks, components family.Components) ([][]float64, error) {
	const minLogRatio = -20 // bounds the influence of one wrong label
	count := components.Count()
	sums, err := blocks.Sum(ctx, blocks.Data.Labels.Count()*count, components.Cost(), func(sums []float64, from int, x kernel.Panel, weights []float64, space *family.Workspace) {
		logDensities := space.Densities.Panel(x.Rows, count)
		components.LogDensities(logDensities, x, space)
		for row := range min(x.Rows, blocks.RowCount()-from) {
			label, _ := blocks.Data.GetLabel(from + row)
			best := -math.MaxFloat64
			for k := range count {
				best = max(best, logDensities.Column(k)[row])
			}
			for k := range count {
				sums[label*count+k] += weights[row] * max(logDensities.Column(k)[row]-best, minLogRatio)
			}
		}
	})
	return slices.Collect(slices.Chunk(sums, count)), err
}

// accumulateByLabel returns the statistics and the total weight of the rows of each component. Every row of blocks must
// have a label.
func accumulateByLabel(ctx context.Context, blocks *family.Blocks, components family.Components) (family.SufficientStats, []float64, error) {
	count, sumsSize := components.Count(), components.SumsSize()
	sums, err := blocks.Sum(ctx, sumsSize+count, components.Cost(), func(sums []float64, from int, x kernel.Panel, weights []float64, space *family.Workspace) {
		indicators := space.Densities.Panel(x.Rows, count)
		for k := range count {
			clear(indicators.Column(k))
		}
		for row := range min(x.Rows, blocks.RowCount()-from) {
			label, _ := blocks.Data.GetLabel(from + row)
			indicators.Column(label)[row] = weights[row]
			sums[sumsSize+label] += weights[row]
		}
		components.Accumulate(sums[:sumsSize], x, indicators, space)
	})
	if err != nil {
		return family.SufficientStats{}, nil, err
	}
	return components.Statistics(sums[:sumsSize]), sums[sumsSize:], nil
}

// MatchGreedily returns a permutation of count components whose first len(scores) elements are the components of the
// labels. scores[label][k] is finite. The label with the largest margin between its best two free components goes first.
func MatchGreedily(scores [][]float64, count int) []int {
	order, free := slices.Repeat([]int{-1}, len(scores)), numeric.Range(count)
	for range scores {
		chosenLabel, chosenIndex, largestMargin := 0, 0, -1.0
		for label, row := range scores {
			if order[label] >= 0 {
				continue
			}
			freeScores := numeric.Gather(row, free)
			index := floats.MaxIdx(freeScores)
			best := freeScores[index]
			freeScores[index] = math.Inf(-1)
			margin := best - floats.Max(freeScores)
			if margin > largestMargin {
				chosenLabel, chosenIndex, largestMargin = label, index, margin
			}
		}
		order[chosenLabel] = free[chosenIndex]
		free = slices.Delete(free, chosenIndex, chosenIndex+1)
	}
	return append(order, free...)
}
