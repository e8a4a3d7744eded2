package language

import (
	"context"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/neural"
)

const (
	// maxCrossValidatedSequences leaves 50 in the validation set, from which more scores improve the fitted tail little.
	maxCrossValidatedSequences = 250
	// maxCrossValidatedTokens bounds the cost of the additional networks.
	maxCrossValidatedTokens = 200_000
	// extraFoldCount folds have the size of the validation set, which is a fifth of the sequences.
	extraFoldCount = 4
)

// crossValidate returns the calibration input of m: its scores of the validation set and, if there are few sequences,
// the score of every other sequence under a network that was trained without it, for epochCount epochs.
func (t *trainer) crossValidate(ctx context.Context, run neural.Run, c *corpus, m *Model, epochCount int) (*models.HeldOut, error) {
	heldOut := neural.NewHeldOut(configuredModel{Model: m, complete: c.splitsBySequence}, c.data, slices.Clone(c.validationSpans))
	if !c.splitsBySequence || len(c.data.SequenceOffsets) >= maxCrossValidatedSequences || len(c.tokens) > maxCrossValidatedTokens {
		return heldOut, nil
	}
	foldModels := map[dataset.Span]*Model{}
	for _, span := range c.validationSpans {
		foldModels[span] = m
	}
	for _, spans := range c.assignTrainingSequences() {
		foldModel, trained, err := t.trainModel(ctx, run, c.withValidationSpans(m, spans), m.contextLength, epochCount)
		if err != nil {
			return nil, err
		}
		if trained.Report.Stop == models.TimeLimitReached {
			break
		}
		for _, span := range spans {
			foldModels[span], heldOut.Spans = foldModel, append(heldOut.Spans, span)
		}
	}
	heldOut.Score = func(ctx context.Context, span dataset.Span) (*models.Scores, error) {
		return foldModels[span].Score(ctx, c.data.Slice(span), models.InferenceOptions{})
	}
	return heldOut, nil
}

// assignTrainingSequences distributes the sequences outside the validation set over the folds in turn.
func (c *corpus) assignTrainingSequences() (folds [extraFoldCount][]dataset.Span) {
	next := 0
	for sequence := range c.data.SequenceOffsets {
		span := c.data.SequenceSpan(sequence)
		if !slices.ContainsFunc(c.validationSpans, func(other dataset.Span) bool { return other.From <= span.From && span.From < other.To }) {
			folds[next], next = append(folds[next], span), (next+1)%extraFoldCount
		}
	}
	return folds
}
