package neural

import (
	"latentd/internal/apierror"
	"latentd/internal/kernel"
)

// The limits on a network's size. They bound the time between two cancellation checks to some tens of milliseconds.
const (
	maxHiddenLayers = 8
	maxUnits        = 1_024     // in a hidden layer
	maxParameters   = 2_000_000 // in one model
	// MaxWeight far exceeds the weights of a successful fit, and is small enough that a forward pass cannot overflow.
	MaxWeight = 1e6
)

// Layout assigns offsets in a model's flat parameter vector. A gradient has the same layout.
type Layout struct {
	paddedLength   int // with padding
	parameterCount int // without padding
	dimensionSum   int // the sum of the row and column counts of all matrices
}

// NewParameters returns a zeroed parameter vector.
func (l *Layout) NewParameters() []float64 { return make([]float64, l.paddedLength) }

// ParameterCount returns the number of parameters, which approximates the multiply-adds per row of a forward pass.
func (l *Layout) ParameterCount() int { return l.parameterCount }

// CheckSize returns an error that ends with hint if there are more than maxParameters parameters.
func (l *Layout) CheckSize(hint string) error {
	if l.parameterCount > maxParameters {
		return apierror.InvalidValue("the model would have %d parameters, and the limit is %d: %s", l.parameterCount, maxParameters, hint)
	}
	return nil
}

// EstimateMemory returns the sizes of the training buffers and of the parameters, in float64s. Up to three restarts are
// live at once, each with Adam's state, and with a gradient and a Workspace per chunk of a minibatch. dimensionSum
// bounds the column count of a Workspace.
func (l *Layout) EstimateMemory(options Options) (bufferSize, parameterCount float64) {
	const liveRunCount, copyCount = 3, kernel.AdamColumnCount + 2
	chunkCount := countChunks(options.BatchSize)
	return float64(liveRunCount * ((copyCount+chunkCount)*l.paddedLength + chunkCount*2*BlockSize*l.dimensionSum)), float64(l.parameterCount)
}

// Matrix locates a row-major matrix in a parameter vector.
type Matrix struct {
	RowCount, ColumnCount int
	offset, stride        int
}

// AddMatrix appends a rowCount × columnCount matrix to the layout.
func (l *Layout) AddMatrix(rowCount, columnCount int) Matrix {
	matrix := Matrix{rowCount, columnCount, l.paddedLength, kernel.ProductStride(columnCount)}
	l.paddedLength += rowCount * matrix.stride
	l.parameterCount += rowCount * columnCount
	l.dimensionSum += rowCount + columnCount
	return matrix
}

// Row returns row i of the matrix as a subslice of parameters, which may also be a gradient.
func (m Matrix) Row(parameters []float64, i int) []float64 {
	return parameters[m.offset+i*m.stride:][:m.ColumnCount]
}
