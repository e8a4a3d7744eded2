package series

import (
	"math"

	"latentd/internal/detector/incident"
)

// column holds the fixed parameters of one column's baseline and features.
type column struct {
	Transform Transform `json:"transform"`
	Parameter float64   `json:"parameter,omitzero"`
	Seasons   []season  `json:"seasons,omitzero"`
	// Gain is the fraction of a residual that the level takes up, and Trend its additional increase per row.
	Gain  float64 `json:"gain"`
	Trend float64 `json:"trend,omitzero"`
	// Drift is nil unless the level must follow the readings closely.
	Drift *drift `json:"drift,omitzero"`
	// MinScale bounds the scale of the residuals. IsConstant is set if they were all 0 in training.
	MinScale   float64 `json:"min_scale"`
	IsConstant bool    `json:"constant,omitzero"`
	// Autocorrelation is that of the standardized residuals at lag 1.
	Autocorrelation float64 `json:"autocorrelation"`
	// A feature is reported as (value − center)/scale·weight.
	Centers features `json:"centers"`
	Scales  features `json:"scales"`
	Weights features `json:"weights"`
	// StuckLimits says when repeated readings count as missing.
	StuckLimits incident.StuckLimits `json:"stuck_limits"`
	// Quantiles holds those of the standardized residuals at bandQuantile and 1 − bandQuantile.
	Quantiles [2]float64 `json:"quantiles"`
}

// drift tells the steps of a drifting column from its drift.
type drift struct {
	// StepSize is the smallest shift that the level does not follow at once. It follows that after AcceptanceRows.
	StepSize       float64 `json:"step_size"`
	AcceptanceRows int     `json:"acceptance_rows"`
}

// columnState is the part of a column that a stream changes.
type columnState struct {
	// last is the last observed reading, or NaN, and lastClock its position on the clock.
	last, lastClock float64
	// runLength is the number of consecutive readings that equal last.
	runLength    int
	level, scale float64
	// levelWeight counts the rows behind level. It is 0 if the next value is to set the level.
	levelWeight float64
	// minGain is positive once the stream has shown drift that the training data did not.
	minGain float64
	// previous is the last standardized residual. previousInlier is the same or, if that was an outlier, its prediction.
	previous, previousInlier float64
	// These are moving averages: the features of the same names, before they are standardized.
	fastMean, slowMean, volatility float64
	// shift is the recent mean of the residuals while the level is frozen, and spread their mean distance from it.
	shift, spread float64
	// outlierCount is the number of consecutive outliers of a drifting column.
	outlierCount float64
}

// outlierZ is the standardized residual beyond which a value has a bounded effect on the baseline.
const outlierZ = 3

// standardize returns a residual in units of the scale.
func (c *column) standardize(s *columnState, residual float64) float64 {
	const constantZ = 30 // a change in a constant column is an anomaly, of unknown size
	if c.IsConstant {
		return clip(residual/s.scale, constantZ)
	}
	return clip(residual/s.scale, maxAbsValue)
}

// readValue records a reading, and returns its transformed value. That is NaN if the column is stuck, so that it neither
// moves the baseline nor distorts the views of the other columns.
func (c *column) readValue(s *columnState, reading, clock, stepCount float64) float64 {
	last := s.last
	if reading != last {
		if c.StuckLimits.IsStuck(last, s.runLength) {
			last = math.NaN() // a counter may or may not catch up
		}
		s.runLength = 0
	}
	s.last, s.runLength = reading, min(s.runLength+1, math.MaxInt32)
	if c.StuckLimits.IsStuck(reading, s.runLength) {
		c.resetFeatures(s)
		return math.NaN()
	}
	s.lastClock = clock
	return c.applyTransform(reading, last, stepCount)
}

// advanceLevel moves the level to the time of a value that follows the previous one by stepCount intervals, and returns
// the value's residual.
func (c *column) advanceLevel(s *columnState, value, stepCount float64) float64 {
	if c.Drift != nil && isGap(stepCount) && math.Abs(stepCount)*c.Gain > 1 { // the level may now be anywhere
		s.levelWeight = 0
	}
	s.level += c.Trend * stepCount
	if s.levelWeight == 0 {
		s.level = value
	}
	return c.computeResidual(value, s.level)
}

// updateLevel moves the level toward a residual, and returns the residual as clipped for that.
func (c *column) updateLevel(s *columnState, residual float64) float64 {
	s.levelWeight++
	residual = clip(residual, outlierZ*s.scale)
	s.level += max(c.Gain, s.minGain, 1/s.levelWeight) * residual
	return residual
}
