package family

import (
	"math"
	"slices"
)

// gridTolerance is the maximum distance of a value from its grid point, in steps. It allows for values that were
// printed with few digits or stored as float32.
const gridTolerance = 2e-3

// findQuantizationStep returns the largest step ≥ minStep of a grid that contains all of column, or 0. It fits a grid
// to sample, checks every row, and repeats with the first row that is off the grid added to the sample.
func findQuantizationStep(column, sample []float64, minStep float64) float64 {
	sample = slices.Clone(sample)
	const maxAttempts = 20 // bounds the passes over column
	for range maxAttempts {
		slices.Sort(sample)
		sample = slices.CompactFunc(sample, func(a, b float64) bool { return math.Abs(a-b) <= relativeRoundingError*math.Abs(a) })
		g, ok := fitGrid(sample, minStep)
		if !ok {
			return 0
		}
		offGridRow := slices.IndexFunc(column, g.isOffGrid)
		if offGridRow < 0 {
			return g.step
		}
		sample = append(sample, column[offGridRow])
	}
	return 0
}

// grid is the points origin + n·step, where step was measured over span steps. If step is 0, it is only the origin.
type grid struct{ origin, step, span float64 }

// isOffGrid reports whether x is not a grid point. The tolerance grows beyond the span, as the error in step accumulates.
func (g grid) isOffGrid(x float64) bool {
	if g.step == 0 {
		return math.Abs(x-g.origin) > relativeRoundingError*math.Abs(x)
	}
	n := (x - g.origin) / g.step
	return math.Abs(n-math.RoundToEven(n))*g.span > gridTolerance*(g.span+math.Abs(n))
}

// fitGrid finds a grid through sorted distinct values. It tries as the step their minimum spacing divided by 1, 2, 3, ….
func fitGrid(values []float64, minStep float64) (grid, bool) {
	if len(values) == 1 {
		return grid{origin: values[0]}, true
	}
	minSpacing, originIndex := math.Inf(1), 0
	for i := range values[1:] {
		if values[i+1]-values[i] < minSpacing {
			minSpacing, originIndex = values[i+1]-values[i], i
		}
	}
	const maxDivisor = 1000 // a finer grid is indistinguishable from continuous values
	for divisor := 1.0; minSpacing/divisor >= minStep && divisor <= maxDivisor; divisor++ {
		g := grid{values[originIndex], minSpacing / divisor, divisor}
		if g.extendToValues(values, originIndex) {
			return g, true
		}
	}
	return grid{}, false
}

// extendToValues refines the step from values, in order of distance from values[originIndex], and reports whether all
// are on the grid.
func (g *grid) extendToValues(values []float64, originIndex int) bool {
	// Terminates: each iteration consumes one of values.
	for left, right := originIndex-1, originIndex+1; left >= 0 || right < len(values); {
		var x float64
		if right == len(values) || (left >= 0 && g.origin-values[left] < values[right]-g.origin) {
			x, left = values[left], left-1
		} else {
			x, right = values[right], right+1
		}
		if g.isOffGrid(x) {
			return false
		}
		// Far beyond the span, the step count n is uncertain and must not refine the step.
		n := math.Round(math.Abs(x-g.origin) / g.step)
		if n > g.span && n*gridTolerance < g.span/4 {
			g.step, g.span = math.Abs(x-g.origin)/n, n
		}
	}
	return true
}
