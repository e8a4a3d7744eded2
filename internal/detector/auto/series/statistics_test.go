package series

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
)

func TestApproximateLogIsCloseAndIncreasing(t *testing.T) {
	previous := math.Inf(-1)
	for x := 1e-3; x < 1e6; x *= 1.001 {
		got := approximateLog(x)
		if math.Abs(got-math.Log(x)) > 0.006 || got <= previous {
			t.Fatalf("approximateLog(%v) is %v after %v, want %v", x, got, previous, math.Log(x))
		}
		previous = got
	}
}

func TestMedianWithoutMatchesRemoval(t *testing.T) {
	sorted := []float64{-3, 0, 0, 1, 4, 9, 20}
	for count := 2; count <= len(sorted); count++ {
		for index, excluded := range sorted[:count] {
			rest := slices.Delete(slices.Clone(sorted[:count]), index, index+1)
			if got, want := computeMedianWithout(sorted[:count], excluded), (rest[(len(rest)-1)/2]+rest[len(rest)/2])/2; got != want {
				t.Errorf("the median of %v without %v is %v, want %v", sorted[:count], excluded, got, want)
			}
		}
	}
}

func TestMomentsIgnoreGrossOutliers(t *testing.T) {
	random, values := rand.New(rand.NewPCG(1, 1)), make([]float64, 1000)
	for i := range values {
		values[i] = 5 + 2*random.NormFloat64()
	}
	wantMean, wantSD := stat.PopMeanStdDev(values, nil)
	mean, sd := estimateMoments(append(values, slices.Repeat([]float64{-9999, math.NaN()}, 30)...), grossOutlierZ)
	if math.Abs(mean-wantMean) > 1e-9 || math.Abs(sd-wantSD) > 1e-9 {
		t.Errorf("got the mean %v and the sd %v, want %v and %v", mean, sd, wantMean, wantSD)
	}
}
