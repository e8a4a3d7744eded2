package calibration

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/detector/stream"
	"latentd/internal/models"
)

// minScoreCount is the number of scores that a ScoreCDF needs: a threshold, and the excesses that give the tail its scale.
const minScoreCount = 3

// defaultFalseAlarmRate is the rate at which a note reports that some anomalies cannot be flagged.
const defaultFalseAlarmRate = 0.01

// Calibrator calibrates a detector that has these Lags and this Window.
type Calibrator struct{ Lags, Window int }

// FitHeldOut returns the calibration on the held-out scores of data and notes on its limits, or nil if too few scores
// remain after the lags and the window are applied. It overwrites the scores.
func (c Calibrator) FitHeldOut(scores *HeldOutScores, data *dataset.Data) (calibration *Calibration, notes []string) {
	rows, completeSequences := c.collectScores(data, scores.Folds)
	if len(rows.scores) < minScoreCount {
		return nil, nil
	}
	calibration = &Calibration{Source: sourceHeldOut, Rows: rows.fitCDF(outlierWeight), RareComponents: scores.RareComponents, Marginal: scores.Marginal}
	modeProbability := missedModeProbability
	if slices.ContainsFunc(data.Values, isConstant) {
		modeProbability = missedModeProbabilityIfConstant
	}
	minPValue := calibration.Rows.allowForMissedMode(modeProbability, max(float64(len(rows.scores)), floats.Sum(rows.weights)))
	notes = slices.Concat(scores.Notes, describeMinPValue(minPValue, len(rows.scores), "row"))
	if len(data.SequenceOffsets) >= models.MinCalibrationSequences {
		notes = append(notes, calibration.fitSequences(completeSequences)...)
	}
	return calibration, notes
}

// isConstant reports whether the values of column that are not missing are all equal.
func isConstant(column []float64) bool {
	first := slices.IndexFunc(column, func(value float64) bool { return !math.IsNaN(value) })
	return first < 0 || !slices.ContainsFunc(column, func(value float64) bool { return math.Abs(value-column[first]) > 0 })
}

// describeMinPValue returns a note if minPValue, the lower bound of the p-values of a row or sequence, exceeds the default false alarm rate.
func describeMinPValue(minPValue float64, heldOutCount int, unit string) []string {
	if minPValue <= defaultFalseAlarmRate {
		return nil
	}
	return []string{fmt.Sprintf("with only %d held-out %ss, no %[2]s gets a \"p_value\" below %.2[3]g, so none is flagged at a lower "+
		"\"false_alarm_rate\": fit more %[2]ss", heldOutCount, unit, minPValue)}
}

// fitSequences sets Sequences and SequenceReference from the held-out scores of each sequence, if there are enough.
func (c *Calibration) fitSequences(sequences [][]float64) (notes []string) {
	const referencePValue = 0.1 // a run accumulates only scores that are less probable than this
	reference, _ := slices.BinarySearch(c.Rows.PValues, referencePValue)
	c.SequenceReference = new(c.Rows.Scores[max(0, reference-1)])
	var sample scoreSample
	for _, scores := range sequences {
		sample.addScores([]float64{c.ExtendSequence(nil, scores...).Value()}, nil, 0)
	}
	if len(sample.scores) < minScoreCount {
		c.SequenceReference = nil
		return nil
	}
	c.Sequences = sample.fitCDF(outlierWeight)
	return describeMinPValue(c.Sequences.allowForMissedMode(missedSequenceModeProbability, float64(len(sample.scores))), len(sample.scores), "sequence")
}

// collectScores returns the windowed scores of all rows, and those of each sequence that was held out completely,
// followed by the log probability of its end token.
func (c Calibrator) collectScores(data *dataset.Data, folds []Fold) (rows scoreSample, completeSequences [][]float64) {
	var s stream.Stream
	ends, next := data.SequenceEnds(), -1
	for _, fold := range folds {
		first, _ := slices.BinarySearch(ends, fold.From+1)
		for sequence, from := first, fold.From; from < fold.To; sequence, from = sequence+1, next {
			span := data.SequenceSpan(sequence)
			if from == span.From || from != next {
				s = stream.Stream{}
			}
			next = min(span.To, fold.To)
			scores := fold.Scores[from-fold.From : next-fold.From]
			s.ApplyWindowBetweenGaps(scores, data, dataset.Span{From: from, To: next}, c.Lags-(from-span.From), c.Lags, c.Window)
			rows.addScores(scores, data.Weights, from)
			if from != span.From || next != span.To {
				continue
			}
			if fold.EndLogProbabilities != nil {
				scores = append(slices.Clip(scores), fold.EndLogProbabilities[sequence-first])
			}
			completeSequences = append(completeSequences, scores)
		}
	}
	return rows, completeSequences
}
