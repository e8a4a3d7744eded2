package series

import (
	"math"

	"latentd/internal/numeric"
)

// fitFeatures estimates the parameters of the features, and computes them for the recent rows.
func (f *columnFit) fitFeatures() {
	const passCount = 2 // the features depend on each other's scales, which the first pass estimates
	residuals, _ := f.computeResiduals()
	for i := range residuals {
		residuals[i] = f.standardize(&f.state, residuals[i])
	}
	sorted := sortSample(residuals)
	f.Autocorrelation = estimateAutocorrelation(residuals, 1)
	f.Quantiles = [...]float64{min(-1, getQuantile(sorted, bandQuantile)), max(1, getQuantile(sorted, 1-bandQuantile))}
	f.features = numeric.NewColumns(featureCount, len(residuals))
	for feature := range featureCount {
		f.Scales[feature], f.Weights[feature] = 1, 1
	}
	for range passCount {
		f.computeFeatures()
		for feature := range featureCount {
			f.estimateScale(feature)
		}
	}
	f.chooseWeights()
	f.computeFeatures()
}

func (f *columnFit) computeFeatures() {
	for _, values := range f.features {
		for i := range values {
			values[i] = math.NaN()
		}
	}
	f.runLevel(func(index int, value, stepCount float64) float64 {
		var result features
		residual := f.observe(&f.state, &result, value, f.seasonal[index], stepCount)
		for feature, value := range result {
			f.features[feature][index] = value
		}
		return residual
	})
}

// estimateScale updates the center and the scale of a feature from its standardized values. Only the volatility is centered.
func (f *columnFit) estimateScale(feature int) {
	const rangeOutlierZ = 100 // the range feature counts all but gross errors as ordinary variation
	limit := f.outlierLimit
	if feature == rangeFeature {
		limit = max(limit, rangeOutlierZ)
	}
	mean, sd := estimateMoments(f.features[feature], limit)
	mean, sd = mean*f.Scales[feature]+f.Centers[feature], sd*f.Scales[feature]
	if feature != volatilityFeature {
		mean, sd = 0, math.Hypot(mean, sd)
	}
	f.Centers[feature], f.Scales[feature] = clip(mean, maxFactor), min(max(sd, f.getMinScale(feature)), maxFactor)
}

// getMinScale returns the standard deviation of a feature if the innovations were independent Gaussians.
func (f *columnFit) getMinScale(feature int) float64 {
	const minInnovationScale, absoluteGaussianSD = 0.02, 0.6
	switch feature {
	case innovationFeature:
		return max(minInnovationScale, min(1, f.MinScale/f.state.scale))
	case fastMeanFeature:
		return computeAverageSD(fastGain)
	case slowMeanFeature:
		return computeAverageSD(slowGain)
	case volatilityFeature:
		return absoluteGaussianSD * f.Scales[innovationFeature] * computeAverageSD(fastGain)
	}
	return 1
}

// chooseWeights discounts the moving averages, whose future range a history understates: the more so the slower they
// are, the more they already vary beyond independent noise, and if the column drifts.
func (f *columnFit) chooseWeights() {
	const fastWeight, slowWeight, driftingMeanWeight, driftingVolatilityWeight = 0.9, 0.6, 0.25, 0.67
	f.Weights[fastMeanFeature] = fastWeight * math.Sqrt(f.getMinScale(fastMeanFeature)/f.Scales[fastMeanFeature])
	f.Weights[slowMeanFeature] = slowWeight * math.Sqrt(f.getMinScale(slowMeanFeature)/f.Scales[slowMeanFeature])
	if f.Drift != nil {
		f.Weights[fastMeanFeature] *= driftingMeanWeight
		f.Weights[slowMeanFeature] *= driftingMeanWeight
		f.Weights[volatilityFeature] = driftingVolatilityWeight
	}
}
