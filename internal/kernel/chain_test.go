package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func copyRow(p Panel, i int) (row []float64) {
	for k := range p.Columns {
		row = append(row, p.Column(k)[i])
	}
	return row
}

func TestAffineMapApply(t *testing.T) {
	forEachCase(t, "inputs", testColumnCounts, func(t *testing.T, random *rand.Rand, inputs int) {
		for _, outputs := range testColumnCounts {
			x, out, weights := newGuardedPanel(t, random, 2*Lanes, inputs), newGuardedPanel(t, random, 2*Lanes, outputs), newGuardedPanel(t, random, inputs, outputs)
			NewAffineMap(inputs, outputs, func(j int) float64 { return float64(j) }, func(i, j int) float64 { return weights.Column(j)[i] }).Apply(out, x)
			for row := range x.Rows {
				for j, got := range copyRow(out, row) {
					assertNear(t, "output", got, float64(j)+floats.Dot(copyRow(x, row), weights.Column(j)), 1e-12)
				}
			}
		}
	})
}

// computeNextMessage is the scalar reference for one time step of one lane.
func computeNextMessage(chain Chain, weights Panel, message, evidence []float64, isLinked bool) (next []float64, total float64) {
	for j, value := range evidence {
		switch {
		case isLinked && chain.Viterbi:
			value += floats.Max(floats.AddTo(slices.Clone(message), message, weights.Column(j)))
		case isLinked:
			value *= floats.Dot(message, weights.Column(j))
		}
		next = append(next, value)
	}
	if chain.Viterbi {
		total = floats.Max(next)
		floats.AddConst(-total, next)
	} else {
		total = floats.Sum(next)
		floats.Scale(1/total, next)
	}
	return next, total
}

// newPositivePanel returns a guarded panel of log-normal samples.
func newPositivePanel(t *testing.T, random *rand.Rand, rows, columns int) Panel {
	p := newGuardedPanel(t, random, rows, columns)
	for k := range columns {
		for i, value := range p.Column(k) {
			p.Column(k)[i] = math.Exp(value)
		}
	}
	return p
}

func TestChainRunMatchesScalarRecursion(t *testing.T) {
	forEachCase(t, "states", testColumnCounts, func(t *testing.T, random *rand.Rand, stateCount int) {
		for _, chain := range []Chain{{}, {Backward: true}, {Viterbi: true}} {
			weights, initial := newPositivePanel(t, random, stateCount, stateCount), newPositivePanel(t, random, Lanes, stateCount)
			evidence := newPositivePanel(t, random, BlockRows, stateCount)
			linkMask, workspace := newGuardedSlice(t, random, BlockRows), new(ChainWorkspace)
			for i := range linkMask {
				linkMask[i] = float64(min(1, random.IntN(5)))
			}
			for j := 0; j < stateCount && chain.Viterbi; j++ {
				floats.Scale(-1, weights.Column(j))
			}
			chain.AffineMap = NewAffineMap(stateCount, stateCount, func(int) float64 { return map[bool]float64{true: math.Inf(-1)}[chain.Viterbi] },
				func(i, j int) float64 { return weights.Column(j)[i] })
			chain.Run(workspace, initial, evidence, linkMask)
			predecessors := make([]uint16, stateCount*BlockRows)
			workspace.Predecessors(predecessors)
			for lane := range Lanes {
				message, total := copyRow(initial, lane), 0.0
				for step := range BlockSteps {
					row := step*Lanes + lane
					if chain.Backward {
						row = (BlockSteps-1-step)*Lanes + lane
					}
					for j := 0; j < stateCount && chain.Viterbi; j++ {
						best := floats.MaxIdx(floats.AddTo(slices.Clone(message), message, weights.Column(j)))
						assertNear(t, "predecessor", float64(predecessors[j*BlockRows+row]), float64(best), 0)
					}
					message, total = computeNextMessage(chain, weights, message, copyRow(evidence, row), linkMask[row] == 1)
					assertNear(t, "normalizer", workspace.Normalizers[row]/total, 1, 1e-12)
					assertNear(t, "message", floats.Distance(copyRow(workspace.Outgoing, row), message, 1), 0, 1e-11)
				}
				assertNear(t, "final message", floats.Distance(copyRow(workspace.Final, lane), message, 1), 0, 1e-11)
			}
		}
	})
}
