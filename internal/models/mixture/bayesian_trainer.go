package mixture

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

type bayesianTrainer struct {
	baseTrainer
	maxComponents int // the upper bound
	grow, prune   bool
	weightPrior   WeightPrior
	concentration float64
}

// NewBayesianTrainer returns a trainer that fits a variational Gaussian mixture by CAVI. init may be nil.
func NewBayesianTrainer(options BayesianOptions, init models.Model) (models.Trainer, error) {
	t := &bayesianTrainer{
		baseTrainer: newBaseTrainer(options.CommonOptions, options.CovarianceType, init),
		grow:        options.Components == 0, prune: options.Prune && options.Fixed == nil, weightPrior: options.WeightPrior,
	}
	prior := cmp.Or(options.Prior, new(BayesianPrior))
	t.maxComponents = cmp.Or(countComponents(t.init), options.Components, defaultMaxComponents)
	t.prior, t.concentration = &prior.PriorOptions, cmp.Or(prior.Concentration, 1/float64(t.maxComponents))
	return t, options.Validate(init)
}

func (t *bayesianTrainer) Check(data *dataset.Data) error {
	return t.checkData(data, min(t.maxComponents, data.RowCount()))
}

func (t *bayesianTrainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	optimizer := em.NewOptimizer(t.Options, onProgress)
	unfiltered, data := data, data.DropZeroWeightRows()
	problems, err := t.newProblems(ctx, data, t.maxComponents)
	if err != nil {
		return nil, nil, err
	}
	problem := problems[0]
	problem.gaussianEstimator().Variational = true
	if t.weightPrior == pointWeights && t.prior.MeanPrecision == 0 {
		// Point estimates of the weights add no KL term to the ELBO, so a broader prior on the means penalizes each component.
		const componentPenalty = 4 // nats
		problem.gaussianEstimator().Prior.MeanPrecision *= math.Exp(-2 * componentPenalty / float64(data.ColumnCount()))
	}
	run, isRescaled, err := t.optimizeAndRescalePrior(ctx, optimizer, problem)
	if err != nil {
		return nil, nil, err
	}
	e := t.sortComponents(run.Parameters, numeric.Range(len(run.Parameters.Weights)), 0)
	buildModel := func(e estimate) models.Model {
		return newBayesian(problem.buildGMM(e), problem.gaussianEstimator().Prior.Posterior(e.gaussians(), e.counts), weightPosterior{t.weightPrior, t.concentration, e.counts})
	}
	model := buildModel(e).(*Bayesian)
	scores, err := model.Score(ctx, data, models.InferenceOptions{})
	if err != nil {
		return nil, nil, err
	}
	run.LogLikelihood = scores.LogLikelihood()
	if data.Weights != nil {
		run.LogLikelihood = floats.Dot(data.Weights, scores.LogDensities)
	}
	report := run.Report(t.countParameters(problem, family.CountOutcomes(len(e.Weights), e.Weights)))
	report.Notes = family.Notes(problem.estimator, e.Components, data, formatComponentName)
	if isRescaled {
		report.Notes = append(report.Notes, "the default prior did not match the fitted components, so the fit was repeated with a prior scaled to the within-component covariance")
	}
	report.HeldOut = t.newHeldOut(problem, run.Iterate, unfiltered, buildModel)
	maxCount := t.computeMaxComponents(problem)
	if t.prune && t.init == nil && maxCount > 1 && len(e.Weights) == maxCount {
		report.Notes = append(report.Notes, fmt.Sprintf("all %d components are in use: a larger \"components\" may fit better", maxCount))
	}
	return model, report, nil
}

func (t *bayesianTrainer) computeMaxComponents(problem *problem) int {
	if t.grow {
		return min(search.MaxAutoComponents, problem.blocks.RowCount(), models.MaxParameters/problem.gaussianEstimator().Layout().Size())
	}
	return min(t.maxComponents, problem.blocks.RowCount())
}

// optimizeAndRescalePrior repeats the fit until the default prior matches the scale of the fitted components (empirical
// Bayes). isRescaled reports whether the prior changed.
func (t *bayesianTrainer) optimizeAndRescalePrior(ctx context.Context, optimizer *em.Optimizer, problem *problem) (best *em.Run[estimate], isRescaled bool, err error) {
	const maxFits = 4 // bounds the cost if the prior never stabilizes
	// Terminates: it returns when fitCount reaches maxFits.
	for fitCount := 1; ; fitCount++ {
		best, err = t.optimize(ctx, optimizer, problem)
		if err != nil || fitCount == maxFits || best.Stop != models.Converged || !optimizer.Accelerate || t.Fixed != nil {
			return best, fitCount > 1, err
		}
		estimator := t.prior.RescaleToComponents(problem.gaussianEstimator(), best.Statistics)
		if estimator == nil {
			return best, fitCount > 1, nil
		}
		problem.estimator = estimator
	}
}

// optimize runs CAVI from the initial model, by incremental splitting, or from random restarts.
func (t *bayesianTrainer) optimize(ctx context.Context, optimizer *em.Optimizer, problem *problem) (*em.Run[estimate], error) {
	method := cavi{prior: problem.gaussianEstimator().Prior, weightPrior: t.weightPrior, concentration: t.concentration}
	problem.method = method
	optimizeFrom := func(start estimate) (*em.Run[estimate], error) {
		if t.prune {
			return search.OptimizeWithPruning(ctx, optimizer, problem, start)
		}
		return em.Optimize(ctx, optimizer, problem, start)
	}
	switch {
	case t.init != nil:
		start, fixedWeights, err := t.projectInit(ctx, problem)
		if err != nil {
			return nil, err
		}
		method.fixedWeights = fixedWeights
		problem.method = method
		return optimizeFrom(start)
	case t.grow:
		grown, err := problem.growBySplitting(ctx, optimizer, t.computeMaxComponents(problem), optimizeFrom)
		if err != nil || !t.prune {
			return grown, err
		}
		return search.RefineWithPruning(ctx, optimizer, problem, grown, t.computeMaxComponents(problem))
	case t.prune:
		return search.FindBestPrunedRun(ctx, optimizer, problem, t.computeMaxComponents(problem))
	}
	return search.FindBestRun(ctx, optimizer, problem, t.computeMaxComponents(problem))
}

// EstimateMemory implements models.MemoryEstimator.
func (t *bayesianTrainer) EstimateMemory(data *dataset.Data) (working, parameters float64) {
	size, maxCount := t.componentSize(data), min(t.maxComponents, data.RowCount())
	if t.grow {
		maxCount = min(search.MaxAutoComponents, family.MaxSupportedComponents(data, size))
	}
	return search.EstimateMemory(t.Options, maxCount, maxCount*size), float64(maxCount * size)
}
