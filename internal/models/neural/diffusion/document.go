package diffusion

import (
	"encoding/json/v2"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/neural"
)

func readAxes(document *fields.Set, dim int) principalAxes {
	a := principalAxes{variances: neural.ReadVector(document, "axis_variances", dim, minVariance, 1/minVariance)}
	if !document.Has("axes") {
		return a
	}
	if dim > maxPCAColumns {
		document.RejectIfSet("axes", fmt.Sprintf("to a model of more than %d columns", maxPCAColumns))
	}
	directions := neural.ReadMatrix(document, "axes", dim, dim, 2)
	for i := 0; i < len(directions) && document.Err() == nil; i++ {
		for k, other := range directions[:i+1] {
			product := floats.Dot(directions[i], other)
			if k == i {
				product--
			}
			if math.Abs(product) > 1e-6 {
				document.Check("axes", apierror.InvalidItem(i, "the axes must be orthonormal"))
			}
		}
	}
	a.directions = slices.Concat(directions...)
	return a
}

// Decode reads a "diffusion" document's parameters.
func Decode(document *fields.Set) models.Model {
	scaling := neural.ReadScaling(document)
	document.Require("beta")
	var schedule Schedule
	schedule.UnmarshalField(document, "beta")
	document.Record(schedule.validate(minModelBeta, maxSteps))
	columnCount, betas := scaling.ColumnCount(), schedule.Values
	axes := readAxes(document, columnCount)
	layers := neural.ReadLayers(document, "layers", columnCount+timeEmbeddingDim, columnCount)
	logErrors := neural.ReadMatrix(document, "log_errors", len(betas), columnCount, neural.MaxWeight)
	if document.Err() != nil {
		return nil
	}
	m := newModel(columnCount, betas, layers.HiddenSizes())
	document.Check("layers", m.layout.CheckSize("use smaller layers, or fewer steps"))
	if document.Err() != nil {
		return nil
	}
	m.setAxes(axes)
	m.scaling, m.parameters = scaling, m.layout.NewParameters()
	m.network.Import(m.parameters, layers)
	m.logErrors.Import(m.parameters, logErrors)
	return m
}

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Kind string `json:"kind"`
		neural.Scaling
		Axes      [][]float64   `json:"axes,omitempty"`
		Variances []float64     `json:"axis_variances"`
		Beta      []float64     `json:"beta"`
		LogErrors [][]float64   `json:"log_errors"`
		Layers    neural.Layers `json:"layers"`
	}{"diffusion", m.scaling, m.axes.exportDirections(), m.axes.variances, m.betas, m.logErrors.Export(m.parameters), m.network.Export(m.parameters)})
}

// UnmarshalField implements fields.Unmarshaler.
func (s *Schedule) UnmarshalField(set *fields.Set, name string) {
	*s = Schedule{set.Floats(name), set.Depth(name) > 0}
}
