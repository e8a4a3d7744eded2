package family_test

import (
	"encoding/json/v2"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

const (
	contractRowCount       = 600
	contractComponentCount = 2
)

// contractFixture is contractComponentCount components of a family, initialized on data in its support.
type contractFixture struct {
	*testing.T
	family     family.Family
	data       *dataset.Data
	estimator  family.Estimator
	components family.Components
}

// generateSupportedData returns the first of real numbers, counts and bits that f accepts, or symbols, or mixed columns.
func generateSupportedData(t *testing.T, f family.Family) *dataset.Data {
	random := numeric.NewRandom(1, 0)
	generate := func(columnCount int, sample func() float64) [][]float64 {
		columns := numeric.NewColumns(columnCount, contractRowCount)
		for j, column := range columns {
			columns[j] = Map(column, func(float64) float64 { return sample() })
		}
		return columns
	}
	if f.Traits().ValueType == dataset.Symbols {
		return &dataset.Data{Values: generate(1, func() float64 { return float64(random.IntN(3)) }), Symbols: []string{"a", "b", "c"}}
	}
	if f.Traits().ValueType == dataset.Mixed { // the numeric columns are not adjacent
		numbers, indices := generate(2, random.NormFloat64), generate(2, func() float64 { return float64(random.IntN(3)) })
		return &dataset.Data{Values: [][]float64{numbers[0], indices[0], numbers[1], indices[1]}, Categories: [][]string{nil, {"a", "b", "c"}, nil, {"x", "y", "z"}}}
	}
	for _, sample := range []func() float64{
		random.NormFloat64, func() float64 { return float64(random.IntN(6)) }, func() float64 { return float64(random.IntN(2)) },
	} {
		data := &dataset.Data{Values: generate(2, sample)}
		if f.CheckData(family.Options{}, data) == nil {
			return data
		}
	}
	t.Fatal("the family accepts neither real numbers, counts nor bits")
	return nil
}

func newContractFixture(t *testing.T, f family.Family) contractFixture {
	options := family.Options{MixtureSize: 2}
	if f.Traits().HasCovariance {
		options.CovarianceType, options.VarianceFloor = family.Full, family.DefaultVarianceFloor
	}
	data := generateSupportedData(t, f)
	estimator := Must(f.Bind(t.Context(), options, data)).Estimator
	stats := Must(estimator.Initialize(t.Context(), Must(family.NewBlocks(t.Context(), data)), contractComponentCount, numeric.NewRandom(2, 0)))
	return contractFixture{t, f, data, estimator, Must(estimator.Estimate(t.Context(), stats))}
}

// accumulate returns the statistics of data with every row assigned to every component.
func (f contractFixture) accumulate(components family.Components, data *dataset.Data) family.SufficientStats {
	blocks := Must(family.NewBlocks(f.Context(), data))
	sums := Must(blocks.Sum(f.Context(), components.SumsSize(), 1, func(sums []float64, _ int, x kernel.Panel, rowWeights []float64, space *family.Workspace) {
		weights := kernel.NewPanel(x.Rows, components.Count())
		for k := range components.Count() {
			copy(weights.Column(k), rowWeights)
		}
		components.Accumulate(sums, x, weights, space)
	}))
	return components.Statistics(sums)
}

// computeLogDensities returns one column for each component.
func (f contractFixture) computeLogDensities(components family.Components, columns [][]float64) [][]float64 {
	result := numeric.NewColumns(components.Count(), len(columns[0]))
	Must(0, family.ForEachBlock(f.Context(), columns, 1, func(from, to int, x kernel.Panel, space *family.Workspace) {
		out := kernel.NewPanel(x.Rows, components.Count())
		components.LogDensities(out, x, space)
		for k := range result {
			copy(result[k][from:to], out.Column(k))
		}
	}))
	return result
}

// sample returns rowCount rows from component k.
func (f contractFixture) sample(k, rowCount int) [][]float64 {
	random, columns, row := numeric.NewRandom(3, 0), numeric.NewColumns(f.data.ColumnCount(), rowCount), make([]float64, f.data.ColumnCount())
	for i := range rowCount {
		f.components.SampleRow(k, random, row)
		numeric.SetRow(columns, i, row)
	}
	return columns
}

// assertMean checks that the mean of values is within 5 standard errors of want.
func (f contractFixture) assertMean(name string, values []float64, want float64) {
	f.Helper()
	mean, sd := stat.MeanStdDev(values, nil)
	if !(math.Abs(mean-want) <= 5*sd/math.Sqrt(float64(len(values)))) {
		f.Errorf("%s is %v, want %v", name, mean, want)
	}
}

func (f contractFixture) checkStatsArithmetic() {
	total := f.accumulate(f.components, f.data)
	head := f.accumulate(f.components, f.data.Slice(dataset.Span{To: 200}))
	tail := f.accumulate(f.components, f.data.Slice(dataset.Span{From: 200, To: contractRowCount}))
	weighted := *f.data
	weighted.Weights = slices.Repeat([]float64{2.5}, contractRowCount)
	AssertAllNear(f.T, "Add", head.Add(tail).Values, total.Values, 1e-9)
	AssertAllNear(f.T, "Subtract", total.Subtract(head).Values, tail.Values, 1e-9)
	AssertAllNear(f.T, "Scale", total.Scale(2.5).Values, f.accumulate(f.components, &weighted).Values, 1e-9)
	AssertNear(f.T, "the sum of Weights", floats.Sum(total.Weights()), contractComponentCount*contractRowCount, 1e-9)
	if total.Layout != f.estimator.StatsLayout() {
		f.Errorf("the components have the layout %v, and the estimator %v", total.Layout, f.estimator.StatsLayout())
	}
}

func (f contractFixture) checkStatsEncoding() {
	stats, decoded := f.accumulate(f.components, f.data), family.NewStats(f.estimator, nil)
	Must(0, json.Unmarshal(Must(json.Marshal(stats)), &decoded))
	AssertAllNear(f.T, "the decoded statistics", decoded.Values, stats.Values, 0)
	if json.Unmarshal([]byte("[[1]]"), &decoded) == nil {
		f.Error("statistics of the wrong size were decoded")
	}
}

func (f contractFixture) checkSplitAndMerge() {
	stats := f.accumulate(f.components, f.data)
	a, b := f.estimator.Split(stats.Partition(contractComponentCount)[0], stats, numeric.NewRandom(4, 0))
	if slices.Equal(a.Values, b.Values) {
		f.Error("the halves are identical, so EM cannot separate them")
	}
	AssertNear(f.T, "the merged weight", floats.Sum(family.Merge(f.estimator, a, b).Weights()), contractRowCount, 1e-9)
}

func (f contractFixture) checkEstimateIncreasesLikelihood() {
	estimated := Must(f.estimator.Estimate(f.Context(), f.accumulate(f.components, f.data)))
	previousWeight, after := f.computeLogDensities(f.components, f.data.Values), f.computeLogDensities(estimated, f.data.Values)
	for k := range previousWeight {
		if !(floats.Sum(after[k]) > floats.Sum(previousWeight[k])) {
			f.Errorf("component %d went from %v to %v", k, floats.Sum(previousWeight[k]), floats.Sum(after[k]))
		}
	}
}

func (f contractFixture) checkEmptyComponentKeepsParameters() {
	stats := f.components.Statistics(make([]float64, f.components.SumsSize()))
	estimated := Must(f.estimator.Estimate(f.Context(), stats))
	AssertAllNear(f.T, "the log densities", f.computeLogDensities(estimated, f.data.Values)[1], f.computeLogDensities(f.components, f.data.Values)[1], 1e-9)
}

func (f contractFixture) checkDocumentRoundTrip() {
	var decoded []family.Components
	for k := range contractComponentCount {
		decoded = append(decoded, f.family.Decode(Fields(f.T, "%s", Must(f.components.MarshalComponent(k)))))
	}
	joined := Must(family.Join(decoded))
	if joined.Family() != f.family {
		f.Errorf("the decoded components have the family %v", joined.Family())
	}
	got, want := f.computeLogDensities(joined, f.data.Values), f.computeLogDensities(f.components, f.data.Values)
	AssertAllNear(f.T, "the log densities", slices.Concat(got...), slices.Concat(want...), 0)
}

func (f contractFixture) checkSamplesMatchMoments() {
	columns := f.sample(0, 20_000)
	means, variances := f.components.Moments(0)
	for j, mean := range means {
		if variances == nil {
			f.assertMean("a symbol's frequency", Map(columns[0], func(x float64) float64 { return max(0, 1-math.Abs(x-float64(j))) }), mean)
			continue
		}
		f.assertMean("the mean", columns[j], mean)
		f.assertMean("the variance", Map(columns[j], func(x float64) float64 { return (x - mean) * (x - mean) }), variances[j])
	}
}

// checkDensityMatchesSamples uses Bayes' rule: over equally many samples of each component, the mean posterior
// probability of component 0 is 1/2. That fails if a sampler or a normalizing constant disagrees with its density.
func (f contractFixture) checkDensityMatchesSamples() {
	var posteriors []float64
	for k := range contractComponentCount {
		logDensities := f.computeLogDensities(f.components, f.sample(k, 20_000))
		for i := range logDensities[0] {
			posteriors = append(posteriors, 1/(1+math.Exp(logDensities[1][i]-logDensities[0][i])))
		}
	}
	f.assertMean("the mean posterior", posteriors, 0.5)
}

func (f contractFixture) checkEmptyRowHasDensityOne() {
	row := slices.Repeat([][]float64{{math.NaN()}}, f.data.ColumnCount())
	AssertAllNear(f.T, "the log densities", slices.Concat(f.computeLogDensities(f.components, row)...), make([]float64, contractComponentCount), 1e-12)
}

// TestFamilyContract runs for every registered family, so a new one needs no test of its own to be covered.
func TestFamilyContract(t *testing.T) {
	for _, f := range catalog.Families() {
		for name, check := range map[string]func(contractFixture){
			"StatsArithmetic":               contractFixture.checkStatsArithmetic,
			"StatsEncoding":                 contractFixture.checkStatsEncoding,
			"SplitAndMerge":                 contractFixture.checkSplitAndMerge,
			"EstimateIncreasesLikelihood":   contractFixture.checkEstimateIncreasesLikelihood,
			"EmptyComponentKeepsParameters": contractFixture.checkEmptyComponentKeepsParameters,
			"DocumentRoundTrip":             contractFixture.checkDocumentRoundTrip,
			"SamplesMatchMoments":           contractFixture.checkSamplesMatchMoments,
			"DensityMatchesSamples":         contractFixture.checkDensityMatchesSamples,
			"EmptyRowHasDensityOne":         contractFixture.checkEmptyRowHasDensityOne,
		} {
			t.Run(f.Traits().Kind+"/"+name, func(t *testing.T) { check(newContractFixture(t, f)) })
		}
	}
}
