package mixture

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"latentd/internal/dataset"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
)

// GMM is the Gaussian mixture Σₖ πₖ N(x; μₖ, Σₖ). It is both a model and, as family.Components, one distribution.
type GMM struct {
	*Mixture
	// Gaussians is Mixture.Components.
	Gaussians      *gaussian.Components
	covarianceType family.CovarianceType
}

// NewGMM returns a mixture that keeps weights and distributions.
func NewGMM(weights []float64, covarianceType family.CovarianceType, distributions []gaussian.Distribution) *GMM {
	components := gaussian.NewComponents(distributions, nil)
	return &GMM{New(weights, components), components, covarianceType}
}

// AsGMM returns a single distribution as a GMM, or nil unless it is a Gaussian or a mixture of Gaussians.
func AsGMM(distribution family.Components) *GMM {
	source, ok := distribution.(gaussian.Mixture)
	if !ok {
		return nil
	}
	weights, distributions := source.GaussianMixture()
	return NewGMM(weights, source.CovarianceType(), distributions)
}

// CovarianceType implements family.Covariant.
func (m *GMM) CovarianceType() family.CovarianceType { return m.covarianceType }

// GaussianMixture implements gaussian.Mixture.
func (m *GMM) GaussianMixture() ([]float64, []gaussian.Distribution) {
	return m.Weights, m.Gaussians.Distributions
}

// EmissionComponents implements family.Emitter.
func (m *GMM) EmissionComponents() family.Components { return m }

// Family implements family.Components.
func (*GMM) Family() family.Family { return GMMFamily{} }

// Prepare implements family.Components.
func (m *GMM) Prepare(*dataset.Data) (family.Components, error) { return m, nil }

// Select implements family.Components.
func (m *GMM) Select([]int) family.Components { return m }

// Marginal implements family.Marginalizer.
func (m *GMM) Marginal(droppedColumns int) family.Components {
	return NewGMM(m.Weights, m.covarianceType, gaussian.DropLeadingColumns(m.Gaussians.Distributions, droppedColumns))
}

// MarshalComponent implements family.Components.
func (m *GMM) MarshalComponent(int) ([]byte, error) { return m.MarshalJSON() }

// MarshalJSON implements models.Model.
func (m *GMM) MarshalJSON() ([]byte, error) { return m.marshalAsKind(gmmKind) }

func (m *GMM) marshalAsKind(kind string) ([]byte, error) {
	covariances, err := marshalCovariances(m.covarianceType, m.Gaussians.Distributions)
	if err != nil {
		return nil, err
	}
	means := make([][]float64, len(m.Weights))
	for k, distribution := range m.Gaussians.Distributions {
		means[k] = distribution.Mean
	}
	return json.Marshal(struct {
		Kind           string                `json:"kind"`
		CovarianceType family.CovarianceType `json:"covariance_type"`
		Weights        []float64             `json:"weights"`
		Means          [][]float64           `json:"means"`
		Covariances    jsontext.Value        `json:"covariances"`
	}{kind, m.covarianceType, m.Weights, means, covariances})
}
