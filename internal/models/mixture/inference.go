package mixture

import (
	"context"
	"math/rand/v2"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Score implements models.Scorer.
func (m *GMM) Score(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	return family.Score(ctx, m, data, options)
}

// Impute implements models.Imputer.
func (m *GMM) Impute(ctx context.Context, data *dataset.Data, _ models.InferenceOptions) (*models.Imputation, error) {
	return family.Impute(ctx, m, data, nil)
}

// Explain implements models.Explainer.
func (m *GMM) Explain(ctx context.Context, data *dataset.Data, _ models.InferenceOptions, rows []int) (*models.Expectation, error) {
	return family.Explain(ctx, m, data, rows, nil)
}

// Classify implements models.Classifier.
func (m *Mixture) Classify(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	var responsibilities [][]float64
	if options.Fields.Has("responsibilities") {
		if err := models.ReserveResult(ctx, data.RowCount(), len(m.Weights), "send fewer rows, or fields=component"); err != nil {
			return nil, err
		}
		responsibilities = numeric.NewColumns(len(m.Weights), data.RowCount())
	}
	component := make([]float64, data.RowCount())
	err := family.ForEachBlock(ctx, data.Values, 2*m.Cost(), func(from, to int, x kernel.Panel, workspace *family.Workspace) {
		posterior, totals := workspace.Densities.Panel(x.Rows, len(m.Weights)), workspace.Totals.Panel(x.Rows, 1).Column(0)
		m.computeResponsibilities(posterior, x, kernel.Ones, totals, workspace)
		largest := totals[:to-from]
		clear(largest)
		for k := range m.Weights {
			for i, responsibility := range posterior.Column(k)[:len(largest)] {
				if responsibility > largest[i] {
					largest[i], component[from+i] = responsibility, float64(k)
				}
			}
			if responsibilities != nil {
				copy(responsibilities[k][from:to], posterior.Column(k))
			}
		}
	})
	return &models.Posterior{Probabilities: responsibilities, Assignments: component}, err
}

// Sample implements models.Sampler.
func (m *Mixture) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	component := make([]float64, options.Count)
	columns, err := family.SampleRows(ctx, options.Count, m.Input().ColumnCount, options.Seed, func(i int, random *rand.Rand, row []float64) {
		k := m.sampler.Sample(random)
		component[i] = float64(k)
		m.joint.SampleRow(k, random, row)
	})
	return &models.Samples{Values: columns, Categories: family.CategoryNames(m.Components), Components: component}, err
}
