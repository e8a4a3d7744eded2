package diffusion

import (
	"latentd/internal/kernel"
	"latentd/internal/models/neural"
)

// worker holds one goroutine's buffers. Each row of its block has its own zero-based timestep.
type worker struct {
	*Model
	workspace *neural.Workspace
	timesteps [neural.BlockSize]int
	// pairExamples holds the example of each antithetic pair.
	pairExamples      [neural.BlockSize / 2]int32
	standardized      kernel.Panel // standardized rows
	clean, noisy, eps kernel.Panel // x₀, xₜ and ε, along the axes
}

func (m *Model) newWorker() *worker {
	newPanel := func() kernel.Panel { return kernel.NewPanel(neural.BlockSize, m.columnCount()) }
	return &worker{Model: m, workspace: m.network.NewWorkspace(), standardized: newPanel(), clean: newPanel(), noisy: newPanel(), eps: newPanel()}
}

// predictNoise returns the predicted ε for the first rowCount rows of w.noisy, at w.timesteps.
func (w *worker) predictNoise(parameters []float64, rowCount int) kernel.Panel {
	x, timesteps := w.workspace.StartBlock(rowCount), w.timesteps[:rowCount]
	for j, preconditioners := range w.preconditioners {
		inputs, noisy := x.Column(j), w.noisy.Column(j)
		for i, t := range timesteps {
			inputs[i] = preconditioners[t].inputScale * noisy[i]
		}
	}
	for k := range timeEmbeddingDim {
		inputs := x.Column(w.columnCount() + k)
		for i, t := range timesteps {
			inputs[i] = w.steps[t].timeEmbedding[k]
		}
	}
	outputs := w.workspace.Forward(parameters)
	for j, preconditioners := range w.preconditioners {
		noise, noisy := outputs.Column(j), w.noisy.Column(j)
		for i, t := range timesteps {
			p := &preconditioners[t]
			noise[i] = p.skipScale*noisy[i] + p.outputScale*noise[i]
		}
	}
	return outputs
}

// predictNoiseAt is predictNoise with all rows at timestep t.
func (w *worker) predictNoiseAt(t, rowCount int) kernel.Panel {
	for i := range rowCount {
		w.timesteps[i] = t
	}
	return w.predictNoise(w.parameters, rowCount)
}
