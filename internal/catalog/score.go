package catalog

import (
	"context"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/models"
)

func prepareScore(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	document, _ := request.resolveModel[models.Model]("score")
	if document == nil {
		return nil
	}
	if !document.CanScore() {
		request.Fail("model", "score does not apply to a model of kind %q", document.Kind)
		return nil
	}
	options, isRecorded, modelName := readScoreOptions(request.Set, document, fieldMask), request.Bool("record", true), request.firstModelName()
	state, input := request.String("stream_state", ""), new(document.Input())
	return &PreparedOperation{Input: input, run: func(ctx context.Context, data *dataset.Data) (*Result, error) {
		scored, err := document.Score(ctx, data, state, options)
		if err != nil {
			return nil, err
		}
		// One allocation holds the result and its slices, because most calls have one row.
		allocation := new(struct {
			result  Result
			totals  [1]Total
			series  [3]models.Series
			columns [3][]float64
		})
		allocation.totals[0] = newTotal(data, "log_likelihood", scored.LogLikelihoods)
		allocation.columns = [3][]float64{scored.LogDensities, scored.Rows.PValues, scored.Rows.Flags}
		allocation.series[0] = models.Series{Name: "log_density", Values: allocation.columns[:1:1]}
		result := &allocation.result
		*result = Result{
			Totals: allocation.totals[:], Series: allocation.series[:1], Explanations: scored.Explanations, Columns: input.Columns,
			WorstSteps: scored.WorstSteps, Incidents: scored.Incidents, StreamState: scored.StreamState, Notes: scored.Notes,
		}
		_, isAdaptive := document.Model.(detector.AdaptiveModel)
		result.IsStateOptional = isAdaptive && fieldMask == nil && state == ""
		result.Notes = append(result.Notes, document.ListValidationNotes()...)
		if scored.Rows.PValues != nil {
			result.Series = appendDecisions(result.Series, allocation.columns[1:])
		}
		if options.AnomalyScores {
			result.appendValues("anomaly_score", scored.AnomalyScores)
		}
		if scored.Band != nil {
			result.AppendBand(scored.Band, input.Columns)
		}
		if scored.Sequences.PValues != nil {
			result.BySequence = appendDecisions(nil, [][]float64{scored.Sequences.PValues, scored.Sequences.Flags})
		}
		if isRecorded {
			result.Scored = &ScoreMetrics{
				Model: modelName, RowCount: data.RowCount(), PValues: scored.Rows.PValues, SequencePValues: scored.NewSequencePValues,
				FalseAlarmRate: options.FalseAlarmRate, Window: document.Window,
			}
		}
		return result, nil
	}}
}

// appendDecisions appends the two columns, p-values and anomaly flags, to series.
func appendDecisions(series []models.Series, columns [][]float64) []models.Series {
	return append(series, models.Series{Name: "p_value", Values: columns[:1:1]}, models.Series{Name: "anomaly", Values: columns[1:], IsBoolean: true})
}

// AppendBand appends the series of band. columnNames, unless nil, names all of its columns but a separate target.
func (r *Result) AppendBand(band *detector.Band, columnNames []string) {
	if columnNames != nil && len(band.Expected) > len(columnNames) {
		columnNames = append(slices.Clip(columnNames), "target")
	}
	for i, columns := range [][][]float64{band.Expected, band.Lower, band.Upper} {
		r.appendColumns(bandFields[i], columns, columnNames)
	}
}
