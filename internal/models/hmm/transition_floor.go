package hmm

import "latentd/internal/kernel"

// minTransition is the smallest prediction that scaled arithmetic computes to full precision: the underflow error of a
// step (1e-304), multiplied by its scale factor (at most 1/minTransition), is below the last digit of minTransition.
const minTransition = 1e-130

// newScaledChain returns the kernel of the scaled recursion with every transition raised to at least floor, which
// bounds the predictions from below. The caller must check that paths through floored transitions are negligible.
func (m *Model) newScaledChain(floor float64, backward bool) *kernel.Chain {
	return &kernel.Chain{Backward: backward, AffineMap: kernel.NewAffineMap(m.StateCount(), m.StateCount(), func(int) float64 { return 0 },
		func(i, j int) float64 {
			if backward {
				i, j = j, i
			}
			return max(m.Transition[i][j], floor)
		})}
}

// scaledTolerance is the absolute tolerance for scaled messages. It is below the last digit of minTransition.
const scaledTolerance = minTransition * 1e-17

// isDense reports whether every transition probability is at least minTransition.
func (m *Model) isDense() bool {
	for _, row := range m.Transition {
		for _, p := range row {
			if p < minTransition {
				return false
			}
		}
	}
	return true
}

// underflowThreshold is the probability below which a value may be entirely an artifact of the transition floor.
const underflowThreshold = minTransition * 1e30

// zeroUnderflows sets the values in columns that are below underflowThreshold to 0.
func zeroUnderflows(columns [][]float64) {
	for _, column := range columns {
		for i, p := range column {
			if p < underflowThreshold {
				column[i] = 0
			}
		}
	}
}
