package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// One item in a hundred is an outlier.
func TestImportanceSamplerIsUnbiasedAndOversamplesOutliers(t *testing.T) {
	const itemCount, count = 100_000, 5000
	random := rand.New(rand.NewPCG(1, 2))
	logDensities, unequalWeights := make([]float64, itemCount), make([]float64, itemCount)
	for i := range itemCount {
		logDensities[i], unequalWeights[i] = random.NormFloat64(), 1e-9*random.ExpFloat64()
		if random.IntN(100) == 0 {
			logDensities[i] = -100
		}
	}
	for _, weights := range [][]float64{nil, unequalWeights} {
		var want, got [2]float64 // total weights of the inliers and of the outliers
		findGroup := func(item int) int { return int(logDensities[item] / -100) }
		for item := range itemCount {
			if weights == nil {
				want[findGroup(item)]++
			} else {
				want[findGroup(item)] += weights[item]
			}
		}
		sampled, sampleWeights := NewImportanceSampler(itemCount, weights, slices.Clone(logDensities)).Sample(count, random)
		outlierCount := 0
		for i, item := range sampled {
			got[findGroup(item)] += sampleWeights[i]
			outlierCount += findGroup(item)
		}
		if outlierCount < count/10 || math.Abs(got[0]/want[0]-1) > 0.05 || math.Abs(got[1]/want[1]-1) > 0.05 {
			t.Errorf("%d outliers were sampled, and the groups weigh %v, want %v", outlierCount, got, want)
		}
	}
}
