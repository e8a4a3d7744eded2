package info

import (
	"context"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/lagged"
	"latentd/internal/numeric"
)

// canSampleWindows reports whether p has lags that cover the history that either model depends on. A row and its lags
// can then be sampled from p's joint distribution. For a stationary p that equals one step of a long sequence; for an
// unstable p, the lags still resemble its training data.
func (c *comparison) canSampleWindows() bool {
	p, q := c.p.Model, c.q.Model
	return p.Input().HistoryLength > 0 && q.Input().HistoryLength <= p.Input().HistoryLength &&
		getIndependentComponents(lagged.JointModel(p)) != nil && !lagged.JointModel(q).Input().Ordered
}

// sampleWindowTerms is sampleTerms for rows that are sampled jointly with their lags.
func (c *comparison) sampleWindowTerms(ctx context.Context, count, stream int) ([]float64, error) {
	samples, err := lagged.JointModel(c.p.Model).(models.Sampler).Sample(ctx, c.newSampleOptions(count, stream))
	if err != nil {
		return nil, err
	}
	windows := samples.Values
	return c.combineScores(
		func() ([]float64, error) {
			return c.scoreWindows(ctx, c.p.Model, windows, numeric.Range(len(c.columnOrder)))
		},
		func() ([]float64, error) { return c.scoreWindows(ctx, c.q.Model, windows, c.columnOrder) })
}

// scoreWindows scores each row as the next of a stream. order holds the windows' column for each of the model's.
func (c *comparison) scoreWindows(ctx context.Context, model models.Model, windows [][]float64, order []int) ([]float64, error) {
	data, options := &dataset.Data{Values: numeric.Gather(windows, order)}, models.InferenceOptions{Fields: models.FieldMask{"log_density"}, Seed: c.Seed}
	if lags, columnCount := model.Input().HistoryLength, len(order); lags > 0 {
		for row, history := range numeric.NewColumns(data.RowCount(), lags*columnCount) {
			for i := range history { // oldest first
				history[i] = windows[(lags-i/columnCount)*columnCount+order[i%columnCount]][row]
			}
			data.SequenceOffsets, options.Histories = append(data.SequenceOffsets, row+1), append(options.Histories, models.StreamHistory{Rows: history})
		}
	}
	scores, err := model.(models.Scorer).Score(ctx, data, options)
	if err != nil {
		return nil, err
	}
	return scores.LogDensities, nil
}
