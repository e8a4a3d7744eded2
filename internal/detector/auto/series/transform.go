package series

import (
	"math"
	"slices"
)

// Transform converts a column's readings to values that vary about a baseline.
type Transform string

// The transforms.
const (
	None Transform = "none"
	// Log is asinh(x/parameter): logarithmic for large readings, and defined at and below 0.
	Log Transform = "log"
	// Rate is the increase per sampling interval of a counter. A large decrease is a reset, and gives no value.
	Rate       Transform = "rate"
	Difference Transform = "difference"
	// Circular is an angle whose period is the parameter.
	Circular Transform = "circular"
)

// Transforms lists every Transform.
var Transforms = []Transform{None, Log, Rate, Difference, Circular}

// maxAbsValue keeps the squares of standardized values finite.
const maxAbsValue = 1e100

// applyTransform returns the value of a reading that follows last by stepCount sampling intervals. It is NaN if unknown.
func (c *column) applyTransform(reading, last, stepCount float64) float64 {
	switch c.Transform {
	case Log:
		reading = math.Asinh(reading / c.Parameter)
	case Rate, Difference:
		if !(stepCount > 0) || (c.Transform == Rate && isCounterReset(reading, last)) {
			return math.NaN()
		}
		reading = (reading - last) / stepCount
	}
	return max(-maxAbsValue, min(reading, maxAbsValue))
}

func isCounterReset(reading, last float64) bool { return reading < last/2 && reading >= 0 }

// invertTransform is the inverse of applyTransform. An angle is not wrapped, so that a band stays in order.
func (c *column) invertTransform(value, last, stepCount float64) float64 {
	switch c.Transform {
	case Log:
		return c.Parameter * math.Sinh(value)
	case Rate, Difference:
		return last + value*max(stepCount, 0)
	}
	return value
}

// computeResidual returns value − expected, for an angle by the shorter arc.
func (c *column) computeResidual(value, expected float64) float64 {
	if c.Transform == Circular {
		return math.Remainder(value-expected, c.Parameter)
	}
	return value - expected
}

// chooseTransform sets the transform of c from its readings, unless one is set, and its parameter. It returns the reason.
func (c *column) chooseTransform(readings []float64, history *history) (reason string) {
	sorted := sortSample(readings)
	reason = `set by "transforms"`
	if c.Transform == "" {
		c.Transform, reason = detectTransform(readings, sorted, history)
	}
	switch c.Transform {
	case Log:
		c.Parameter = chooseLogUnit(sorted)
	case Circular:
		c.Parameter = findAnglePeriod(sorted)
	}
	return reason
}

func detectTransform(readings, sorted []float64, history *history) (Transform, string) {
	switch {
	case len(sorted) < minRowsForChoices:
	case isCounter(readings, history):
		return Rate, "the readings only rise, apart from resets"
	case wrapsAround(readings, sorted):
		return Circular, "the readings wrap around between the ends of an angle's range"
	case isSkewed(sorted):
		return Log, "the readings are positive and skewed to the right"
	}
	return None, ""
}

// isCounter reports whether the readings rise in many steps, and fall only in rare resets.
func isCounter(readings []float64, history *history) bool {
	const minRiseCount, minRisesPerFall = 10, 50
	var riseCount, resetCount, fallCount int
	for row := 1; row < len(readings); row++ {
		switch last, reading := readings[row-1], readings[row]; {
		case history.startsSequence(row):
		case reading > last:
			riseCount++
		case reading < last && isCounterReset(reading, last):
			resetCount++
		case reading < last:
			fallCount++
		}
	}
	return riseCount >= minRiseCount*(1+resetCount) && riseCount >= minRisesPerFall*fallCount
}

// findAnglePeriod returns 2π if the readings fit in the range of radians, and otherwise 360.
func findAnglePeriod(sorted []float64) float64 {
	if len(sorted) > 0 && sorted[len(sorted)-1]-sorted[0] <= 2*math.Pi {
		return 2 * math.Pi
	}
	return 360
}

// wrapsAround reports whether the readings span an angle's range, and their long steps are short arcs across its ends.
func wrapsAround(readings, sorted []float64) bool {
	const tolerance, shortArc = 0.05, 0.2 // as fractions of the period
	period, low, high := findAnglePeriod(sorted), sorted[0], sorted[len(sorted)-1]
	isAt := func(reading, bound float64) bool { return math.Abs(reading-bound) <= tolerance*period }
	if high-low > period || !((isAt(low, 0) && low >= 0 && isAt(high, period)) || (isAt(low, -period/2) && isAt(high, period/2))) {
		return false
	}
	var wrapCount, longStepCount int
	for row := 1; row < len(readings); row++ {
		switch step := math.Abs(readings[row]-readings[row-1]) / period; {
		case step > 1-shortArc:
			wrapCount++
		case step > 2*shortArc && step < 1-2*shortArc:
			longStepCount++
		}
	}
	return wrapCount > longStepCount && len(slices.Compact(slices.Clone(sorted))) > 2
}

// isSkewed reports whether positive readings have a much longer upper than lower tail, which the logarithm evens out.
func isSkewed(sorted []float64) bool {
	const minTailRatio, minRangeRatio = 4, 3 // the first is that of a log-normal distribution with σ = 0.85
	low, median, high := getQuantile(sorted, 0.05), getQuantile(sorted, 0.5), getQuantile(sorted, 0.95)
	return low > 0 && high-median > minTailRatio*(median-low) && high > minRangeRatio*low
}

// chooseLogUnit returns a reading below which the Log transform is nearly linear.
func chooseLogUnit(sorted []float64) float64 {
	firstPositive, _ := slices.BinarySearch(sorted, math.SmallestNonzeroFloat64)
	if firstPositive == len(sorted) {
		return 1
	}
	return getQuantile(sorted[firstPositive:], 0.05)
}
