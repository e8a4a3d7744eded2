package kde

import (
	"encoding/json/v2"

	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/family"
)

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Kind       string      `json:"kind"`
		Bandwidths []float64   `json:"bandwidths"`
		Weights    []float64   `json:"weights"`
		References [][]float64 `json:"references"`
	}{"kde", m.bandwidths, m.weights, m.references})
}

// Decode reads the parameters of a document, and records any error in it.
func Decode(document *fields.Set) models.Model {
	document.Require("bandwidths", "weights", "references")
	bandwidths, weights, references := document.Floats("bandwidths"), document.Floats("weights"), document.Matrix("references")
	if document.Err() != nil {
		return nil
	}
	document.Check("bandwidths", checkBandwidths(bandwidths))
	document.Check("weights", family.CheckProbabilities(weights))
	document.Check("references", family.CheckMatrixSize(references, len(weights), len(bandwidths)))
	if document.Err() != nil {
		return nil
	}
	return newModel(references, weights, bandwidths)
}
