package series

import (
	"encoding/json/v2"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/detector/stream"
	"latentd/internal/fields"
	"latentd/internal/linalg"
	"latentd/internal/models"
	"latentd/internal/timestamp"
)

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Kind   string     `json:"kind"`
		Mode   string     `json:"mode"`
		Series parameters `json:"series"`
		State  []byte     `json:"state"`
	}{"auto", Mode, m.parameters, stream.EncodeState(m.initial).Content}, json.Deterministic(true))
}

// editHint completes the error for an invalid document.
const editHint = ": leave it as the fit wrote it"

// Decode reads the parameters of a document, and records any error in it.
func Decode(document *fields.Set) models.Model {
	document.Require("series", "state")
	m, encodedState := new(Model), []byte(nil)
	parametersText, stateText := document.JSON("series"), document.JSON("state")
	if document.Err() != nil {
		return nil
	}
	if json.Unmarshal(parametersText, &m.parameters, json.RejectUnknownMembers(true)) != nil {
		document.Fail("series", `"series" has an unknown member or a value of the wrong type%s`, editHint)
		return nil
	}
	if err := m.prepare(); err != nil {
		document.Check("series", err)
		return nil
	}
	err := json.Unmarshal(stateText, &encodedState)
	if err == nil && m.countKnots() <= len(encodedState) {
		m.initial, err = m.decodeState(encodedState)
	}
	if err != nil || m.initial == nil {
		document.Fail("state", `"state" is corrupt, or does not match "series"%s`, editHint)
		return nil
	}
	return m
}

// prepare validates the parameters, and derives the rest of m from them.
func (m *Model) prepare() error {
	const maxViewCount = 3 * featureCount
	columnCount, isValidZone := len(m.Baselines), false
	m.location, isValidZone = timestamp.LoadLocation(m.Timezone)
	switch {
	case columnCount < 1 || columnCount > models.MaxColumns:
		return apierror.InvalidField("baselines", `"baselines" must have from 1 to %d items`, models.MaxColumns)
	case len(m.Views) < 1 || len(m.Views) > maxViewCount:
		return apierror.InvalidField("views", `"views" must have from 1 to %d items`, maxViewCount)
	case !isValidZone || (m.Interval != 0 && !isModerate(m.Interval)) || !(math.Abs(m.Epoch) < math.MaxInt64):
		return apierror.InvalidField("interval", `"interval", "epoch" or "timezone" is out of range%s`, editHint)
	case m.AcceptanceRows < 1 || m.AcceptanceRows > math.MaxInt32 || (m.CalibrationHalfLife != 0 && m.CalibrationHalfLife < minRowsForChoices):
		return apierror.InvalidField("acceptance_rows", `"acceptance_rows" or "calibration_half_life" is out of range%s`, editHint)
	}
	for j := range m.Baselines {
		if !m.Baselines[j].isValid() {
			return apierror.InvalidAt("/baselines"+apierror.IndexPointer(j), "the baseline has a value out of range%s", editHint)
		}
	}
	for i := range m.Views {
		if !m.Views[i].prepare(columnCount) || (i == 0 && m.Views[i].Smoothing != nil) {
			return apierror.InvalidAt("/views"+apierror.IndexPointer(i), "the view has a value out of range%s", editHint)
		}
	}
	for _, levels := range m.SequenceLevels {
		if len(levels) != columnCount || slices.ContainsFunc(levels, isExcessive) {
			return apierror.InvalidField("sequence_levels", "each sequence must have %d levels within ±%v%s", columnCount, maxStateValue, editHint)
		}
	}
	return nil
}

func isExcessive(value float64) bool { return !(math.Abs(value) <= maxStateValue) }

// isModerate reports whether a positive factor, such as a scale, is far from overflow and underflow.
func isModerate(factor float64) bool { return factor >= 1/maxFactor && factor <= maxFactor }

const maxFactor = 1e20

func (c *column) isValid() bool {
	isInvalidSeason := func(s season) bool {
		return !isModerate(s.Period) || isExcessive(s.Origin) || s.KnotCount < 1 || s.KnotCount > maxKnotCount
	}
	needsParameter := c.Transform == Log || c.Transform == Circular
	return slices.Contains(Transforms, c.Transform) && (c.Parameter > 0 || !needsParameter) &&
		len(c.Seasons) <= MaxSeasons && !slices.ContainsFunc(c.Seasons, isInvalidSeason) &&
		c.Gain >= 0 && c.Gain <= 1 && (c.Drift == nil || c.Drift.AcceptanceRows >= 1) && c.MinScale > 0 && math.Abs(c.Autocorrelation) <= 1 &&
		!slices.ContainsFunc(slices.Concat(c.Centers[:], c.Quantiles[:], []float64{c.Trend, c.MinScale}), isExcessive) &&
		!slices.ContainsFunc(slices.Concat(c.Scales[:], c.Weights[:]), func(scale float64) bool { return !isModerate(scale) })
}

// prepare factors the covariance of v, and reports whether v is valid.
func (v *view) prepare(columnCount int) bool {
	if len(v.Covariance) == columnCount*columnCount {
		v.factored = linalg.NewCovariance(v.Covariance, columnCount, false)
	}
	isSmoothingValid := v.Smoothing == nil || (v.Smoothing.Scale >= 1/maxFactor && !isExcessive(v.Smoothing.Center) && v.Smoothing.Limit >= 0)
	return isSmoothingValid && isModerate(v.Weight) && v.Feature >= 0 && v.Feature < featureCount && v.Sign >= -1 && v.Sign <= 1 && v.Origin >= 0 && !isExcessive(v.Origin) &&
		(v.Covariance == nil || v.factored != nil)
}
