package diffusion

import (
	"context"
	"math"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/neural"
	"latentd/internal/numeric"
)

// Score implements models.Scorer with the ELBO, summed over all timesteps with one antithetic noise pair at each.
func (m *Model) Score(ctx context.Context, data *dataset.Data, _ models.InferenceOptions) (*models.Scores, error) {
	const rowsPerBlock = 16 // rows that are standardized and rotated together
	bounds, offset := make([]float64, data.RowCount()), m.scoreOffset()
	err := m.workers.ForEachBlock(ctx, m.newWorker, data.RowCount(), rowsPerBlock, 2*len(m.steps)*m.layout.ParameterCount(), func(w *worker, from, to int) {
		m.scaling.Standardize(w.standardized, data.Values, from, to)
		m.axes.project(w.clean, w.standardized)
		for i := range to - from {
			bound := offset
			for j := range m.columnCount() {
				bound += m.computePriorTerm(j, w.clean.Column(j)[i:i+1])
			}
			for firstSample := 0; firstSample < 2*len(m.steps) && ctx.Err() == nil; firstSample += neural.BlockSize {
				bound -= w.sumWeightedErrors(i, firstSample, min(neural.BlockSize, 2*len(m.steps)-firstSample)) / 2
			}
			bounds[from+i] = bound
		}
	})
	return neural.NewScores(data, bounds), err
}

// sumWeightedErrors returns the weighted squared noise prediction errors of one row of w.clean, for sampleCount noise
// samples from index firstSample.
func (w *worker) sumWeightedErrors(row, firstSample, sampleCount int) (sum float64) {
	timesteps := w.timesteps[:sampleCount]
	for i := range timesteps {
		timesteps[i] = (firstSample + i) / 2
	}
	for j, noise := range w.scoringNoise() {
		clean, noisy := w.clean.Column(j)[row], w.noisy.Column(j)
		for i, t := range timesteps {
			noisy[i] = w.steps[t].signalScale*clean + w.steps[t].noiseScale*noise[firstSample+i]
		}
	}
	estimates := w.predictNoise(w.parameters, sampleCount)
	for j, noise := range w.scoringNoise() {
		estimate, terms := estimates.Column(j), w.terms()[j]
		for i, t := range timesteps {
			residual := noise[firstSample+i] - estimate[i]
			sum += terms[t].weight * residual * residual
		}
	}
	return sum
}

// Sample implements models.Sampler by ancestral sampling. For a given seed, a smaller sample is a prefix of a larger
// one.
func (m *Model) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	columns, terms := numeric.NewColumns(m.columnCount(), options.Count), m.terms()
	err := m.workers.ForEachBlock(ctx, m.newWorker, options.Count, neural.BlockSize, len(m.steps)*m.layout.ParameterCount(), func(w *worker, from, to int) {
		random := numeric.NewRandom(options.Seed, uint64(from))
		for j := range m.columnCount() {
			clear(w.noisy.Column(j))
			neural.AddNoise(w.noisy.Column(j), m.priorSD(j), random)
		}
		for t := len(m.steps) - 1; t >= 0 && ctx.Err() == nil; t-- {
			estimates, s := w.predictNoiseAt(t, to-from), &m.steps[t]
			for j := range m.columnCount() {
				x, inverseSqrtAlpha := w.noisy.Column(j), 1/math.Sqrt(1-s.beta)
				for i, noise := range estimates.Column(j)[:to-from] {
					x[i] = neural.ClampInput((x[i] - s.noiseCoefficient*noise) * inverseSqrtAlpha)
				}
				neural.AddNoise(x, math.Sqrt(terms[j][t].variance), random)
			}
		}
		m.axes.unproject(w.standardized, w.noisy)
		m.scaling.Unstandardize(columns, w.standardized, from, to)
	})
	return &models.Samples{Values: columns}, err
}

// NewCallOptions implements models.CallConfigurer.
func (m *Model) NewCallOptions(operation string) models.CallOptions {
	if operation != "predict" {
		return nil
	}
	return &predictOptions{Step: 1, model: m}
}

// predictOptions holds the options of predict.
type predictOptions struct {
	// Step is the 1-based step of the forward process that the rows belong to.
	Step  int `option:"step" min:"1"`
	model *Model
}

// Apply implements models.CallOptions.
func (o *predictOptions) Apply() (models.Model, error) {
	if stepCount := len(o.model.steps); o.Step > stepCount {
		return nil, apierror.InvalidField("step", `"step" must be from 1 to %d, not %d`, stepCount, o.Step)
	}
	return denoiser{o.model, o.Step - 1}, nil
}

// denoiser treats its input rows as samples of the forward process at timestep t.
type denoiser struct {
	*Model
	t int
}

// Predict implements models.Predictor: the estimate of the noise, and by Tweedie's formula, −noise/sd, the gradient
// of the log density at that step.
func (d denoiser) Predict(ctx context.Context, data *dataset.Data, _ models.InferenceOptions) (*models.Prediction, error) {
	if err := models.ReserveResult(ctx, data.RowCount(), 2*d.columnCount(), "send fewer rows"); err != nil {
		return nil, err
	}
	noise, gradient := numeric.NewColumns(d.columnCount(), data.RowCount()), numeric.NewColumns(d.columnCount(), data.RowCount())
	err := d.workers.ForEachBlock(ctx, d.newWorker, data.RowCount(), neural.BlockSize, d.layout.ParameterCount(), func(w *worker, from, to int) {
		d.scaling.Standardize(w.standardized, data.Values, from, to)
		d.axes.project(w.noisy, w.standardized)
		estimates := w.predictNoiseAt(d.t, to-from)
		d.axes.unproject(w.standardized.SliceRows(0, estimates.Rows), estimates)
		for j, scale := range d.scaling.Scales {
			for i, value := range w.standardized.Column(j)[:to-from] {
				noise[j][from+i], gradient[j][from+i] = value, -value/(d.steps[d.t].noiseScale*scale)
			}
		}
	})
	return &models.Prediction{Series: []models.Series{
		{Name: "noise", Values: noise, Nested: true, ColumnNames: data.Columns},
		{Name: "gradient", Values: gradient, Nested: true, ColumnNames: data.Columns},
	}}, err
}
