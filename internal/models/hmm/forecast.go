package hmm

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Forecast returns the state distribution and emission moments for options.Horizon steps after each sequence.
func (m *Model) Forecast(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Forecast, error) {
	logFilterStates, firstPredictions, err := m.Next(ctx, data, options)
	if err != nil {
		return nil, err
	}
	firstMean, firstVariance := m.Emissions.Moments(0)
	rowCount := len(firstPredictions) * options.Horizon
	if err := models.ReserveResult(ctx, rowCount, m.StateCount()+len(firstMean)+len(firstVariance), "lower \"horizon\""); err != nil {
		return nil, apierror.WithPointerPrefix("/horizon", err)
	}
	stateProbabilities, means, sds := numeric.NewColumns(m.StateCount(), rowCount), numeric.NewColumns(len(firstMean), rowCount), numeric.NewColumns(len(firstVariance), rowCount)
	for s, next := range firstPredictions {
		for row := s * options.Horizon; row < (s+1)*options.Horizon && ctx.Err() == nil; row, next = row+1, m.Advance(next) {
			mean, variance := family.MixtureMoments(m.Emissions, next)
			for j, v := range variance {
				sds[j][row] = math.Sqrt(v)
			}
			for j, mode := range family.FindCategoryModes(m.Emissions, next) {
				if mode >= 0 {
					mean[j], sds[j][row] = float64(mode), math.NaN()
				}
			}
			numeric.SetRow(stateProbabilities, row, next)
			numeric.SetRow(means, row, mean)
		}
	}
	forecast := &models.Forecast{StateProbabilities: stateProbabilities, LogFilterStates: logFilterStates}
	if firstVariance == nil {
		forecast.SymbolProbabilities, forecast.Symbols = means, m.Emissions.(family.Symbolic).SymbolVocabulary().Symbols
	} else {
		forecast.Mean, forecast.SD, forecast.Categories = means, sds, family.CategoryNames(m.Emissions)
	}
	return forecast, ctx.Err()
}

// Next returns the probabilities of the next state of each sequence of data or, if that is nil, each of ask.Histories.
// logFilterStates is as in models.Scores, or nil without data.
func (m *Model) Next(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (logFilterStates, next [][]float64, err error) {
	histories := options.Histories
	if data != nil {
		logFilterStates = numeric.NewColumns(len(data.SequenceEnds()), m.StateCount())
		if _, err := m.filterStreams(ctx, data, options, &filterResult{logFilterStates: logFilterStates}); err != nil {
			return nil, nil, err
		}
		histories = nil
		for _, logValues := range logFilterStates {
			histories = append(histories, models.StreamHistory{LogFilterState: logValues})
		}
	}
	next, err = m.computeLogPriors(histories)
	for s, logValues := range next {
		next[s] = m.Initial
		if logValues != nil {
			b := newStateDistribution(m.StateCount())
			b.setLogProbabilities(logValues)
			next[s] = numeric.Normalize(b.probabilities)
		}
	}
	return logFilterStates, next, err
}

// Advance returns probabilities·A. It normalizes the result, because the rows of A sum to 1 only within 1e-6.
func (m *Model) Advance(probabilities []float64) []float64 {
	next := make([]float64, m.StateCount())
	for i, row := range m.Transition {
		floats.AddScaled(next, probabilities[i], row)
	}
	return numeric.Normalize(next)
}
