package models

import (
	"context"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/memory"
)

// The limits on one request. Each is far above normal use, and is checked before any computation.
const (
	MaxColumns     = 2_000       // input columns of a model
	MaxComponents  = 1_000       // mixture components or HMM states
	MaxSymbols     = 100_000     // distinct symbols in a column
	MaxParameters  = 20_000_000  // parameters of a model
	MaxHorizon     = 1_000_000   // forecast steps
	MaxSeconds     = 7 * 86_400  // "time_limit"
	MaxSamples     = 100_000_000 // samples in a Monte Carlo estimate
	MaxResultCells = 100_000_000 // numbers in a result
)

// CheckResultSize returns a TooLarge error, ending with hint, if rowCount × columnCount exceeds MaxResultCells.
func CheckResultSize(rowCount, columnCount int, hint string) error {
	if rowCount > MaxResultCells/columnCount {
		return apierror.Errorf(apierror.TooLarge, "the response would hold %d rows of %d numbers, and the limit is %d numbers: %s",
			rowCount, columnCount, MaxResultCells, hint)
	}
	return nil
}

// ReserveResult calls CheckResultSize and then memory.Reserve, for a table that is about to be allocated.
func ReserveResult(ctx context.Context, rowCount, columnCount int, hint string) error {
	if err := CheckResultSize(rowCount, columnCount, hint); err != nil {
		return err
	}
	return memory.Reserve(ctx, memory.Float64Bytes(rowCount*columnCount))
}

// A MemoryEstimator is a Trainer that needs more memory than a few copies of its data.
type MemoryEstimator interface {
	// EstimateMemory returns upper bounds on the additional float64 values that Fit allocates at once, and on the
	// parameters of the fitted model. data has passed Check.
	EstimateMemory(data *dataset.Data) (workspaceSize, parameterCount float64)
}

// An OrderLimiter is a Trainer with automatic model selection, whose memory grows with the component count.
type OrderLimiter interface {
	// SetMaxComponents limits the candidates to maxComponents components. It does not affect an explicit count.
	SetMaxComponents(maxComponents int)
}
