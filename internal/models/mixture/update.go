package mixture

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// updateTrainer continues a mixture by incremental EM.
type updateTrainer struct {
	input   dataset.InputSpec
	options em.Options
	// familyOptions.Init holds the previous components, and weights their proportions.
	familyOptions  family.Options
	weights        []float64
	previousWeight float64
	buildModel     func(estimate) models.Model
}

// NewUpdateTrainer implements models.Updater.
func (t singleTrainer) NewUpdateTrainer(previous models.Model, previousWeight float64) (models.Trainer, error) {
	options, familyOptions := em.DefaultOptions(), t.options
	options.TimeLimit, familyOptions.Init = t.timeLimit, previous.(Single).Components
	if covariant, ok := familyOptions.Init.(family.Covariant); ok {
		familyOptions.CovarianceType = covariant.CovarianceType()
	}
	buildModel := func(e estimate) models.Model { return Single{e.Components} }
	return &updateTrainer{t.Input(), options, familyOptions, []float64{1}, previousWeight, buildModel}, family.CheckResumable(familyOptions.Init)
}

// NewUpdateTrainer implements models.Updater.
func (t *trainer) NewUpdateTrainer(_ models.Model, previousWeight float64) (models.Trainer, error) {
	familyOptions := family.Options{CovarianceType: t.init.covarianceType, VarianceFloor: t.VarianceFloor, Init: t.init.Gaussians}
	buildModel := func(e estimate) models.Model { return NewGMM(e.Weights, t.init.covarianceType, e.gaussians()) }
	return &updateTrainer{t.Input(), t.Options, familyOptions, t.init.Weights, previousWeight, buildModel}, nil
}

// NewUpdateTrainer implements models.Updater.
func (t *genericTrainer) NewUpdateTrainer(_ models.Model, previousWeight float64) (models.Trainer, error) {
	buildModel := func(e estimate) models.Model {
		return &Generic{e.Mixture, t.familyName, t.familyOptions.CovarianceType}
	}
	return &updateTrainer{t.input, t.options.Options, t.familyOptions, t.init.Weights, previousWeight, buildModel}, family.CheckResumable(t.init.Components)
}

func (t *updateTrainer) Input() dataset.InputSpec { return t.input }

func (t *updateTrainer) Check(data *dataset.Data) error {
	return family.Check(t.familyOptions.Init.Family(), t.familyOptions, data)
}

// EstimateMemory implements models.MemoryEstimator.
func (t *updateTrainer) EstimateMemory(data *dataset.Data) (workspaceSize, parameterCount float64) {
	const copyCount = 32 // the history, the iterates of SQUAREM and the calibration folds
	parameterCount = float64(len(t.weights) * t.familyOptions.Init.Family().ComponentSize(t.familyOptions, data))
	return copyCount * parameterCount, parameterCount
}

func (t *updateTrainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	train := *data.DropZeroWeightRows()
	binding, err := t.familyOptions.Init.Family().Bind(ctx, t.familyOptions, &train)
	if err != nil {
		return nil, nil, err
	}
	train.Values = binding.Columns
	blocks, err := family.NewBlocks(ctx, &train)
	if err != nil {
		return nil, nil, err
	}
	weights := numeric.Normalize(t.weights)
	history := family.NewHistory(binding, floats.ScaleTo(make([]float64, len(weights)), t.previousWeight, weights))
	batch := newProblem(blocks, binding.Estimator, t.familyOptions.Pseudocount.Objective())
	run, err := em.Optimize(ctx, em.NewOptimizer(t.options, onProgress), updateProblem{batch, history, weights}, estimate{New(weights, binding.Init), history.Counts})
	if err != nil {
		return nil, nil, err
	}
	report := run.Report(len(weights) - 1 + binding.Estimator.ParameterCount(binding.Init))
	report.BIC, report.AIC = nil, nil // the log-likelihood covers only the new rows
	if history.IsRepresentative(batch.wrapStats(run.Statistics).Weights()) {
		report.HeldOut = batch.newHeldOut(run.Iterate, data, t.buildModel)
	} else {
		report.Notes = append(report.Notes, family.SampleCalibrationNote)
	}
	return t.buildModel(run.Parameters), report, nil
}

// updateProblem adds the fixed statistics of the earlier rows, and their term of the objective, to each E-step.
type updateProblem struct {
	*problem
	history         family.History
	previousWeights []float64
}

func (p updateProblem) EStep(ctx context.Context, e estimate) (iterate, error) {
	current, err := p.problem.EStep(ctx, e)
	if err != nil {
		return current, err
	}
	current.Statistics = p.wrapStats(current.Statistics).Add(p.history.Stats).Values
	current.Objective -= p.history.ComputePenalty(e.Components) + floats.Sum(p.history.Counts)*family.ComputeDiscreteKL(p.previousWeights, e.Weights)
	return current, nil
}
