// Package diffusion implements the denoising diffusion probabilistic model (DDPM; Ho et al., 2020). The forward process
// adds Gaussian noise according to a noise schedule, and an MLP that predicts the noise defines the reverse process.
package diffusion

import (
	"math"
	"sync"

	"latentd/internal/dataset"
	"latentd/internal/models/neural"
)

// Model is a diffusion model.
type Model struct {
	scaling neural.Scaling
	axes    principalAxes
	betas   []float64
	steps   []stepCoefficients
	layout  neural.Layout
	network neural.MLP
	// logErrors holds, for each timestep and axis, the log ratio of the noise prediction's mean squared error to the
	// baseline Gaussian's. It determines the variance of the reverse process.
	logErrors  neural.Matrix
	parameters []float64

	// The remaining fields are derived. The tables have one row per axis.
	preconditioners [][]preconditioner
	terms           func() [][]boundTerm
	// scoringNoise returns the fixed ε of Score, two per timestep.
	scoringNoise func() [][]float64
	// scoreOffset returns the row-independent terms of Score.
	scoreOffset func() float64
	workers     neural.WorkerPool[worker]
}

// preconditioner scales the MLP for one axis and timestep: predicted ε = skipScale·xₜ + outputScale·MLP(inputScale·xₜ).
// A zero MLP output is optimal for the baseline Gaussian, and has the mean squared error baselineMSE.
type preconditioner struct{ inputScale, skipScale, outputScale, baselineMSE float64 }

// newModel returns a model that has no scaling, axes or parameters yet.
func newModel(columnCount int, betas []float64, hiddenSizes []int) *Model {
	m := &Model{betas: betas, steps: newSteps(betas)}
	m.network, m.logErrors = m.layout.AddMLP(columnCount+timeEmbeddingDim, hiddenSizes, columnCount), m.layout.AddMatrix(len(betas), columnCount)
	m.terms = sync.OnceValue(func() [][]boundTerm { return m.computeTerms(m.parameters) })
	m.scoreOffset = sync.OnceValue(m.computeScoreOffset)
	m.scoringNoise = sync.OnceValue(func() [][]float64 { return neural.NewAntitheticNoise(len(betas), columnCount, 6) })
	return m
}

func (m *Model) setAxes(a principalAxes) {
	// Below this noise-to-signal variance ratio, outputScale is proportional to the noise level, as the optimal
	// prediction is. The MLP's target then stays of order 1, which keeps its gradient accurate.
	const lowNoiseThreshold = 0.04
	m.axes, m.preconditioners = a, make([][]preconditioner, len(a.variances))
	for j, variance := range a.variances {
		for _, s := range m.steps {
			signal := s.alphaBar * variance
			total := signal + s.variance
			m.preconditioners[j] = append(m.preconditioners[j], preconditioner{
				inputScale: 1 / math.Sqrt(total), skipScale: math.Sqrt(s.variance) / total,
				outputScale: math.Sqrt(signal / total * s.variance / (s.variance + lowNoiseThreshold*signal)), baselineMSE: signal / total,
			})
		}
	}
}

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec { return dataset.InputSpec{ColumnCount: m.columnCount()} }

func (m *Model) columnCount() int { return m.network.OutputCount() }
