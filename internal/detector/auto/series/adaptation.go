package series

import (
	"context"
	"math"

	"latentd/internal/detector"
	"latentd/internal/detector/statecodec"
	"latentd/internal/detector/stream"
)

const (
	// An excursion starts at a row of startScore, and ends after excursionQuietRows rows below continueScore. It is a
	// fault if it reaches faultScore.
	startScore, continueScore, faultScore = 2.8, 1.5, 4.8
	excursionQuietRows                    = 10
	// quickAcceptanceRows is the number of consecutive outliers whose level a drifting column accepts, unless they are a step.
	quickAcceptanceRows = 2
)

// excursion is a run of rows with high scores, during which the baselines and the calibration do not learn. It ends after
// some quiet rows. If it lasts, its level is accepted as the new normal.
type excursion struct {
	// rowCount is 0 outside an excursion.
	rowCount, quietRowCount int
	// firstPending is the number of pending rows before the excursion.
	firstPending int
	peakScore    float64
	// peakBins holds the highest bin of each distribution.
	peakBins []byte
}

func (e *excursion) code(c *statecodec.Codec) {
	for _, count := range [...]*int{&e.rowCount, &e.quietRowCount, &e.firstPending} {
		c.Count(count, math.MaxInt32)
	}
	c.Float64(&e.peakScore)
	c.Bytes(&e.peakBins)
}

// adapt updates the state by the row that was just scored, and reports whether it accepted a new level.
func (s *scorer) adapt(score float64) (hasAccepted bool) {
	e := &s.state.excursion
	s.state.learnedRows++
	if e.rowCount == 0 && score >= startScore {
		*e = excursion{firstPending: len(s.state.pendingBins) / len(s.bins), peakBins: append(e.peakBins[:0], s.bins...)}
		e.rowCount = 1
	} else if e.rowCount > 0 {
		e.rowCount = min(e.rowCount+1, math.MaxInt32)
	}
	if e.rowCount > 0 {
		s.extendExcursion(score)
	}
	hasAccepted = s.adaptColumns()
	s.adaptCalibration()
	return hasAccepted
}

func (s *scorer) extendExcursion(score float64) {
	e := &s.state.excursion
	e.peakScore, e.quietRowCount = max(e.peakScore, score), e.quietRowCount+1
	if score >= continueScore {
		e.quietRowCount = 0
	}
	for i, bin := range s.bins {
		e.peakBins[i] = max(e.peakBins[i], bin)
	}
}

// adaptColumns updates the baselines, and reports whether one accepted a lasting shift.
func (s *scorer) adaptColumns() (hasAccepted bool) {
	profiles := s.state.profiles
	for j := range s.Baselines {
		c, state, residual := &s.Baselines[j], &s.state.columns[j], s.residuals[j]
		var isFrozen, isAccepted bool
		switch {
		case math.IsNaN(residual):
			isFrozen = true
		case c.Drift != nil:
			isFrozen, isAccepted = c.trackStep(state, residual)
		case s.state.excursion.rowCount > 0:
			isFrozen, isAccepted = s.trackShift(c, state, residual)
		}
		if !isFrozen {
			c.updateSeasons(profiles, s.localClock, c.updateLevel(state, residual), s.state.learnedRows)
		}
		profiles, hasAccepted = profiles[c.countKnots():], hasAccepted || isAccepted
	}
	return hasAccepted
}

// trackStep follows the outliers of a drifting column, whose level is frozen only by a step of its own.
func (c *column) trackStep(s *columnState, residual float64) (isFrozen, isAccepted bool) {
	const shiftGain = 0.5
	if math.Abs(residual) <= outlierZ*s.scale {
		s.outlierCount = 0
		return false, false
	}
	s.outlierCount++
	s.shift += max(1/s.outlierCount, shiftGain) * (residual - s.shift)
	isStep := math.Abs(s.shift) > c.Drift.StepSize
	if s.outlierCount < quickAcceptanceRows || (isStep && s.outlierCount < float64(c.Drift.AcceptanceRows)) {
		return isStep, false
	}
	c.shiftLevel(s)
	return true, isStep
}

// trackShift follows a steady column through an excursion. The column is frozen for the first AcceptanceRows, and after
// each such period accepts its shift.
func (s *scorer) trackShift(c *column, state *columnState, residual float64) (isFrozen, isAccepted bool) {
	const averagesPerPeriod = 8 // the estimates cover about the last 1/8 of a period
	e := &s.state.excursion
	gain := min(1, max(1/float64(e.rowCount), averagesPerPeriod/float64(s.AcceptanceRows)))
	state.shift += gain * (residual - state.shift)
	state.spread += gain * (math.Abs(residual-state.shift) - state.spread)
	if e.rowCount%s.AcceptanceRows != 0 {
		return e.rowCount < s.AcceptanceRows, false
	}
	// A shift that is small for its duration may be drift, so the level follows more closely from now on.
	const maxDriftZ, gainRatio, maxGain = 5, 5, 0.05
	isSmall := math.Abs(state.shift) < maxDriftZ*state.scale
	isAccepted = c.acceptShift(state)
	if isAccepted && isSmall {
		state.minGain = min(maxGain, gainRatio*max(c.Gain, state.minGain))
	}
	return true, isAccepted
}

// acceptShift takes the recent spread and shift as normal, where they are significant. It reports whether the shift was.
func (c *column) acceptShift(s *columnState) bool {
	const (
		spreadToScale            = 1.25 // √(π/2) converts a mean absolute deviation to a standard deviation
		minScaleRatio, minShiftZ = 1.5, 0.5
	)
	isShifted := math.Abs(s.shift) > minShiftZ*max(s.scale, s.spread)
	if spreadToScale*s.spread > minScaleRatio*s.scale {
		s.scale = spreadToScale * s.spread
		c.resetFeatures(s)
	}
	if isShifted {
		c.shiftLevel(s)
	}
	return isShifted
}

func (c *column) shiftLevel(s *columnState) {
	s.level, s.shift, s.outlierCount = s.level+s.shift, 0, 0
	c.resetFeatures(s)
}

// adaptCalibration queues the row's bins, and adds the queue to the distributions now and then. Of a fault it keeps only
// the peak, so that a fault counts as one occurrence however long it was.
func (s *scorer) adaptCalibration() {
	const (
		// The queue is added when it has maxPendingRows, or this fraction of the rows so far.
		maxPendingRows, pendingFraction = 96, 0.125
		// An excursion is queued up to maxQueuedRows and queuedFraction of the history. If it is mild, it is learned up
		// to mildFraction of the history.
		maxQueuedRows, queuedFraction, mildFraction = 32, 0.02, 0.01
	)
	st, e, width := s.state, &s.state.excursion, len(s.bins)
	isMild := e.peakScore < faultScore && e.rowCount > maxQueuedRows && float64(e.rowCount) < mildFraction*st.distributions[0].getSurvival(0)
	// If accepting a level twice has not ended the excursion, its scores are the new normal.
	isLearned := e.rowCount == 0 || isMild || e.rowCount > 2*s.AcceptanceRows
	if isLearned || float64(e.rowCount) <= min(maxQueuedRows, queuedFraction*st.learnedRows) {
		st.pendingBins = append(st.pendingBins, s.bins...)
	}
	if e.rowCount > 0 && e.quietRowCount >= excursionQuietRows {
		if e.peakScore >= faultScore && !isLearned {
			st.pendingBins = append(st.pendingBins[:e.firstPending*width], e.peakBins...)
		}
		e.rowCount, isLearned = 0, true
	}
	pendingRows := float64(len(st.pendingBins) / width)
	if !isLearned || pendingRows < min(maxPendingRows, pendingFraction*st.learnedRows) {
		return
	}
	decay := float32(math.Exp2(-pendingRows / s.CalibrationHalfLife))
	for i := range st.distributions {
		var counts [binCount]float32
		for k := i; k < len(st.pendingBins); k += width {
			counts[st.pendingBins[k]]++
		}
		st.distributions[i].add(&counts, decay)
	}
	st.pendingBins, e.firstPending = st.pendingBins[:0], 0
	s.fitTails(st)
}

// Rebaseline implements detector.AdaptiveModel.
func (m *Model) Rebaseline(s *stream.Stream) error {
	state, err := m.loadState(context.Background(), s)
	if err != nil || state.excursion.rowCount == 0 {
		return err
	}
	for j := range m.Baselines {
		c, column := &m.Baselines[j], &state.columns[j]
		if c.Drift == nil {
			c.acceptShift(column)
		} else if column.outlierCount > 0 {
			c.shiftLevel(column)
		}
	}
	state.smoothedDistance = 0
	state.pendingBins, state.excursion.rowCount = state.pendingBins[:state.excursion.firstPending*len(state.distributions)], 0
	return nil
}

// DetachState implements detector.AdaptiveModel.
func (m *Model) DetachState() (detector.CalibratedModel, stream.ModelState) {
	detached := *m
	detached.initial = nil
	return &detached, m.initial.clone()
}
