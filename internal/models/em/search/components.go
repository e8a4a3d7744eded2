package search

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// MergeCandidate is a pair of components, A < B, and the decrease in the objective from merging them.
type MergeCandidate struct {
	A, B int
	Loss float64
}

// FindMergeCandidates pairs each component with its nearest neighbors. Loss is Ward's approximation: the squared
// distance times wₐw_b/(wₐ + w_b).
func FindMergeCandidates(components family.Components, weights []float64) (pairs []MergeCandidate) {
	const neighborCount = 2
	squaredDistance, count := newDistanceFunc(components), components.Count()
	isListed, distances := map[[2]int]bool{}, make([]float64, count)
	for a := range count {
		for b := range count {
			distances[b] = squaredDistance(a, b)
			if !(distances[b] < math.MaxFloat64) {
				distances[b] = math.MaxFloat64
			}
		}
		distances[a] = math.Inf(1)
		for range min(neighborCount, count-1) {
			b := floats.MinIdx(distances)
			key := [2]int{min(a, b), max(a, b)}
			if !isListed[key] {
				isListed[key] = true
				pairs = append(pairs, MergeCandidate{key[0], key[1], distances[b] / (1/weights[a] + 1/weights[b])})
			}
			distances[b] = math.Inf(1)
		}
	}
	return pairs
}

// newDistanceFunc returns the squared distance between the means of two components, in standard deviations.
func newDistanceFunc(components family.Components) func(a, b int) float64 {
	if metric, ok := components.(family.Metric); ok {
		return metric.SquaredDistance
	}
	means, variances := make([][]float64, components.Count()), make([][]float64, components.Count())
	for k := range means {
		means[k], variances[k] = components.Moments(k)
		if variances[k] == nil {
			variances[k] = means[k]
		}
	}
	return func(a, b int) (sum float64) {
		for j, mean := range means[a] {
			sum += (mean - means[b][j]) * (mean - means[b][j]) / (variances[a][j] + variances[b][j] + family.MinWeight)
		}
		return sum
	}
}

// MergedIndices returns the new index of each of count components after merging the disjoint pairs, and the new count.
func MergedIndices(count int, pairs []MergeCandidate) (targets []int, mergedCount int) {
	targets = slices.Repeat([]int{-1}, count)
	for _, pair := range pairs {
		targets[pair.B] = pair.A
	}
	for k, partner := range targets {
		if partner < 0 {
			targets[k], mergedCount = mergedCount, mergedCount+1
		} else {
			targets[k] = targets[partner]
		}
	}
	return targets, mergedCount
}

// MergeComponents returns stats with component k merged into component targets[k], as computed by MergedIndices.
func MergeComponents(estimator family.Estimator, stats family.SufficientStats, targets []int) family.SufficientStats {
	var merged []family.SufficientStats
	for k, component := range stats.Partition(len(targets)) {
		if targets[k] == len(merged) {
			merged = append(merged, component)
		} else {
			merged[targets[k]] = family.Merge(estimator, merged[targets[k]], component)
		}
	}
	return family.Concat(merged...)
}

// SplitComponents returns the statistics of count components, with those at indices split in two. The second halves
// are appended in order.
func SplitComponents(estimator family.Estimator, stats family.SufficientStats, count int, indices []int, random *rand.Rand) family.SufficientStats {
	components := stats.Partition(count)
	for _, k := range indices {
		first, second := estimator.Split(components[k], stats, random)
		components[k] = first
		components = append(components, second)
	}
	return family.Concat(components...)
}

// InitializeOnWorstRows returns the statistics of count new components, initialized on the rows with the lowest logDensities.
func InitializeOnWorstRows(ctx context.Context, estimator family.Estimator, blocks *family.Blocks, logDensities []float64, count int, random *rand.Rand) (family.SufficientStats, error) {
	// The size of a missed cluster is unknown, so it is sampled log-uniformly, up to a tenth of the rows.
	minRowCount := float64(count * (blocks.Data.ColumnCount() + 2))
	rowCount := min(blocks.RowCount(), int(minRowCount*math.Pow(max(1, float64(blocks.RowCount())/10/minRowCount), random.Float64())))
	threshold := numeric.ApproximateQuantile(logDensities, float64(rowCount)/float64(blocks.RowCount()))
	var worstRows []int
	for row, logDensity := range logDensities {
		if !(logDensity > threshold) {
			worstRows = append(worstRows, row)
		}
	}
	worstBlocks, err := blocks.Select(ctx, worstRows, nil)
	if err != nil {
		return family.SufficientStats{}, err
	}
	return estimator.Initialize(ctx, worstBlocks, count, random)
}

// SortByLoss sorts pairs by increasing loss, keeping the order of ties.
func SortByLoss(pairs []MergeCandidate) {
	slices.SortStableFunc(pairs, func(a, b MergeCandidate) int { return cmp.Compare(a.Loss, b.Loss) })
}
