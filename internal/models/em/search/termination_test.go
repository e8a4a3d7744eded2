package search_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em/search"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// fitWithIterationLimit runs a default fit and returns its report and the iteration count over all of its candidates.
func fitWithIterationLimit(t *testing.T, kind string, data *dataset.Data, maxIterations int64) (*models.Report, int64, error) {
	t.Helper()
	fit, err := catalog.PrepareFit(kind, modeltest.Fields(t, "{}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := fit.Check(data); err != nil {
		return nil, 0, err
	}
	ctx, iterationCount := search.WithIterationLimit(t, maxIterations)
	_, report, err := fit.Run(ctx, data, func(models.Progress) {})
	return report, iterationCount.Load(), err
}

// A corruption changes one column of continuous values in place.
type corruption func(column []float64, random *rand.Rand)

func replaceRandomly(column []float64, value, probability float64, random *rand.Rand) {
	for i := range column {
		if random.Float64() < probability {
			column[i] = value
		}
	}
}

func inflateZeros(column []float64, random *rand.Rand) {
	for i, value := range column {
		column[i] = math.Round(1000*math.Exp(value/2)) / 1000
	}
	replaceRandomly(column, 0, 0.5+0.45*random.Float64(), random)
}

func roundValues(column []float64, random *rand.Rand) {
	step := math.Pow(10, -2*random.Float64())
	for i, value := range column {
		column[i] = math.Round(value/step) * step
	}
}

// holdConstant repeats one value over a suffix of the column, which may be all of it.
func holdConstant(column []float64, random *rand.Rand) {
	start := random.IntN(3) * len(column) / 3
	for i := start; i < len(column); i++ {
		column[i] = column[start]
	}
}

func insertSentinels(column []float64, random *rand.Rand) {
	replaceRandomly(column, -9999, 0.02*random.Float64(), random)
	column[random.IntN(len(column))] = -9999
}

func removeValues(column []float64, random *rand.Rand) {
	replaceRandomly(column, math.NaN(), 0.05+0.2*random.Float64(), random)
}

// generateCorruptedData returns 120 to 1,000 rows of 1 to 3 Gaussian columns with the corruptions applied.
func generateCorruptedData(random *rand.Rand, corruptions []corruption) *dataset.Data {
	rowCount := int(120 * math.Pow(1000.0/120, random.Float64()))
	data := &dataset.Data{Values: numeric.NewColumns(1+random.IntN(3), rowCount)}
	for _, column := range data.Values {
		for i := range column {
			column[i] = random.NormFloat64()
		}
		for _, corrupt := range corruptions {
			corrupt(column, random)
		}
	}
	return data
}

var degenerateSources = []struct {
	name        string
	corruptions []corruption
}{
	{"zero-inflated", []corruption{inflateZeros}},
	{"rounded", []corruption{roundValues}},
	{"constant", []corruption{holdConstant}},
	{"sentinel", []corruption{insertSentinels}},
	{"incomplete", []corruption{removeValues}},
	{"sentinel and incomplete", []corruption{insertSentinels, removeValues}},
	{"zero-inflated and incomplete", []corruption{inflateZeros, removeValues}},
}

func TestAutoSizeStopsGrowingOnZeroInflatedData(t *testing.T) {
	// One component for the zeros and a few for the log-normal values are enough.
	const maxSize, maxIterations = 10, 5000
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := numeric.NewRandom(seed, 0)
			column := make([]float64, 600)
			for i := range column {
				column[i] = random.NormFloat64()
			}
			inflateZeros(column, random)
			report, _, err := fitWithIterationLimit(t, "gmm", &dataset.Data{Values: [][]float64{column}}, maxIterations)
			if err != nil {
				t.Fatal(err)
			}
			if largest := report.Candidates[len(report.Candidates)-1].Components; largest > maxSize {
				t.Errorf("the search reached %d components, want at most %d", largest, maxSize)
			}
		})
	}
}

func TestDefaultFitTerminatesOnDegenerateData(t *testing.T) {
	const seedCount, maxIterations = 4, 5000
	for sourceIndex, source := range degenerateSources {
		for _, kind := range []string{"gmm", "hmm", "bayesian-gmm"} {
			for seed := range uint64(seedCount) {
				t.Run(fmt.Sprintf("%s/%s/seed %d", source.name, kind, seed), func(t *testing.T) {
					data := generateCorruptedData(numeric.NewRandom(seed, uint64(sourceIndex)), source.corruptions)
					report, iterationCount, err := fitWithIterationLimit(t, kind, data, maxIterations)
					if iterationCount > maxIterations {
						t.Fatalf("the fit of %d rows and %d columns exceeded %d iterations", data.RowCount(), data.ColumnCount(), maxIterations)
					}
					if err != nil {
						t.Fatal(err)
					}
					if iterationCount < int64(report.Iterations) {
						t.Errorf("counted %d iterations, but the chosen model alone took %d", iterationCount, report.Iterations)
					}
				})
			}
		}
	}
}
