package lagged

import (
	"context"
	"fmt"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// maxOperations bounds the approximate arithmetic operations of one forecast, which keeps a request to seconds.
const maxOperations = 2e10

// A forecastStep advances one row, given that row's state probabilities, and returns its mean and variance.
type forecastStep func(states []float64) (mean, variance []float64)

// Forecast implements models.Forecaster.
func (m *Model) Forecast(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Forecast, error) {
	logFilterStates, histories, firstStateProbabilities, err := m.computeForecastOrigin(ctx, data, options)
	if err != nil {
		return nil, err
	}
	rowCount := len(histories) * options.Horizon
	pathCount, err := m.choosePathCount(ctx, rowCount)
	if err != nil {
		return nil, err
	}
	states, means, sds := numeric.NewColumns(len(m.emissions), rowCount), numeric.NewColumns(m.columnCount, rowCount), numeric.NewColumns(m.columnCount, rowCount)
	bounds, stableSteps := m.computeValueRange(), slices.Repeat([]int{options.Horizon}, len(histories)) // each sequence's steps before divergence
	err = parallel.For(ctx, len(histories), func(s int) error {
		var advance forecastStep
		window := m.newWindow(histories[s])
		if pathCount == 0 {
			advance = m.newSimulator().newExactStep(window)
		} else {
			advance = m.newSimulator().newMonteCarloStep(window, pathCount, numeric.NewRandom(options.Seed, 0))
		}
		for step, stateProbabilities := 0, firstStateProbabilities[s]; step < options.Horizon && ctx.Err() == nil; step++ {
			mean, variance := advance(stateProbabilities)
			row := s*options.Horizon + step
			for j, v := range variance {
				means[j][row], sds[j][row] = mean[j], math.Sqrt(max(0, v))
				if !numeric.IsFinite(mean[j] + v) {
					return newOverflowError("horizon", step)
				}
			}
			if step < stableSteps[s] && (bounds.excludesRow(mean) || bounds.isExceededByVariance(variance)) {
				stableSteps[s] = step
			}
			numeric.SetRow(states, row, stateProbabilities)
			if m.chain != nil {
				stateProbabilities = m.chain.Advance(stateProbabilities)
			}
		}
		return ctx.Err()
	})
	forecast := &models.Forecast{Mean: means, SD: sds, LogFilterStates: logFilterStates}
	if m.chain != nil {
		forecast.StateProbabilities = states
	}
	step := slices.Min(append(stableSteps, options.Horizon))
	if step < options.Horizon {
		forecast.Notes = append(forecast.Notes, formatDivergenceNote("step", step))
	}
	if pathCount > 0 && options.Horizon > 1 {
		forecast.Notes = append(forecast.Notes, fmt.Sprintf("a mixture's forecast beyond one step has no closed form, so it averages %d simulated paths", pathCount))
	}
	return forecast, err
}

// computeForecastOrigin returns each sequence's filtering distribution, last rows and next-state probabilities.
func (m *Model) computeForecastOrigin(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (logFilterStates, histories, next [][]float64, err error) {
	for _, history := range options.Histories {
		histories = append(histories, history.Rows)
	}
	if data != nil && histories == nil {
		histories = make([][]float64, len(data.SequenceEnds()))
	}
	for s := 0; s < len(histories) && data != nil; s++ {
		histories[s] = models.AppendHistory(histories[s], data, data.SequenceSpan(s), m.lags)
	}
	if m.chain == nil {
		return nil, histories, slices.Repeat([][]float64{{1}}, len(histories)), nil
	}
	if data != nil {
		if data, err = embedLags(ctx, data, options.Histories, m.lags); err != nil {
			return nil, nil, nil, err
		}
	}
	logFilterStates, next, err = m.chain.Next(ctx, data, options)
	return logFilterStates, histories, next, err
}

// choosePathCount returns the number of paths to simulate for a forecast of rowCount rows, or 0 if its moments have a
// closed form. It reserves the memory, and returns an error if the cost exceeds maxOperations.
func (m *Model) choosePathCount(ctx context.Context, rowCount int) (pathCount int, err error) {
	const (
		minPaths, maxPaths = 200, 10_000        // the mean's standard error is then from 7% to 1% of the standard deviation
		targetWork         = maxOperations / 10 // exceeded only to reach minPaths
		sampleOverhead     = 300                // operations per component and row, excluding the matrix products
		hint               = "lower \"horizon\", or forecast fewer streams"
	)
	if err := models.ReserveResult(ctx, rowCount, len(m.emissions)+2*m.columnCount, hint); err != nil {
		return 0, apierror.InField("horizon", err)
	}
	maxComponents, covarianceSize := 0, float64(m.windowSize()*m.windowSize())
	for _, state := range m.emissions {
		maxComponents = max(maxComponents, len(state.Weights))
	}
	operationCount := float64(rowCount*len(m.emissions)) * float64(m.columnCount+4*len(m.emissions)) * covarianceSize
	if maxComponents > 1 {
		operationCount = float64(rowCount*maxComponents) * (sampleOverhead + 2*covarianceSize)
		pathCount = int(max(minPaths, min(maxPaths, targetWork/operationCount)))
		operationCount *= float64(pathCount)
	}
	if operationCount > maxOperations {
		return 0, apierror.InField("horizon", apierror.Errorf(apierror.TooLarge, "a forecast of %d rows exceeds the work limit for this model: %s", rowCount, hint))
	}
	return pathCount, memory.Reserve(ctx, memory.Float64Bytes(2*(pathCount*m.windowSize()+4*len(m.emissions)*int(covarianceSize))))
}

// poolRowMoments returns the pooled mean and variance of the first columnCount coordinates of stateMoments.
func poolRowMoments(layout gaussian.Layout, stateMoments []float64, columnCount int) (mean, variance []float64) {
	pooled := layout.At(layout.Pool(stateMoments), 0)
	for j := range columnCount {
		variance = append(variance, pooled.Variance(j))
	}
	return pooled.Mean()[:columnCount], variance
}
