package hmm

import (
	"context"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// newHeldOut returns the approximate cross-validation of final: a refit subtracts the sufficient statistics of a fold
// and takes one M-step.
func (b *baumWelch) newHeldOut(final iterate) *models.HeldOut {
	fullStats := sufficientStats(final.Statistics)
	emissionOffset := len(fullStats) - len(fullStats.emissionValues())
	return &models.HeldOut{IsCheapFit: b.init != nil, RefitWithoutFold: func(ctx context.Context, span dataset.Span) (models.Model, error) {
		foldProblem, err := b.withSequences(ctx, b.selectSpans(span))
		if err != nil {
			return nil, err
		}
		// With few sequences, a fold starts inside a sequence and so in any state.
		model, startsMidSequence := final.Parameters, len(b.ends) < models.MinCalibrationSequences
		if startsMidSequence {
			model = New(numeric.Normalize(fullStats.computeOccupancy()), model.Transition, model.Emissions, model.CovarianceType)
		}
		foldIterate, err := foldProblem.EStep(ctx, model)
		if err != nil {
			return nil, err
		}
		trainStats := make(sufficientStats, emissionOffset)
		family.CountLayout{}.Subtract(trainStats, fullStats[:emissionOffset], foldIterate.Statistics[:emissionOffset])
		trainStats = append(trainStats, family.SubtractFold(b.estimator, b.emissionStats(fullStats), b.emissionStats(foldIterate.Statistics)).Values...)
		trainStats[0] = fullStats[0]
		refitted, err := b.MStep(ctx, trainStats)
		if err != nil || (!startsMidSequence && b.estimatesInitial) {
			return refitted, err
		}
		refitted = New(numeric.Normalize(fullStats.computeOccupancy()), refitted.Transition, refitted.Emissions, refitted.CovarianceType)
		refitted.StartsAnywhere = !b.estimatesInitial
		return refitted, nil
	}}
}
