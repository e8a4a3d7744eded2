package search_test

import (
	"fmt"
	"slices"
	"testing"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// selectSize returns the component or state count of a default fit.
func selectSize(t *testing.T, kind string, columns ...[]float64) int {
	t.Helper()
	const maxIterations = 10_000
	report, _, err := fitWithIterationLimit(t, kind, &dataset.Data{Values: columns}, maxIterations)
	if err != nil {
		t.Fatal(err)
	}
	chosen := report.Candidates[slices.IndexFunc(report.Candidates, func(c models.Candidate) bool { return c.Chosen })]
	return chosen.Components + chosen.States
}

func TestAutoSizeCrossesPlateau(t *testing.T) {
	for _, kind := range []string{"gmm", "hmm"} {
		for _, period := range []int{9, 14, 23} {
			t.Run(fmt.Sprintf("%s/period %d", kind, period), func(t *testing.T) {
				random, column := numeric.NewRandom(uint64(period), 0), make([]float64, 25*period)
				for row := range column {
					column[row] = float64(100*(row%period)) + random.NormFloat64()
				}
				if size := selectSize(t, kind, column); size != period {
					t.Errorf("selected size %d, want %d", size, period)
				}
			})
		}
	}
}

// Two clusters differ in the first column. The others are constant, except in a small third cluster.
func TestAutoSizeSeparatesClustersWithNearlyConstantColumns(t *testing.T) {
	random, columns := numeric.NewRandom(1, 0), numeric.NewColumns(8, 2000)
	for row := range columns[0] {
		columns[0][row] = float64(5*(row%2)) + random.NormFloat64()
		if row%20 != 0 {
			continue
		}
		burst := random.NormFloat64()
		for _, column := range columns[2:] {
			column[row] = burst + random.NormFloat64()/10
		}
	}
	if size := selectSize(t, "gmm", columns...); size != 3 {
		t.Errorf("selected %d components, want 3", size)
	}
}
