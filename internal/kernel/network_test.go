package kernel

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func clonePanel(p Panel) Panel {
	clone := NewPanel(p.Rows, p.Columns)
	clone.CopyFrom(p)
	return clone
}

func TestDenseAndDenseTransposed(t *testing.T) {
	forEachCase(t, "inputs", append([]int{49, 101}, testColumnCounts...), func(t *testing.T, random *rand.Rand, inputs int) {
		for _, outputs := range append([]int{50}, testColumnCounts...) {
			rows, stride := Lanes*(1+random.IntN(3)), inputs+random.IntN(3)
			weights := newGuardedSlice(t, random, (outputs-1)*stride+inputs)
			x, y, transposed := newGuardedPanel(t, random, rows, inputs), newGuardedPanel(t, random, rows, outputs), newGuardedPanel(t, random, rows, inputs)
			Dense(y, x, weights, stride)
			DenseTransposed(transposed, y, weights, stride)
			for row := range rows {
				wantTransposed := make([]float64, inputs)
				for j := range outputs {
					want := 0.0
					for i := range inputs {
						want += weights[j*stride+i] * x.Column(i)[row]
						wantTransposed[i] += weights[j*stride+i] * y.Column(j)[row]
					}
					assertNear(t, "product", y.Column(j)[row], want, 1e-12)
				}
				for i, want := range wantTransposed {
					assertNear(t, "transposed product", transposed.Column(i)[row], want, 1e-11)
				}
			}
		}
	})
}

func TestSiLUValueAndDerivative(t *testing.T) {
	f := func(x float64) float64 { return x / (1 + math.Exp(-x)) }
	forEachCase(t, "columns", testColumnCounts, func(t *testing.T, random *rand.Rand, columns int) {
		rows := Lanes * (1 + random.IntN(3))
		y, derivatives := newGuardedPanel(t, random, rows, columns), newGuardedPanel(t, random, rows, columns)
		copy(y.Column(0), []float64{0, 20, -20, 710, -710, 1e300, -1e300})
		floats.Span(y.Column(columns - 1)[8:], -55, 55*random.Float64())
		x := clonePanel(y)
		SiLU(y, derivatives)
		for j := range columns {
			for i, value := range x.Column(j) {
				h := 1e-5 * max(1, math.Abs(value))
				assertNear(t, "value", y.Column(j)[i], f(value), 1e-14)
				assertNear(t, "derivative", derivatives.Column(j)[i], (f(value+h)-f(value-h))/(2*h), 1e-8)
			}
		}
	})
}

func TestMultiplyElementwise(t *testing.T) {
	forEachCase(t, "columns", testColumnCounts, func(t *testing.T, random *rand.Rand, columns int) {
		rows := Lanes * (1 + random.IntN(3))
		p, factors := newGuardedPanel(t, random, rows, columns), newGuardedPanel(t, random, rows, columns)
		original := clonePanel(p)
		MultiplyElementwise(p, factors)
		for j := range columns {
			for i, got := range p.Column(j) {
				assertNear(t, "product", got, original.Column(j)[i]*factors.Column(j)[i], 0)
			}
		}
	})
}

func TestAdamStep(t *testing.T) {
	step := Adam{GradientScale: 0.5, OneMinusBeta1: 0.1, OneMinusBeta2: 0.01, AverageRate: 0.3, LearningRate: 0.02, Epsilon: 1e-3, DecayFactor: 0.9}
	forEachCase(t, "chunks", []int{1, 2, 3}, func(t *testing.T, random *rand.Rand, chunkCount int) {
		state, gradients := newGuardedPanel(t, random, Lanes*chunkCount, AdamColumnCount), newGuardedPanel(t, random, Lanes*chunkCount, chunkCount)
		MultiplyElementwise(state.SliceColumns(AdamSecondMoment, AdamColumnCount), state.SliceColumns(AdamSecondMoment, AdamColumnCount))
		original, originalGradients := clonePanel(state), clonePanel(gradients)
		step.Step(state, gradients)
		for i := range state.Rows {
			g := 0.0
			for k := range chunkCount {
				g += originalGradients.Column(k)[i] / 2
				assertNear(t, "gradient", gradients.Column(k)[i], originalGradients.Column(k)[i], 0)
			}
			m, v := 0.9*original.Column(AdamFirstMoment)[i]+0.1*g, 0.99*original.Column(AdamSecondMoment)[i]+0.01*g*g
			parameter := 0.9*original.Column(AdamParameters)[i] + 0.02*m/(math.Sqrt(v)+1e-3)
			for j, want := range []float64{parameter, 0.7*original.Column(AdamAverage)[i] + 0.3*parameter, m, v} {
				assertNear(t, "state", state.Column(j)[i], want, 1e-14)
			}
		}
	})
}
