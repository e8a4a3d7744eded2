package series

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/detector"
	"latentd/internal/detector/incident"
)

// attribute appends the contribution of each column that has a residual: its squared residual, plus its
// contribution to the main view, which covers an anomaly within its usual range.
func (s *scorer) attribute(columns []incident.Column, row int) []incident.Column {
	index := s.mainView
	if s.Views[index].Smoothing != nil {
		index--
	}
	contributions := s.computeContributions(index, s.missing)
	if s.Views[index].factored != nil {
		// A faulty column makes those that correlate with it look wrong too, so they are assessed without it.
		main := floats.MaxIdx(contributions)
		mainContribution := contributions[main]
		contributions = s.computeContributions(index, slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(s.missing), main)))))
		contributions[main] = mainContribution
	}
	for j, contribution := range contributions {
		if !math.IsNaN(s.residuals[j]) {
			columns = append(columns, incident.Column{Index: j, Contribution: contribution, Value: s.data.Values[j][row], Expected: s.computeReading(j, row, 0)})
		}
	}
	return columns
}

// computeContributions returns the contribution of each column under a view, with the columns in missing marginalized.
func (s *scorer) computeContributions(viewIndex int, missing []int) []float64 {
	const jointViewWeight = 0.1 // a broken correlation does not say which column is at fault
	v, contributions, viewWeight := &s.Views[viewIndex], make([]float64, len(s.Baselines)), 1.0
	if v.factored != nil {
		viewWeight = jointViewWeight
	}
	v.attribute(contributions, s.features[v.Feature], missing, s.getWorkspace(viewIndex, missing))
	for j := range contributions {
		z := math.Abs(s.features[residualFeature][j])
		if len(s.Baselines[j].Seasons) == 0 { // the scale of the range feature allows for a column's usual spikes
			z = min(z, math.Abs(s.features[rangeFeature][j]))
		}
		if !v.includesRow(s.features[residualFeature][j]) {
			contributions[j] = 0
		}
		contributions[j] = z*z + viewWeight*contributions[j]
	}
	return contributions
}

// computeReading returns the reading of a column in the present row whose residual would be z times its scale.
func (s *scorer) computeReading(column, row int, z float64) float64 {
	c, expected := &s.Baselines[column], s.expected[column]
	if c.Transform == Circular && !math.IsNaN(s.residuals[column]) { // on the same turn as the reading
		expected = s.data.Values[column][row] - s.residuals[column]
	}
	return c.invertTransform(expected+z*s.state.columns[column].scale, s.previousReadings[column], s.stepCounts[column])
}

// bandQuantile is the lower tail probability of column.Quantiles.
const bandQuantile = 0.005

// writeBand sets a row of band. ratio scales the quantiles of the residuals to the band's probability.
func (s *scorer) writeBand(band *detector.Band, row int, ratio float64) {
	for j := range s.Baselines {
		quantiles := s.Baselines[j].Quantiles
		band.Expected[j][row] = s.computeReading(j, row, 0)
		band.Lower[j][row], band.Upper[j][row] = s.computeReading(j, row, ratio*quantiles[0]), s.computeReading(j, row, ratio*quantiles[1])
	}
}

// includesRow reports whether a row with the standardized residual z is part of the deviation that v measures. A moving
// average stays high for some rows after a fault, whose own residuals are noise of either sign.
func (v *view) includesRow(z float64) bool {
	const minVolatileZ = 2.5
	switch {
	case v.Feature == fastMeanFeature || v.Feature == slowMeanFeature:
		return z*float64(v.Sign) >= 0
	case v.Feature == volatilityFeature && v.Sign > 0:
		return math.Abs(z) >= minVolatileZ
	}
	return true
}
