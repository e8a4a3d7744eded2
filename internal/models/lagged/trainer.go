package lagged

import (
	"context"
	"fmt"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/timestamp"
)

// trainer fits the joint model to the rows that have all their lags.
type trainer struct {
	joint models.Trainer
	lags  int
}

// NewTrainer returns a trainer that fits joint to each row concatenated with its previous lags rows.
func NewTrainer(joint models.Trainer, lags int) models.Trainer { return trainer{joint, lags} }

func (t trainer) Input() dataset.InputSpec {
	input := t.joint.Input()
	input.Ordered, input.HistoryLength, input.AllowsWeights = true, t.lags, false
	return input
}

// findTrainingSpans returns the rows of each sequence that have all their lags, none of them across a gap in time.
func (t trainer) findTrainingSpans(data *dataset.Data) (spans []dataset.Span) {
	for s := range data.SequenceEnds() {
		for run := range data.SplitAtGaps(data.SequenceSpan(s)) {
			if run.From+t.lags < run.To {
				spans = append(spans, dataset.Span{From: run.From + t.lags, To: run.To})
			}
		}
	}
	return spans
}

// countShortSequences returns the number of sequences that have no more rows than lags.
func (t trainer) countShortSequences(data *dataset.Data) (count int) {
	for s := range data.SequenceOffsets {
		span := data.SequenceSpan(s)
		if span.To-span.From <= t.lags {
			count++
		}
	}
	return count
}

// countRowsBefore returns the number of rows in spans whose index is less than row.
func countRowsBefore(spans []dataset.Span, row int) (count int) {
	for _, span := range spans {
		count += max(0, min(span.To, row)-span.From)
	}
	return count
}

// embedSpans returns the rows of spans concatenated with their lags. Each lag is a view of its column, so the rows
// between the spans remain in memory, and RowIndices skips them.
func (t trainer) embedSpans(data *dataset.Data, spans []dataset.Span) *dataset.Data {
	embedded := &dataset.Data{Values: make([][]float64, data.ColumnCount()*(1+t.lags)), Columns: data.Columns, Lags: t.lags}
	first := spans[0].From
	setLaggedColumns(embedded.Values, data.Values, []dataset.Span{{From: first, To: spans[len(spans)-1].To}})
	embedded.Labels = data.Labels.Slice(dataset.Span{From: first, To: spans[len(spans)-1].To})
	if len(spans) == 1 {
		return embedded
	}
	embedded.RowIndices = make([]int32, 0, countRowsBefore(spans, data.RowCount()))
	for _, span := range spans {
		for row := span.From; row < span.To; row++ {
			embedded.RowIndices = append(embedded.RowIndices, int32(row-first))
		}
		embedded.SequenceOffsets = append(embedded.SequenceOffsets, len(embedded.RowIndices))
	}
	return embedded
}

func (t trainer) Check(data *dataset.Data) error {
	spans := t.findTrainingSpans(data)
	rowCount, windowSize := countRowsBefore(spans, data.RowCount()), data.ColumnCount()*(1+t.lags)
	switch {
	case data.Symbols != nil:
		return apierror.InvalidField("lags", "\"lags\" does not apply, to categorical data")
	case windowSize > models.MaxColumns:
		return apierror.InvalidField("lags", "%d columns with %d lags have dimension %d, which exceeds the limit of %d: lower \"lags\"",
			data.ColumnCount(), t.lags, windowSize, models.MaxColumns)
	case rowCount <= windowSize && data.CountGaps() > 0:
		return apierror.InvalidField("lags", "only %d rows have all their %d lags, and the fit needs more than %d, because %s; "+
			"lower \"lags\", or drop the time column with \"ignore\"", rowCount, t.lags, windowSize, timestamp.DescribeGaps(data.CountGaps(), data.GapInterval()))
	case rowCount <= windowSize:
		return apierror.InvalidField("lags", "a row with %d lags has dimension %d, so the fit needs more than %d rows that have "+
			"all their lags, and there are %d: lower \"lags\", or send more rows", t.lags, windowSize, windowSize, rowCount)
	}
	if err := family.CheckMagnitudes(data); err != nil { // before embedding, so that the error has the input location
		return err
	}
	return t.joint.Check(t.embedSpans(data, spans))
}

// SetMaxComponents implements models.OrderLimiter.
func (t trainer) SetMaxComponents(maxCount int) {
	if joint, ok := t.joint.(models.OrderLimiter); ok {
		joint.SetMaxComponents(maxCount)
	}
}

// EstimateMemory adds temporary copies to the joint estimate: of one column at a time, or of a small embedding.
func (t trainer) EstimateMemory(data *dataset.Data) (working, parameters float64) {
	embedded := t.embedSpans(data, []dataset.Span{{From: t.lags, To: data.RowCount()}})
	working, parameters = t.joint.(models.MemoryEstimator).EstimateMemory(embedded)
	return working + float64(2*min(embedded.RowCount()*embedded.ColumnCount(), data.RowCount()*data.ColumnCount()+dataset.SmallCopyCells)), parameters
}

func (t trainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	spans := t.findTrainingSpans(data)
	joint, report, err := t.joint.Fit(ctx, t.embedSpans(data, spans), onProgress)
	if err != nil {
		return nil, nil, err
	}
	shortSequenceCount := t.countShortSequences(data)
	if shortSequenceCount > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("%d of the sequences have no more rows than \"lags\", so the fit ignored them", shortSequenceCount))
	}
	refitWithoutFold := report.HeldOut.RefitWithoutFold
	report.HeldOut.RefitWithoutFold = func(ctx context.Context, span dataset.Span) (models.Model, error) {
		// The next t.lags rows contain rows of the span as lags, so they are held out too.
		span = dataset.Span{From: countRowsBefore(spans, span.From), To: countRowsBefore(spans, span.To+t.lags)}
		if span.From == span.To {
			return nil, apierror.InvalidValue("no row of the span has all its lags")
		}
		refitted, err := refitWithoutFold(ctx, span)
		if err != nil {
			return nil, err
		}
		return New(refitted, t.lags)
	}
	model, err := New(joint, t.lags)
	return model, report, err
}
