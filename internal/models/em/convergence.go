package em

import "math"

// convergenceMonitor estimates the remaining gain in the objective by Aitken's Δ² method. Near a maximum, successive
// gains shrink by a constant ratio ρ, so about g/(1−ρ) remains after a gain of g. That can be thousands of times g, so
// a small last gain alone does not show convergence.
type convergenceMonitor struct {
	estimateCount int
	lastGain      float64 // of the previous iteration, or 0 if that was an extrapolation
	gainFactor    float64 // 1/(1−ρ), as measured by the last extrapolation
	// estimates holds the last two estimates, because the decay of a fast direction can make a single one too small.
	estimates [2]float64
}

func (m *convergenceMonitor) addEstimate(remainingGain float64) {
	m.estimates = [2]float64{m.estimates[1], remainingGain}
	m.estimateCount++
}

// recordStep records the gain of an EM step.
func (m *convergenceMonitor) recordStep(gain float64) {
	switch {
	case gain == 0:
		m.addEstimate(0)
		m.addEstimate(0)
	case m.lastGain == 0:
		m.addEstimate(gain * max(1, m.gainFactor))
	case gain < m.lastGain:
		m.addEstimate(gain * max(1/(1-gain/m.lastGain), m.gainFactor))
	default:
		m.addEstimate(math.Inf(1))
	}
	m.lastGain = gain
}

// recordExtrapolation records the gain of an extrapolation that is worth about stepLength EM steps.
func (m *convergenceMonitor) recordExtrapolation(gain, stepLength float64) {
	m.lastGain, m.gainFactor = 0, max(stepLength, m.gainFactor/2)
	m.addEstimate(gain)
}

func (m *convergenceMonitor) isRemainingGainBelow(gain float64) bool {
	const safetyFactor = 1e-3 // a single estimate suffices if it is this far below gain
	return (m.lastGain > 0 && m.estimates[1] < safetyFactor*gain) ||
		(m.estimateCount >= 2 && m.lastGain+max(m.estimates[0], m.estimates[1]) < gain)
}
