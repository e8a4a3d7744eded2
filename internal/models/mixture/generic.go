package mixture

import (
	"context"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
)

// Generic is the model of kind "mixture", whose components belong to any one family.
type Generic struct {
	*Mixture
	// familyName is the value of "family".
	familyName string
	// covarianceType is the constraint that the components were fitted under, or empty.
	covarianceType family.CovarianceType
}

// Prepare returns the mixture for the categories of data, or an error for a cell outside its support.
func (m *Generic) Prepare(data *dataset.Data) (*Mixture, error) {
	components, err := m.Components.Prepare(data)
	if err != nil || components == m.Components {
		return m.Mixture, err
	}
	return New(m.Weights, components), nil
}

// Input implements models.Model.
func (m *Generic) Input() dataset.InputSpec {
	input := m.Mixture.Input()
	input.AllowsMissing = true
	return input
}

// Score implements models.Scorer.
func (m *Generic) Score(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	prepared, err := m.Prepare(data)
	if err != nil {
		return nil, err
	}
	return family.Score(ctx, prepared, data, options)
}

// Classify implements models.Classifier.
func (m *Generic) Classify(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	prepared, err := m.Prepare(data)
	if err != nil {
		return nil, err
	}
	return prepared.Classify(ctx, data, options)
}

// Impute implements models.Imputer.
func (m *Generic) Impute(ctx context.Context, data *dataset.Data, _ models.InferenceOptions) (*models.Imputation, error) {
	prepared, err := m.Prepare(data)
	if err != nil {
		return nil, err
	}
	posterior, err := prepared.Classify(ctx, data, models.InferenceOptions{})
	if err != nil {
		return nil, err
	}
	return family.Impute(ctx, prepared.Components, data, posterior.Probabilities)
}

// Explain implements models.Explainer.
func (m *Generic) Explain(ctx context.Context, data *dataset.Data, _ models.InferenceOptions, rows []int) (*models.Expectation, error) {
	prepared, err := m.Prepare(data)
	if err != nil {
		return nil, err
	}
	if err := models.ReserveResult(ctx, len(rows), len(m.Weights), "send fewer rows"); err != nil {
		return nil, err
	}
	priors := make(family.Responsibilities, len(m.Weights))
	for k, weight := range m.Weights {
		priors[k] = slices.Repeat([]float64{weight}, len(rows))
	}
	return family.Explain(ctx, prepared.Components, data, rows, priors)
}

// listFamilyNames returns the allowed values of "family".
func listFamilyNames(families family.Registry) []string {
	return slices.DeleteFunc(families.Kinds(), func(name string) bool { return families.Find(name).Traits().IsMixture })
}

// resolveFamily returns the family of the components for a value of "family", and the type of data that it reads. The
// family over one column of symbols stands for a product of any number of category columns.
func resolveFamily(families family.Registry, name string) (family.Family, dataset.ValueType) {
	named := families.Find(name)
	if named.Traits().ValueType == dataset.Symbols {
		return families.FindDefault(dataset.Mixed), dataset.Categories
	}
	return named, named.Traits().ValueType
}
