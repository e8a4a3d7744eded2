package mixture

import (
	"slices"
	"testing"

	"latentd/internal/dataset"
	"latentd/internal/models/em/search"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// computeSearchBudget returns the search settings that a fit of componentCount components to data uses.
func computeSearchBudget(t *testing.T, data *dataset.Data, componentCount int) search.Budget {
	t.Helper()
	p := newTestTrainer(modeltest.Fields(t, `{"components": %d}`, componentCount), nil).(*trainer)
	return modeltest.Must(p.newEMProblems(t.Context(), data))[0].Budget(componentCount)
}

func TestSubsampledSearchReachesOptimumOfExpensiveProblem(t *testing.T) {
	const rowCount, columnCount, componentCount = 29_000, 64, 10
	data, generator := sampleSeparatedClusters(numeric.NewRandom(1, 0), rowCount, columnCount, componentCount)
	if budget := computeSearchBudget(t, data, componentCount); budget.SampleRows == 0 || !budget.IsExpensive {
		t.Fatalf("the budget is %+v, want a subsampled search of an expensive problem", budget)
	}
	_, want := fitGMM(t, data, generator, `{}`)
	_, got := fitGMM(t, data, nil, `{"components": %d}`, componentCount)
	modeltest.AssertNear(t, "log-likelihood", *got.LogLikelihood, *want.LogLikelihood, 1e-4*rowCount)
}

func TestSubsampledSearchFollowsRowWeights(t *testing.T) {
	// Two pairs of clusters share three components. The optimum splits the pair with the weight, which has few rows.
	const rowCount, heavyRowInterval, heavyWeight = 20_000, 50, 2000
	random := numeric.NewRandom(2, 0)
	data := &dataset.Data{Values: numeric.NewColumns(1, rowCount), Weights: make([]float64, rowCount)}
	for row := range rowCount {
		value, weight := random.NormFloat64()+10*float64(random.IntN(2)), 1.0
		if row%heavyRowInterval == 0 {
			value, weight = value+100, heavyWeight
		}
		data.Values[0][row], data.Weights[row] = value, weight
	}
	if budget := computeSearchBudget(t, data, 3); budget.SampleRows == 0 {
		t.Fatalf("the budget is %+v, want a subsampled search", budget)
	}
	model, _ := fitGMM(t, data, nil, `{"components": 3}`)
	var means []float64
	for _, component := range model.Gaussians.Distributions {
		means = append(means, component.Mean[0])
	}
	slices.Sort(means)
	modeltest.AssertAllNear(t, "means", means, []float64{5, 100, 110}, 0.3)
}
