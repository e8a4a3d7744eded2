package hmm

import (
	"context"
	"math/rand/v2"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// withSegments returns the problem restricted to spans. It enforces a pseudocount, so that the fitted model gives a
// non-zero probability to events that occur only in other rows.
func (b *baumWelch) withSegments(ctx context.Context, spans []dataset.Span) (*baumWelch, error) {
	smoothed := *b
	smoothed.pseudocount = max(b.pseudocount, minSubsamplePseudocount)
	smoothed.estimator = family.WithPseudocount(b.estimator, smoothed.pseudocount)
	return smoothed.withSequences(ctx, b.selectSpans(spans...))
}

// minSubsamplePseudocount is the minimum pseudocount of a fit on a subset of the rows.
const minSubsamplePseudocount = 0.01

// minSegmentRows keeps the fraction of transitions that segmentation removes small.
const minSegmentRows = 32

// NewSubsampler returns a sampler of segments that total about rowCount rows. With a guide model, it favors segments
// that contain a row of low density. Segments are unweighted: oversampling makes a rare state easier to find, and the
// final EM run on all rows removes the bias.
func (b *baumWelch) NewSubsampler(ctx context.Context, rowCount int, guide **Model) (search.Subsampler[*Model], error) {
	const maxSegmentRows, segmentsPerSample = 256, 100 // many short segments cover the data evenly
	spans := b.splitSegments(max(minSegmentRows, min(maxSegmentRows, rowCount/segmentsPerSample)))
	var minLogDensities []float64
	if guide != nil {
		logValues, err := b.computeLogDensities(ctx, *guide)
		if err != nil {
			return nil, err
		}
		for _, span := range spans {
			minLogDensities = append(minLogDensities, slices.Min(logValues[span.From:span.To]))
		}
	}
	sampler := search.NewImportanceSampler(len(spans), nil, minLogDensities)
	return func(random *rand.Rand) (search.Searchable[*Model], error) {
		indices, _ := sampler.Sample(max(1, rowCount*len(spans)/b.rowCount()), random)
		return b.withSegments(ctx, numeric.Gather(spans, indices))
	}, nil
}

// SplitTrainTest assigns sequences, or segments of long ones, alternately to a training set and a test set.
func (b *baumWelch) SplitTrainTest(ctx context.Context) (search.Selectable[*Model], em.Problem[*Model], error) {
	const segmentCount = 40 // interleaves the two sets finely enough that both cover every regime
	var folds [2][]dataset.Span
	for i, span := range b.splitSegments(max(min(minSegmentRows, b.rowCount()/2), b.rowCount()/segmentCount)) {
		fold := (i + i/2) % 2 // the pattern 0 1 1 0 does not alias with data of period 2
		folds[fold] = append(folds[fold], span)
	}
	train, err := b.withSegments(ctx, folds[0])
	if err != nil {
		return nil, nil, err
	}
	test, err := b.withSegments(ctx, folds[1])
	return train, test, err
}
