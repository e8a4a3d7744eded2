package diffusion

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/neural"
	"latentd/internal/numeric"
)

// Options holds the options of a "diffusion" fit.
type Options struct {
	neural.ContinuousOptions
	// Beta is the noise schedule. By default the log signal-to-noise ratio falls in equal steps.
	Beta  Schedule `option:"beta"`
	Steps int      `option:"steps" min:"1" max:"2000"`
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options {
	return Options{ContinuousOptions: neural.DefaultContinuousOptions(), Steps: 96}
}

// Validate checks the options against each other and against init, which may be nil.
func (o Options) Validate(init models.Model) (err error) {
	if o.Beta.Values != nil && !o.Beta.isConstant() && o.IsExplicit("steps") && o.Steps != len(o.Beta.Values) {
		err = apierror.InvalidField("steps", `"steps" is %d, but "beta" lists %d: omit one of them`, o.Steps, len(o.Beta.Values))
	}
	return cmp.Or(o.ValidateFor[Model]("diffusion", init, "steps", "beta"), o.Beta.validate(minModelBeta, maxSteps), err)
}

type trainer struct {
	neural.ContinuousOptions
	betas []float64
	init  *Model
}

// NewTrainer returns a trainer that fits a denoising diffusion model. init may be nil.
func NewTrainer(options Options, init models.Model) (models.Trainer, error) {
	t := &trainer{ContinuousOptions: options.ContinuousOptions, betas: options.Beta.Values}
	t.init, _ = init.(*Model)
	if t.betas == nil {
		t.betas = newLogSNRSchedule(options.Steps)
	} else if options.Beta.isConstant() {
		t.betas = slices.Repeat(t.betas, options.Steps)
	}
	return t, options.Validate(init)
}

// newArchitecture returns the model to fit, without parameters.
func (t *trainer) newArchitecture(columnCount int) *Model {
	if t.init != nil {
		return newModel(columnCount, t.init.betas, t.init.network.HiddenSizes())
	}
	return newModel(columnCount, t.betas, t.HiddenOr(neural.DefaultHiddenSizes(columnCount, 3)))
}

func (t *trainer) Check(data *dataset.Data) error {
	sizeErr := t.newArchitecture(data.ColumnCount()).layout.CheckSize("lower \"hidden\" or \"steps\"")
	return cmp.Or(apierror.InField("hidden", sizeErr), family.CheckMagnitudes(data))
}

// EstimateMemory returns the sizes of the training buffers and of the parameters, in float64s.
func (t *trainer) EstimateMemory(data *dataset.Data) (bufferSize, parameters float64) {
	return t.newArchitecture(data.ColumnCount()).layout.EstimateMemory(t.Options)
}

func (t *trainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	run, m := t.StartRun(onProgress), t.newArchitecture(data.ColumnCount())
	var scaling *neural.Scaling
	if t.init != nil {
		scaling = &t.init.scaling
	}
	trainingSet, err := neural.NewTrainingSet(ctx, data, t.ContinuousOptions, scaling)
	if err != nil {
		return nil, nil, err
	}
	m.scaling, m.parameters = trainingSet.Scaling, m.layout.NewParameters()
	if t.init != nil {
		m.setAxes(t.init.axes)
		copy(m.parameters, t.init.parameters)
	} else {
		m.setAxes(fitPCA(trainingSet))
		m.network.Initialize(m.parameters, 0, numeric.NewRandom(t.Seed, 0))
	}
	task := neural.Task{InitialParameters: m.parameters, ParameterCount: m.layout.ParameterCount(), NewObjectiveFunc: func() neural.ObjectiveFunc { return m.newObjectiveFunc(trainingSet) }}
	report, err := trainingSet.Fit(ctx, run, m, task)
	if finalAlphaBar := m.steps[len(m.steps)-1].alphaBar; err == nil && finalAlphaBar > 0.1 {
		report.Notes = append(report.Notes, fmt.Sprintf("the last step leaves %.0f%% of the data's variance, so samples start "+
			"from a mismatched prior: raise \"steps\" or \"beta\"", 100*finalAlphaBar))
	}
	return m, report, err
}
