package detector

import (
	"context"
	"math"
	"unsafe"

	"latentd/internal/dataset"
	"latentd/internal/detector/incident"
	"latentd/internal/detector/stream"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// A CalibratedModel computes its own p-values, in place of a Detector's Calibration.
type CalibratedModel interface {
	models.Model
	// Assess scores data causally. streams has one element per sequence of data, whose ModelState it advances.
	Assess(ctx context.Context, data *dataset.Data, streams []*stream.Stream, options AssessOptions) (*Assessment, error)
}

// AssessOptions selects the optional parts of an Assessment. No option affects a score.
type AssessOptions struct {
	// MinEvidenceScore is the anomaly score from which a row needs Evidence. It is +Inf if no row does.
	MinEvidenceScore float64
	// BandPValue, unless 0, requests the Band that normal values leave with this probability.
	BandPValue float64
	// Sequences requests the results for whole sequences.
	Sequences bool
}

// Assessment is the result of CalibratedModel.Assess.
type Assessment struct {
	// LogDensities and Scores have one element per row. A score is −log₁₀ p: finite, or NaN for a row with no values.
	LogDensities, Scores []float64
	// Evidence is sorted by row.
	Evidence []incident.Evidence
	Band     *Band
	// SequenceScores holds the anomaly score of each stream so far, as if it ended here, and PreviousSequenceScores that
	// before the call, or NaN. They and WorstSteps are nil if the model does not test sequences.
	SequenceScores, PreviousSequenceScores []float64
	WorstSteps                             []WorstStep
	Notes                                  []string
}

// AddEvidence appends the evidence of a row with the largest of columns, which it reorders but does not retain.
func (a *Assessment) AddEvidence(ctx context.Context, row int, cause incident.Cause, columns []incident.Column) error {
	const batchSize = 1024 // the rows that one reservation covers
	if len(a.Evidence)%batchSize == batchSize-1 {
		rowBytes := 2*int(unsafe.Sizeof(incident.Evidence{})) + min(len(columns), incident.MaxColumns)*int(unsafe.Sizeof(incident.Column{}))
		if err := memory.Reserve(ctx, int64(batchSize*rowBytes)); err != nil {
			return err
		}
	}
	a.Evidence = append(a.Evidence, incident.Evidence{Row: row, Cause: cause, Columns: incident.SelectColumns(columns)})
	return nil
}

// Band holds the expected value of each cell and the bounds of its normal range, by column, in the column's units.
type Band struct{ Expected, Lower, Upper [][]float64 }

// NewBand reserves memory for a band of the given shape, and returns it filled with NaN.
func NewBand(ctx context.Context, rowCount, columnCount int) (*Band, error) {
	if err := models.ReserveResult(ctx, rowCount, 3*columnCount, `send fewer rows, or omit "expected", "lower" and "upper" from "fields"`); err != nil {
		return nil, err
	}
	columns := numeric.NewColumns(3*columnCount, rowCount)
	for _, column := range columns {
		for row := range column {
			column[row] = math.NaN()
		}
	}
	return &Band{columns[:columnCount], columns[columnCount : 2*columnCount], columns[2*columnCount:]}, nil
}

// IsCalibrated reports whether d computes p-values.
func (d *Detector) IsCalibrated() bool {
	_, isCalibrated := d.Model.(CalibratedModel)
	return isCalibrated || d.Calibration != nil
}

// CanScore reports whether Score applies to the model.
func (d *Detector) CanScore() bool {
	_, isScorer := d.Model.(models.Scorer)
	return isScorer || d.IsCalibrated()
}

// CanExplain reports whether the model attributes an anomaly to columns, with their expected values.
func (d *Detector) CanExplain() bool {
	_, isExplainer := d.Model.(models.Explainer)
	_, isCalibrated := d.Model.(CalibratedModel)
	return isExplainer || isCalibrated
}

// scoreCalibrated scores data under a model that calibrates itself.
func (d *Detector) scoreCalibrated(ctx context.Context, model CalibratedModel, session *stream.Session, data *dataset.Data, options ScoreOptions) (Result, error) {
	assessOptions := AssessOptions{MinEvidenceScore: d.getMinEvidenceScore(options), Sequences: data.SequenceOffsets != nil}
	if options.Band {
		assessOptions.BandPValue = options.FalseAlarmRate
	}
	assessment, err := model.Assess(ctx, data, session.Streams, assessOptions)
	if err != nil {
		return Result{}, err
	}
	result := Result{Scores: models.NewScores(data, assessment.LogDensities), AnomalyScores: assessment.Scores, Band: assessment.Band}
	result.Notes, result.WorstSteps = assessment.Notes, assessment.WorstSteps
	d.applyFilters(session.Streams, data, assessment, options)
	if options.Explain {
		result.Explanations = convertEvidence(assessment, data, options.FalseAlarmRate)
	}
	// Runs raise the scores, so they are tracked even if no incident is requested.
	result.Incidents = d.trackIncidents(session.Streams, data, assessment, options, true)
	result.Rows = decideScores(assessment.Scores, options.FalseAlarmRate)
	if assessment.SequenceScores != nil {
		result.Sequences = decideScores(assessment.SequenceScores, options.FalseAlarmRate)
		result.setNewSequencePValues(decideScores(assessment.PreviousSequenceScores, options.FalseAlarmRate).PValues, options.FalseAlarmRate)
	}
	return result, nil
}

// decideScores converts anomaly scores to p-values, and flags those of at most falseAlarmRate.
func decideScores(scores []float64, falseAlarmRate float64) Decisions {
	columns := numeric.NewColumns(2, len(scores))
	for i, score := range scores {
		columns[0][i] = math.Exp(-score * math.Ln10)
	}
	setFlags(columns[1], columns[0], falseAlarmRate)
	return Decisions{columns[0], columns[1]}
}
