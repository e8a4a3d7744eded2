package series

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/stream"
	"latentd/internal/models"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// Fit fits a model to data, which has passed Check, and validates it forward in time.
func Fit(ctx context.Context, data *dataset.Data, options Options) (*Model, *models.Report, error) {
	m, pipeline, err := fitModel(ctx, data, options)
	if err != nil {
		return nil, nil, err
	}
	report := &models.Report{Objective: models.LogLikelihood, Stop: models.Converged, Pipeline: pipeline}
	if report.Validation, err = validateForward(ctx, data, options); err != nil || report.Validation == nil {
		return m, report, err
	}
	for j := range m.Baselines {
		if m.Baselines[j].Drift != nil {
			report.Validation.DriftingColumns = append(report.Validation.DriftingColumns, getColumnName(data, j))
		}
	}
	if !report.Validation.Passed {
		report.Notes = append(report.Notes, "the last training rows are unlike the earlier ones, so false alarms may exceed "+
			`"false_alarm_rate" until the model has adapted: fit a longer history, or omit the rows of a known fault`)
	}
	return m, report, nil
}

// validateForward repeats the fit without the last rows of each sequence, and measures its false alarms on them. It
// returns nil if there are too few rows.
func validateForward(ctx context.Context, data *dataset.Data, options Options) (*models.Validation, error) {
	const (
		testFraction, minTestRows, foldCount = 0.3, 30, 3
		maxRateFactor, maxStandardErrors     = 5, 2
	)
	var trainRows, testRows []dataset.Span
	testCount, fraction := 0, testFraction*float64(countRecentRows(data))/float64(data.RowCount())
	for sequence := range data.SequenceEnds() {
		rows := data.SequenceSpan(sequence)
		if split := rows.To - int(fraction*float64(rows.To-rows.From)); split < rows.To {
			trainRows, testRows = append(trainRows, dataset.Span{From: rows.From, To: split}), append(testRows, dataset.Span{From: split, To: rows.To})
			testCount += rows.To - split
		}
	}
	if testCount < minTestRows {
		return nil, nil
	}
	train, test := selectSpans(data, trainRows), selectSpans(data, testRows)
	if Check(train, options) != nil {
		return nil, nil //nolint:nilerr // the earlier rows alone are too few for the options
	}
	m, _, err := fitModel(ctx, train, options)
	if err != nil {
		return nil, err
	}
	var scores []float64
	for sequence := range testRows { // one at a time, so that only one state is in memory
		s := &stream.Stream{}
		if test.SequenceIDs != nil {
			s.ID = test.SequenceIDs[sequence]
		}
		assessment, err := m.Assess(ctx, selectSpans(data, testRows[sequence:sequence+1]), []*stream.Stream{s}, detector.AssessOptions{MinEvidenceScore: math.Inf(1)})
		if err != nil {
			return nil, err
		}
		scores = append(scores, assessment.Scores...)
	}
	// The median over the folds ignores one fault or one change of regime.
	rates, threshold := make([]float64, foldCount), -math.Log10(detector.DefaultFalseAlarmRate)
	for fold := range rates {
		from, to := parallel.ChunkRange(len(scores), foldCount, fold)
		rates[fold] = float64(floats.Count(func(score float64) bool { return score >= threshold }, scores[from:to])) / float64(to-from)
	}
	slices.Sort(rates)
	rate, limit := rates[foldCount/2], maxRateFactor*detector.DefaultFalseAlarmRate
	return &models.Validation{Passed: rate <= limit+maxStandardErrors*math.Sqrt(limit*foldCount/float64(testCount)), FalseAlarmRate: rate}, ctx.Err()
}

// selectSpans returns the given rows of data, each span as a sequence.
func selectSpans(data *dataset.Data, spans []dataset.Span) *dataset.Data {
	selected := &dataset.Data{Columns: data.Columns, Schema: data.Schema}
	if len(spans) == 1 {
		for _, column := range data.Values {
			selected.Values = append(selected.Values, column[spans[0].From:spans[0].To])
		}
		if data.Times != nil {
			selected.Times = data.Times[spans[0].From:spans[0].To]
		}
		return selected
	}
	var rows []int
	for _, span := range spans {
		for row := span.From; row < span.To; row++ {
			rows = append(rows, row)
		}
		selected.SequenceOffsets = append(selected.SequenceOffsets, len(rows))
		if data.SequenceIDs != nil {
			selected.SequenceIDs = append(selected.SequenceIDs, data.SequenceIDs[data.FindSequence(span.From)])
		}
	}
	selected.Values = numeric.GatherRows(data.Values, rows)
	if data.Times != nil {
		selected.Times = numeric.Gather(data.Times, rows)
	}
	return selected
}
