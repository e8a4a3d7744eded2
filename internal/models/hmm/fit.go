package hmm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

func (t *trainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	t = t.forLabels(data)
	optimizer := em.NewOptimizer(t.options.Options, onProgress)
	problems, err := t.newProblems(ctx, data)
	if err != nil {
		return nil, nil, err
	}
	var selected search.Selection[*Model]
	if t.init == nil {
		variants := make([]search.Selectable[*Model], len(problems))
		for i, problem := range problems {
			variants[i] = problem
		}
		const minRowsPerComponent = 5 // fewer rows cannot support an estimate
		maxCount := min(data.RowCount()/(minRowsPerComponent*t.componentsPerState()), models.MaxParameters/(t.componentsPerState()*problems[0].componentSize))
		selected, err = search.SelectModel(ctx, optimizer, t.selection, maxCount, variants...)
	} else {
		selected.Run, err = em.Optimize(ctx, optimizer, problems[0], problems[0].init)
	}
	if err != nil {
		return nil, nil, err
	}
	problem := problems[selected.Variant]
	model, notes := problem.pruneAndSort(selected.Iterate)
	if selected.LogLikelihood, err = problem.getFinalLogLikelihood(ctx, selected.Iterate, model); err != nil {
		return nil, nil, err
	}
	report := selected.Report(problem.countParameters(model))
	report.Candidates, report.HeldOut = selected.Candidates, problem.newHeldOut(selected.Iterate)
	report.Notes = slices.Concat(selected.Notes, notes, family.Notes(problem.estimator, model.Emissions, data, func(k int) string { return fmt.Sprintf("state %d", k) }))
	return model, report, nil
}

// getFinalLogLikelihood returns the log-likelihood of pruned, which is the result of pruneAndSort on current.
func (b *baumWelch) getFinalLogLikelihood(ctx context.Context, current em.Iterate[*Model], pruned *Model) (float64, error) {
	if b.estimatesInitial && pruned.StateCount() == current.Parameters.StateCount() {
		return current.LogLikelihood, nil
	}
	return b.computeLogLikelihood(ctx, pruned)
}

// computeLogLikelihood returns the log-likelihood of model by a forward pass.
func (b *baumWelch) computeLogLikelihood(ctx context.Context, model *Model) (float64, error) {
	var out filterResult
	err := b.newInput(model).runFilter(ctx, &out)
	return floats.Sum(out.logLikelihoods), err
}

// estimatesInitial reports whether the initial distribution is fitted to the first rows of sequenceCount sequences. By
// default that needs enough sequences to calibrate on: an estimate from a few is nearly one-hot, and would flag every
// stream that starts in another state. With an initial model it needs two, unless that model uses the occupancy.
func (t *trainer) estimatesInitial(sequenceCount int) bool {
	switch {
	case t.options.Start != "":
		return t.options.Start == startEstimated
	case t.init != nil:
		return sequenceCount > 1 && !t.init.StartsAnywhere
	}
	return sequenceCount >= models.MinCalibrationSequences
}

// newProblems returns one problem per candidate covariance type. They share their rows and buffers.
func (t *trainer) newProblems(ctx context.Context, data *dataset.Data) (problems []*baumWelch, err error) {
	problem := &baumWelch{
		bufferPool: new(fitBufferPool), fixed: t.options.Fixed, currentColumnCount: data.CurrentColumnCount(), stateCountHint: max(2, t.selection.LargestCount()),
		estimatesInitial: t.estimatesInitial(len(data.SequenceEnds())),
	}
	if t.init != nil && t.options.Start != startOccupancy {
		problem.initialSupport = t.init.Initial
	}
	emissionFamily := t.chooseFamily(data)
	for i, emission := range t.listEmissionOptions(data) {
		binding, err := emissionFamily.Bind(ctx, emission, data)
		if err == nil && i == 0 {
			problem, err = problem.withSequences(ctx, newTrainingSequences(binding.Columns, data))
		}
		if err != nil {
			return nil, err
		}
		variant := *problem
		variant.estimator, variant.pseudocount, variant.covarianceType = binding.Estimator, emission.Pseudocount, emission.CovarianceType
		variant.componentSize, variant.hasFiniteSupport = emissionFamily.ComponentSize(emission, data), emissionFamily.Traits().HasFiniteSupport
		if t.init != nil {
			variant.init = New(t.init.Initial, t.init.Transition, binding.Init, emission.CovarianceType)
		}
		problems = append(problems, &variant)
	}
	return problems, nil
}

// pruneAndSort returns the final model and its notes, with the initial distribution set to the occupancy unless it is
// estimated. Without an initial model, it also drops unvisited states and sorts the unlabeled ones by mean.
func (b *baumWelch) pruneAndSort(current em.Iterate[*Model]) (*Model, []string) {
	const minOccupancy = 1e-6 // expected rows; at most this occupancy counts as unvisited
	model, occupancies := current.Parameters, sufficientStats(current.Statistics).computeOccupancy()
	var kept []int
	var notes []string
	for k, occupancy := range occupancies {
		switch {
		case occupancy > minOccupancy || (b.init == nil && k < len(b.labelNames)):
			kept = append(kept, k)
		case b.init != nil:
			kept, notes = append(kept, k), append(notes, fmt.Sprintf("no row visits state %d, so its parameters were not estimated", k))
		default:
			notes = append(notes, "a state that no row visits was dropped")
		}
	}
	if b.init == nil {
		slices.SortStableFunc(kept[len(b.labelNames):], func(a, b int) int { return cmp.Compare(model.computeFirstMean(a), model.computeFirstMean(b)) })
	}
	selectKept := func(probabilities []float64) []float64 {
		if len(kept) == len(occupancies) {
			return numeric.Gather(probabilities, kept)
		}
		return family.Pseudocount(0).Proportions(numeric.Gather(probabilities, kept), nil)
	}
	initial, transition := selectKept(model.Initial), make([][]float64, len(kept))
	if !b.estimatesInitial {
		initial = selectKept(family.Pseudocount(0).Proportions(occupancies, b.initialSupport))
	}
	for i, k := range kept {
		transition[i] = selectKept(model.Transition[k])
	}
	pruned := New(initial, transition, model.Emissions.Select(kept), model.CovarianceType)
	pruned.StartsAnywhere = !b.estimatesInitial
	if b.estimatesInitial {
		pruned.occupancy = numeric.Normalize(numeric.Gather(occupancies, kept))
	}
	return pruned, notes
}

// computeFirstMean returns the mean of state in the first column, or its mean symbol index.
func (m *Model) computeFirstMean(state int) (mean float64) {
	means, variances := m.Emissions.Moments(state)
	if variances != nil {
		return means[0]
	}
	for index, p := range means {
		mean += float64(index) * p
	}
	return mean
}
