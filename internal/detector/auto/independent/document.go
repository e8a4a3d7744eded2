package independent

import (
	"encoding/json/v2"
	"math"
	"slices"

	"latentd/internal/detector/calibration"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/mixture"
)

// Mode is the "mode" of a document.
const Mode = "independent"

// maxAbsReference keeps the range of a column finite.
const maxAbsReference = 1e300

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Kind             string                `json:"kind"`
		Mode             string                `json:"mode"`
		ReferenceColumns [][]float64           `json:"reference_columns"`
		Mixture          *mixture.GMM          `json:"mixture"`
		RowEnsemble      *calibration.Ensemble `json:"row_ensemble"`
	}{"auto", Mode, m.references, m.mixture, m.ensemble}, json.Deterministic(true))
}

// Decode reads the parameters of a document. If they are invalid, it records an error in document and returns nil.
func Decode(document *fields.Set) models.Model {
	const field = "reference_columns"
	document.Require(field, "mixture")
	m := &Model{references: document.Matrix(field), ensemble: calibration.ReadEnsemble(document, "row_ensemble", views)}
	document.Object("mixture", func(set *fields.Set) {
		set.Choice("kind", "gmm", "gmm")
		m.mixture, _ = mixture.DecodeGMM(set).(*mixture.GMM)
	})
	if document.Err() != nil {
		return nil
	}
	columnCount := m.mixture.Input().ColumnCount
	maxCount, _ := limitRows(columnCount)
	if len(m.references) != columnCount || len(m.references[0]) < 1 || len(m.references[0]) > maxCount {
		document.Fail(field, "%q must have a list of 1 to %d numbers for each of the %d columns of \"mixture\"", field, maxCount, columnCount)
		return nil
	}
	document.Check(field, family.CheckMatrixSize(m.references, columnCount, len(m.references[0])))
	for _, column := range m.references {
		if slices.ContainsFunc(column, func(value float64) bool { return math.Abs(value) > maxAbsReference }) {
			document.Fail(field, "the numbers in %q must be within ±%v", field, maxAbsReference)
		}
	}
	if document.Err() != nil {
		return nil
	}
	var err error
	if m.index, err = newReferenceIndex(m.references, len(m.references[0])); err != nil {
		document.Check(field, err)
		return nil
	}
	return m
}
