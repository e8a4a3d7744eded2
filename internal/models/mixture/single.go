package mixture

import (
	"context"
	"math/rand/v2"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
)

// Single is the model of one distribution.
type Single struct{ family.Components }

// MarshalJSON implements models.Model.
func (m Single) MarshalJSON() ([]byte, error) { return m.MarshalComponent(0) }

// Score implements models.Scorer.
func (m Single) Score(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	prepared, err := m.Prepare(data)
	if err != nil {
		return nil, err
	}
	return family.Score(ctx, prepared, data, options)
}

// Impute implements models.Imputer.
func (m Single) Impute(ctx context.Context, data *dataset.Data, _ models.InferenceOptions) (*models.Imputation, error) {
	return family.Impute(ctx, m.Components, data, nil)
}

// Explain implements models.Explainer.
func (m Single) Explain(ctx context.Context, data *dataset.Data, _ models.InferenceOptions, rows []int) (*models.Expectation, error) {
	return family.Explain(ctx, m.Components, data, rows, nil)
}

// Sample implements models.Sampler.
func (m Single) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	columns, err := family.SampleRows(ctx, options.Count, m.Input().ColumnCount, options.Seed, func(_ int, random *rand.Rand, row []float64) {
		m.SampleRow(0, random, row)
	})
	return &models.Samples{Values: columns, Symbols: family.SymbolNames(m.Components), Categories: family.CategoryNames(m.Components)}, err
}

// EmissionComponents implements family.Emitter.
func (m Single) EmissionComponents() family.Components { return m.Components }
