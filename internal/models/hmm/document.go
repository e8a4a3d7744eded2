package hmm

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/family"
)

// Decoder returns the decoder of an HMM document. decode decodes each emission, which is itself a model document.
func Decoder(families family.Registry, decode func(jsontext.Value) (models.Model, error)) func(*fields.Set) models.Model {
	return func(document *fields.Set) models.Model {
		document.Require("initial", "transition", "emissions")
		initial, transition, documents := document.Floats("initial"), document.Matrix("transition"), document.Values("emissions")
		covarianceType := document.Choice("covariance_type", "", family.CovarianceTypes...)
		start := document.Choice("start", startEstimated, startEstimated, startOccupancy)
		stateCount := len(initial)
		document.Check("initial", family.CheckProbabilities(initial))
		if stateCount > models.MaxComponents {
			document.Fail("initial", "the state count must be at most %d, got %d", models.MaxComponents, stateCount)
		}
		document.Check("transition", family.CheckMatrixSize(transition, stateCount, stateCount))
		for i, row := range transition {
			document.Check("transition", apierror.InItem(i, family.CheckProbabilities(row)))
		}
		occupancy := document.Floats("occupancy")
		if occupancy != nil {
			document.Check("occupancy", family.CheckProbabilities(occupancy))
			if len(occupancy) != stateCount {
				document.Fail("occupancy", "the occupancy count must equal the state count: got %d for %d states", len(occupancy), stateCount)
			}
		}
		if len(documents) != stateCount {
			document.Fail("emissions", "the emission count must equal the state count: got %d emissions for %d states", len(documents), stateCount)
		}
		if document.Err() != nil {
			return nil
		}
		emissions, err := decodeEmissions(documents, families.Kinds(), decode)
		document.Check("emissions", err)
		if err != nil {
			return nil
		}
		model := New(initial, transition, emissions, covarianceType)
		model.StartsAnywhere, model.occupancy = start == startOccupancy, occupancy
		return model
	}
}

func decodeEmissions(documents []jsontext.Value, emissionKinds []string, decode func(jsontext.Value) (models.Model, error)) (family.Components, error) {
	components := make([]family.Components, len(documents))
	for k, document := range documents {
		var header struct {
			Kind string `json:"kind"`
		}
		if json.Unmarshal(document, &header) != nil || !slices.Contains(emissionKinds, header.Kind) {
			return nil, apierror.InvalidItem(k, "an emission must be a document whose \"kind\" is one of %q", emissionKinds)
		}
		model, err := decode(document)
		if err != nil {
			return nil, apierror.InItem(k, err)
		}
		emitter, ok := model.(family.Emitter)
		if !ok {
			return nil, apierror.InItem(k, apierror.InvalidField("lags", "\"lags\" must be set on the HMM, not on an emission"))
		}
		components[k] = emitter.EmissionComponents()
	}
	return family.Join(components)
}

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) {
	emissions := make([]jsontext.Value, m.StateCount())
	for k := range emissions {
		var err error
		if emissions[k], err = m.Emissions.MarshalComponent(k); err != nil {
			return nil, err
		}
	}
	var start string
	if m.StartsAnywhere {
		start = startOccupancy
	}
	return json.Marshal(struct {
		Kind           string                `json:"kind"`
		Initial        []float64             `json:"initial"`
		Transition     [][]float64           `json:"transition"`
		Emissions      []jsontext.Value      `json:"emissions"`
		CovarianceType family.CovarianceType `json:"covariance_type,omitzero"`
		Start          string                `json:"start,omitzero"`
		Occupancy      []float64             `json:"occupancy,omitzero"`
	}{"hmm", m.Initial, m.Transition, emissions, m.CovarianceType, start, m.occupancy})
}
