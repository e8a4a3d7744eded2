// Package vae implements the variational autoencoder (Kingma and Welling, 2014): z ~ N(0, I) and x ~ N(decoder(z),
// diag(noise²)), with a Gaussian encoder q(z | x) as the approximate posterior.
package vae

import (
	"math"
	"sync"

	"latentd/internal/dataset"
	"latentd/internal/models/neural"
)

// maxLatentDim is the maximum dimension of z.
const maxLatentDim = 256

var halfLog2Pi = math.Log(2*math.Pi) / 2

// Model is a variational autoencoder.
type Model struct {
	scaling neural.Scaling
	layout  neural.Layout
	// encoder outputs the means of q, then its log standard deviations.
	encoder, decoder neural.MLP
	logNoise         neural.Matrix // one row
	parameters       []float64

	// scoringNoise returns the fixed ε of the IWAE bound, one slice per latent dimension.
	scoringNoise func() [][]float64
	workers      neural.WorkerPool[worker]
}

// newModel returns a model that has no scaling or parameters yet.
func newModel(columnCount, latentDim int, encoderSizes, decoderSizes []int) *Model {
	m := &Model{scoringNoise: sync.OnceValue(func() [][]float64 {
		return neural.NewAntitheticNoise(importanceSampleCount/2, latentDim, importanceSampleCount/2)
	})}
	m.encoder, m.decoder = m.layout.AddMLP(columnCount, encoderSizes, 2*latentDim), m.layout.AddMLP(latentDim, decoderSizes, columnCount)
	m.logNoise = m.layout.AddMatrix(1, columnCount)
	return m
}

func (m *Model) latentDim() int { return m.decoder.InputCount() }

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec {
	return dataset.InputSpec{ColumnCount: m.scaling.ColumnCount()}
}
