package vae

import (
	"context"
	"math"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/neural"
	"latentd/internal/numeric"
)

// importanceSampleCount is K in the IWAE bound. The samples of one row fill one block.
const importanceSampleCount = neural.BlockSize

// Score implements models.Scorer with the IWAE bound (Burda et al., 2016): log (1/K) Σ p(x, zₖ)/q(zₖ | x), zₖ ~ q.
func (m *Model) Score(ctx context.Context, data *dataset.Data, _ models.InferenceOptions) (*models.Scores, error) {
	bounds, logJacobian := make([]float64, data.RowCount()), m.scaling.LogJacobian()
	err := m.workers.ForEachBlock(ctx, m.newWorker, data.RowCount(), kernel.Lanes, importanceSampleCount*m.layout.ParameterCount(), func(w *worker, from, to int) {
		x, posterior := w.encodeRows(data, from, to)
		for i := 0; i < to-from && ctx.Err() == nil; i++ {
			bounds[from+i] = w.computeIWAEBound(x, posterior, i) + logJacobian
		}
	})
	return neural.NewScores(data, bounds), err
}

func (w *worker) encodeRows(data *dataset.Data, from, to int) (x, posterior kernel.Panel) {
	x = w.encoderWorkspace.StartBlock(to - from)
	w.scaling.Standardize(x, data.Values, from, to)
	return x, w.encoderWorkspace.Forward(w.parameters)
}

// computeIWAEBound returns the bound of one row of x, given the encoder's output posterior. Each SIMD lane holds one
// sample.
func (w *worker) computeIWAEBound(x, posterior kernel.Panel, row int) float64 {
	z, logWeights, logConstant := w.decoderWorkspace.StartBlock(importanceSampleCount), w.logWeights[:], -math.Log(importanceSampleCount)
	clear(logWeights)
	for k, noise := range w.scoringNoise() {
		logSD, _ := neural.ClampLog(posterior.Column(z.Columns + k)[row])
		mean, sd, latent := posterior.Column(k)[row], math.Exp(logSD), z.Column(k)
		for i, eps := range noise {
			latent[i] = mean + sd*eps
			logWeights[i] += (eps*eps - latent[i]*latent[i]) / 2
		}
		logConstant += logSD
	}
	means := w.decoderWorkspace.Forward(w.parameters)
	for j, unclamped := range w.logNoise.Row(w.parameters, 0) {
		logNoiseSD, _ := neural.ClampLog(unclamped)
		value, halfPrecision := x.Column(j)[row], math.Exp(-2*logNoiseSD)/2
		for i, mean := range means.Column(j) {
			logWeights[i] -= halfPrecision * (value - mean) * (value - mean)
		}
		logConstant -= logNoiseSD + halfLog2Pi
	}
	maxLogWeight, sum := kernel.SliceExpShifted(logWeights, &w.scratch)
	return logConstant + maxLogWeight + math.Log(sum)
}

// Predict implements models.Predictor. It returns the mean of q(z | x) and its reconstruction by the decoder.
func (m *Model) Predict(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Prediction, error) {
	if err := models.ReserveResult(ctx, data.RowCount(), m.latentDim()+data.ColumnCount(), "send fewer rows"); err != nil {
		return nil, err
	}
	latent, reconstructed := numeric.NewColumns(m.latentDim(), data.RowCount()), numeric.NewColumns(data.ColumnCount(), data.RowCount())
	err := m.workers.ForEachBlock(ctx, m.newWorker, data.RowCount(), neural.BlockSize, m.layout.ParameterCount(), func(w *worker, from, to int) {
		_, posterior := w.encodeRows(data, from, to)
		z := w.decoderWorkspace.StartBlock(to - from)
		for k, column := range latent {
			copy(column[from:to], posterior.Column(k))
			copy(z.Column(k), column[from:to])
		}
		if options.Fields.Has("reconstruction") {
			m.scaling.Unstandardize(reconstructed, w.decoderWorkspace.Forward(m.parameters), from, to)
		}
	})
	reconstruction := models.Series{Name: "reconstruction", Values: reconstructed, Nested: true, ColumnNames: data.Columns}
	return &models.Prediction{Series: []models.Series{models.NewNestedSeries("latent", latent), reconstruction}}, err
}

// Sample implements models.Sampler. For a given seed, a smaller sample is a prefix of a larger one.
func (m *Model) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	columns := numeric.NewColumns(m.scaling.ColumnCount(), options.Count)
	err := m.workers.ForEachBlock(ctx, m.newWorker, options.Count, neural.BlockSize, m.layout.ParameterCount(), func(w *worker, from, to int) {
		random, z := numeric.NewRandom(options.Seed, uint64(from)), w.decoderWorkspace.StartBlock(neural.BlockSize)
		for k := range z.Columns {
			clear(z.Column(k))
			neural.AddNoise(z.Column(k), 1, random)
		}
		x := w.decoderWorkspace.Forward(m.parameters)
		for j, unclamped := range m.logNoise.Row(m.parameters, 0) {
			logNoiseSD, _ := neural.ClampLog(unclamped)
			neural.AddNoise(x.Column(j), math.Exp(logNoiseSD), random)
		}
		m.scaling.Unstandardize(columns, x, from, to)
	})
	return &models.Samples{Values: columns}, err
}
