package neural

import (
	"encoding/json/jsontext"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/models/family"
)

// Layer is a dense layer in a model document: one weight row and one bias per output.
type Layer struct {
	Weights [][]float64 `json:"weights"`
	Biases  []float64   `json:"biases"`
}

// Layers is an MLP in a model document.
type Layers []Layer

// Export returns the rows of the matrix, which alias parameters.
func (m Matrix) Export(parameters []float64) [][]float64 {
	rows := make([][]float64, m.RowCount)
	for i := range rows {
		rows[i] = m.Row(parameters, i)
	}
	return rows
}

// Import copies rows into the matrix's range of parameters.
func (m Matrix) Import(parameters []float64, rows [][]float64) {
	for i, row := range rows {
		copy(m.Row(parameters, i), row)
	}
}

// Export returns the layers of the MLP. Their weights alias parameters.
func (m MLP) Export(parameters []float64) Layers {
	layers := make(Layers, len(m))
	for l, layer := range m {
		exported, inputCount := &layers[l], layer.ColumnCount-1
		for _, row := range layer.Export(parameters) {
			exported.Weights, exported.Biases = append(exported.Weights, row[:inputCount]), append(exported.Biases, row[inputCount])
		}
	}
	return layers
}

// Import copies layers into the MLP's range of parameters.
func (m MLP) Import(parameters []float64, layers Layers) {
	for l, layer := range m {
		layer.Import(parameters, layers[l].Weights)
		for j, bias := range layers[l].Biases {
			layer.Row(parameters, j)[layer.ColumnCount-1] = bias
		}
	}
}

// HiddenSizes returns the sizes of the hidden layers.
func (l Layers) HiddenSizes() []int {
	var sizes []int
	for _, layer := range l[:len(l)-1] {
		sizes = append(sizes, len(layer.Biases))
	}
	return sizes
}

// ReadLayers reads the field name as an MLP with inputCount inputs and outputCount outputs. It records errors in
// document.
func ReadLayers(document *fields.Set, name string, inputCount, outputCount int) Layers {
	document.Require(name)
	items := document.Values(name)
	if len(items) < 1 || len(items) > maxHiddenLayers+1 {
		document.Fail(name, "%q must list from 1 to %d layers, not %d", name, maxHiddenLayers+1, len(items))
	}
	var layers Layers
	for l := 0; l < len(items) && document.Err() == nil; l++ {
		unitCount := 0
		if l == len(items)-1 {
			unitCount = outputCount
		}
		layer, err := readLayer(items[l], inputCount, unitCount)
		document.Check(name, apierror.InItem(l, err))
		layers, inputCount = append(layers, layer), len(layer.Biases)
	}
	return layers
}

// readLayer reads one layer. unitCount is the required number of outputs, or 0 for a hidden layer.
func readLayer(item jsontext.Value, inputCount, unitCount int) (Layer, error) {
	set, err := fields.Parse(item)
	if err != nil {
		return Layer{}, err
	}
	set.Require("weights", "biases")
	biases := set.Floats("biases")
	switch {
	case unitCount > 0 && len(biases) != unitCount:
		set.Fail("biases", "the last layer of this model must have %d outputs, not %d", unitCount, len(biases))
	case unitCount == 0 && (len(biases) < 1 || len(biases) > maxUnits):
		set.Fail("biases", "a hidden layer has from 1 to %d units, not %d", maxUnits, len(biases))
	}
	set.Check("biases", checkRange(biases, -MaxWeight, MaxWeight))
	layer := Layer{ReadMatrix(set, "weights", len(biases), inputCount, MaxWeight), biases}
	return layer, set.Done()
}

// ReadMatrix reads the field name as a rowCount × columnCount matrix with values in [−maxMagnitude, maxMagnitude]. It
// records errors in document.
func ReadMatrix(document *fields.Set, name string, rowCount, columnCount int, maxMagnitude float64) [][]float64 {
	document.Require(name)
	matrix := document.Matrix(name)
	document.Check(name, family.CheckMatrixSize(matrix, rowCount, columnCount))
	for i, row := range matrix {
		if err := checkRange(row, -maxMagnitude, maxMagnitude); err != nil {
			document.Check(name, apierror.InItem(i, err))
			break
		}
	}
	return matrix
}

// ReadVector reads the field name as columnCount values in [minValue, maxValue]. It records errors in document.
func ReadVector(document *fields.Set, name string, columnCount int, minValue, maxValue float64) []float64 {
	document.Require(name)
	vector := document.Floats(name)
	if len(vector) != columnCount {
		document.Fail(name, "%q must have %d numbers, one for each column, not %d", name, columnCount, len(vector))
	}
	document.Check(name, checkRange(vector, minValue, maxValue))
	return vector
}

// checkRange returns an error for the first value outside [minValue, maxValue], with a pointer relative to the list.
func checkRange(values []float64, minValue, maxValue float64) error {
	if i := slices.IndexFunc(values, func(x float64) bool { return x < minValue || x > maxValue || math.IsNaN(x) }); i >= 0 {
		return apierror.InvalidItem(i, "expected a number from %v to %v, found %v", minValue, maxValue, values[i])
	}
	return nil
}

// ReadScaling reads the fields "centres" and "scales". It records errors in document.
func ReadScaling(document *fields.Set) Scaling {
	const maxMagnitude = 1e150
	document.Require("centres")
	centers := document.Floats("centres")
	document.Check("centres", family.CheckColumnCount(len(centers)))
	document.Check("centres", checkRange(centers, -maxMagnitude, maxMagnitude))
	return Scaling{centers, ReadVector(document, "scales", len(centers), 1/maxMagnitude, maxMagnitude)}
}
