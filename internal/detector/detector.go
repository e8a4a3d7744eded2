// Package detector turns a model's log densities into calibrated p-values, anomaly flags and explanations, for rows
// and for sequences. It depends on no particular kind of model.
package detector

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector/calibration"
	"latentd/internal/detector/incident"
	"latentd/internal/detector/stream"
	"latentd/internal/models"
	"latentd/internal/parallel"
)

const (
	// MaxWindow is the upper bound of Detector.Window.
	MaxWindow = 100_000
	// DefaultFalseAlarmRate is the "false_alarm_rate" of a request that gives none.
	DefaultFalseAlarmRate = 0.01
)

// Detector is a model with the settings that turn its scores into decisions. It is safe for concurrent use.
type Detector struct {
	Model models.Model
	// Columns and MissingTokens describe how the training data was read. Either may be nil.
	Columns, MissingTokens []string
	// Schema describes the training table, or is nil.
	Schema *dataset.Schema
	// Lags is the number of rows that a stream needs before its first score. Window is the number of consecutive scores
	// that one p-value averages.
	Lags, Window int
	// Calibration is nil if the detector computes only log densities.
	Calibration *calibration.Calibration
	// RunLengths is nil if stuck and missing columns open no incidents.
	RunLengths *incident.RunLengths
	// Fingerprint is stream.ModelSpec.Fingerprint. It is called only to read or write a stream state.
	Fingerprint func() uint64
}

// ScoreOptions holds the options of Detector.Score.
type ScoreOptions struct {
	// Fields selects the outputs that must be computed.
	Fields models.FieldMask
	// FalseAlarmRate is the largest p-value that is flagged as anomalous.
	FalseAlarmRate float64
	// Explain and Band request Result.Explanations and Result.Band. Like the filters, they need Detector.CanExplain.
	Explain, Band bool
	// AnomalyScores and Incidents request those fields of Result.
	AnomalyScores, Incidents bool
	// FalseIncidentInterval is the mean interval between incidents on normal data, or zero for incident.DefaultInterval.
	FalseIncidentInterval dataset.Extent
	// Directions and MinDeviations filter the deviations that count. Each is nil, or has one element per column.
	Directions    []Direction
	MinDeviations []float64
}

// Result is the result of Detector.Score.
type Result struct {
	*models.Scores
	// Rows and Sequences are zero if the detector has no calibration for them, or no selected output needs them.
	Rows, Sequences Decisions
	// NewSequencePValues is Sequences.PValues with NaN for each sequence that was already anomalous before this call, so
	// that an anomaly can be counted once. It is nil for a plain table.
	NewSequencePValues []float64
	// Explanations has one element per anomalous row, in input order. It is nil unless ScoreOptions.Explain is set.
	Explanations []Explanation
	// WorstSteps has one element per sequence. It is nil for a plain table, or unless the model is a models.SymbolRanker.
	WorstSteps []WorstStep
	// AnomalyScores holds −log₁₀ of each row's p-value. It may be nil unless it is requested.
	AnomalyScores []float64
	// Incidents and Band are nil unless they are requested. Incidents are sorted by sequence and ordinal.
	Incidents []incident.Incident
	Band      *Band
	// StreamState continues the streams in a later call. It is empty if it is not selected or rows are independent.
	StreamState string
}

// Decisions holds p-values and anomaly flags (1 or 0). Both are NaN for a row or sequence that has no score.
type Decisions struct{ PValues, Flags []float64 }

// Input describes the data that the detector reads. The model's column names take precedence over d.Columns.
func (d *Detector) Input() dataset.InputSpec {
	input := d.Model.Input()
	input.MissingTokens, input.Schema = d.MissingTokens, d.Schema
	input.KeepsSymbolText = d.Schema == nil
	if input.Columns == nil {
		input.Columns = d.Columns
	}
	input.Ordered, input.HasWindow = input.Ordered || d.Window > 1, d.Window > 1
	return input
}

// Score scores data as the continuation of the streams in state, which is a previous Result.StreamState or empty.
func (d *Detector) Score(ctx context.Context, data *dataset.Data, state string, options ScoreOptions) (Result, error) {
	_, isCalibratedModel := d.Model.(CalibratedModel)
	spec := stream.ModelSpec{InputSpec: d.Input(), Fingerprint: d.Fingerprint}
	spec.IsStateful = spec.Ordered || options.Incidents || isCalibratedModel
	session, err := stream.Open(ctx, state, spec, data)
	if err != nil {
		return Result{}, err
	}
	result, err := d.scoreSession(ctx, session, data, options)
	if err == nil && options.Fields.Has("stream_state") {
		result.StreamState = session.EncodeNextState(result.LogFilterStates)
	}
	return result, err
}

// ScoreStreams is Score for streams in memory, one for each sequence of data, which it advances. After an error they may
// be partly advanced.
func (d *Detector) ScoreStreams(ctx context.Context, data *dataset.Data, streams []*stream.Stream, options ScoreOptions) (Result, error) {
	session := stream.Continue(streams, stream.ModelSpec{InputSpec: d.Input(), IsStateful: true}, data)
	if !options.Fields.Has("stream_state") {
		options.Fields = options.Fields.With("stream_state")
	}
	result, err := d.scoreSession(ctx, session, data, options)
	if err == nil {
		session.Advance(result.LogFilterStates)
	}
	return result, err
}

func (d *Detector) scoreSession(ctx context.Context, session *stream.Session, data *dataset.Data, options ScoreOptions) (result Result, err error) {
	switch model := d.Model.(type) {
	case CalibratedModel:
		result, err = d.scoreCalibrated(ctx, model, session, data, options)
	case models.Scorer:
		result, err = d.scoreDensities(ctx, model, session, data, options)
	default:
		err = apierror.InvalidAt("/model", "score does not apply to a model that has no density")
	}
	if err != nil {
		return Result{}, err
	}
	result.Notes = slices.Concat(session.Notes, result.Notes)
	slices.SortFunc(result.Explanations, func(a, b Explanation) int { return data.GetInputRow(a.Row) - data.GetInputRow(b.Row) })
	return result, nil
}

// scoreDensities scores data under a model whose log densities d.Calibration, if there is one, converts to p-values.
func (d *Detector) scoreDensities(ctx context.Context, scorer models.Scorer, session *stream.Session, data *dataset.Data, options ScoreOptions) (result Result, err error) {
	inference := models.InferenceOptions{Fields: options.Fields, Histories: session.Histories()}
	needsDecisions := d.Calibration != nil && options.needsDecisions(data)
	if needsDecisions {
		inference.Fields, inference.CorrectScores = options.Fields.With("log_density"), true
	}
	if result.Scores, err = scorer.Score(ctx, data, inference); err != nil {
		return Result{}, err
	}
	if needsDecisions {
		if err := d.addDecisions(ctx, &result, session.Streams, data, inference.Histories, options); err != nil {
			return Result{}, err
		}
		if err := d.addAssessment(ctx, &result, session, data, inference.Histories, options); err != nil {
			return Result{}, err
		}
	}
	if needsDecisions && options.Explain {
		flaggedRows, _ := floats.Find(nil, func(flag float64) bool { return flag == 1 }, result.Rows.Flags, -1) // cannot fail without a count
		if result.Explanations, err = d.explainRows(ctx, data, inference.Histories, flaggedRows, result.LogDensities, options.FalseAlarmRate); err != nil {
			return Result{}, err
		}
	}
	if ranker, canRank := d.Model.(models.SymbolRanker); canRank && data.SequenceOffsets != nil && options.Fields.Has("sequences") {
		result.WorstSteps, err = findWorstSteps(ctx, ranker, data, inference.Histories, result.Scores)
	}
	return result, err
}

// needsDecisions reports whether a selected output depends on the decisions. The stream state does.
func (o ScoreOptions) needsDecisions(data *dataset.Data) bool {
	return o.Fields.Has("p_value") || o.Fields.Has("anomaly") || o.Fields.Has("stream_state") || o.Explain || o.Band || o.needsAnomalyScores() ||
		(o.Fields.Has("sequences") && data.SequenceOffsets != nil)
}

func (o ScoreOptions) needsAnomalyScores() bool {
	return o.AnomalyScores || o.Incidents || o.hasFilters()
}

// addDecisions sets the decisions of result from its scores, and advances the window of each stream.
func (d *Detector) addDecisions(ctx context.Context, result *Result, streams []*stream.Stream, data *dataset.Data, histories []models.StreamHistory, options ScoreOptions) (err error) {
	scores, isWarmingUp := result.CorrectedLogDensities(), false
	if err := d.Calibration.CapScores(ctx, d.Model, data, histories, scores); err != nil {
		return err
	}
	for i, s := range streams {
		rows, missingLags := data.SequenceSpan(i), d.Lags-len(s.Rows)/data.ColumnCount()
		isWarmingUp = isWarmingUp || missingLags > 0 || len(s.WindowScores) < d.Window-1
		s.ApplyWindowBetweenGaps(scores[rows.From:rows.To], data, rows, missingLags, d.Lags, d.Window)
	}
	if isWarmingUp && (options.Fields.Has("p_value") || options.Fields.Has("anomaly")) {
		result.Notes = append(result.Notes, fmt.Sprintf("\"p_value\" and \"anomaly\" are null until a stream has %d rows, as the model has "+
			"lags=%d and window=%d: send \"stream_state\" back with the next rows to continue it", d.Lags+d.Window, d.Lags, d.Window))
	}
	if d.Calibration.Sequences != nil {
		if err := d.addSequenceDecisions(ctx, result, streams, data, scores, options.FalseAlarmRate); err != nil {
			return err
		}
	}
	if options.needsAnomalyScores() {
		result.AnomalyScores = d.Calibration.Rows.ComputeAnomalyScores(scores)
	}
	result.Rows, err = computeDecisions(ctx, d.Calibration.Rows, scores, options.FalseAlarmRate)
	return err
}

// addSequenceDecisions tests the calibration.SequenceScore of each stream so far, including its end token, and updates its MinScore.
func (d *Detector) addSequenceDecisions(ctx context.Context, result *Result, streams []*stream.Stream, data *dataset.Data, scores []float64, falseAlarmRate float64) (err error) {
	minima, previous := make([]float64, len(streams)), make([]float64, len(streams))
	for i, s := range streams {
		rows := data.SequenceSpan(i)
		score := d.Calibration.ExtendSequence(s.MinScore, scores[rows.From:rows.To]...)
		previous[i], s.MinScore = calibration.SequenceScore(s.MinScore).Value(), score
		if result.EndLogProbabilities != nil {
			score = d.Calibration.ExtendSequence(score, result.EndLogProbabilities[i])
		}
		minima[i] = score.Value()
	}
	result.Sequences, err = computeDecisions(ctx, d.Calibration.Sequences, minima, falseAlarmRate)
	if err != nil || data.SequenceOffsets == nil {
		return err
	}
	d.Calibration.Sequences.ConvertToPValues(previous)
	result.setNewSequencePValues(previous, falseAlarmRate)
	return nil
}

func (r *Result) setNewSequencePValues(previousPValues []float64, falseAlarmRate float64) {
	r.NewSequencePValues = slices.Clone(r.Sequences.PValues)
	for i, previousPValue := range previousPValues {
		if previousPValue <= falseAlarmRate {
			r.NewSequencePValues[i] = math.NaN()
		}
	}
}

// computeDecisions overwrites scores with their p-values under cdf, and flags those of at most falseAlarmRate.
func computeDecisions(ctx context.Context, cdf *calibration.ScoreCDF, scores []float64, falseAlarmRate float64) (Decisions, error) {
	const cyclesPerScore = 30
	flags := make([]float64, len(scores))
	chunkCount := parallel.ChunkCount(cyclesPerScore*float64(len(scores)), len(scores))
	if chunkCount == 1 { // avoids allocating the closure
		flagAnomalies(cdf, scores, flags, falseAlarmRate)
		return Decisions{scores, flags}, nil
	}
	return Decisions{scores, flags}, parallel.For(ctx, chunkCount, func(chunk int) error {
		from, to := parallel.ChunkRange(len(scores), chunkCount, chunk)
		flagAnomalies(cdf, scores[from:to], flags[from:to], falseAlarmRate)
		return nil
	})
}

func flagAnomalies(cdf *calibration.ScoreCDF, scores, flags []float64, falseAlarmRate float64) {
	cdf.ConvertToPValues(scores)
	setFlags(flags, scores, falseAlarmRate)
}

// setFlags sets each of flags, which are 0, to 1 if its p-value is at most falseAlarmRate, or to NaN if that is NaN.
func setFlags(flags, pValues []float64, falseAlarmRate float64) {
	for i, pValue := range pValues {
		switch {
		case pValue <= falseAlarmRate:
			flags[i] = 1
		case math.IsNaN(pValue):
			flags[i] = math.NaN()
		}
	}
}
