// Package series is the time-series mode of the "auto" kind. Each column is transformed and compared with an adaptive
// baseline, a level plus seasonal profiles. The residuals give features at several time scales, each feature gives views,
// and every view is calibrated on the stream's own history. Their maximum is calibrated once more.
package series

import (
	"context"
	"errors"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/detector/stream"
	"latentd/internal/memory"
)

// Mode is the "mode" of a document.
const Mode = "series"

// Model implements detector.AdaptiveModel.
type Model struct {
	parameters
	// initial is the state at the end of the training data. It is nil after DetachState.
	initial *state
	// location is that of Timezone, or nil.
	location *time.Location
}

// parameters is the part of a Model that streams do not change.
type parameters struct {
	Baselines []column `json:"baselines"`
	Views     []view   `json:"views"`
	// Interval is the sampling interval in seconds, or 0 if the training data had no times. The clock counts such
	// intervals from the Unix time Epoch, or else rows.
	Interval float64 `json:"interval"`
	Epoch    float64 `json:"epoch"`
	// Timezone is the zone whose clock the seasons follow, or empty for UTC.
	Timezone string `json:"timezone,omitzero"`
	// CalibrationHalfLife is in rows. It is 0 if the model does not adapt.
	CalibrationHalfLife float64 `json:"calibration_half_life"`
	// AcceptanceRows is the length of an excursion after which its level is the new normal.
	AcceptanceRows int `json:"acceptance_rows"`
	// SequenceLevels holds the level of each column by sequence id. It is nil unless the training sequences differ in level.
	SequenceLevels map[string][]float64 `json:"sequence_levels,omitzero"`
}

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec {
	return dataset.InputSpec{ColumnCount: len(m.Baselines), Ordered: true, AllowsMissing: true}
}

// GetClusterWindow implements detector.AdaptiveModel. It was measured on stationary simulations.
func (m *Model) GetClusterWindow() int {
	const window = 4
	return window
}

func (m *Model) isAdaptive() bool { return m.CalibrationHalfLife > 0 }

// loadState returns the state of s, which it creates or decodes on first use.
func (m *Model) loadState(ctx context.Context, s *stream.Stream) (*state, error) {
	loaded, isLoaded := s.ModelState.(*state)
	if isLoaded {
		return loaded, nil
	}
	if err := memory.Reserve(ctx, m.estimateStateBytes()); err != nil {
		return nil, err
	}
	if encoded, isEncoded := s.ModelState.(*stream.EncodedState); isEncoded && !encoded.IsForeign {
		var err error
		if loaded, err = m.decodeState(encoded.Content); err != nil {
			return nil, err
		}
	} else {
		if m.initial == nil {
			return nil, errors.New("a model without its initial state cannot start a stream")
		}
		loaded = m.startState(s.ID)
		if isEncoded {
			m.inheritState(loaded, encoded.Content)
		}
	}
	s.ModelState = loaded
	return loaded, nil
}
