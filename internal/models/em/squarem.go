package em

import "math"

const (
	// minStepLength is the α under which an extrapolation gains too little over an EM step (α = 1) to be tried.
	minStepLength = 1.5
	// stepLimitFactor is the initial limit on α, and the factor by which the limit grows or shrinks.
	stepLimitFactor = 4
	// maxReportedStepLength keeps the convergence estimate finite when v is 0.
	maxReportedStepLength = 1e6
)

// squarem is the squared iterative method of Varadhan and Roland (2008). It extrapolates three successive statistics
// s₀, s₁, s₂ to s₀ + 2αr + α²v, where r = s₁ − s₀, v = s₂ − 2s₁ + s₀ and α = ‖r‖/‖v‖. Extrapolating statistics
// instead of parameters leaves every constraint to the M-step.
type squarem struct {
	history               [][]float64
	stepLength, stepLimit float64 // the last α, and its upper bound
}

// propose records the statistics of the current iterate. Once it has three, it may return their extrapolation and the
// unbounded α. Otherwise it returns nil.
func (s *squarem) propose(statistics []float64, computeInverseErrors func([]float64) []float64) ([]float64, float64) {
	s.history = append(s.history, statistics)
	if len(s.history) < 3 {
		return nil, 0
	}
	inverseErrors := computeInverseErrors(statistics)
	// A count is extrapolated as its square root, which keeps it non-negative and has a standard error of ½.
	computeTerms := func(i int) (s0, r, v, inverseError float64) {
		s0, s1, s2, inverseError := s.history[0][i], s.history[1][i], s.history[2][i], inverseErrors[i]
		if inverseError == 0 {
			s0, s1, s2, inverseError = math.Sqrt(s0), math.Sqrt(s1), math.Sqrt(s2), 2
		}
		return s0, s1 - s0, (s2 - s1) - (s1 - s0), inverseError
	}
	var rSquared, vSquared float64
	for i := range statistics {
		_, r, v, inverseError := computeTerms(i)
		rSquared += (r * inverseError) * (r * inverseError)
		vSquared += (v * inverseError) * (v * inverseError)
	}
	alpha := math.Sqrt(rSquared / vSquared)
	s.stepLimit = max(s.stepLimit, stepLimitFactor)
	s.stepLength = min(alpha, s.stepLimit)
	if !(alpha > minStepLength) {
		s.history = append(s.history[:0], s.history[1:]...)
		return nil, 0
	}
	extrapolated := make([]float64, len(statistics))
	for i := range extrapolated {
		s0, r, v, _ := computeTerms(i)
		extrapolated[i] = s0 + s.stepLength*(2*r+s.stepLength*v)
		if inverseErrors[i] == 0 {
			extrapolated[i] *= extrapolated[i]
		}
	}
	return extrapolated, min(alpha, maxReportedStepLength)
}

// recordOutcome adapts the limit on α to whether the last proposal was accepted.
func (s *squarem) recordOutcome(accepted bool) {
	switch {
	case !accepted:
		s.history, s.stepLimit = s.history[2:], s.stepLength/stepLimitFactor
	case s.stepLength == s.stepLimit:
		s.history, s.stepLimit = nil, stepLimitFactor*s.stepLimit
	default:
		s.history = nil
	}
}
