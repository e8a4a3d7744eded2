package mixture

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
)

// autoPriorComponents is the component count that scales the default prior under "auto": candidates are comparable only
// if they share one prior.
const autoPriorComponents = 5

// minRowsPerComponent is the minimum number of rows per component that model selection and trial splits consider.
const minRowsPerComponent = 4

type trainer struct {
	baseTrainer
	selection     search.SelectionOptions
	concentration float64
	labelColumn   string
}

// NewTrainer returns a trainer that fits a Gaussian mixture by EM. init may be nil.
func NewTrainer(options Options, init models.Model) (models.Trainer, error) {
	t := &trainer{baseTrainer: newBaseTrainer(options.CommonOptions, options.CovarianceType, init), concentration: 1, labelColumn: string(options.LabelColumn)}
	t.selection = search.NewSelectionOptions("components", options.Components, options.Criterion, countComponents(t.init))
	if options.Prior != nil {
		t.prior, t.concentration = &options.Prior.PriorOptions, cmp.Or(options.Prior.Concentration, 1)
	}
	return t, options.Validate(init)
}

func (t *trainer) Input() dataset.InputSpec {
	input := t.baseTrainer.Input()
	input.AllowsLags, input.LabelColumn = true, t.labelColumn
	return input
}

func (t *trainer) Check(data *dataset.Data) error {
	t = t.forLabels(data)
	if err := t.checkData(data, t.selection.LargestCount()); err != nil {
		return err
	}
	rowCount := data.DropZeroWeightRows().RowCount()
	if countComponents(t.init) > rowCount {
		return apierror.InvalidField("init", "%d components need at least as many rows, and there are %d", countComponents(t.init), rowCount)
	}
	return t.selection.Check(rowCount, 1)
}

func (t *trainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	t = t.forLabels(data)
	optimizer := em.NewOptimizer(t.Options, onProgress)
	problems, err := t.newEMProblems(ctx, data.DropZeroWeightRows())
	if err != nil {
		return nil, nil, err
	}
	selected, err := t.optimize(ctx, optimizer, data, problems)
	if err != nil {
		return nil, nil, err
	}
	problem := problems[selected.Variant]
	sorted, notes := t.pruneAndSort(selected.Parameters, problem.TotalWeight())
	model := problem.buildGMM(sorted)
	selected.LogLikelihood, err = problem.computeConditionalLogLikelihood(ctx, problem.buildGMM(selected.Parameters), selected.LogLikelihood)
	if err != nil {
		return nil, nil, err
	}
	report := selected.Report(t.countParameters(problem, family.CountOutcomes(len(model.Weights), model.Weights)))
	report.Candidates = selected.Candidates
	report.Notes = slices.Concat(selected.Notes, notes, family.Notes(problem.estimator, model.Gaussians, data, formatComponentName))
	if len(report.Candidates) > 1 && problem.gaussianEstimator().MeanRowWeight < 0.5 {
		report.Notes = append(report.Notes, fmt.Sprintf("the weights sum to %.3g, which model selection used as the "+
			"row count: if they are relative, scale them to a mean of 1", problem.TotalWeight()))
	}
	report.HeldOut = t.newHeldOut(problem, selected.Iterate, data, func(e estimate) models.Model { return problem.buildGMM(e) })
	return model, report, nil
}

func (t *trainer) newEMProblems(ctx context.Context, data *dataset.Data) ([]*problem, error) {
	priorComponents := t.selection.LargestCount()
	if t.selection.Counts == nil {
		priorComponents = autoPriorComponents
	}
	problems, err := t.newProblems(ctx, data, priorComponents)
	for _, problem := range problems {
		problem.method = maximumLikelihood{estimator: problem.estimator, isMAP: t.prior != nil, concentration: t.concentration}
	}
	return problems, err
}

// optimize runs EM from the initial model or, without one, selects the best model among problems.
func (t *trainer) optimize(ctx context.Context, optimizer *em.Optimizer, data *dataset.Data, problems []*problem) (selected search.Selection[estimate], err error) {
	if t.init != nil {
		start, fixedWeights, err := t.projectInit(ctx, problems[0])
		if err != nil {
			return selected, err
		}
		problems[0].method = maximumLikelihood{problems[0].estimator, t.prior != nil, t.concentration, fixedWeights, t.init.Weights}
		selected.Run, err = em.Optimize(ctx, optimizer, problems[0], start)
		return selected, err
	}
	variants := make([]search.Selectable[estimate], len(problems))
	for i, problem := range problems {
		variants[i] = problem
	}
	return search.SelectModel(ctx, optimizer, t.selection, min(problems[0].blocks.RowCount()/minRowsPerComponent, models.MaxParameters/t.componentSize(data)), variants...)
}

// pruneAndSort drops the empty components of e, with a note for each, and sorts the others.
func (t *trainer) pruneAndSort(e estimate, totalWeight float64) (estimate, []string) {
	const emptyThreshold = 1e-12 // dropping a smaller weight changes no reported digit
	var kept []int
	var notes []string
	for k, weight := range e.Weights {
		if k < t.selection.MinCount || weight*max(1, totalWeight) > emptyThreshold || t.Fixed["weights"] || (t.init != nil && t.init.Weights[k] == 0) {
			kept = append(kept, k)
		} else {
			notes = append(notes, fmt.Sprintf("initial component %d was dropped because its weight converged to 0", k))
		}
	}
	return t.sortComponents(e, kept, t.selection.MinCount), notes
}

func formatComponentName(k int) string { return fmt.Sprintf("component %d", k) }

// SetMaxComponents implements models.OrderLimiter.
func (t *trainer) SetMaxComponents(maxCount int) { t.selection.MaxCount = maxCount }

// EstimateMemory implements models.MemoryEstimator.
func (t *trainer) EstimateMemory(data *dataset.Data) (working, parameters float64) {
	t = t.forLabels(data)
	componentSize := t.componentSize(data)
	maxCount := t.selection.MaxComponentCount(family.MaxSupportedComponents(data, componentSize))
	return search.EstimateMemory(t.Options, maxCount, maxCount*componentSize) + float64((len(t.covarianceTypes)-1)*data.RowCount()*data.ColumnCount()), float64(maxCount * componentSize)
}
