package diffusion

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/neural"
	"latentd/internal/numeric"
)

// Forward is the closed-form forward process q(xₜ | x₀) at one timestep.
type Forward struct {
	noiseLevel
	scaling *neural.Scaling // nil if the values are not standardized
	seed    uint64
}

// ForwardOptions holds the options of the "diffuse" operation.
type ForwardOptions struct {
	Seed uint64 `option:"seed"`
	// Beta is the noise schedule, unless a model provides it.
	Beta Schedule `option:"beta"`
	// Step is required.
	Step *int `option:"step" min:"0" max:"1e9"`
}

// NewForward returns the forward process up to options.Step. model may be nil.
func NewForward(options ForwardOptions, model *Model) (Forward, error) {
	const maxScheduleLength = 1_000_000
	forward, betas, err := Forward{seed: options.Seed}, options.Beta.Values, options.Beta.validate(0, maxScheduleLength)
	switch {
	case model != nil && betas != nil:
		return forward, apierror.InvalidField("beta", `"beta" does not apply with "model", which has its own`)
	case model != nil:
		betas, forward.scaling = model.betas, &model.scaling
	case betas == nil:
		return forward, apierror.InvalidField("beta", `give "beta", a number or a list, or a diffusion "model"`)
	case err != nil:
		return forward, err
	}
	switch step := options.Step; {
	case step == nil:
		return forward, apierror.InvalidField("step", `"step" is required`)
	case options.Beta.isConstant():
		forward.noiseLevel = newNoiseLevel(float64(*step) * math.Log1p(-betas[0]))
	case *step > len(betas):
		return forward, apierror.InvalidField("step", `"step" must be from 0 to %d, not %d`, len(betas), *step)
	default:
		forward.noiseLevel = computeNoiseLevels(betas)[*step]
	}
	return forward, nil
}

// Diffused is the result of Forward.Diffuse. Its matrices hold one slice per column.
type Diffused struct {
	// AlphaBar is the product of 1 − β over the steps, and Variance is 1 − AlphaBar.
	AlphaBar, Variance float64
	// Variances replaces Variance if the process is a model's. Variances and Samples are nil if the field mask excludes them.
	Means, Variances, Samples [][]float64
}

// Diffuse returns the moments of q(xₜ | x₀) for each row of data, and a sample from it. A model's process runs on
// standardized columns, so in the original units each column has a different variance.
func (f Forward) Diffuse(ctx context.Context, data *dataset.Data, fieldMask models.FieldMask) (*Diffused, error) {
	rowCount, dim := data.RowCount(), data.ColumnCount()
	if err := models.ReserveResult(ctx, rowCount, 3*dim, "send fewer rows"); err != nil {
		return nil, err
	}
	means, sds, signal := numeric.NewColumns(dim, rowCount), make([]float64, dim), math.Sqrt(f.alphaBar)
	for j, column := range data.Values {
		shift := 0.0
		sds[j] = math.Sqrt(f.variance)
		if f.scaling != nil {
			shift, sds[j] = (1-signal)*f.scaling.Centers[j], sds[j]*f.scaling.Scales[j]
		}
		for i, x := range column {
			means[j][i] = signal*x + shift
		}
	}
	diffused := &Diffused{AlphaBar: f.alphaBar, Variance: f.variance, Means: means}
	if f.scaling != nil && fieldMask.Has("variance") {
		for _, sd := range sds {
			diffused.Variances = append(diffused.Variances, slices.Repeat([]float64{sd * sd}, rowCount))
		}
	}
	if !fieldMask.Has("data") {
		return diffused, nil
	}
	samples, err := family.SampleRows(ctx, rowCount, dim, f.seed, func(i int, random *rand.Rand, row []float64) {
		for j, sd := range sds {
			row[j] = means[j][i] + sd*random.NormFloat64()
		}
	})
	diffused.Samples = samples
	return diffused, err
}
