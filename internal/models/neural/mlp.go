// Package neural holds the code that the generative networks share: multilayer perceptrons (MLPs) and embeddings over
// one flat parameter vector, minibatch training with Adam and early stopping, and column standardization. Each
// subpackage is one kind of model.
package neural

import (
	"math"
	"math/rand/v2"
	"slices"

	"latentd/internal/kernel"
)

// MLP is a multilayer perceptron with SiLU activations. A layer has one row per output: its weights, then its bias.
type MLP []Matrix

// AddMLP appends the layers of an MLP to the layout.
func (l *Layout) AddMLP(inputCount int, hiddenSizes []int, outputCount int) MLP {
	var mlp MLP
	for _, unitCount := range slices.Concat(hiddenSizes, []int{outputCount}) {
		mlp, inputCount = append(mlp, l.AddMatrix(unitCount, inputCount+1)), unitCount
	}
	return mlp
}

// InputCount returns the number of inputs.
func (m MLP) InputCount() int { return m[0].ColumnCount - 1 }

// OutputCount returns the number of outputs.
func (m MLP) OutputCount() int { return m[len(m)-1].RowCount }

// HiddenSizes returns the sizes of the hidden layers.
func (m MLP) HiddenSizes() []int {
	var sizes []int
	for _, layer := range m[:len(m)-1] {
		sizes = append(sizes, layer.RowCount)
	}
	return sizes
}

// OutputBias returns a pointer into parameters to the bias of output in the last layer.
func (m MLP) OutputBias(parameters []float64, output int) *float64 {
	last := m[len(m)-1]
	return &last.Row(parameters, output)[last.ColumnCount-1]
}

// Initialize samples weights from N(0, gain²/fanIn). Hidden layers use He initialization, gain = √2, and the output
// layer uses gain = outputScale.
func (m MLP) Initialize(parameters []float64, outputScale float64, random *rand.Rand) {
	for l, layer := range m {
		gain := math.Sqrt2 // SiLU approximately halves the second moment
		if l == len(m)-1 {
			gain = outputScale
		}
		for j := range layer.RowCount {
			row := layer.Row(parameters, j)
			for i := range row {
				row[i] = gain / math.Sqrt(float64(layer.ColumnCount)) * random.NormFloat64()
			}
		}
	}
}

// ClampInput clamps x to a range in which a forward pass cannot overflow.
func ClampInput(x float64) float64 {
	const maxMagnitude = 1e30
	return min(max(x, -maxMagnitude), maxMagnitude)
}

// ClampLog clamps a learned logarithm so that its exponential is finite and nonzero, and returns the clamp's
// derivative.
func ClampLog(logarithm float64) (value, derivative float64) {
	const maxMagnitude = 20
	if math.Abs(logarithm) < maxMagnitude {
		return logarithm, 1
	}
	return math.Copysign(maxMagnitude, logarithm), 0
}

// Embedding has a row of parameters for each token.
type Embedding struct{ Matrix }

// LookUp sets row i of x to the parameters of tokens[i], times the gain.
func (e Embedding) LookUp(x kernel.Panel, parameters []float64, tokens []int32, gain float64) {
	for j := range e.ColumnCount {
		column, source := x.Column(j)[:len(tokens)], parameters[e.offset+j:]
		for i, token := range tokens {
			column[i] = gain * source[int(token)*e.stride]
		}
	}
}

// Backward adds to gradient the parameter derivatives, given the derivatives with respect to the output of LookUp.
func (e Embedding) Backward(derivatives kernel.Panel, gradient []float64, tokens []int32, gain float64) {
	for i, token := range tokens {
		destination, source := e.Row(gradient, int(token)), derivatives.Values[i:]
		for j := range destination {
			destination[j] += gain * source[j*derivatives.Stride]
		}
	}
}
