package mixture

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/linalg"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// sampleSeparatedClusters returns rows from count correlated clusters with means at least 9 apart, and their model.
func sampleSeparatedClusters(random *rand.Rand, rowCount, dim, count int) (*dataset.Data, *GMM) {
	var distributions []gaussian.Distribution
	var weights []float64
	for meanRange := 5.0; len(distributions) < count; meanRange *= 1.02 {
		mean, factorLoading, covariance := make([]float64, dim), make([]float64, dim), make([]float64, dim*dim)
		for j := range mean {
			mean[j], factorLoading[j] = meanRange*(2*random.Float64()-1), random.NormFloat64()/math.Sqrt(float64(2*dim))
		}
		for i := range covariance {
			covariance[i] = factorLoading[i/dim] * factorLoading[i%dim]
			if i/dim == i%dim {
				covariance[i] += 0.5
			}
		}
		if !slices.ContainsFunc(distributions, func(g gaussian.Distribution) bool { return floats.Distance(g.Mean, mean, 2) < 9 }) {
			distributions = append(distributions, gaussian.Distribution{Mean: mean, Covariance: linalg.NewCovariance(covariance, dim, false)})
			weights = append(weights, 0.4+random.Float64())
		}
	}
	generator := NewGMM(numeric.Normalize(weights), family.Full, distributions)
	return &dataset.Data{Values: Must(generator.Sample(context.Background(), models.InferenceOptions{Count: rowCount, Seed: random.Uint64()})).Values}, generator
}

func TestSearchReachesOptimumOfGeneratingModel(t *testing.T) {
	for trial, rowCount := range []int{1500, 1500, 1500, 40_000, 40_000} {
		random := numeric.NewRandom(5, uint64(trial))
		data, generator := sampleSeparatedClusters(random, rowCount, 2+random.IntN(6), 9+trial)
		_, want := fitGMM(t, data, generator, `{}`)
		_, got := fitGMM(t, data, nil, `{"components": %d, "restarts": 1}`, 9+trial)
		if *got.LogLikelihood < *want.LogLikelihood-0.005*float64(rowCount) {
			t.Errorf("trial %d: reached %v, want %v", trial, *got.LogLikelihood, *want.LogLikelihood)
		}
	}
}

func TestSubsampledSearchFindsRareCluster(t *testing.T) {
	for seed := range 4 {
		random := numeric.NewRandom(6, uint64(seed))
		data, _ := sampleSeparatedClusters(random, 150_000, 4, 3)
		for range 25 {
			for j, row := 0, random.IntN(data.RowCount()); j < 4; j++ {
				data.Values[j][row] = 20 + random.NormFloat64()
			}
		}
		for _, components := range []string{`4`, `"auto"`} {
			model, _ := fitGMM(t, data, nil, `{"components": %s, "seed": %d}`, components, seed)
			if len(model.Weights) != 4 || math.Abs(model.Weights[3]*150_000-25) > 1 {
				t.Errorf("seed %d, components %s: the weights are %v", seed, components, model.Weights)
			}
		}
	}
}

func TestEachCriterionSelectsComponentCount(t *testing.T) {
	data, _ := sampleSeparatedClusters(numeric.NewRandom(8, 0), 2000, 3, 5)
	for _, options := range []string{``, `"components": [7, 2, 5, 4]`, `"criterion": "holdout"`, `"criterion": "aic", "components": [1, 4, 5]`} {
		t.Run(options, func(t *testing.T) {
			model, report := fitGMM(t, data, nil, `{%s}`, options)
			chosen := slices.IndexFunc(report.Candidates, func(c models.Candidate) bool { return c.Chosen })
			if len(model.Weights) != 5 || chosen < 0 || report.Candidates[chosen].Components != 5 || report.Candidates[chosen].BIC != *report.BIC {
				t.Errorf("{%s}: %d components, among %+v", options, len(model.Weights), report.Candidates)
			}
		})
	}
}

func TestAutoSelectsCovarianceType(t *testing.T) {
	random := numeric.NewRandom(9, 0)
	data := &dataset.Data{Values: numeric.NewColumns(3, 900)}
	for i := range data.RowCount() {
		for j, column := range data.Values {
			column[i] = float64(10*(i%3)) + random.NormFloat64()*float64(1+(i+j)%3)/2
		}
	}
	if model, _ := fitGMM(t, data, nil, `{"covariance_type": "auto"}`); model.CovarianceType() != family.Diag || len(model.Weights) != 3 {
		t.Errorf("got %d %s components, want 3 diag", len(model.Weights), model.CovarianceType())
	}
}

func TestSelectionPenalizesDegenerateComponents(t *testing.T) {
	for seed := range 10 {
		random := numeric.NewRandom(10, uint64(seed))
		data, _ := sampleSeparatedClusters(random, 400, 1+seed%2, 2)
		for _, column := range data.Values { // a stuck sensor
			copy(column, slices.Repeat(column[:1], 12))
		}
		model, report := fitGMM(t, data, nil, `{"components": [2, 3, 4]}`)
		if len(model.Weights) != 2 {
			t.Errorf("seed %d: got %+v, noting %q", seed, report.Candidates, strings.Join(report.Notes, "; "))
		}
	}
}

func TestNarrowSeparatedClustersAreNotDegenerate(t *testing.T) {
	random, data := numeric.NewRandom(11, 0), &dataset.Data{Values: numeric.NewColumns(1, 300)}
	for i := range data.RowCount() {
		data.Values[0][i] = 1e4*float64(i%3) + random.NormFloat64()
	}
	if model, report := fitGMM(t, data, nil, `{}`); len(model.Weights) != 3 {
		t.Errorf("got %+v", report.Candidates)
	}
}

func TestFitAcceptsSmallAndConstantData(t *testing.T) {
	for _, values := range [][][]float64{{{1}}, {{1, 2}}, {{3, 3, 3, 3, 3, 3, 3, 3, 3}}, {{1, 2, 3}, {4, 4, 4}, {0, 1, 0}}} {
		data := &dataset.Data{Values: values}
		for _, options := range []string{`{}`, `{"covariance_type": "auto"}`} {
			if model, _ := fitGMM(t, data, nil, "%s", options); len(model.Weights) != 1 {
				t.Errorf("%v: %d components", values, len(model.Weights))
			}
		}
		fitGMM(t, data, nil, `{"components": %d}`, data.RowCount())
		fitBayesian(t, data, nil, `{}`)
		fitBayesian(t, data, nil, `{"components": "grow"}`)
	}
}

func TestSelectionNotesRelativeWeights(t *testing.T) {
	data, _ := sampleSeparatedClusters(numeric.NewRandom(12, 0), 100, 1, 2)
	for weight, want := range map[float64]bool{0.01: true, 1: false} {
		data.Weights = slices.Repeat([]float64{weight}, data.RowCount())
		if _, report := fitGMM(t, data, nil, `{"components": [1, 2]}`); strings.Contains(strings.Join(report.Notes, ""), "mean of 1") != want {
			t.Errorf("with weights of %v, the notes are %q", weight, report.Notes)
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	for _, s := range [][3]int{{1000, 2, 3}, {50_000, 2, 3}, {50_000, 8, 5}, {50_000, 30, 10}} {
		data, _ := sampleSeparatedClusters(numeric.NewRandom(1, 0), s[0], s[1], s[2])
		b.Run(fmt.Sprint(s), func(b *testing.B) {
			for b.Loop() {
				fitGMM(b, data, nil, `{"components": %d}`, s[2])
			}
		})
	}
}
