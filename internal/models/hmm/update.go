package hmm

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
)

// updateTrainer continues its initial model by incremental EM.
type updateTrainer struct {
	*trainer
	previousWeight float64
}

// NewUpdateTrainer implements models.Updater.
func (t *trainer) NewUpdateTrainer(_ models.Model, previousWeight float64) (models.Trainer, error) {
	if t.init.getOccupancy() == nil {
		return nil, apierror.InvalidField("update", `the model has no "occupancy", which "update" needs: refit it once on all rows with "init"`)
	}
	return updateTrainer{t, previousWeight}, family.CheckResumable(t.init.Emissions)
}

// getOccupancy returns the fraction of the training rows in each state, or nil if it is unknown.
func (m *Model) getOccupancy() []float64 {
	if m.StartsAnywhere {
		return m.Initial
	}
	return m.occupancy
}

func (t updateTrainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	problems, err := t.forLabels(data).newProblems(ctx, data)
	if err != nil {
		return nil, nil, err
	}
	batch := problems[0]
	batch.estimatesInitial = !t.init.StartsAnywhere
	counts := floats.ScaleTo(make([]float64, t.init.StateCount()), t.previousWeight, t.init.getOccupancy())
	problem := updateProblem{batch, family.NewHistory(family.Binding{Estimator: batch.estimator, Init: batch.init.Emissions}, counts), min(1, t.previousWeight)}
	if batch.estimatesInitial { // the earlier sequences are assumed to have the mean length of the new ones
		problem.sequenceCount = t.previousWeight * float64(len(data.SequenceEnds())) / float64(data.RowCount())
	}
	run, err := em.Optimize(ctx, em.NewOptimizer(t.options.Options, onProgress), problem, batch.init)
	if err != nil {
		return nil, nil, err
	}
	model, notes := batch.pruneAndSort(run.Iterate)
	if batch.estimatesInitial { // unlike the initial counts, the emission weights do not depend on sequenceCount
		model.occupancy = family.Pseudocount(0).Proportions(batch.emissionStats(run.Statistics).Weights(), nil)
	}
	if run.LogLikelihood, err = batch.getFinalLogLikelihood(ctx, run.Iterate, model); err != nil {
		return nil, nil, err
	}
	report := run.Report(batch.countParameters(model))
	report.BIC, report.AIC, report.Notes = nil, nil, notes // the log-likelihood covers only the new rows
	if problem.history.IsRepresentative(batch.emissionStats(run.Statistics).Weights()) {
		report.HeldOut = batch.newHeldOut(run.Iterate)
	} else {
		report.Notes = append(report.Notes, family.SampleCalibrationNote)
	}
	return model, report, nil
}

// updateProblem adds the fixed statistics of the earlier rows, and their term of the objective, to each E-step.
type updateProblem struct {
	*baumWelch
	history family.History
	// sequenceCount is the effective number of earlier sequences.
	sequenceCount float64
}

func (p updateProblem) EStep(ctx context.Context, model *Model) (iterate, error) {
	current, err := p.baumWelch.EStep(ctx, model)
	if err != nil {
		return current, err
	}
	stats := sufficientStats(current.Statistics)
	addCounts := func(counts []float64, total float64, previous, probabilities []float64) {
		if total > 0 {
			floats.AddScaled(counts, total, previous)
			current.Objective -= total * family.ComputeDiscreteKL(previous, probabilities)
		}
	}
	addCounts(stats.initialCounts(), p.sequenceCount, p.init.Initial, model.Initial)
	for i, count := range p.history.Counts {
		addCounts(stats.transitionRow(i), count, p.init.Transition[i], model.Transition[i])
	}
	copy(stats.emissionValues(), p.emissionStats(stats).Add(p.history.Stats).Values)
	current.Objective -= p.history.ComputePenalty(model.Emissions)
	return current, nil
}
