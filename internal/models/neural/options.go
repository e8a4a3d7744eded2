package neural

import (
	"cmp"

	"latentd/internal/apierror"
	"latentd/internal/models"
	"latentd/internal/models/family"
)

// maxEpochs is the upper bound of "epochs".
const maxEpochs = 100_000

const defaultBatchSize = 2 * BlockSize

// Options holds the options of every neural network's fit.
type Options struct {
	models.FitOptions
	// Hidden lists the sizes of the hidden layers. If it is nil, the kind chooses them.
	Hidden []int `option:"hidden" min:"1" max:"1024"`
	// Epochs is the number of passes over the data. If it is 0, it depends on the size of the data.
	Epochs int `option:"epochs" min:"1" max:"100000"`
	// MaxIterations is an upper bound on the number of epochs.
	MaxIterations int     `option:"max_iterations" min:"0" max:"1000000"`
	BatchSize     int     `option:"batch_size" min:"1" max:"65536"`
	LearningRate  float64 `option:"learning_rate" above:"0"`
	// Tolerance is the minimum held-out gain that counts as an improvement. If it is 0, there is no early stopping.
	Tolerance float64 `option:"tolerance" min:"0"`
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options {
	return Options{FitOptions: models.DefaultFitOptions(), MaxIterations: maxEpochs, BatchSize: defaultBatchSize, LearningRate: 0.005, Tolerance: 1e-6}
}

// ValidateFor checks the options of the fit of a *Model, whose kind is called kind. init may be nil.
// architectureOptions names the kind's own options that init determines.
func (o Options) ValidateFor[Model any](kind string, init models.Model, architectureOptions ...string) (err error) {
	if len(o.Hidden) > maxHiddenLayers {
		return apierror.InvalidField("hidden", `"hidden" must list the sizes of 1 to %d layers, not of %d`, maxHiddenLayers, len(o.Hidden))
	}
	if _, ok := any(init).(*Model); init != nil && !ok {
		err = apierror.InvalidField("init", `"init" must be a model of kind %q`, kind)
	}
	return cmp.Or(o.RejectIf(init != nil, `with "init", which has its own`, append(architectureOptions, "hidden")...), err)
}

// ContinuousOptions holds the options that the models of real-valued columns share.
type ContinuousOptions struct {
	Options
	VarianceFloor float64 `option:"variance_floor" min:"0" max:"1"`
}

// DefaultContinuousOptions returns the defaults.
func DefaultContinuousOptions() ContinuousOptions {
	return ContinuousOptions{DefaultOptions(), family.DefaultVarianceFloor}
}

// HiddenOr returns o.Hidden, or defaultSizes if it is nil.
func (o Options) HiddenOr(defaultSizes []int) []int {
	if o.Hidden == nil {
		return defaultSizes
	}
	return o.Hidden
}

// countEpochs returns the number of epochs to run. The default targets a step count that is independent of exampleCount
// and lower for large models or minibatches, so that a fit takes a few seconds.
func (o Options) countEpochs(parameterCount, exampleCount int) int {
	const minSteps, maxSteps, updateBudget = 3_000, 20_000, 400_000_000
	const minDefaultEpochs, maxDefaultEpochs = 3, 5_000
	epochCount := o.Epochs
	if epochCount == 0 && o.IsExplicit("max_iterations") && o.Tolerance == 0 { // this requests exactly MaxIterations epochs
		epochCount = maxEpochs
	} else if epochCount == 0 {
		stepCount := min(max(updateBudget/parameterCount, minSteps), maxSteps)
		epochCount = min(max(stepCount*min(o.BatchSize, defaultBatchSize)/exampleCount, minDefaultEpochs), maxDefaultEpochs)
	}
	return min(epochCount, o.MaxIterations)
}
