package gaussian

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Split implements family.Estimator. It samples a direction, and rotates it towards the principal axis by a random
// number of power iterations. The results have the moments of the two halves of a Gaussian that is cut through its mean.
func (e *Estimator) Split(component, allStats family.SufficientStats, random *rand.Rand) (a, b family.SufficientStats) {
	layout := e.Layout()
	a, b = component.Scale(0.5), component.Scale(0.5)
	parent, origin, shift := layout.At(component.Values, 0), make([]float64, layout.Dim), make([]float64, layout.Dim)
	if covariance := e.Constrain(slices.Clone(parent.Covariance())); covariance != nil {
		covariance.SampleCentered(random, shift)
		scales := e.computeWithinScales(allStats.Values)
		for range random.IntN(2 * layout.Dim) {
			shift = covariance.PowerIteration(shift, scales)
		}
		length := math.Sqrt(covariance.SquaredMahalanobis(shift, origin))
		if length > 0 {
			floats.Scale(math.Sqrt(2/math.Pi)/length, shift)
		}
	}
	for i, half := range []Stats{layout.At(a.Values, 0), layout.At(b.Values, 0)} {
		floats.AddScaled(half.Mean(), float64(2*i-1), shift)
		layout.addOuterProduct(half.Covariance(), -1, shift, origin)
	}
	return a, b
}

// computeWithinScales returns each column's average within-component standard deviation, capped at its robust scale.
func (e *Estimator) computeWithinScales(statistics []float64) []float64 {
	const minRelativeVariance = 1e-6 // keeps each scale positive
	layout := e.Layout()
	count, scales := len(statistics)/layout.Size(), make([]float64, layout.Dim)
	for j, scale := range e.Scale.Scales {
		variance := minRelativeVariance * scale * scale
		for k := range count {
			variance += min(layout.At(statistics, k).Variance(j), scale*scale) / float64(count)
		}
		scales[j] = math.Sqrt(variance)
	}
	return scales
}

// AppendMerged implements family.MomentMatcher.
func (e *Estimator) AppendMerged(components family.Components, weights []float64, pairs [][]int) (family.Components, error) {
	layout, distributions := e.Layout(), slices.Clone(components.(*Components).Distributions)
	for _, pair := range pairs {
		pooled := layout.At(layout.Pool(layout.StatsOf(numeric.Gather(distributions, pair), numeric.Gather(weights, pair))), 0)
		merged := Distribution{Mean: pooled.Mean(), Covariance: distributions[pair[0]].Covariance}
		if e.CovarianceType != family.Tied {
			merged.Covariance = e.Constrain(pooled.Covariance())
		}
		if merged.Covariance == nil {
			return nil, ErrSingular
		}
		distributions = append(distributions, merged)
	}
	return NewComponents(distributions, nil), nil
}
