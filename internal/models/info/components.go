package info

import (
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/mixture"
	"latentd/internal/numeric"
)

// getIndependentComponents returns the distribution of a model of independent rows, or nil if it has none.
func getIndependentComponents(model models.Model) family.Components {
	if model == nil || model.Input().Ordered {
		return nil
	}
	return getEmissions(model)
}

// getEmissions returns the distributions that emit a model's rows, or nil unless it is a family.Emitter.
func getEmissions(model models.Model) family.Components {
	if emitter, ok := model.(family.Emitter); ok {
		return emitter.EmissionComponents()
	}
	return nil
}

// getGaussians returns the components with positive weight of a Gaussian or a GMM, and nil for any other model.
func getGaussians(model models.Model) (weights []float64, components []gaussian.Distribution) {
	source, ok := getIndependentComponents(model).(gaussian.Mixture)
	if !ok {
		return nil, nil
	}
	allWeights, distributions := source.GaussianMixture()
	for k, weight := range numeric.Normalize(allWeights) {
		if weight > 0 {
			weights, components = append(weights, weight), append(components, distributions[k])
		}
	}
	return weights, components
}

// ToGMM returns a Gaussian or a GMM as a GMM without zero weights, and nil for any other model.
func ToGMM(model models.Model) *mixture.GMM {
	weights, distributions := getGaussians(model)
	if distributions == nil {
		return nil
	}
	if distributions[0].Diagonal {
		return mixture.NewGMM(weights, family.Diag, distributions)
	}
	return mixture.NewGMM(weights, family.Full, distributions)
}
