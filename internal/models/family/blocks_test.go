package family_test

import (
	"testing"

	"latentd/internal/dataset"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func TestLargeLaggedBlocksLoadOnDemandWithEqualSums(t *testing.T) {
	const rowCount = 1<<20 + 7
	random := numeric.NewRandom(1, 0)
	series := Map(make([]float64, rowCount+1), func(float64) float64 { return random.NormFloat64() })
	component := gaussian.NewComponents([]gaussian.Distribution{{Mean: []float64{1, 2}, Covariance: linalg.NewCovariance([]float64{2, 1, 1, 3}, 2, false)}}, nil)
	var results [2][]float64
	for lags := range results {
		blocks := Must(family.NewBlocks(t.Context(), &dataset.Data{Values: [][]float64{series[1:], series[:rowCount]}, Lags: lags}))
		copied := blocks.IsCopied()
		if copied != (lags == 0) {
			t.Errorf("with %d lags, copied is %v", lags, copied)
		}
		logLikelihood, statistics, err := family.EStep(t.Context(), blocks, component)
		results[lags] = append(Must(statistics, err).Values, logLikelihood)
	}
	AssertAllNear(t, "the statistics", results[1], results[0], 0)
}
