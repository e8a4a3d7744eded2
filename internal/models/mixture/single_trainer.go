package mixture

import (
	"cmp"
	"context"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// singleTrainer fits one distribution, as a mixture with K = 1.
type singleTrainer struct {
	family    family.Family
	options   family.Options
	timeLimit time.Duration
}

// NewSingleTrainer returns a trainer that fits one distribution of options.Family. init must be nil.
func NewSingleTrainer(options SingleOptions, init models.Model) (models.Trainer, error) {
	vocabulary, err := family.NewVocabularyOption(options.Symbols)
	return singleTrainer{options.Family, family.Options{
		CovarianceType: options.CovarianceType, VarianceFloor: options.VarianceFloor,
		Pseudocount: family.Pseudocount(options.Pseudocount), Vocabulary: vocabulary,
	}, options.TimeLimit}, cmp.Or(options.Validate(init), err)
}

func (t singleTrainer) Input() dataset.InputSpec {
	traits := t.family.Traits()
	if traits.ValueType == dataset.Symbols {
		return dataset.InputSpec{Type: dataset.Symbols, ColumnCount: 1, AllowsWeights: true}
	}
	return dataset.InputSpec{Type: traits.ValueType, AllowsWeights: true, AllowsMissing: traits.HasCovariance, AllowsLags: traits.AllowsLags}
}

func (t singleTrainer) Check(data *dataset.Data) error {
	return family.Check(t.family, t.options, data)
}

// EstimateMemory implements models.MemoryEstimator.
func (t singleTrainer) EstimateMemory(data *dataset.Data) (working, parameters float64) {
	return 0, float64(t.family.ComponentSize(t.options, data))
}

func (t singleTrainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	// The fit has no "tolerance" option, so it iterates until the gain is near rounding error.
	const tolerance = 1e-14
	optimizer := em.NewOptimizer(em.Options{TimeLimit: t.timeLimit, Tolerance: tolerance, Accelerate: true}, onProgress)
	train := data.DropZeroWeightRows()
	binding, err := t.family.Bind(ctx, t.options, train)
	if err != nil {
		return nil, nil, err
	}
	encoded := *train
	encoded.Values = binding.Columns
	blocks, err := family.NewBlocks(ctx, &encoded)
	if err != nil {
		return nil, nil, err
	}
	problem := newProblem(blocks, binding.Estimator, t.options.Pseudocount.Objective())
	run, err := solveSingle(ctx, optimizer, problem, t.family.Traits().IsIterative || train.HasMissing())
	if err != nil {
		return nil, nil, err
	}
	distribution := run.Parameters.Components
	run.LogLikelihood, err = problem.computeConditionalLogLikelihood(ctx, distribution, run.LogLikelihood)
	if err != nil {
		return nil, nil, err
	}
	parameterCount := binding.Estimator.ParameterCount(distribution)
	report := run.Report(parameterCount)
	report.Notes = family.Notes(binding.Estimator, distribution, train, nil)
	report.HeldOut = problem.newHeldOut(run.Iterate, data, func(e estimate) models.Model { return Single{e.Components} })
	report.HeldOut.IsCheapFit = true
	return Single{distribution}, report, nil
}

// solveSingle computes the closed-form estimate in two passes: the sums are taken about a preliminary estimate, which
// avoids cancellation. If isIterative is true, as with missing values, EM continues from there.
func solveSingle(ctx context.Context, optimizer *em.Optimizer, problem *problem, isIterative bool) (*em.Run[estimate], error) {
	statistics, err := problem.Initialize(ctx, 1, numeric.NewRandom(0, 0))
	if err != nil {
		return nil, err
	}
	preliminary, err := problem.MStep(ctx, statistics)
	if err != nil {
		return nil, err
	}
	pass, err := problem.EStep(ctx, preliminary)
	if err != nil {
		return nil, err
	}
	closedForm, err := problem.MStep(ctx, pass.Statistics)
	if err != nil {
		return nil, err
	}
	const maxIterations = 1000
	if isIterative {
		optimizer.MaxIterations = maxIterations
	}
	run, err := em.Optimize(ctx, optimizer, problem, closedForm)
	if err == nil && !isIterative {
		run.Stop = models.Converged
	}
	return run, err
}
