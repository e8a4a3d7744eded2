package gaussian

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/parallel"
)

// ErrSingular reports a covariance estimate that is singular despite the variance floor.
var ErrSingular = apierror.InvalidField("variance_floor",
	"a covariance became singular, because too few distinct rows support it: increase \"variance_floor\"")

// Estimator is the M-step of Gaussians.
type Estimator struct {
	CovarianceType family.CovarianceType
	Scale          *family.RobustScale
	// Prior, unless nil, makes the estimate the posterior's mode.
	Prior *Prior
	// Variational, with a Prior, makes each covariance the inverse of the posterior's expected precision instead.
	Variational bool
	// LagColumnCount is the number of trailing columns that are lags. ParameterCount excludes their marginal distribution.
	LagColumnCount int
	// MeanRowWeight is the mean row weight if that is below 1, or 0 for the default of 1. It scales minSupportRows.
	MeanRowWeight float64
	// FixedMeans and FixedCovariances, unless nil, hold the distributions whose means or covariances are not estimated.
	FixedMeans, FixedCovariances []Distribution
}

// Layout returns the layout of the statistics that Estimate takes.
func (e *Estimator) Layout() Layout {
	return Layout{len(e.Scale.Scales), e.CovarianceType.IsDiagonal()}
}

// EstimateGaussians is the M-step subject to the covariance type and the variance floor.
func (e *Estimator) EstimateGaussians(ctx context.Context, statistics []float64) ([]Distribution, error) {
	layout := e.Layout()
	distributions := make([]Distribution, len(statistics)/layout.Size())
	for k := range distributions {
		distributions[k].Mean = e.estimateMean(layout.At(statistics, k), k)
	}
	if e.FixedCovariances != nil {
		for k := range distributions {
			distributions[k].Covariance = e.FixedCovariances[k].Covariance
		}
		return distributions, nil
	}
	groupCount := len(distributions)
	if e.CovarianceType == family.Tied {
		groupCount = 1
	}
	const overheadCycles = 10 // per statistic, in addition to the O(d) of the factorization
	return distributions, parallel.ForEachRange(ctx, groupCount, float64(layout.Size()*(overheadCycles+layout.Dim)), func(first, end int) error {
		for group := first; group < end && ctx.Err() == nil; group++ {
			from, to := parallel.ChunkRange(len(distributions), groupCount, group)
			covariance := e.Constrain(e.poolCovariance(statistics[from*layout.Size():], distributions[from:to]))
			if covariance == nil {
				return ErrSingular
			}
			for k := from; k < to; k++ {
				distributions[k].Covariance = covariance
			}
		}
		return ctx.Err()
	})
}

// estimateMean returns x̄, or with a prior (βm + Nx̄)/(β + N).
func (e *Estimator) estimateMean(stats Stats, k int) []float64 {
	if e.FixedMeans != nil {
		return e.FixedMeans[k].Mean
	}
	mean := slices.Clone(stats.Mean())
	if e.Prior != nil {
		shrinkage := e.Prior.MeanPrecision / (e.Prior.MeanPrecision + stats.Weight())
		for j := range mean {
			mean[j] += shrinkage * (e.Prior.Mean[j] - mean[j])
		}
	}
	return mean
}

// poolCovariance returns Σₖ Nₖ(Sₖ + (x̄ₖ−μₖ)(x̄ₖ−μₖ)ᵀ) / Σₖ Nₖ over distributions that share a covariance. A prior adds
// Ψ + Σₖ β(μₖ−m)(μₖ−m)ᵀ to the numerator, and its equivalent row count to the denominator.
func (e *Estimator) poolCovariance(statistics []float64, distributions []Distribution) []float64 {
	layout, totalWeight := e.Layout(), 0.0
	for k := range distributions {
		totalWeight += layout.At(statistics, k).Weight()
	}
	covariance := make([]float64, len(layout.At(statistics, 0).Covariance()))
	if e.Prior != nil {
		totalWeight += e.Prior.DegreesOfFreedom
		if !e.Variational {
			totalWeight += e.Prior.getModeOffset(len(distributions))
		}
		floats.ScaleTo(covariance, 1/totalWeight, e.Prior.Scale.Values)
	}
	if totalWeight == 0 {
		copy(covariance, layout.At(statistics, 0).Covariance())
		return covariance
	}
	for k, distribution := range distributions {
		stats := layout.At(statistics, k)
		floats.AddScaled(covariance, stats.Weight()/totalWeight, stats.Covariance())
		if e.Prior != nil || e.FixedMeans != nil {
			layout.addOuterProduct(covariance, stats.Weight()/totalWeight, stats.Mean(), distribution.Mean)
		}
		if e.Prior != nil {
			layout.addOuterProduct(covariance, e.Prior.MeanPrecision/totalWeight, distribution.Mean, e.Prior.Mean)
		}
	}
	return covariance
}

// Constrain returns the maximum-likelihood covariance of the estimator's type and above its floor, given the sample
// covariance, which it may overwrite. It returns nil if the result is singular.
func (e *Estimator) Constrain(covariance []float64) *linalg.Covariance {
	floors := e.Scale.Floors
	if e.CovarianceType == family.Spherical {
		if slices.Min(covariance) != slices.Max(covariance) {
			covariance = slices.Repeat([]float64{floats.Sum(covariance) / float64(len(covariance))}, len(covariance))
		}
		floors = e.Scale.SphericalFloors
	}
	return linalg.NewFlooredCovariance(covariance, len(e.Scale.Scales), e.CovarianceType.IsDiagonal(), floors)
}

// ProjectInit projects initial distributions onto the estimator's covariance type and variance floor.
func (e *Estimator) ProjectInit(ctx context.Context, distributions []Distribution) ([]Distribution, error) {
	weights := make([]float64, len(distributions))
	for k, distribution := range distributions {
		if k == 0 || e.CovarianceType != family.Tied || !slices.Equal(distribution.Values, distributions[0].Values) { // pooling equal matrices would add rounding error
			weights[k] = 1
		}
	}
	return (&Estimator{CovarianceType: e.CovarianceType, Scale: e.Scale}).EstimateGaussians(ctx, e.Layout().StatsOf(distributions, weights))
}

// Estimate implements family.Estimator.
func (e *Estimator) Estimate(ctx context.Context, stats family.SufficientStats) (family.Components, error) {
	distributions, err := e.EstimateGaussians(ctx, stats.Values)
	if err != nil {
		return nil, err
	}
	return NewComponents(distributions, nil), nil
}

// LogPrior implements family.Estimator.
func (e *Estimator) LogPrior(components family.Components) float64 {
	if e.Prior == nil {
		return 0
	}
	return e.Prior.LogDensity(components.(*Components).Distributions)
}

// StatsLayout implements family.Estimator.
func (e *Estimator) StatsLayout() family.StatsLayout { return e.Layout() }

// SubtractFold implements family.FoldSubtracter. A well-supported component that lies mostly in the fold, as when rows
// are sorted by regime, keeps its moments and half of its weight. Without it, the fold's rows would score as outliers,
// and the calibration would miss every anomaly that is less extreme.
func (e *Estimator) SubtractFold(total, fold family.SufficientStats) family.SufficientStats {
	const minSurplusRows = 10 // beyond the dimension, for a component to count as well supported
	layout := e.Layout()
	removed := fold.Partition(fold.Count())
	for k, component := range total.Partition(total.Count()) {
		weight := layout.Weight(removed[k].Values)
		if weight > layout.Weight(component.Values)/2 && weight > float64(minSurplusRows+layout.Dim) {
			removed[k] = component.Scale(0.5)
		}
	}
	return total.Subtract(family.Concat(removed...))
}

// ParameterCount implements family.Estimator.
func (e *Estimator) ParameterCount(components family.Components) int {
	dim := len(e.Scale.Scales)
	count := components.Count()
	return count*(dim-e.LagColumnCount) +
		e.CovarianceType.ParameterCount(count, dim) - e.CovarianceType.LagParameterCount(count, e.LagColumnCount)
}
