package calibration

import (
	"math"

	"latentd/internal/fields"
	"latentd/internal/models"
)

// MinEnsembleItems is the number of held-out items that FitEnsemble needs.
const MinEnsembleItems = 2 * minScoreCount

// View is one test statistic of an Ensemble. A larger statistic is more anomalous.
type View struct {
	Name string
	// Weight, in (0, 1], divides the view's p-value before the views are compared. Some view has a weight of 1.
	Weight float64
}

// Ensemble combines the statistics of several views into one p-value. Each is converted to a p-value pᵥ, and the
// minimum of pᵥ/weightᵥ (Tippett's statistic) is calibrated again, because the views are dependent.
type Ensemble struct {
	// Views holds the CDF of each negated statistic, by view name. Combined is the CDF of log₁₀ of Tippett's statistic.
	Views    map[string]*ScoreCDF `json:"views"`
	Combined *ScoreCDF            `json:"combined"`

	views []View
}

// FitEnsemble calibrates views. statistics holds, for each view, its finite values on the same held-out items, of which
// there are at least minScoreCount.
func FitEnsemble(views []View, statistics [][]float64) *Ensemble {
	e := &Ensemble{Views: make(map[string]*ScoreCDF, len(views)), views: views}
	for v, view := range views {
		e.Views[view.Name] = scoreSample{scores: negateValues(statistics[v])}.fitCDF(outlierWeight)
	}
	e.Combined = scoreSample{scores: negateValues(e.computeMaxScores(statistics))}.fitCDF(outlierWeight)
	return e
}

func negateValues(values []float64) []float64 {
	negated := make([]float64, len(values))
	for i, value := range values {
		negated[i] = 0 - value // unlike −value, never −0
	}
	return negated
}

// computeMaxScores returns −log₁₀ of Tippett's statistic for each item.
func (e *Ensemble) computeMaxScores(statistics [][]float64) []float64 {
	maxScores := make([]float64, len(statistics[0]))
	for v, view := range e.views {
		logWeight := math.Log10(view.Weight)
		for i, score := range e.Views[view.Name].ComputeAnomalyScores(negateValues(statistics[v])) {
			maxScores[i] = max(maxScores[i], score+logWeight)
		}
	}
	return maxScores
}

// ComputeAnomalyScores returns −log₁₀ of each item's p-value, or NaN if one of its statistics is NaN. The p-value lies
// between Tippett's statistic and its Bonferroni bound, which limits the error of extrapolating a tail twice.
func (e *Ensemble) ComputeAnomalyScores(statistics [][]float64) []float64 {
	totalWeight := 0.0
	for _, view := range e.views {
		totalWeight += view.Weight
	}
	maxScores, maxCorrection := e.computeMaxScores(statistics), math.Log10(totalWeight)
	scores := e.Combined.ComputeAnomalyScores(negateValues(maxScores))
	for i, maxScore := range maxScores {
		scores[i] = min(max(scores[i], maxScore-maxCorrection), maxScore)
	}
	return scores
}

// ValidateEnsemble calibrates views on each half of at least MinEnsembleItems held-out items, and measures the
// false-alarm rate on the other half.
func ValidateEnsemble(views []View, statistics [][]float64) *models.Validation {
	const maxRate, toleratedAlarms = 5 * defaultFalseAlarmRate, 3 // the tolerance covers the sampling error of few items
	itemCount, alarmCount := len(statistics[0]), 0.0
	var halves [2][][]float64
	for _, values := range statistics {
		halves[0], halves[1] = append(halves[0], values[:itemCount/2]), append(halves[1], values[itemCount/2:])
	}
	for half := range halves {
		for _, score := range FitEnsemble(views, halves[half]).ComputeAnomalyScores(halves[1-half]) {
			if score >= -math.Log10(defaultFalseAlarmRate) {
				alarmCount++
			}
		}
	}
	return &models.Validation{
		Passed: alarmCount <= maxRate*float64(itemCount)+toleratedAlarms, FalseAlarmRate: alarmCount / float64(itemCount), DriftingColumns: []string{},
	}
}

// ReadEnsemble reads the named field of document, which must have a CDF for each of views.
func ReadEnsemble(document *fields.Set, name string, views []View) *Ensemble {
	e := &Ensemble{Views: make(map[string]*ScoreCDF, len(views)), views: views}
	document.Require(name)
	document.Object(name, func(set *fields.Set) {
		set.Require("views", "combined")
		set.Object("combined", func(cdf *fields.Set) { e.Combined = readCDF(cdf) })
		set.Object("views", func(cdfs *fields.Set) {
			for _, view := range views {
				cdfs.Require(view.Name)
				cdfs.Object(view.Name, func(cdf *fields.Set) { e.Views[view.Name] = readCDF(cdf) })
			}
		})
	})
	return e
}
