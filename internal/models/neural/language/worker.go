package language

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/models/neural"
)

// worker holds one goroutine's buffers.
type worker struct {
	*Model
	workspace *neural.Workspace
	// contexts holds the context token for each lag and each row of the block.
	contexts                         [][neural.BlockSize]int32
	targetIndices                    [neural.BlockSize]int32
	logProbabilities, logNormalizers [neural.BlockSize]float64
	scratch                          kernel.Scratch
}

func (m *Model) newWorker() *worker {
	return &worker{Model: m, workspace: m.network.NewWorkspace(), contexts: make([][neural.BlockSize]int32, m.contextLength)}
}

// setContext sets the context of row to at most maxLength tokens of the same sequence before index, padded with the end
// token.
func (w *worker) setContext(row int, tokens []int32, index int32, limit int) {
	end, lag := w.endToken(), 0
	for limit = min(limit, int(index)); lag < limit && tokens[int(index)-1-lag] != end; lag++ {
		w.contexts[lag][row] = tokens[int(index)-1-lag]
	}
	for ; lag < len(w.contexts); lag++ {
		w.contexts[lag][row] = end
	}
}

// computeLagScale returns the factor of the embedding at lag. It biases the MLP toward recent tokens, which limits the
// overfitting from a long context.
func computeLagScale(lag int) float64 { return 1 / math.Sqrt(float64(1+lag)) }

// computeLogits runs the forward pass on the first rowCount contexts.
func (w *worker) computeLogits(parameters []float64, rowCount int) kernel.Panel {
	x, embeddingDim := w.workspace.StartBlock(rowCount), w.embedding.ColumnCount
	for lag := range w.contexts {
		w.embedding.LookUp(x.SliceColumns(lag*embeddingDim, (lag+1)*embeddingDim), parameters, w.contexts[lag][:rowCount], computeLagScale(lag))
	}
	logits := w.workspace.Forward(parameters)
	endLogits := logits.Column(int(w.endToken()))[:rowCount]
	if !w.hasEndToken {
		floats.AddConst(math.Inf(-1), endLogits)
		return logits
	}
	for lag := range w.contexts {
		weights := w.endWeights.Row(parameters, lag)
		for i, token := range w.contexts[lag][:rowCount] {
			endLogits[i] += weights[token]
		}
	}
	return logits
}

// computeSoftmax returns the log probability of the token at each of indices, and the full distributions. The contexts
// must be set. The results alias the worker's buffers.
func (w *worker) computeSoftmax(parameters []float64, tokens, indices []int32) (logProbabilities []float64, probabilities kernel.Panel) {
	logits := w.computeLogits(parameters, len(indices))
	for i, index := range indices {
		w.logProbabilities[i] = logits.Column(int(tokens[index]))[i]
	}
	kernel.Softmax(logits, kernel.Ones, w.logNormalizers[:], &w.scratch)
	for i := range indices {
		w.logProbabilities[i] -= w.logNormalizers[i]
	}
	return w.logProbabilities[:len(indices)], logits
}

// newObjectiveFunc returns the log-likelihood of tokens. In training, it truncates a context with probability
// truncationRate.
func (m *Model) newObjectiveFunc(tokens []int32, truncationRate float64) neural.ObjectiveFunc {
	w, minusOnes := m.newWorker(), slices.Repeat([]float64{-1}, neural.BlockSize)
	return func(parameters, gradient []float64, indices []int32, random *rand.Rand) float64 {
		for i, index := range indices {
			limit := m.contextLength
			if gradient != nil && truncationRate > 0 && random.Float64() < truncationRate {
				limit = random.IntN(m.contextLength)
			}
			w.setContext(i, tokens, index, limit)
		}
		logProbabilities, derivatives := w.computeSoftmax(parameters, tokens, indices)
		if gradient != nil {
			kernel.ScaleRows(derivatives, minusOnes) // the derivative with respect to the logits is one-hot(target) − softmax
			for i, index := range indices {
				derivatives.Column(int(tokens[index]))[i]++
			}
			w.backpropagateLogits(parameters, gradient, derivatives, len(indices))
		}
		return kernel.SliceSum(logProbabilities)
	}
}

// backpropagateLogits adds to gradient the parameter derivatives, given the derivatives with respect to the logits.
func (w *worker) backpropagateLogits(parameters, gradient []float64, derivatives kernel.Panel, rowCount int) {
	w.workspace.Backward(parameters, gradient, rowCount)
	inputDerivatives, endDerivatives, embeddingDim := w.workspace.InputDerivatives(parameters), derivatives.Column(int(w.endToken())), w.embedding.ColumnCount
	for lag := range w.contexts {
		tokens, weightGradient := w.contexts[lag][:rowCount], w.endWeights.Row(gradient, lag)
		w.embedding.Backward(inputDerivatives.SliceColumns(lag*embeddingDim, (lag+1)*embeddingDim), gradient, tokens, computeLagScale(lag))
		for i, token := range tokens {
			weightGradient[token] += endDerivatives[i]
		}
	}
}
