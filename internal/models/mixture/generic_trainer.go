package mixture

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// genericTrainer fits a mixture of any family by EM.
type genericTrainer struct {
	options    GenericOptions
	init       *Generic
	selection  search.SelectionOptions
	familyName string
	family     family.Family
	input      dataset.InputSpec
	// familyOptions may have the covariance type family.AutoCovariance.
	familyOptions family.Options
}

// NewGenericTrainer returns a trainer that fits a "mixture". init may be nil.
func NewGenericTrainer(options GenericOptions, init models.Model) (models.Trainer, error) {
	if err := options.Validate(init); err != nil {
		return nil, err
	}
	t := &genericTrainer{options: options, familyOptions: family.Options{CovarianceType: options.CovarianceType, VarianceFloor: options.VarianceFloor}}
	t.init, _ = init.(*Generic)
	t.familyName = options.resolveFamilyName(t.init)
	t.family, t.input.Type = resolveFamily(options.Families, t.familyName)
	if t.family.Traits().HasPseudocount() {
		t.familyOptions.Pseudocount = family.Pseudocount(options.Pseudocount)
	}
	initCount := 0
	if t.init != nil {
		initCount, t.input, t.familyOptions.Init = len(t.init.Weights), t.init.Input(), t.init.Components
		t.familyOptions.CovarianceType = cmp.Or(options.CovarianceType, t.init.covarianceType)
		if covariant, ok := t.init.Components.(family.Covariant); ok {
			t.familyOptions.CovarianceType = cmp.Or(t.familyOptions.CovarianceType, covariant.CovarianceType())
		}
	}
	t.input.AllowsWeights, t.input.AllowsMissing = true, true
	t.input.LabelColumn = string(options.LabelColumn)
	t.selection = search.NewSelectionOptions("components", options.Components, options.Criterion, initCount)
	return t, nil
}

func (t *genericTrainer) Input() dataset.InputSpec { return t.input }

// listFamilyOptions returns the options for data, one per candidate covariance type.
func (t *genericTrainer) listFamilyOptions(data *dataset.Data) (variants []family.Options) {
	options := t.familyOptions
	options.CovarianceType = cmp.Or(options.CovarianceType, family.Full)
	if !t.family.Traits().HasCovariance || !family.HasNumericColumn(data) {
		options.CovarianceType = ""
	}
	for _, options.CovarianceType = range options.CovarianceType.Candidates() {
		variants = append(variants, options)
	}
	return variants
}

func (t *genericTrainer) computeComponentSize(data *dataset.Data) int {
	return t.family.ComponentSize(t.listFamilyOptions(data)[0], data)
}

func (t *genericTrainer) Check(data *dataset.Data) error {
	t = t.forLabels(data)
	if err := family.Check(t.family, t.listFamilyOptions(data)[0], data); err != nil {
		return err
	}
	rowCount := data.DropZeroWeightRows().RowCount()
	if t.init != nil && len(t.init.Weights) > rowCount {
		return apierror.InvalidField("init", "%d components need at least as many rows, and there are %d", len(t.init.Weights), rowCount)
	}
	return cmp.Or(family.CheckSize("components", t.selection.LargestCount()*t.computeComponentSize(data)), t.selection.Check(rowCount, 1))
}

// SetMaxComponents implements models.OrderLimiter.
func (t *genericTrainer) SetMaxComponents(maxCount int) { t.selection.MaxCount = maxCount }

// EstimateMemory implements models.MemoryEstimator. Each covariance type adds a copy of the data.
func (t *genericTrainer) EstimateMemory(data *dataset.Data) (working, parameters float64) {
	t = t.forLabels(data)
	componentSize := t.computeComponentSize(data)
	maxCount := t.selection.MaxComponentCount(family.MaxSupportedComponents(data, componentSize))
	copiedCells := len(t.listFamilyOptions(data)) * data.RowCount() * data.ColumnCount()
	return search.EstimateMemory(t.options.Options, maxCount, maxCount*componentSize) + float64(copiedCells), float64(maxCount * componentSize)
}

func (t *genericTrainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	t = t.forLabels(data)
	optimizer, train := em.NewOptimizer(t.options.Options, onProgress), data.DropZeroWeightRows()
	variants := t.listFamilyOptions(train)
	problems, start, err := t.newProblems(ctx, train, variants)
	if err != nil {
		return nil, nil, err
	}
	var selected search.Selection[estimate]
	if t.init != nil {
		selected.Run, err = em.Optimize(ctx, optimizer, problems[0], start)
	} else {
		selectable := make([]search.Selectable[estimate], len(problems))
		for i, problem := range problems {
			selectable[i] = problem
		}
		maxCount := min(train.RowCount()/minRowsPerComponent, models.MaxParameters/t.computeComponentSize(train))
		selected, err = search.SelectModel(ctx, optimizer, t.selection, maxCount, selectable...)
	}
	if err != nil {
		return nil, nil, err
	}
	problem := problems[selected.Variant]
	buildModel := func(e estimate) models.Model {
		return &Generic{e.Mixture, t.familyName, variants[selected.Variant].CovarianceType}
	}
	final := selected.Parameters
	if t.init == nil {
		final = estimate{Mixture: sortByMean(final.Mixture, problem.labelCount())}
	}
	parameterCount := t.countParameters(problem, final.Mixture)
	report := selected.Report(parameterCount)
	report.Candidates = selected.Candidates
	report.Notes = slices.Concat(selected.Notes, family.Notes(problem.estimator, final.Components, train, formatComponentName))
	report.HeldOut = problem.newHeldOut(selected.Iterate, data, buildModel)
	report.HeldOut.IsCheapFit = t.init != nil
	return buildModel(final), report, nil
}

// newProblems returns a problem for each of variants, which share their rows, and the estimate of any initial model.
func (t *genericTrainer) newProblems(ctx context.Context, data *dataset.Data, variants []family.Options) (problems []*problem, start estimate, err error) {
	var blocks *family.Blocks
	for _, options := range variants {
		binding, err := t.family.Bind(ctx, options, data)
		if err == nil && blocks == nil {
			encoded := *data
			encoded.Values = binding.Columns
			blocks, err = family.NewBlocks(ctx, &encoded)
		}
		if err != nil {
			return nil, start, err
		}
		method := maximumLikelihood{estimator: binding.Estimator, isMAP: options.Pseudocount > 0, concentration: 1}
		if t.init != nil {
			weights := numeric.Normalize(t.init.Weights)
			start = estimate{New(weights, binding.Init), floats.ScaleTo(make([]float64, len(weights)), blocks.TotalWeight, weights)}
			method.support = weights
			if t.options.Fixed["weights"] {
				method.fixedWeights = t.init.Weights
			}
			if t.options.Fixed["components"] {
				method.estimator = fixedEstimator{binding.Estimator, binding.Init}
			}
		}
		describe := func(ctx context.Context, p *problem, current iterate) (models.Candidate, error) {
			candidate, err := describeIterate(ctx, p, current)
			candidate.CovarianceType = string(options.CovarianceType)
			return candidate, err
		}
		problems = append(problems, &problem{blocks: blocks, estimator: method.estimator, method: method, describe: describe})
	}
	return problems, start, nil
}

// countParameters returns the number of free parameters in mixture.
func (t *genericTrainer) countParameters(p *problem, mixture *Mixture) int {
	count := p.estimator.ParameterCount(mixture.Components)
	if !t.options.Fixed["weights"] {
		count += family.CountOutcomes(len(mixture.Weights), mixture.Weights) - 1
	}
	return count
}

// sortByMean returns the components of mixture that have a positive weight, in the order of their means. The first
// labelCount keep their indices.
func sortByMean(mixture *Mixture, labelCount int) *Mixture {
	means := make([][]float64, len(mixture.Weights))
	for k := range means {
		means[k], _ = mixture.Components.Moments(k)
	}
	indices := slices.DeleteFunc(numeric.Range(len(means)), func(k int) bool { return k >= labelCount && mixture.Weights[k] <= family.MinWeight })
	slices.SortStableFunc(indices[labelCount:], func(a, b int) int { return slices.Compare(means[a], means[b]) })
	return New(numeric.Gather(mixture.Weights, indices), mixture.Components.Select(indices))
}

// fixedEstimator is an M-step that keeps components.
type fixedEstimator struct {
	family.Estimator
	components family.Components
}

func (e fixedEstimator) Estimate(context.Context, family.SufficientStats) (family.Components, error) {
	return e.components, nil
}

func (fixedEstimator) LogPrior(family.Components) float64 { return 0 }

func (fixedEstimator) ParameterCount(family.Components) int { return 0 }
