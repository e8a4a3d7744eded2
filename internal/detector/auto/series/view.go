package series

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/linalg"
)

// view is one statistic of a feature across the columns: the sum of the squares of its positive or of its negative
// values or, if Sign is 0, its squared Mahalanobis distance. Its distance is the statistic's square root less Origin.
type view struct {
	// Feature is negative for the combination of all views, whose statistic and distance are their combined surprisal.
	Feature int     `json:"feature"`
	Sign    int     `json:"sign"`
	Origin  float64 `json:"origin"`
	// Weight multiplies the view's surprisal in the combination.
	Weight float64 `json:"weight"`
	// Covariance is row-major. If it is nil, the columns are taken as uncorrelated.
	Covariance []float64 `json:"covariance,omitzero"`
	// Smoothing is nil unless the distance is the moving average of that of the previous view.
	Smoothing *smoothing `json:"smoothing,omitzero"`

	factored *linalg.Covariance
}

// combinedView describes the combination of the views.
var combinedView = view{Feature: -1}

func (v *view) isCombined() bool { return v.Feature < 0 }

func (v *view) computeStatistic(distance float64) float64 {
	if v.isCombined() {
		return distance
	}
	return (distance + v.Origin) * (distance + v.Origin)
}

// invertStatistic returns the distance of a statistic.
func (v *view) invertStatistic(statistic float64) float64 {
	if v.isCombined() {
		return statistic
	}
	return math.Sqrt(statistic) - v.Origin
}

// convertToDistance adds the expected part of missingCount columns to a statistic, and returns its distance.
func (v *view) convertToDistance(statistic float64, missingCount int) float64 {
	expected := 1 - math.Abs(float64(v.Sign))/2
	return max(0, math.Sqrt(min(statistic, maxStatistic)+expected*float64(missingCount))-v.Origin)
}

// maxStatistic keeps scores finite.
const maxStatistic = 1e300

// getMemory returns the number of consecutive rows that count as one independent value of the view.
func (v *view) getMemory() float64 {
	const combinedMemory = 3
	switch {
	case v.isCombined():
		return combinedMemory
	case v.Smoothing != nil:
		return smoothingHalfLife
	case v.Feature == fastMeanFeature || v.Feature == volatilityFeature:
		return fastHalfLife
	case v.Feature == slowMeanFeature:
		return slowHalfLife
	}
	return 1
}

// viewWorkspace holds the buffers of one view.
type viewWorkspace struct {
	conditional       linalg.Conditional
	completed, origin []float64
}

// measure returns the statistic of values, one for each column. missing lists the columns whose value is 0 for want of one.
func (v *view) measure(values []float64, missing []int, workspace *viewWorkspace) (statistic float64) {
	if v.factored == nil {
		sign := float64(v.Sign)
		for _, value := range values {
			if value*sign >= 0 {
				statistic += value * value
			}
		}
		return statistic
	}
	values, dim := v.completeValues(values, missing, workspace), len(values)
	for i := range dim {
		whitened := floats.Dot(v.factored.InverseCholesky[i*dim:i*dim+i+1], values[:i+1])
		statistic += whitened * whitened
	}
	return statistic
}

// completeValues returns values with the missing ones at their conditional means, where they add nothing to the distance.
func (v *view) completeValues(values []float64, missing []int, w *viewWorkspace) []float64 {
	if len(missing) == 0 || len(missing) == len(values) {
		return values
	}
	if w.origin == nil {
		w.origin = make([]float64, len(values))
	}
	w.completed = append(w.completed[:0], values...)
	w.conditional.Set(v.factored, missing)
	for i, mean := range w.conditional.Mean(values, w.origin) {
		w.completed[missing[i]] = mean
	}
	return w.completed
}

// attribute sets each of contributions to the decrease of the statistic if that column alone were marginalized.
func (v *view) attribute(contributions, values []float64, missing []int, workspace *viewWorkspace) {
	if v.factored == nil {
		for j, value := range values {
			contributions[j] = 0
			if value*float64(v.Sign) >= 0 {
				contributions[j] = value * value
			}
		}
		return
	}
	// With the precision P = L⁻ᵀL⁻¹, the decrease is (Px)ⱼ²/Pⱼⱼ.
	values, dim := v.completeValues(values, missing, workspace), len(values)
	diagonal := make([]float64, dim)
	clear(contributions)
	for i := range dim {
		row := v.factored.InverseCholesky[i*dim : i*dim+i+1]
		whitened := floats.Dot(row, values[:i+1])
		for j, entry := range row {
			contributions[j] += entry * whitened
			diagonal[j] += entry * entry
		}
	}
	for j := range contributions {
		contributions[j] *= contributions[j] / diagonal[j]
	}
}
