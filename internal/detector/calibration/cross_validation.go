package calibration

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/parallel"
)

// HeldOutScores is the result of cross-validation.
type HeldOutScores struct {
	// Folds are disjoint and in row order. They may cover only part of a large dataset.
	Folds []Fold
	// RareComponents, which may be nil, has been applied to the scores.
	RareComponents *RareComponents
	// Marginal is nil if the columns need not have stationary distributions, or a p-value covers several rows.
	Marginal *MarginalTest
	Notes    []string
}

// Fold holds the scores of consecutive rows under parameters that were not fitted to them.
type Fold struct {
	dataset.Span
	// Scores has one element per row of the span, which is NaN if the row has no score.
	Scores []float64
	// EndLogProbabilities has one element per sequence that intersects the span, or is nil.
	EndLogProbabilities []float64
}

// CrossValidate estimates the scores that model, which was fitted to data, would give to those rows if they were new.
func (c Calibrator) CrossValidate(ctx context.Context, model models.Model, data *dataset.Data, heldOut *models.HeldOut) (*HeldOutScores, error) {
	spans, purgeGap := c.chooseFolds(data, heldOut), computePurgeGap(data)
	result := &HeldOutScores{Folds: make([]Fold, len(spans))}
	componentCount, uncertainty, err := measureComponents(ctx, model, data, spans)
	if err != nil {
		return nil, err
	}
	err = parallel.For(ctx, len(spans), func(i int) (err error) {
		if heldOut.RefitWithoutFold != nil {
			result.Folds[i], err = c.refitAndScore(ctx, model, data, heldOut, spans[i], purgeGap, computeLossFactor(uncertainty))
			return err
		}
		scores, err := heldOut.Score(ctx, spans[i])
		if err != nil {
			return err
		}
		result.Folds[i] = Fold{Span: spans[i], Scores: scores.CorrectedLogDensities(), EndLogProbabilities: scores.EndLogProbabilities}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if heldOut.RefitWithoutFold != nil && data.Symbols != nil {
		if result.Notes, err = rescoreUnseenSymbols(ctx, model, data, result.Folds); err != nil {
			return nil, err
		}
	}
	// A model that cannot sample is conditional on some columns, as one with lags is on earlier rows.
	if _, canSample := model.(models.Sampler); canSample && data.Symbols == nil && c.Lags == 0 && c.Window <= 1 {
		result.Marginal = fitMarginalTest(data, result.Folds)
	}
	result.RareComponents, err = fitRareComponents(ctx, model, data, result.Folds, componentCount)
	return result, err
}

// computeLossFactor returns the factor, from 1 to 2, by which a refit underestimates how much lower a row scores when it
// is held out. uncertainty is that of measureComponents.
//
// A refit takes one EM step from the final model, which is exact if the components are well separated. Overlapping ones
// would move further, and were selected among near-equal optima using the held-out rows. In simulations, doubling the
// loss gives them the false-alarm rate of refits from random starts.
func computeLossFactor(uncertainty float64) float64 {
	const overlappingUncertainty = 0.02
	return 1 + min(1, uncertainty/overlappingUncertainty)
}

// computePurgeGap returns the number of rows to exclude from training on each side of a held-out fold. It is one fold's
// length if a column drifts, because adjacent rows then leak information about the fold; otherwise 0.
func computePurgeGap(data *dataset.Data) int {
	const maxRows, driftThreshold = 4000, 0.6 // the fraction of a column's variance that is between folds
	rows := data.RowCount()
	if rows < foldCount*foldCount || rows > maxRows || data.SequenceOffsets != nil || data.Weights != nil || data.Symbols != nil {
		return 0
	}
	for _, column := range data.Values {
		within := 0.0
		for fold := range foldCount {
			from, to := parallel.ChunkRange(rows, foldCount, fold)
			within += sumSquaredDeviations(column[from:to])
		}
		if within < (1-driftThreshold)*sumSquaredDeviations(column) {
			return rows / foldCount
		}
	}
	return 0
}

// sumSquaredDeviations returns Σ(x − mean)² over the values that are not missing.
func sumSquaredDeviations(values []float64) float64 {
	if dataset.HasMissing(values) {
		values = slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	}
	if len(values) == 0 {
		return 0
	}
	return float64(len(values)) * stat.PopVariance(values, nil)
}

// refitAndScore scores span under a refit that excludes it and purgeGap rows on each side. The scores are NaN if the
// remaining rows cannot be fitted. Each row's loss, its score under model minus that under the refit, is multiplied by
// lossFactor. A negative or infinite loss counts as 0, so that a new row that repeats a training row, as discrete rows
// do, ranks at or above it.
func (c Calibrator) refitAndScore(ctx context.Context, model models.Model, data *dataset.Data, heldOut *models.HeldOut, span dataset.Span, purgeGap int, lossFactor float64) (Fold, error) {
	excluded := dataset.Span{From: max(0, span.From-purgeGap), To: min(data.RowCount(), span.To+purgeGap)}
	refitted, err := heldOut.RefitWithoutFold(ctx, excluded)
	if _, isClientError := errors.AsType[*apierror.Error](err); isClientError {
		return Fold{Span: span, Scores: slices.Repeat([]float64{math.NaN()}, span.To-span.From)}, nil
	} else if err != nil {
		return Fold{}, err
	}
	leadRows := 0
	if model.Input().Ordered {
		const burnInRows = 16 // for the filtering distribution to converge
		leadRows = min(span.From, c.Lags+burnInRows)
	}
	rows := data.Slice(dataset.Span{From: span.From - leadRows, To: span.To})
	var scores [2][]float64
	for i, scorer := range []models.Model{refitted, model} {
		result, err := scorer.(models.Scorer).Score(ctx, rows, models.InferenceOptions{Fields: models.FieldMask{"log_density"}, CorrectScores: true})
		if err != nil {
			return Fold{}, err
		}
		scores[i] = result.CorrectedLogDensities()[leadRows:]
	}
	for row, inSampleScore := range scores[1] {
		scores[0][row] = inSampleScore - lossFactor*max(0, inSampleScore-scores[0][row])
		if math.IsInf(scores[0][row], -1) {
			scores[0][row] = inSampleScore
		}
	}
	return Fold{Span: span, Scores: scores[0]}, nil
}
