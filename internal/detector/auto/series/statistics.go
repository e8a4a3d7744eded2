package series

import (
	"math"
	"slices"
)

// sortSample returns an evenly spaced sample of the values that are not NaN, sorted.
func sortSample(values []float64) []float64 {
	const maxSampleSize, goldenRatio = 2048, math.Phi - 1
	sample := make([]float64, 0, min(len(values), maxSampleSize))
	for i := range cap(sample) {
		index := i
		if len(values) > maxSampleSize { // a low-discrepancy sequence, which no period can alias with
			_, fraction := math.Modf(float64(i) * goldenRatio)
			index = int(fraction * float64(len(values)))
		}
		if !math.IsNaN(values[index]) {
			sample = append(sample, values[index])
		}
	}
	slices.Sort(sample)
	return sample
}

// getQuantile returns the nearest order statistic of sorted, or 0 if it is empty.
func getQuantile(sorted []float64, probability float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[int(probability*float64(len(sorted)-1)+0.5)]
}

// grossOutlierZ is the number of standard deviations beyond which a training value is not part of the normal variation.
const grossOutlierZ = 6

// estimateMoments returns the mean and the standard deviation of the values within limit standard deviations, by iterated
// sigma clipping. If nearly all values are equal, the others are not outliers.
func estimateMoments(values []float64, limit float64) (mean, sd float64) {
	const bulkFraction, bulkWidth, iterationCount = 0.9, 3.29, 3 // the central 90% of a Gaussian spans 3.29 sd
	sorted := sortSample(values)
	mean = getQuantile(sorted, 0.5)
	sd = (getQuantile(sorted, (1+bulkFraction)/2) - getQuantile(sorted, (1-bulkFraction)/2)) / bulkWidth
	if sd == 0 {
		sd = math.Inf(1)
	}
	for range iterationCount {
		var count, sum, sumOfSquares float64
		for _, value := range values {
			deviation := value - mean
			if math.Abs(deviation) <= limit*sd {
				count, sum, sumOfSquares = count+1, sum+deviation, sumOfSquares+deviation*deviation
			}
		}
		if count == 0 {
			return mean, 0
		}
		mean, sd = mean+sum/count, math.Sqrt(max(0, sumOfSquares-sum*sum/count)/count)
	}
	return mean, sd
}

// findResolution returns the smallest difference between two of the sorted values, or 0 if they are all equal.
func findResolution(sorted []float64) (resolution float64) {
	for i := 1; i < len(sorted); i++ {
		step := sorted[i] - sorted[i-1]
		if step > 0 && (resolution == 0 || step < resolution) {
			resolution = step
		}
	}
	return resolution
}

// clip limits value to [−limit, limit]. NaN stays NaN.
func clip(value, limit float64) float64 {
	switch {
	case value > limit:
		return limit
	case value < -limit:
		return -limit
	}
	return value
}

// computeGain returns the weight of a new value in an exponential moving average with the given half-life.
func computeGain(halfLife float64) float64 { return -math.Expm1(-math.Ln2 / halfLife) }

// computeAverageSD returns the standard deviation of an exponential moving average of independent standard values.
func computeAverageSD(gain float64) float64 { return math.Sqrt(gain / (2 - gain)) }

// estimateAutocorrelation returns the autocorrelation at lag 1 of values about 0, with spikes clipped and NaN skipped.
func estimateAutocorrelation(values []float64, scale float64) float64 {
	var product, square float64
	for i := 1; i < len(values); i++ {
		previous, current := clip(values[i-1]/scale, spikeZ), clip(values[i]/scale, spikeZ)
		if !math.IsNaN(previous + current) {
			product, square = product+previous*current, square+previous*previous
		}
	}
	return clip(product/max(square, 1), 1)
}

// approximateLog returns the logarithm of a positive normal number to within 0.006. It is continuous and increasing, and
// several times as fast as math.Log: log₂(1 + m) ≈ m + c·m·(1 − m) for the mantissa m.
func approximateLog(x float64) float64 {
	const mantissaBits, exponentBias, curvature = 52, 1023, 0.3466
	bits := math.Float64bits(x)
	mantissa := float64(int64(bits&(1<<mantissaBits-1))) / (1 << mantissaBits)
	return math.Ln2 * (float64(int64(bits>>mantissaBits)-exponentBias) + mantissa + curvature*mantissa*(1-mantissa))
}
