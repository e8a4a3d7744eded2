package mixture

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/family/studentt"
	"latentd/internal/numeric"
)

// Bayesian is a variational posterior over mixtures. Its density is the posterior predictive, a mixture of Student-ts.
type Bayesian struct {
	// Expected has the expected weights and means, and the inverses of the expected precisions.
	Expected   *GMM
	posterior  gaussian.Posterior
	weights    weightPosterior
	predictive *GMM
}

// weightPosterior is the prior of the weights and each component's effective count. Scoring does not use it.
type weightPosterior struct {
	Prior         WeightPrior `json:"weight_prior,omitzero"`
	Concentration float64     `json:"concentration,omitzero"`
	Counts        []float64   `json:"counts,omitzero"`
}

func newBayesian(expected *GMM, posterior gaussian.Posterior, weights weightPosterior) *Bayesian {
	predictive := *expected
	predictive.Mixture = new(*expected.Mixture)
	predictive.joint = studentt.NewPredictive(posterior, numeric.Logs(expected.Weights))
	if weights.Prior == pointWeights {
		weights.Concentration = 0
	}
	return &Bayesian{expected, posterior, weights, &predictive}
}

// MarshalJSON implements models.Model.
func (b *Bayesian) MarshalJSON() ([]byte, error) {
	expected, err := b.Expected.marshalAsKind("bayesian-gmm")
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Expected         jsontext.Value  `json:",embed"`
		MeanPrecisions   []float64       `json:"mean_precision"`
		DegreesOfFreedom []float64       `json:"degrees_of_freedom"`
		Weights          weightPosterior `json:",embed"`
	}{expected, b.posterior.MeanPrecisions, b.posterior.DegreesOfFreedom, b.weights})
}

// Input implements models.Model.
func (b *Bayesian) Input() dataset.InputSpec { return b.predictive.Input() }

// Score implements models.Scorer.
func (b *Bayesian) Score(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	return b.predictive.Score(ctx, data, options)
}

// Classify implements models.Classifier.
func (b *Bayesian) Classify(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	return b.predictive.Classify(ctx, data, options)
}

// Impute implements models.Imputer.
func (b *Bayesian) Impute(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Imputation, error) {
	return b.predictive.Impute(ctx, data, options)
}

// Explain implements models.Explainer.
func (b *Bayesian) Explain(ctx context.Context, data *dataset.Data, options models.InferenceOptions, rows []int) (*models.Expectation, error) {
	return b.predictive.Explain(ctx, data, options, rows)
}

// Sample implements models.Sampler.
func (b *Bayesian) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	return b.predictive.Sample(ctx, options)
}

// Predictive returns the mixture of Student-ts that rows are scored by.
func (b *Bayesian) Predictive() *GMM { return b.predictive }
