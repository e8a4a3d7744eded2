package family

import (
	"context"
	"math"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
)

// Score returns the log density of each row of data under a single distribution, which has been prepared for data.
func Score(ctx context.Context, distribution Density, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	logDensity, err := computeLogDensities(ctx, distribution, data.Values)
	if err != nil {
		return nil, err
	}
	SetEmptyRows(logDensity, distribution, data, 0)
	scores := models.NewScores(data, logDensity)
	if options.CorrectScores && data.HasMissing() {
		scores.Corrections, err = MissingValueCorrections(ctx, distribution, data, nil)
	}
	return scores, err
}

// computeLogDensities returns the log density of a single distribution at each row of columns.
func computeLogDensities(ctx context.Context, distribution Density, columns [][]float64) ([]float64, error) {
	logDensities := make([]float64, len(columns[0]))
	if len(logDensities) > kernel.Lanes {
		return logDensities, ForEachBlock(ctx, columns, distribution.Cost(), func(from, to int, x kernel.Panel, space *Workspace) {
			copy(logDensities[from:to], evaluateBlock(distribution, x, space))
		})
	}
	space := acquireWorkspace(ctx) // for so few rows, parallel dispatch would cost as much as the evaluation
	defer space.release()
	x := space.Rows.Panel(kernel.Lanes, len(columns))
	LoadPanel(x, columns, 0)
	copy(logDensities, evaluateBlock(distribution, x, space))
	return logDensities, ctx.Err()
}

// evaluateBlock returns the log density of a single distribution at each row of x. The result is stored in space.
func evaluateBlock(distribution Density, x kernel.Panel, space *Workspace) []float64 {
	out := space.Densities.Panel(x.Rows, 1)
	distribution.LogDensities(out, x, space)
	return out.Column(0)
}

// LogDensities returns the log density of a single distribution at each row.
func (b *Blocks) LogDensities(ctx context.Context, distribution Density) ([]float64, error) {
	logDensities := make([]float64, b.RowCount())
	_, err := b.Sum(ctx, 1, distribution.Cost(), func(_ []float64, from int, x kernel.Panel, _ []float64, space *Workspace) {
		copy(logDensities[from:], evaluateBlock(distribution, x, space))
	})
	return logDensities, err
}

// LogLikelihood returns the weighted log-likelihood of a single distribution on blocks.
func LogLikelihood(ctx context.Context, blocks *Blocks, distribution Density) (float64, error) {
	sums, err := blocks.Sum(ctx, 1, distribution.Cost(), func(sums []float64, _ int, x kernel.Panel, weights []float64, space *Workspace) {
		sums[0] += kernel.Dot(weights, evaluateBlock(distribution, x, space))
	})
	if err != nil {
		return 0, err
	}
	return sums[0], nil
}

// MissingValueCorrections returns the expected log density of each row's missing values, or NaN for an empty row.
func MissingValueCorrections(ctx context.Context, components Density, data *dataset.Data, responsibilities Responsibilities) ([]float64, error) {
	corrections := make([]float64, data.RowCount())
	err := forEachImputedBlock(ctx, components, data, responsibilities, 0, func(from, to int, moments *ImputedMoments) { copy(corrections[from:to], moments.Corrections) })
	SetEmptyRows(corrections, components, data, math.NaN())
	return corrections, err
}

// SetEmptyRows sets values[i] to value for each row i in which all of the columns of components are missing.
func SetEmptyRows(values []float64, components Density, data *dataset.Data, value float64) {
	for _, row := range dataset.FindEmptyRows(data.Values[:components.Input().ColumnCount]) {
		values[row] = value
	}
}
