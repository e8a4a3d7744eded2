package calibration

import (
	"math"
	"testing"
)

// A window makes the scores of a well-estimated model dependent, but does not make their tail heavy.
func TestFitTailKeepsLightTailOfClusteredScores(t *testing.T) {
	const rowCount, clusterSize, tailCount = 400, 20, 140
	var sample scoreSample
	for i := range rowCount {
		sample.scores = append(sample.scores, math.Log((float64(i)+0.5)/rowCount)) // exponential quantiles, so ξ = 0
	}
	fitted := fitTail(ranking{sample.computeOrderStatistics(), clusterSize}, tailCount, false)
	if shape := fitted.computeMeanShape(); shape > 0.1 {
		t.Errorf("the mean shape is %.3f, expected about 0", shape)
	}
}
