package studentt

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// estimator is the M-step of t-distributions.
type estimator struct{ gaussians *gaussian.Estimator }

func (e *estimator) getLayout() family.PrefixedLayout { return newLayout(e.gaussians.Layout()) }

func (e *estimator) StatsLayout() family.StatsLayout { return e.getLayout() }

// Initialize starts from a k-means partition without the most distant rows, because k-means gives outliers their own
// clusters. The tails are heavy enough to discount those rows from the first E-step on.
func (e *estimator) Initialize(ctx context.Context, blocks *family.Blocks, count int, random *rand.Rand) (family.SufficientStats, error) {
	const initialDegreesOfFreedom = 10
	const minTrimmedFraction, trimmedFractionRange = 0.05, 0.15 // random, so that restarts differ
	trimmed, err := e.trimRows(ctx, blocks, minTrimmedFraction+trimmedFractionRange*random.Float64())
	if err != nil {
		return family.SufficientStats{}, err
	}
	inner, err := e.gaussians.Initialize(ctx, trimmed, count, random)
	if err != nil {
		return inner, err
	}
	inner = inner.Scale(blocks.TotalWeight / trimmed.TotalWeight)
	headers := make([]float64, headerSize*count)
	for k, weight := range inner.Weights() {
		setHeader(headers[headerSize*k:], weight, initialDegreesOfFreedom)
	}
	return e.getLayout().Combine(headers, inner), nil
}

// trimRows returns blocks without about the given fraction of rows: those farthest from the median, in robust scales.
func (e *estimator) trimRows(ctx context.Context, blocks *family.Blocks, fraction float64) (*family.Blocks, error) {
	scale, distances := e.gaussians.Scale, make([]float64, blocks.RowCount())
	for j, center := range scale.Centers {
		for row, x := range blocks.Data.Column(j) {
			if !math.IsNaN(x) {
				distances[row] += math.Abs(x-center) / scale.Scales[j]
			}
		}
	}
	threshold := numeric.ApproximateQuantile(distances, 1-fraction)
	return blocks.Select(ctx, slices.DeleteFunc(numeric.Range(len(distances)), func(row int) bool { return distances[row] > threshold }), nil)
}

// Estimate takes a step of parameter-expanded EM (Liu, Rubin and Wu, 1998), which also estimates the mean α = U/N of u
// and divides Σ by it. That step is monotone only if Σ can be rescaled freely, so a scale matrix that is tied or at
// its floor takes the plain EM step, which has α = 1.
func (e *estimator) Estimate(ctx context.Context, stats family.SufficientStats) (family.Components, error) {
	headers, inner := e.getLayout().Separate(stats)
	layout, count := e.gaussians.Layout(), inner.Count()
	meanPrecisions := slices.Repeat([]float64{1}, count)
	for k := range count {
		weight, component := headers[headerSize*k+weightIndex], layout.At(inner.Values, k)
		if weight > 0 && component.Weight() > 0 {
			meanPrecisions[k] = component.Weight() / weight
		}
		component.SetWeight(weight)
	}
	distributions, err := e.gaussians.EstimateGaussians(ctx, inner.Values)
	if err != nil {
		return nil, err
	}
	degreesOfFreedom, isRescaled := make([]float64, count), false
	for k, alpha := range meanPrecisions {
		header := headers[headerSize*k:]
		logGap := header[dispersionIndex] / header[weightIndex]
		if e.gaussians.CovarianceType == family.Tied || distributions[k].Floored != nil {
			floats.Scale(alpha, layout.At(inner.Values, k).Covariance())
			isRescaled = true
		} else {
			logGap -= alpha - math.Log(alpha) - 1
		}
		degreesOfFreedom[k] = solveDegreesOfFreedom(logGap)
	}
	if isRescaled {
		distributions, err = e.gaussians.EstimateGaussians(ctx, inner.Values)
	}
	if err != nil {
		return nil, err
	}
	return NewComponents(gaussian.NewComponents(distributions, nil), degreesOfFreedom), nil
}

// solveDegreesOfFreedom returns the ν in the allowed range that is nearest to solving computeLogGap(ν) = logGap. The
// reciprocal of that function is nearly ν − 1/3, so each fixed-point iteration gains over a digit.
func solveDegreesOfFreedom(logGap float64) float64 {
	const iterationCount = 12
	if !(logGap > 0) {
		return maxDegreesOfFreedom
	}
	nu := float64(minDegreesOfFreedom)
	for range iterationCount {
		nu = min(max(nu+1/logGap-1/computeLogGap(nu), minDegreesOfFreedom), maxDegreesOfFreedom)
	}
	return nu
}

func (*estimator) LogPrior(family.Components) float64 { return 0 }

func (e *estimator) ParameterCount(components family.Components) int {
	return components.Count() + e.gaussians.ParameterCount(components.(*Components).Gaussians)
}

func (e *estimator) Split(component, allStats family.SufficientStats, random *rand.Rand) (a, b family.SufficientStats) {
	layout := e.getLayout()
	header, inner := layout.Separate(component)
	_, allInner := layout.Separate(allStats)
	a, b = e.gaussians.Split(inner, allInner, random)
	floats.Scale(0.5, header)
	return layout.Combine(header, a), layout.Combine(header, b)
}

func (e *estimator) SubtractFold(total, fold family.SufficientStats) family.SufficientStats {
	return e.getLayout().SubtractFold(e.gaussians, total, fold)
}

func (e *estimator) DegeneracyPenalties(components family.Components, stats family.SufficientStats) []float64 {
	_, inner := e.getLayout().Separate(stats)
	for k, weight := range stats.Weights() {
		e.gaussians.Layout().At(inner.Values, k).SetWeight(weight)
	}
	return e.gaussians.DegeneracyPenalties(components.(*Components).Gaussians, inner)
}

func (e *estimator) Notes(components family.Components, data *dataset.Data, formatName func(int) string) []string {
	if formatName == nil {
		formatName = func(int) string { return "the t-distribution" }
	}
	return e.gaussians.Notes(components.(*Components).Gaussians, data, formatName)
}
