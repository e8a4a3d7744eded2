package neural

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// Examples is a training set and a validation set, as indices that an ObjectiveFunc interprets.
type Examples struct {
	Training, Validation []int32
	// Weights holds each example's frequency weight, or is nil.
	Weights []float64
}

// SplitExamples assigns each usable example in [0, n) to the validation set if it is in the sorted validationSpans, and
// otherwise to the training set. If either set would be empty, both hold all examples and ok is false.
func SplitExamples(n int, validationSpans []dataset.Span, isUsable func(example int) bool) (e Examples, ok bool) {
	e.Training = make([]int32, 0, n)
	for example := range n {
		if len(validationSpans) > 0 && example >= validationSpans[0].To {
			validationSpans = validationSpans[1:]
		}
		switch {
		case !isUsable(example):
		case len(validationSpans) > 0 && example >= validationSpans[0].From:
			e.Validation = append(e.Validation, int32(example))
		default:
			e.Training = append(e.Training, int32(example))
		}
	}
	ok = len(e.Training) > 0 && len(e.Validation) > 0
	if !ok {
		e.Training = append(e.Training, e.Validation...)
		e.Validation = e.Training
	}
	return e, ok
}

// gatherWeights returns the weights of examples, or nil if they are unweighted.
func (e Examples) gatherWeights(examples []int32) []float64 {
	if e.Weights == nil {
		return nil
	}
	weights := make([]float64, len(examples))
	for i, example := range examples {
		weights[i] = e.Weights[example]
	}
	return weights
}

// SampleSystematic returns count of examples by systematic resampling: at equally spaced quantiles of their weights.
func (e Examples) SampleSystematic(examples []int32, count int) []int32 {
	return numeric.Gather(examples, sampleSystematic(len(examples), e.gatherWeights(examples), count))
}

// sampleSystematic is SampleSystematic for the indices [0, n). weights may be nil.
func sampleSystematic(n int, weights []float64, count int) []int {
	indices, cumulative := make([]int, count), numeric.NewCategoricalSampler(weights)
	for i := range indices {
		if quantile := (float64(i) + 0.5) / float64(count); weights == nil {
			indices[i] = int(quantile * float64(n))
		} else {
			indices[i], _ = slices.BinarySearch(cumulative, quantile*cumulative[n-1])
		}
	}
	return indices
}

// minibatchSampler samples minibatches without replacement within an epoch or, given weights, with replacement.
type minibatchSampler struct {
	examples        []int32
	weightedSampler numeric.CategoricalSampler // or nil
	random          *rand.Rand
	position        int
	batch           []int32
}

func (e Examples) newMinibatchSampler(batchSize int, random *rand.Rand) minibatchSampler {
	sampler := minibatchSampler{examples: slices.Clone(e.Training), random: random, batch: make([]int32, batchSize)}
	if e.Weights != nil {
		sampler.weightedSampler = numeric.NewCategoricalSampler(e.gatherWeights(e.Training))
	}
	return sampler
}

// nextBatch returns the next minibatch, which is valid until the next call. Its Fisher–Yates shuffle is incremental, so
// no step pays for the shuffle of a whole epoch.
func (s *minibatchSampler) nextBatch() []int32 {
	if s.position == len(s.examples) {
		s.position = 0
	}
	s.batch = s.batch[:min(cap(s.batch), len(s.examples)-s.position)]
	for i := range s.batch {
		if s.weightedSampler != nil {
			s.batch[i] = s.examples[s.weightedSampler.Sample(s.random)]
		} else {
			remaining := s.examples[s.position:]
			index := s.random.IntN(len(remaining))
			s.batch[i], remaining[0], remaining[index] = remaining[index], remaining[index], remaining[0]
		}
		s.position++
	}
	return s.batch
}

// minCountForValidation is the minimum number of rows or sequences for which there is a validation set.
const minCountForValidation = 20

// ChooseValidationSpans returns evenly distributed spans that cover about a fifth of itemCount rows or sequences, and
// at most 20,000. Adjacent items are correlated, so the span length grows as √itemCount, and is at least minSpanLength
// if that leaves four spans.
func ChooseValidationSpans(itemCount, minSpanLength int) []dataset.Span {
	if itemCount < minCountForValidation {
		return nil
	}
	validationCount := min(itemCount/5, 20_000)
	spanLength := max(int(math.Sqrt(float64(itemCount))/5), min(minSpanLength, validationCount/4), 1)
	spans := make([]dataset.Span, validationCount/spanLength)
	for i := range spans {
		from, to := itemCount*i/len(spans), itemCount*(i+1)/len(spans)
		_, jitter := math.Modf(float64(i+1) * math.Phi) // low-discrepancy jitter avoids aliasing with periodic data
		from += int(jitter * float64(to-from-spanLength))
		spans[i] = dataset.Span{From: from, To: from + spanLength}
	}
	return spans
}

// NoValidationSetNote is the note of a fit that was validated on its training set.
const NoValidationSetNote = "there are too few rows for a validation set, so the network may overfit: " +
	"send more rows, or fit a simpler kind of model"

// NewHeldOut returns the calibration input for a model whose training set excluded spans of data.
func NewHeldOut(model models.Scorer, data *dataset.Data, spans []dataset.Span) *models.HeldOut {
	return &models.HeldOut{Spans: spans, Score: func(ctx context.Context, span dataset.Span) (*models.Scores, error) {
		return model.Score(ctx, data.Slice(span), models.InferenceOptions{})
	}}
}
