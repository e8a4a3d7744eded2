package series

import (
	"fmt"
	"math"
	"slices"

	"latentd/internal/models"
)

// maxWhitenedColumns bounds the columns of a view with a covariance, whose cost and size are quadratic in them.
const maxWhitenedColumns = 128

// getRelativeWidth returns the factor by which the model has more columns than a narrow table, and at least 1.
func (m *Model) getRelativeWidth() float64 {
	const narrowColumnCount, maxWidth = 8, 8
	return max(1, min(float64(len(m.Baselines))/narrowColumnCount, maxWidth))
}

// chooseViews sets m.Views, without their parameters.
func (m *Model) chooseViews() {
	// In a wide table some column always has a spike, so every view counts for less than the smoothed joint one.
	const signedExponent, slowMeanExponent, jointExponent = -1.3, -0.8, -1
	jointWeight := math.Pow(m.getRelativeWidth(), jointExponent)
	signedFeatures := []int{residualFeature, fastMeanFeature, slowMeanFeature, volatilityFeature}
	hasDistinctRange := slices.ContainsFunc(m.Baselines, func(c column) bool { return len(c.Seasons) > 0 || c.Transform == Log })
	if hasDistinctRange {
		signedFeatures = append(signedFeatures, rangeFeature)
	}
	for _, feature := range signedFeatures {
		signedWeight := math.Pow(m.getRelativeWidth(), signedExponent)
		if feature == slowMeanFeature {
			signedWeight = math.Pow(m.getRelativeWidth(), slowMeanExponent)
		}
		m.Views = append(m.Views, view{Feature: feature, Sign: 1, Weight: signedWeight}, view{Feature: feature, Sign: -1, Weight: signedWeight})
	}
	m.Views = append(m.Views, view{Feature: innovationFeature, Weight: jointWeight})
	if len(m.Baselines) > 1 {
		m.Views = append(m.Views, view{Feature: residualFeature, Weight: jointWeight}, view{Feature: rangeFeature, Weight: jointWeight},
			view{Feature: rangeFeature, Weight: 1, Smoothing: new(smoothing)})
	}
}

// describeEnsemble returns the pipeline steps that concern all columns.
func (m *Model) describeEnsemble() []models.PipelineStep {
	reason := fmt.Sprintf("they test each row, its means over %d and %d rows, and its volatility", fastHalfLife, slowHalfLife)
	if slices.ContainsFunc(m.Views, func(v view) bool { return v.Covariance != nil }) {
		reason += ", and the correlations between the columns"
	}
	steps := []models.PipelineStep{{Step: "views", Choice: fmt.Sprintf("%d views", len(m.Views)), Reason: reason}}
	if !m.isAdaptive() {
		return append(steps, models.PipelineStep{Step: "adaptation", Choice: "none", Reason: `"adapt" is false`})
	}
	return append(steps, models.PipelineStep{
		Step: "adaptation", Choice: "accept a shift after " + m.formatRows(float64(m.AcceptanceRows)),
		Reason: "the baselines and the calibration follow the stream, and are frozen during an anomaly",
	})
}

// combination accumulates the weighted surprisals of the views.
type combination struct {
	largest, second float64
	// mainView is the index of the largest.
	mainView int
}

func (c *combination) add(index int, surprisal float64) {
	if surprisal > c.largest {
		c.largest, c.mainView, surprisal = surprisal, index, c.largest
	}
	c.second = max(c.second, surprisal)
}

// getSurprisal returns a mean of the two largest surprisals, which favors an anomaly that a second view confirms.
func (c *combination) getSurprisal() float64 {
	const secondWeight = 0.3
	return c.largest + secondWeight*(c.second-c.largest)
}

// convertToScore returns the anomaly score of the calibrated surprisal of a combination. It raises a small p-value by a
// margin, 1.7 at 1%, because the calibration omits the rows of long excursions, and real streams leave their history.
func convertToScore(surprisal float64) float64 {
	const maxLogMargin, halfMarginSurprisal = 0.63, 0.9
	return surprisal * (1 - maxLogMargin/(surprisal+halfMarginSurprisal)) / math.Ln10
}
