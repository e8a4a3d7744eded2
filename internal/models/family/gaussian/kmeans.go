package gaussian

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// KMeans returns the statistics of count clusters after a few iterations of Lloyd's algorithm. Distances are in units
// of scales. An initial center takes its missing values from fillValues.
func KMeans(ctx context.Context, blocks *family.Blocks, fillValues, scales []float64, count int, diagonal bool, random *rand.Rand) ([]float64, error) {
	const maxIterations = 4 // EM refines the result, so k-means need not converge
	centers, err := seedCenters(ctx, blocks, fillValues, scales, count, random)
	if err != nil {
		return nil, err
	}
	for range min(maxIterations, count) {
		statistics, err := Partition(ctx, blocks, scales, centers, true)
		if err != nil {
			return nil, err
		}
		for k := range centers {
			centers[k] = Layout{len(scales), true}.At(statistics, k).Mean()
		}
	}
	return Partition(ctx, blocks, scales, centers, diagonal)
}

// Partition returns the statistics of the rows nearest to each center, by an E-step with near-zero variances.
func Partition(ctx context.Context, blocks *family.Blocks, scales []float64, centers [][]float64, diagonal bool) ([]float64, error) {
	const radius = 1e-5 // small enough that every responsibility is 0 or 1
	components := newIsotropic(centers, scales, radius)
	components.moments.Diagonal = diagonal
	_, stats, err := family.EStep(ctx, blocks, components)
	return stats.Values, err
}

// newIsotropic returns Gaussians whose log density is −‖(x − center)/(radius·scales)‖²/2.
func newIsotropic(centers [][]float64, scales []float64, radius float64) *Components {
	variances := make([]float64, len(scales))
	for j, scale := range scales {
		variances[j] = radius * scale * radius * scale
	}
	covariance := linalg.NewCovariance(variances, len(scales), true)
	distributions := make([]Distribution, len(centers))
	for k, center := range centers {
		distributions[k] = Distribution{center, covariance}
	}
	offset := (float64(len(scales))*numeric.Log2Pi + covariance.LogDeterminant) / 2
	g := NewComponents(distributions, slices.Repeat([]float64{offset}, len(centers)))
	g.isDistance = true
	return g
}

// seedCenters is greedy k-means++ (Arthur and Vassilvitskii, 2007). For each center, it samples candidate rows in
// proportion to their squared distance from the nearest center, and keeps the one that minimizes the total.
func seedCenters(ctx context.Context, blocks *family.Blocks, fillValues, scales []float64, count int, random *rand.Rand) ([][]float64, error) {
	if count == 1 {
		return [][]float64{blocks.Row(0, fillValues)}, nil
	}
	const maxDistance = 1e200  // keeps sums finite
	const minDistance = 1e-200 // keeps the total positive if every row equals a center
	distances := slices.Repeat([]float64{maxDistance}, blocks.RowCount())
	sampler := make(numeric.CategoricalSampler, blocks.RowCount())
	var centers [][]float64
	// Terminates: each iteration appends one center, even if all rows are equal.
	for len(centers) < count {
		total := 0.0
		for i, distance := range distances {
			total += blocks.Weight(i) * (distance + minDistance)
			sampler[i] = total
		}
		// The first center is one uniform sample. Each later one is the best of 2 + log(count) candidates.
		candidates := make([][]float64, min(1+len(centers)*len(distances), 2+int(math.Log(float64(count)))))
		for t := range candidates {
			candidates[t] = blocks.Row(sampler.Sample(random), fillValues)
		}
		costs, err := evaluateCandidates(ctx, blocks, newIsotropic(candidates, scales, 1), distances, false)
		if err != nil {
			return nil, err
		}
		centers = append(centers, candidates[floats.MinIdx(costs)])
		if _, err := evaluateCandidates(ctx, blocks, newIsotropic(centers[len(centers)-1:], scales, 1), distances, true); err != nil {
			return nil, err
		}
	}
	return centers, nil
}

// evaluateCandidates returns, for each candidate, the weighted sum of distances if it were added as a center. If update
// is true, it also lowers distances accordingly.
func evaluateCandidates(ctx context.Context, blocks *family.Blocks, candidates *Components, distances []float64, update bool) ([]float64, error) {
	return blocks.Sum(ctx, candidates.Count(), candidates.Cost(), func(costs []float64, from int, x kernel.Panel, weights []float64, space *family.Workspace) {
		out := space.Densities.Panel(x.Rows, candidates.Count())
		candidates.LogDensities(out, x, space)
		nearest := distances[from:min(from+x.Rows, len(distances))]
		for t := range costs {
			column := out.Column(t)
			for i, distance := range nearest {
				column[i] = min(distance, math.Abs(column[i]))
			}
			clear(column[len(nearest):])
			costs[t] += kernel.Dot(weights, column)
			if update {
				copy(nearest, column)
			}
		}
	})
}

// Initialize implements family.Estimator with a k-means partition. Each cluster's covariance is shrunk towards the
// pooled variances, with the weight of d+1 rows, so that a small cluster does not start near-singular.
func (e *Estimator) Initialize(ctx context.Context, blocks *family.Blocks, count int, random *rand.Rand) (family.SufficientStats, error) {
	layout := e.Layout()
	scales := slices.Clone(e.Scale.Scales)
	const perturbationPeriod = 3 // without random scales in some restarts, all would find nearly the same partition
	if random.IntN(perturbationPeriod) == 0 {
		for j := range scales {
			scales[j] *= math.Exp(random.NormFloat64())
		}
	}
	statistics, err := KMeans(ctx, blocks, e.Scale.Centers, scales, count, layout.Diagonal, random)
	if err != nil {
		return family.SufficientStats{}, err
	}
	pooledVariances := make([]float64, layout.Dim)
	for k := range count {
		stats := layout.At(statistics, k)
		for j := range pooledVariances {
			pooledVariances[j] += stats.Weight() / blocks.TotalWeight * stats.Variance(j)
		}
	}
	for k := range count {
		stats, priorWeight := layout.At(statistics, k), float64(layout.Dim+1)
		dataFraction := stats.Weight() / (stats.Weight() + priorWeight)
		floats.Scale(dataFraction, stats.Covariance())
		for j, variance := range pooledVariances {
			stats.Covariance()[j*linalg.DiagonalStride(layout.Dim, layout.Diagonal)] += (1 - dataFraction) * variance
		}
	}
	return layout.wrapStats(statistics), nil
}
