// Package lagged implements the density of a row given the previous rows: vector autoregression, and its mixture and
// Markov-switching forms. Each is a joint model of a window (xₜ, xₜ₋₁, …, xₜ₋ₗ), conditioned on the lags.
package lagged

import (
	"context"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/hmm"
	"latentd/internal/models/mixture"
)

// MaxLags is the maximum number of previous rows that a row may depend on.
const MaxLags = 1000

// Model is a vector autoregression, and the base of Mixture and HMM.
type Model struct {
	joint             models.Model
	lags, columnCount int
	// conditional evaluates rows that are concatenated with their lags.
	conditional conditional
	// emissions holds the mixture that each state emits. Without a chain there is one.
	emissions []*mixture.GMM
	chain     *hmm.Model
}

// markovModel is a model with a hidden Markov chain whose emissions can be conditioned on their trailing columns.
type markovModel interface {
	Conditional(columnCount int) *hmm.Model
}

var _ markovModel = (*hmm.Model)(nil)

// conditional is the model of a row given its lags.
type conditional interface {
	models.Scorer
	models.Imputer
	models.Explainer
}

// Mixture is a mixture of autoregressions, whose responsibilities also depend on the lags.
type Mixture struct{ *Model }

// HMM is a Markov-switching autoregression.
type HMM struct{ *Model }

// New conditions joint, a model of a row followed by its previous lags rows, on those lags. Error pointers are relative
// to the model document.
func New(joint models.Model, lags int) (models.Model, error) {
	windowSize := joint.Input().ColumnCount
	m := &Model{joint: joint, lags: lags, columnCount: windowSize / (1 + lags)}
	var emissions family.Components
	if emitter, ok := joint.(family.Emitter); ok {
		emissions = emitter.EmissionComponents()
	}
	for k := 0; emissions != nil && k < emissions.Count(); k++ {
		if state := mixture.AsGMM(emissions.Select([]int{k})); state != nil {
			m.emissions = append(m.emissions, state)
		}
	}
	switch {
	case emissions == nil || len(m.emissions) < emissions.Count():
		return nil, apierror.InvalidField("lags", "\"lags\" applies only to a \"gaussian\", a \"gmm\", or an \"hmm\" that emits those")
	case windowSize%(1+lags) != 0:
		return nil, apierror.InvalidField("lags", "with \"lags\": %d a mean holds the row and the %d before it, "+
			"so its length must be a multiple of %d, not %d", lags, lags, 1+lags, windowSize)
	}
	if source, ok := joint.(markovModel); ok {
		m.chain = source.Conditional(m.columnCount)
		m.conditional = m.chain
		return HMM{m}, nil
	}
	m.conditional = mixture.Single{Components: family.NewConditionalComponents(emissions, m.columnCount)}
	if _, isMixture := joint.(models.Classifier); isMixture {
		return Mixture{m}, nil
	}
	return m, nil
}

// JointModel returns the model of a row and its lags together, which for a model without lags is itself.
func JointModel(model models.Model) models.Model {
	if lagged, ok := model.(interface{ base() *Model }); ok {
		return lagged.base().joint
	}
	return model
}

func (m *Model) base() *Model { return m }

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec {
	return dataset.InputSpec{ColumnCount: m.columnCount, Ordered: true, HistoryLength: m.lags, AllowsMissing: true}
}

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) { return m.joint.MarshalJSON() }

// Score implements models.Scorer. It marginalizes the lags that precede the start of a sequence.
func (m *Model) Score(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	// Missing initial lags need no correction, but the unknown state at the start of a stream does.
	_, hasHiddenState := m.joint.(models.SequenceModel)
	options.CorrectScores = options.CorrectScores && (hasHiddenState || hasMissingValues(data, options.Histories))
	return m.inferInBatches(ctx, m.conditional.Score, (*merger).mergeScores, data, options, true)
}

// Impute conditions on the row's other cells and its lags.
func (m *Model) Impute(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Imputation, error) {
	return m.inferInBatches(ctx, m.conditional.Impute, (*merger).mergeImputation, data, options, false)
}

// Explain implements models.Explainer.
func (m *Model) Explain(ctx context.Context, data *dataset.Data, options models.InferenceOptions, rows []int) (*models.Expectation, error) {
	embedded, err := embedLags(ctx, data, options.Histories, m.lags)
	if err != nil {
		return nil, err
	}
	return m.conditional.Explain(ctx, embedded, options, rows)
}

// Classify implements models.Classifier.
func (m Mixture) Classify(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	return m.inferInBatches(ctx, m.emissions[0].Classify, (*merger).mergePosterior, data, options, true)
}

// Forward implements models.SequenceModel.
func (m HMM) Forward(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	return m.inferInBatches(ctx, m.chain.Forward, (*merger).mergePosterior, data, options, true)
}

// Smooth implements models.SequenceModel.
func (m HMM) Smooth(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	return m.inferInBatches(ctx, m.chain.Smooth, (*merger).mergePosterior, data, options, false)
}

// Viterbi implements models.SequenceModel.
func (m HMM) Viterbi(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	return m.inferInBatches(ctx, m.chain.Viterbi, (*merger).mergePosterior, data, options, false)
}
