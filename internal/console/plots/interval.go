package plots

import (
	"math"
	"slices"

	"latentd/internal/numeric"
)

// interval is a closed interval.
type interval struct{ low, high float64 }

var emptySpan = interval{math.Inf(1), math.Inf(-1)}

// extend returns the interval extended to contain the finite values.
func (s interval) extend(values ...float64) interval {
	for _, value := range values {
		if (value < s.low || value > s.high) && !math.IsInf(value, 0) {
			s = interval{min(s.low, value), max(s.high, value)}
		}
	}
	return s
}

func (s interval) length() float64                      { return s.high - s.low }
func (s interval) interpolate(fraction float64) float64 { return s.low + fraction*s.length() }
func (s interval) clamp(value float64) float64          { return min(max(value, s.low), s.high) }

// normalize maps the interval to [0, 1], and clamps value to it.
func (s interval) normalize(value float64) float64 { return (s.clamp(value) - s.low) / s.length() }

// pad returns the interval with a margin. Its length neither underflows nor overflows.
func (s interval) pad() interval {
	if s.low > s.high {
		return interval{0, 1}
	}
	representable := interval{-1e300, 1e300}
	s = interval{representable.clamp(s.low), representable.clamp(s.high)}
	size := max(math.Abs(s.low), math.Abs(s.high))
	margin := max(0.04*s.length(), 1e-13*size, 1e-300)
	if s.length() == 0 {
		margin = max(0.05*size, 0.5)
	}
	return interval{s.low - margin, s.high + margin}
}

// extendToInliers widens a span to hold a column, but not so far that outliers compress the other values.
// It reports whether any value is left outside.
func (s interval) extendToInliers(column []float64) (_ interval, clipped bool) {
	inliers, all := s, s.extend(column...)
	if sample := sampleSorted(column); sample != nil {
		tail := (len(sample) + 80) / 100
		inliers = s.extend(sample[tail], sample[len(sample)-1-tail])
	}
	if inliers.length() == 0 || all.length() <= 8*inliers.length() {
		return all, false
	}
	return interval{max(all.low, inliers.interpolate(-1)), min(all.high, inliers.interpolate(2))}, true
}

// sampleSorted returns a few thousand of a column's finite values, or nil.
func sampleSorted(column []float64) (sample []float64) {
	for row := 0; row < len(column); row += 1 + len(column)/2000 {
		if value := column[row]; numeric.IsFinite(value) {
			sample = append(sample, value)
		}
	}
	slices.Sort(sample)
	return sample
}
