package validation

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// proportion is a weighted count of rows among a total.
type proportion struct {
	count, total float64
	rowCount     int
}

// countWhere returns the proportion of the observed values that satisfy predicate. weights may be nil.
func countWhere(values, weights []float64, predicate func(float64) bool) (p proportion) {
	for row, value := range values {
		weight := 1.0
		if weights != nil {
			weight = weights[row]
		}
		if math.IsNaN(value) || weight == 0 {
			continue
		}
		p.total += weight
		p.rowCount++
		if predicate(value) {
			p.count += weight
		}
	}
	return p
}

// isExcessive reports whether p is significantly above maxRate, when each run of window rows is one independent trial.
// It uses P(Binomial(n, r) ≥ k) = I_r(k, n − k + 1), which extends to fractional counts.
func (p proportion) isExcessive(window int) bool {
	if p.count == 0 {
		return false
	}
	trials := max(1, float64(p.rowCount)/float64(window))
	successes := trials * p.count / p.total
	return distuv.Beta{Alpha: successes, Beta: trials - successes + 1}.CDF(maxRate) < significanceLevel
}

func (p proportion) getFraction() float64 { return p.count / p.total }
