// Package discrete has the Bernoulli, categorical and Poisson families, whose sufficient statistics are weighted counts.
package discrete

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
)

// countEstimator is the common part of the estimators in this package.
type countEstimator struct {
	layout          family.CountLayout
	pseudocount     family.Pseudocount
	centers, scales []float64
}

// forEachCluster calls visit with the weight and the mean of each k-means cluster. The means are shrunk towards the
// overall mean, because EM cannot leave an initial probability of 0.
func (e countEstimator) forEachCluster(ctx context.Context, blocks *family.Blocks, count int, random *rand.Rand, visit func(weight float64, mean []float64)) error {
	const minShrinkage, shrinkageRange = 0.05, 0.1 // random, so that restarts differ
	const maxWeightRatio = 100                     // no cluster starts with under 1% of the weight
	statistics, err := gaussian.KMeans(ctx, blocks, e.centers, e.scales, count, true, random)
	if err != nil {
		return err
	}
	layout := gaussian.Layout{Dim: len(e.scales), Diagonal: true}
	overallMean := layout.At(layout.Pool(statistics), 0).Mean()
	for k := range count {
		stats, shrinkage := layout.At(statistics, k), minShrinkage+shrinkageRange*random.Float64()
		for j, mean := range stats.Mean() {
			stats.Mean()[j] = max(0, mean+shrinkage*(overallMean[j]-mean))
		}
		visit(max(stats.Weight(), blocks.TotalWeight/maxWeightRatio), stats.Mean())
	}
	return nil
}

// newCountEstimator returns the shared part of an estimator for numeric data.
func newCountEstimator(ctx context.Context, options family.Options, data *dataset.Data, layout family.CountLayout) (countEstimator, error) {
	scale, err := family.EstimateRobustScale(ctx, data, options.VarianceFloor)
	if err != nil {
		return countEstimator{}, err
	}
	return countEstimator{layout, options.Pseudocount, scale.Centers, scale.Scales}, nil
}

func (e countEstimator) StatsLayout() family.StatsLayout { return e.layout }

// wrapStats returns values as the estimator's statistics, without copying them.
func (e countEstimator) wrapStats(values []float64) family.SufficientStats {
	return family.SufficientStats{Layout: e.layout, Values: values}
}

// Split gives a a uniformly random 10% to 90% of each count, and b the remainder.
func (e countEstimator) Split(component, _ family.SufficientStats, random *rand.Rand) (a, b family.SufficientStats) {
	a = e.wrapStats(slices.Clone(component.Values))
	for i := range a.Values {
		a.Values[i] *= 0.1 + 0.8*random.Float64()
	}
	return a, component.Subtract(a)
}

// checkCounts returns an error that states rule for the first value of data that is not an integer from 0 to maxValue.
func checkCounts(data *dataset.Data, maxValue float64, rule string) error {
	for j, column := range data.Values {
		for row, x := range column {
			if family.IsInvalidCount(x, maxValue) {
				return data.InvalidCell(row, j, "%s, but %s has %v", rule, data.ColumnName(j), x)
			}
		}
	}
	return nil
}

// addIndependentMoments implements AddImputedMoments for components whose columns are independent. entropy returns a
// column's entropy given its mean.
func addIndependentMoments(components family.Components, entropy func(mean float64) float64, moments *family.ImputedMoments, x, weights kernel.Panel, space *family.Workspace) {
	missing := space.FindMissing(x)
	for k := 0; k < components.Count() && missing != nil; k++ {
		mean, variance := components.Moments(k)
		entropies := make([]float64, len(mean))
		for _, row := range missing.Rows {
			weight := weights.Column(k)[row.Index]
			for _, j := range row.Missing {
				if entropies[j] == 0 {
					entropies[j] = entropy(mean[j])
				}
				moments.Corrections[row.Index] -= weight * entropies[j]
				moments.Add(row.Index, j, weight, mean[j], variance[j])
			}
		}
	}
}

// restoreInfinities replaces by −∞ each log density that has the term kernel.LogZero.
func restoreInfinities(logDensities []float64) {
	for i, value := range logDensities {
		if value <= kernel.LogZero {
			logDensities[i] = math.Inf(-1)
		}
	}
}
