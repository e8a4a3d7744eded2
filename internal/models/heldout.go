package models

import (
	"context"

	"latentd/internal/dataset"
)

// MinCalibrationSequences is the number of sequences from which calibration holds out and scores entire sequences.
const MinCalibrationSequences = 20

// HeldOut computes out-of-sample scores of the training rows, for calibration.
type HeldOut struct {
	// Spans lists the rows that were excluded from training, to which Score is restricted. Nil allows any span.
	Spans []dataset.Span
	// Score is Scorer.Score on data.Slice(span), with parameters not fitted to those rows. It is safe for concurrent use.
	Score func(ctx context.Context, span dataset.Span) (*Scores, error)
	// RefitWithoutFold replaces Score if refitting is cheap. It returns a Scorer fitted to the rows outside span. Of
	// each row in span it excludes a weight of at most Data.ComputeMaxHeldOutWeight.
	RefitWithoutFold func(ctx context.Context, span dataset.Span) (Model, error)
	// IsCheapFit is set if the fit took only a few passes over the data, so that calibration must limit its cost too.
	IsCheapFit bool
}
