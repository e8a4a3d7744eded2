package hmm

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
)

// accumulator is a view of the partial sums of forward-backward: the log-likelihood, the initial counts, the transition
// counts and the raw emission sums. Unlike sufficientStats, it pads the transition rows for kernel.AddProducts, and its
// emission sums have the layout of Components.Accumulate. EStep converts it.
type accumulator struct {
	sums       []float64
	stateCount int
}

func (in *inferenceInput) accumulatorSize() int {
	stateCount := in.model.StateCount()
	return 1 + stateCount + stateCount*kernel.ProductStride(stateCount) + in.emissions.SumsSize()
}

func (t accumulator) stride() int              { return kernel.ProductStride(t.stateCount) }
func (t accumulator) logLikelihood() float64   { return t.sums[0] }
func (t accumulator) initialCounts() []float64 { return t.sums[1:][:t.stateCount] }
func (t accumulator) transitionCounts() []float64 {
	return t.sums[1+t.stateCount:][:t.stateCount*t.stride()]
}
func (t accumulator) transitionRow(i int) []float64 {
	return t.transitionCounts()[i*t.stride():][:t.stateCount]
}
func (t accumulator) emissionSums() []float64 { return t.sums[1+t.stateCount*(1+t.stride()):] }

// sufficientStats is the flat vector that EM extrapolates and the M-step reads: K, the K expected initial counts, the
// K×K expected transition counts in row-major order, and the sufficient statistics of the emissions.
type sufficientStats []float64

func newSufficientStats(stateCount int, emissions []float64) sufficientStats {
	c := append(make(sufficientStats, 1+stateCount+stateCount*stateCount), emissions...)
	c[0] = float64(stateCount)
	return c
}

func (c sufficientStats) stateCount() int          { return int(c[0] + 0.5) }
func (c sufficientStats) initialCounts() []float64 { return c[1:][:c.stateCount()] }
func (c sufficientStats) transitionRow(i int) []float64 {
	return c[1+(1+i)*c.stateCount():][:c.stateCount()]
}
func (c sufficientStats) emissionValues() []float64 { return c[1+(1+c.stateCount())*c.stateCount():] }

// computeOccupancy returns the expected number of rows in each state, Σₜ γₜ(k).
func (c sufficientStats) computeOccupancy() []float64 {
	occupancies := slices.Clone(c.initialCounts())
	for i := range occupancies {
		floats.Add(occupancies, c.transitionRow(i))
	}
	return occupancies
}
