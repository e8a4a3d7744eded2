package vae

import (
	"math"
	"math/rand/v2"

	"latentd/internal/kernel"
	"latentd/internal/models/neural"
)

// worker holds one goroutine's buffers.
type worker struct {
	*Model
	encoderWorkspace, decoderWorkspace *neural.Workspace
	// For each latent coordinate, z − μ and the variance of q.
	offsets, variances kernel.Panel
	logWeights         [importanceSampleCount]float64
	scratch            kernel.Scratch
}

func (m *Model) newWorker() *worker {
	return &worker{
		Model: m, encoderWorkspace: m.encoder.NewWorkspace(), decoderWorkspace: m.decoder.NewWorkspace(),
		offsets: kernel.NewPanel(neural.BlockSize, m.latentDim()), variances: kernel.NewPanel(neural.BlockSize, m.latentDim()),
	}
}

// newObjectiveFunc returns an estimator of the ELBO, E log p(x | z) − KL(q ‖ N(0, I)), with one reparameterized sample
// z = μ + σε per row.
func (m *Model) newObjectiveFunc(trainingSet *neural.TrainingSet) neural.ObjectiveFunc {
	w := m.newWorker()
	return func(parameters, gradient []float64, examples []int32, random *rand.Rand) float64 {
		rowCount := len(examples)
		x := w.encoderWorkspace.StartBlock(rowCount)
		trainingSet.LoadJittered(x, examples, random)
		posterior := w.encoderWorkspace.Forward(parameters)
		klDivergence := w.sampleLatent(w.decoderWorkspace.StartBlock(rowCount), posterior, rowCount, random)
		logLikelihood := w.computeReconstructionTerm(parameters, gradient, x, rowCount)
		if gradient != nil {
			w.decoderWorkspace.Backward(parameters, gradient, rowCount)
			w.backpropagateLatent(posterior, w.decoderWorkspace.InputDerivatives(parameters), rowCount)
			w.encoderWorkspace.Backward(parameters, gradient, rowCount)
		}
		return logLikelihood - klDivergence
	}
}

// sampleLatent samples z from q by reparameterization, and returns KL = Σ (μ² + σ² − 1)/2 − log σ.
func (w *worker) sampleLatent(z, posterior kernel.Panel, rowCount int, random *rand.Rand) (klDivergence float64) {
	for k := range z.Columns {
		latent, logSDs, offsets, variances := z.Column(k), posterior.Column(z.Columns+k), w.offsets.Column(k), w.variances.Column(k)
		for i, mean := range posterior.Column(k)[:rowCount] {
			logSD, _ := neural.ClampLog(logSDs[i])
			sd := math.Exp(logSD)
			offsets[i], variances[i] = sd*random.NormFloat64(), sd*sd
			latent[i] = mean + offsets[i]
			klDivergence += (mean*mean+sd*sd-1)/2 - logSD
		}
	}
	return klDivergence
}

// computeReconstructionTerm returns Σ log p(x | z), and overwrites the decoder's outputs with its derivatives.
func (w *worker) computeReconstructionTerm(parameters, gradient []float64, x kernel.Panel, rowCount int) (sum float64) {
	means := w.decoderWorkspace.Forward(parameters)
	for j, unclamped := range w.logNoise.Row(parameters, 0) {
		logNoiseSD, clampDerivative := neural.ClampLog(unclamped)
		precision, sumOfSquares, column := math.Exp(-2*logNoiseSD), 0.0, means.Column(j)
		for i, value := range x.Column(j)[:rowCount] {
			residual := value - column[i]
			column[i] = precision * residual
			sumOfSquares += column[i] * residual
		}
		sum -= sumOfSquares/2 + float64(rowCount)*(logNoiseSD+halfLog2Pi)
		if gradient != nil {
			w.logNoise.Row(gradient, 0)[j] += clampDerivative * (sumOfSquares - float64(rowCount))
		}
	}
	return sum
}

// backpropagateLatent overwrites posterior with the ELBO's derivatives with respect to μ and log σ, given
// latentDerivatives = ∂ log p(x | z)/∂z.
func (w *worker) backpropagateLatent(posterior, latentDerivatives kernel.Panel, rowCount int) {
	for k := range latentDerivatives.Columns {
		means, logSDs, offsets, variances := posterior.Column(k), posterior.Column(latentDerivatives.Columns+k), w.offsets.Column(k), w.variances.Column(k)
		for i, derivative := range latentDerivatives.Column(k)[:rowCount] {
			_, clampDerivative := neural.ClampLog(logSDs[i])
			means[i], logSDs[i] = derivative-means[i], clampDerivative*(derivative*offsets[i]+1-variances[i])
		}
	}
}
