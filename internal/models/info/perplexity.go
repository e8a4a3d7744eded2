package info

import (
	"context"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
)

// Likelihood is the log probability of a text, and the number of its tokens.
type Likelihood struct {
	LogLikelihood, Tokens float64
	// Sequences holds the same for each sequence, or is nil.
	Sequences []Likelihood
	Notes     []string
}

// roundingTolerance is the amount by which a client's probability may exceed 1, as in float32 output.
const roundingTolerance = 1e-6

var errNoTokens = apierror.InvalidValue("the list is empty: give a value for each token")

// LikelihoodFromProbabilities returns the likelihood of tokens with the given probabilities. Error pointers are relative to the list.
func LikelihoodFromProbabilities(ctx context.Context, probabilities []float64) (Likelihood, error) {
	if len(probabilities) == 0 {
		return Likelihood{}, errNoTokens
	}
	for i, p := range probabilities {
		if p < 0 || p > 1+roundingTolerance {
			return Likelihood{}, apierror.InvalidItem(i, "a probability must be from 0 to 1, not %v: send logarithms as \"log_probabilities\"", p)
		}
	}
	sum, err := sumBlocks(ctx, len(probabilities), 4, func(from, to int, workspace *family.Workspace) (sum float64) {
		for chunk := range slices.Chunk(probabilities[from:to], len(kernel.Ones)) {
			sum += kernel.LogRatioDot(kernel.Ones[:len(chunk)], chunk, kernel.Ones, &workspace.Scratch)
		}
		return sum
	})
	return Likelihood{LogLikelihood: min(0, sum), Tokens: float64(len(probabilities))}, err
}

// LikelihoodFromLogProbabilities is LikelihoodFromProbabilities for natural logarithms.
func LikelihoodFromLogProbabilities(logProbabilities []float64) (Likelihood, error) {
	if len(logProbabilities) == 0 {
		return Likelihood{}, errNoTokens
	}
	if i := slices.IndexFunc(logProbabilities, func(logProbability float64) bool { return logProbability > roundingTolerance }); i >= 0 {
		return Likelihood{}, apierror.InvalidItem(i, "a log probability must be at most 0, not %v: "+
			"negate a loss, and send raw scores as \"logits\" with \"targets\"", logProbabilities[i])
	}
	return Likelihood{LogLikelihood: min(0, kernel.SliceSum(logProbabilities)), Tokens: float64(len(logProbabilities))}, nil
}

// LikelihoodFromData scores data under model. A token is a row with an observed value, or an end-of-sequence token.
func LikelihoodFromData(ctx context.Context, model models.Scorer, data *dataset.Data, seed uint64) (Likelihood, error) {
	scores, err := model.Score(ctx, data, models.InferenceOptions{Fields: models.FieldMask{"log_likelihood"}, Seed: seed})
	if err != nil {
		return Likelihood{}, err
	}
	total, row := Likelihood{LogLikelihood: scores.LogLikelihood(), Notes: scores.Notes}, 0
	for sequence, end := range data.SequenceEnds() {
		tokens := 0.0
		if len(scores.EndLogProbabilities) > 0 {
			tokens++
		}
		for ; row < end; row++ {
			if slices.ContainsFunc(data.Values, func(column []float64) bool { return !math.IsNaN(column[row]) }) {
				tokens++
			}
		}
		total.Tokens += tokens
		if data.SequenceOffsets != nil {
			total.Sequences = append(total.Sequences, Likelihood{LogLikelihood: scores.LogLikelihoods[sequence], Tokens: tokens})
		}
	}
	if total.Tokens == 0 {
		return total, apierror.InvalidField("data", "every value is missing, so there is nothing to measure")
	}
	return total, nil
}

// CrossEntropy returns the nats per item if the text has itemCount items. Its exponential is the perplexity.
func (l Likelihood) CrossEntropy(itemCount float64) float64 {
	return (0 - l.LogLikelihood) / max(1, itemCount) // 0 − 0 is not −0
}
