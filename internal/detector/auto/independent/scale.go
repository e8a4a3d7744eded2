package independent

import (
	"math"
	"slices"
)

const (
	// maxCoordinate keeps squared distances finite.
	maxCoordinate = 1e100
	// constantCoordinate stands for any other value in a constant column, which has no scale: three times a usual range.
	constantCoordinate = 3
	// compressionScale is where asinh turns from linear to logarithmic, in mean absolute deviations.
	compressionScale = 2
	// extremeMargin, a fraction of the range, widens each side of a column, because the median may be its minimum.
	extremeMargin = 0.1
)

// columnScale maps the values of one column to coordinates that do not depend on its units. NaN stays NaN.
type columnScale struct{ median, minimum, maximum, meanDeviation float64 }

func estimateScale(values []float64) columnScale {
	sorted := slices.Sorted(slices.Values(values))
	s := columnScale{median: sorted[len(sorted)/2], minimum: sorted[0], maximum: sorted[len(sorted)-1]}
	for _, value := range sorted {
		s.meanDeviation += math.Abs(value-s.median) / float64(len(sorted))
	}
	return s
}

// standardize returns (value − median)/unit.
func (s *columnScale) standardize(value, unit float64) float64 {
	deviation := value - s.median
	switch {
	case unit > 0:
		return min(max(deviation/unit, -maxCoordinate), maxCoordinate)
	case math.Abs(deviation) > 0:
		return math.Copysign(constantCoordinate, deviation)
	}
	return deviation
}

// scaleByRange is linear. Unlike a standard deviation, the range does not magnify a boolean or a column of mostly zeros.
func (s *columnScale) scaleByRange(value float64) float64 {
	return s.standardize(value, s.maximum-s.minimum)
}

// compress is linear near the median and logarithmic far from it, which resolves the bulk of a skewed column.
func (s *columnScale) compress(value float64) float64 {
	return math.Asinh(s.standardize(value, compressionScale*s.meanDeviation))
}

// computeExtremeness returns the distance from the median, relative to that of the farthest reference on the same side.
func (s *columnScale) computeExtremeness(value float64) float64 {
	side := s.maximum - s.median
	if value < s.median {
		side = s.median - s.minimum
	}
	return math.Abs(s.standardize(value, side+extremeMargin*(s.maximum-s.minimum)))
}
