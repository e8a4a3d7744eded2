package series

import "math"

// The features of a column, all of which derive from its standardized residual z.
const (
	residualFeature = iota
	// innovationFeature is z less its autoregressive prediction.
	innovationFeature
	// The means are exponential moving averages of z, and the volatility is that of |innovation|.
	fastMeanFeature
	slowMeanFeature
	volatilityFeature
	// rangeFeature is the distance from the level without the seasons and the Log transform.
	rangeFeature
	featureCount
)

type features = [featureCount]float64

// The half-lives of the moving averages in rows. The volatility has the fast one.
const fastHalfLife, slowHalfLife = 6, 20

var fastGain, slowGain = computeGain(fastHalfLife), computeGain(slowHalfLife)

// spikeZ bounds the values that enter a moving average, so that one spike has no lasting effect.
const spikeZ = 4

// observe advances s to a value, from which seasonal has been subtracted. It sets result, and returns the residual.
func (c *column) observe(s *columnState, result *features, value, seasonal, stepCount float64) (residual float64) {
	if isGap(stepCount) {
		c.resetFeatures(s)
	}
	residual = c.advanceLevel(s, value, stepCount)
	z := c.standardize(s, residual)
	innovation := c.updateAverages(s, z)
	distance := z + seasonal/s.scale
	if c.Transform == Log {
		const maxExponent = 100
		distance = math.Expm1(min(distance*s.scale, maxExponent)) / s.scale
	}
	for f, feature := range (features{z, innovation, s.fastMean, s.slowMean, s.volatility, distance}) {
		result[f] = clip((feature-c.Centers[f])/c.Scales[f]*c.Weights[f], maxAbsValue)
	}
	return residual
}

// updateAverages adds z to the moving averages of s, and returns its innovation.
func (c *column) updateAverages(s *columnState, z float64) float64 {
	// After an outlier, the series may continue from it (a step) or from where it was (a spike). Neither is a second anomaly.
	innovation := z - c.Autocorrelation*s.previous
	alternative := z - c.Autocorrelation*s.previousInlier
	if math.Abs(alternative) < math.Abs(innovation) {
		innovation = alternative
	}
	s.previous, s.previousInlier = z, z
	innovationLimit := spikeZ * c.Scales[innovationFeature]
	if math.Abs(innovation) > innovationLimit {
		s.previousInlier = z - innovation
	}
	const fastTolerance, slowTolerance = 2.5, 1.5 // in standard deviations of the faster feature
	clipped := clip(z, spikeZ)
	s.fastMean = limitByFaster(s.fastMean+fastGain*(clipped-s.fastMean), z, fastTolerance)
	s.slowMean = limitByFaster(s.slowMean+slowGain*(clipped-s.slowMean), s.fastMean, slowTolerance*c.Scales[fastMeanFeature])
	s.volatility += fastGain * (math.Abs(clip(innovation, innovationLimit)) - s.volatility)
	return innovation
}

// limitByFaster moves average toward 0 until it is within tolerance of a faster average, so that it recovers as quickly.
func limitByFaster(average, faster, tolerance float64) float64 {
	switch {
	case average > 0 && average > faster+tolerance:
		return max(0, faster+tolerance)
	case average < 0 && average < faster-tolerance:
		return min(0, faster-tolerance)
	}
	return average
}

// resetFeatures gives s the features of a stream at its baseline.
func (c *column) resetFeatures(s *columnState) {
	s.previous, s.previousInlier, s.fastMean, s.slowMean, s.volatility = 0, 0, 0, 0, c.Centers[volatilityFeature]
}
