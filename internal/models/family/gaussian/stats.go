package gaussian

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/linalg"
	"latentd/internal/models/family"
)

// Layout implements family.StatsLayout for Gaussians. Each component has its weight, its mean and its covariance.
type Layout struct {
	Dim      int
	Diagonal bool
}

// Stats is a view of one component's sufficient statistics: the total weight N of its rows, their mean x̄, and their
// covariance S = Σw(x−x̄)(x−x̄)ᵀ/N, as a matrix or a diagonal.
type Stats struct {
	Layout
	values []float64
}

// Size implements family.StatsLayout.
func (l Layout) Size() int {
	if l.Diagonal {
		return 1 + 2*l.Dim
	}
	return 1 + l.Dim + l.Dim*l.Dim
}

// At returns a view of component k of statistics.
func (l Layout) At(statistics []float64, k int) Stats {
	return Stats{l, statistics[k*l.Size():][:l.Size()]}
}

// Weight returns the rows' total weight.
func (s Stats) Weight() float64 { return s.values[0] }

// SetWeight changes the rows' total weight.
func (s Stats) SetWeight(weight float64) { s.values[0] = weight }

// Mean returns the rows' mean.
func (s Stats) Mean() []float64 { return s.values[1 : 1+s.Dim] }

// Covariance returns the rows' covariance.
func (s Stats) Covariance() []float64 { return s.values[1+s.Dim:] }

// Variance returns the variance of column j.
func (s Stats) Variance(j int) float64 {
	return s.Covariance()[j*linalg.DiagonalStride(s.Dim, s.Diagonal)]
}

// addOuterProduct adds weight·(a−b)(a−b)ᵀ to covariance.
func (l Layout) addOuterProduct(covariance []float64, weight float64, a, b []float64) {
	for i := range l.Dim {
		if l.Diagonal {
			covariance[i] += weight * (a[i] - b[i]) * (a[i] - b[i])
			continue
		}
		for j := range l.Dim {
			covariance[i*l.Dim+j] += weight * ((a[i] - b[i]) * (a[j] - b[j]))
		}
	}
}

// wrapStats returns values as statistics of this layout, without copying them.
func (l Layout) wrapStats(values []float64) family.SufficientStats {
	return family.SufficientStats{Layout: l, Values: values}
}

// Weight implements family.StatsLayout.
func (l Layout) Weight(values []float64) float64 { return l.At(values, 0).Weight() }

// Add implements family.StatsLayout.
func (l Layout) Add(out, a, b []float64) { copy(out, l.Pool(slices.Concat(a, b))) }

// Scale implements family.StatsLayout.
func (l Layout) Scale(out, values []float64, factor float64) {
	copy(out, values)
	l.At(out, 0).SetWeight(factor * l.Weight(values))
}

// InverseStandardErrors implements family.StatsLayout: √N/σᵢ for a mean, and √(N/2)/(σᵢσⱼ) for a covariance.
func (l Layout) InverseStandardErrors(out, values []float64) {
	// The results stay positive for an empty component or a constant column, because 0 marks a count.
	const minFactor, minResult = 1e-100, 1e-300
	stats, result := l.At(values, 0), l.At(out, 0)
	sqrtWeight := math.Sqrt(stats.Weight()) + minFactor
	inverseSDs := make([]float64, l.Dim)
	for i := range inverseSDs {
		inverseSDs[i] = minFactor
		if stats.Variance(i) > 0 {
			inverseSDs[i] = 1 / math.Sqrt(stats.Variance(i))
		}
		result.Mean()[i] = max(sqrtWeight*inverseSDs[i], minResult)
	}
	for cell := range result.Covariance() {
		i, j := cell, cell
		if !l.Diagonal {
			i, j = cell/l.Dim, cell%l.Dim
		}
		result.Covariance()[cell] = max(sqrtWeight*inverseSDs[i]*inverseSDs[j]/math.Sqrt2, minResult)
	}
}

// Pool merges all components of statistics into one, by the law of total covariance.
func (l Layout) Pool(statistics []float64) []float64 {
	weights, values := l.wrapStats(statistics).Weights(), make([]float64, l.Size())
	pooled, fractions := l.At(values, 0), family.Pseudocount(0).Proportions(weights, nil)
	pooled.SetWeight(floats.Sum(weights))
	for k, fraction := range fractions {
		floats.AddScaled(pooled.Mean(), fraction, l.At(statistics, k).Mean())
	}
	for k, fraction := range fractions {
		floats.AddScaled(pooled.Covariance(), fraction, l.At(statistics, k).Covariance())
		l.addOuterProduct(pooled.Covariance(), fraction, l.At(statistics, k).Mean(), pooled.Mean())
	}
	return values
}

// StatsOf returns the statistics that have the moments of distributions and the given weights.
func (l Layout) StatsOf(distributions []Distribution, weights []float64) []float64 {
	statistics := make([]float64, len(distributions)*l.Size())
	for k, distribution := range distributions {
		stats := l.At(statistics, k)
		stats.SetWeight(weights[k])
		copy(stats.Mean(), distribution.Mean)
		copy(stats.Covariance(), l.flattenCovariance(distribution.Covariance))
	}
	return statistics
}

// flattenCovariance returns c as a matrix or a diagonal, according to the layout. The result may share memory with c.
func (l Layout) flattenCovariance(c *linalg.Covariance) []float64 {
	if !l.Diagonal {
		return c.Matrix()
	}
	variances := make([]float64, l.Dim)
	for j := range variances {
		variances[j] = c.Variance(j)
	}
	return variances
}

// Subtract implements family.StatsLayout. If total has (N, μ, S) and subset has (n, x̄, s), then with r = n/(N−n) and
// δ = x̄ − μ the remainder has the mean μ − r·δ and the covariance S + r·(S − s) − r·(1+r)·δδᵀ.
func (l Layout) Subtract(out, total, subset []float64) {
	// The remainder keeps a positive weight. Below minAccurateFraction, cancellation leaves only rounding error in its
	// moments, so it takes those of total.
	const minFraction, minAccurateFraction = 1e-6, 1e-3
	totalStats, removed, remainder := l.At(total, 0), l.At(subset, 0), l.At(out, 0)
	removedWeight := min(removed.Weight(), totalStats.Weight()*(1-minFraction))
	copy(out, total)
	remainder.SetWeight(totalStats.Weight() - removedWeight)
	if remainder.Weight() < minAccurateFraction*totalStats.Weight() {
		return
	}
	ratio := removedWeight / max(remainder.Weight(), family.MinWeight)
	for cell, covariance := range totalStats.Covariance() {
		remainder.Covariance()[cell] += ratio * (covariance - removed.Covariance()[cell])
	}
	l.addOuterProduct(remainder.Covariance(), -ratio*(1+ratio), removed.Mean(), totalStats.Mean())
	for j, mean := range totalStats.Mean() {
		remainder.Mean()[j] -= ratio * (removed.Mean()[j] - mean)
	}
}
