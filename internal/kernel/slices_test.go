package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

var testSliceLengths = []int{1, 2, 31, 32, 33, 63, 64, 65, 100, 256, 257, 1000}

func makeRandomSlice(n int, sample func() float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = sample()
	}
	return values
}

func TestSliceReductionsMatchGonum(t *testing.T) {
	var scratch Scratch
	forEachCase(t, "length", testSliceLengths, func(t *testing.T, random *rand.Rand, n int) {
		a, b := makeRandomSlice(n, random.NormFloat64), makeRandomSlice(n, random.NormFloat64)
		assertNear(t, "sum", SliceSum(a), floats.Sum(a), 1e-11)
		assertNear(t, "dot", SliceDot(a, b), floats.Dot(a, b), 1e-11)

		floats.AddConst(-5000, a)
		for i := 1; i < n; i += 2 { // every odd lane is entirely −∞
			a[i] = math.Inf(-1)
		}
		maximum, sum := SliceExpShifted(slices.Clone(a), &scratch)
		assertNear(t, "maximum", maximum, floats.Max(a), 0)
		assertNear(t, "log-sum-exp", maximum+math.Log(sum), floats.LogSumExp(a), 1e-11)
	})
}

func TestLogRatioDotHandlesZerosAndExtremeRatios(t *testing.T) {
	var scratch Scratch
	forEachCase(t, "length", testSliceLengths, func(t *testing.T, random *rand.Rand, n int) {
		sampleMagnitude := func() float64 { return math.Pow10(random.IntN(600) - 300) }
		weights, a, b, want := makeRandomSlice(n, random.Float64), makeRandomSlice(n, sampleMagnitude), makeRandomSlice(n, sampleMagnitude), 0.0
		for i := range weights {
			if i%3 == 1 {
				weights[i], a[i], b[i] = 0, 0, float64(i%2)
			} else {
				want += weights[i] * (math.Log(a[i]) - math.Log(b[i]))
			}
		}
		assertNear(t, "sum", LogRatioDot(weights, a, b, &scratch), want, 1e-9)
		b[0] = 0
		if !math.IsInf(LogRatioDot(weights, a, b, &scratch), 1) {
			t.Error("LogRatioDot is not +Inf for b[0] = 0 with a positive weight")
		}
	})
}
