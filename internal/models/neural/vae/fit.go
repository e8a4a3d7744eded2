package vae

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/neural"
	"latentd/internal/numeric"
)

// Options holds the options of a "vae" fit.
type Options struct {
	neural.ContinuousOptions
	// Latent is the dimension of the latent space. If it is 0, it depends on the number of columns.
	Latent   int `option:"latent" min:"1" max:"256"`
	Restarts int `option:"restarts" min:"1" max:"1000"`
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options {
	return Options{ContinuousOptions: neural.DefaultContinuousOptions(), Restarts: len(initialNoiseSDs)}
}

// Validate checks the options against init, which may be nil.
func (o Options) Validate(init models.Model) error {
	return o.ValidateFor[Model]("vae", init, "latent", "restarts")
}

type trainer struct {
	Options
	init *Model
}

// NewTrainer returns a trainer that fits a variational autoencoder. init may be nil.
func NewTrainer(options Options, init models.Model) (models.Trainer, error) {
	model, hasInit := init.(*Model)
	if hasInit {
		options.Restarts = 1
	}
	return &trainer{options, model}, options.Validate(init)
}

// newArchitecture returns the model to fit, without parameters. Unneeded latent dimensions collapse to the prior in
// training.
func (t *trainer) newArchitecture(columnCount int) *Model {
	if m := t.init; m != nil {
		return newModel(columnCount, m.latentDim(), m.encoder.HiddenSizes(), m.decoder.HiddenSizes())
	}
	encoderSizes := t.HiddenOr(neural.DefaultHiddenSizes(columnCount, 2))
	if columnCount <= 8 { // low-dimensional data needs depth to model high curvature
		encoderSizes = t.HiddenOr(slices.Repeat([]int{32}, 6))
	}
	decoderSizes := slices.Clone(encoderSizes)
	slices.Reverse(decoderSizes)
	return newModel(columnCount, cmp.Or(t.Latent, min(columnCount, 32)), encoderSizes, decoderSizes)
}

func (t *trainer) Check(data *dataset.Data) error {
	return cmp.Or(apierror.InField("hidden", t.newArchitecture(data.ColumnCount()).layout.CheckSize("lower \"hidden\"")), family.CheckMagnitudes(data))
}

// EstimateMemory returns the sizes of the training buffers and of the parameters, in float64s.
func (t *trainer) EstimateMemory(data *dataset.Data) (bufferSize, parameters float64) {
	return t.newArchitecture(data.ColumnCount()).layout.EstimateMemory(t.Options.Options)
}

func (t *trainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	run, m := t.StartRun(onProgress), t.newArchitecture(data.ColumnCount())
	var scaling *neural.Scaling
	if t.init != nil {
		scaling, m.parameters = &t.init.scaling, slices.Clone(t.init.parameters)
	} else {
		m.parameters = m.newInitialParameters(t.Seed, 0)
	}
	trainingSet, err := neural.NewTrainingSet(ctx, data, t.ContinuousOptions, scaling)
	if err != nil {
		return nil, nil, err
	}
	m.scaling = trainingSet.Scaling
	task := neural.Task{
		InitialParameters: m.parameters, ParameterCount: m.layout.ParameterCount(), NewObjectiveFunc: func() neural.ObjectiveFunc { return m.newObjectiveFunc(trainingSet) },
		ExtraRestartCount: t.Restarts - 1, InitializeRestart: func(i int) []float64 { return m.newInitialParameters(t.Seed, i) },
	}
	report, err := trainingSet.Fit(ctx, run, m, task)
	return m, report, err
}

// initialNoiseSDs holds the decoder's initial standard deviation for each restart. A large value may explain a
// principal direction as noise. A small one may use two latent dimensions for a one-dimensional manifold, so that prior
// samples decode to points off it.
var initialNoiseSDs = []float64{0.5, 0.3, 0.5, 0.15}

// newInitialParameters returns the initialization of a restart. Its q has a small variance, to prevent posterior
// collapse.
func (m *Model) newInitialParameters(seed uint64, restart int) []float64 {
	const initialPosteriorSD = 0.02
	parameters, random := m.layout.NewParameters(), numeric.NewRandom(seed, uint64(2*restart))
	m.encoder.Initialize(parameters, 0.3, random)
	m.decoder.Initialize(parameters, 0.3, random)
	for k := range m.latentDim() {
		*m.encoder.OutputBias(parameters, m.latentDim()+k) = math.Log(initialPosteriorSD)
	}
	floats.AddConst(math.Log(initialNoiseSDs[restart%len(initialNoiseSDs)]), m.logNoise.Row(parameters, 0))
	return parameters
}
