package independent

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/fields"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// flagScore is the anomaly score of a p-value of 1%.
const flagScore = 2

type rowGenerator func(random *rand.Rand) []float64

func generateData(generate rowGenerator, rowCount int, seed uint64) *dataset.Data {
	random := numeric.NewRandom(seed, 1)
	columns := numeric.NewColumns(len(generate(random)), rowCount)
	for row := range rowCount {
		numeric.SetRow(columns, row, generate(random))
	}
	return &dataset.Data{Values: columns}
}

func generateGaussian(columnCount int) rowGenerator {
	return func(random *rand.Rand) []float64 {
		return modeltest.Map(make([]float64, columnCount), func(float64) float64 { return random.NormFloat64() })
	}
}

// generateCorrelated returns x ~ N(10, 1), 2x + N(0, 0.1²), and an independent N(0, 1).
func generateCorrelated(random *rand.Rand) []float64 {
	x := 10 + random.NormFloat64()
	return []float64{x, 2*x + 0.1*random.NormFloat64(), random.NormFloat64()}
}

func withMissing(generate rowGenerator, probability float64) rowGenerator {
	return func(random *rand.Rand) []float64 {
		return modeltest.Map(generate(random), func(value float64) float64 { return choose(random, probability, math.NaN(), value) })
	}
}

func choose(random *rand.Rand, probability, value, otherwise float64) float64 {
	if random.Float64() < probability {
		return value
	}
	return otherwise
}

func fitModel(t *testing.T, data *dataset.Data) *Model {
	t.Helper()
	if err := Check(data); err != nil {
		t.Fatal(err)
	}
	m, _, err := Fit(t.Context(), data, 0)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func computeScores(t *testing.T, m *Model, data *dataset.Data) []float64 {
	return modeltest.Must(m.Assess(t.Context(), data, nil, detector.AssessOptions{MinEvidenceScore: math.Inf(1)})).Scores
}

func newRows(rows ...[]float64) *dataset.Data {
	columns := numeric.NewColumns(len(rows[0]), len(rows))
	for i, row := range rows {
		numeric.SetRow(columns, i, row)
	}
	return &dataset.Data{Values: columns}
}

func measureAlarmRate(t *testing.T, m *Model, generate rowGenerator, seed uint64) float64 {
	const rowCount = 2000
	scores := computeScores(t, m, generateData(generate, rowCount, seed))
	return float64(floats.Count(func(score float64) bool { return score >= flagScore }, scores)) / rowCount
}

func TestFalseAlarmRate(t *testing.T) {
	for name, c := range map[string]struct {
		generate           rowGenerator
		rowCount, fitCount int
		minRate, maxRate   float64
	}{
		"one column":             {generateGaussian(1), 5000, 3, 0.005, 0.015},
		"correlated":             {generateCorrelated, 1000, 4, 0.005, 0.015},
		"ten rows":               {generateGaussian(2), 10, 20, 0, 0.03},
		"more columns than rows": {generateGaussian(120), 100, 4, 0, 0.02},
		"missing values":         {withMissing(generateCorrelated, 0.2), 1000, 4, 0.005, 0.015},
		"heavy tails": {func(r *rand.Rand) []float64 {
			return []float64{r.NormFloat64() / r.NormFloat64(), math.Exp(2 * r.NormFloat64())}
		}, 1000, 4, 0.004, 0.016},
		"zero-inflated":        {func(r *rand.Rand) []float64 { return []float64{choose(r, 0.04, r.ExpFloat64(), 0)} }, 1000, 4, 0.002, 0.018},
		"constant and boolean": {func(r *rand.Rand) []float64 { return []float64{7, choose(r, 0.03, 1, 0), r.NormFloat64()} }, 1000, 4, 0.004, 0.016},
		"rare mode":            {func(r *rand.Rand) []float64 { return []float64{choose(r, 0.03, 100, 0) + r.NormFloat64()} }, 1000, 4, 0.004, 0.016},
		"few distinct rows":    {func(r *rand.Rand) []float64 { return []float64{float64(r.IntN(3)), choose(r, 0.04, 2, 0)} }, 1000, 2, 0, 0.015},
	} {
		t.Run(name, func(t *testing.T) {
			rate := 0.0
			for seed := range uint64(c.fitCount) {
				rate += measureAlarmRate(t, fitModel(t, generateData(c.generate, c.rowCount, seed)), c.generate, 100+seed) / float64(c.fitCount)
			}
			if rate < c.minRate || rate > c.maxRate {
				t.Errorf("false-alarm rate = %v, want %v to %v", rate, c.minRate, c.maxRate)
			}
		})
	}
}

func TestFitIgnoresCopiesOfRows(t *testing.T) {
	data := generateData(generateGaussian(10), 500, 0)
	doubled := &dataset.Data{Values: numeric.GatherRows(data.Values, slices.Repeat(numeric.Range(500), 2))}
	for name, copies := range map[string]*dataset.Data{"rows": doubled, "weights": {Values: data.Values, Weights: slices.Repeat([]float64{3}, 500)}} {
		t.Run(name, func(t *testing.T) {
			modeltest.AssertNear(t, "false-alarm rate", measureAlarmRate(t, fitModel(t, copies), generateGaussian(10), 1), 0.01, 0.01)
		})
	}
}

func TestFitFollowsWeights(t *testing.T) {
	data := generateData(generateGaussian(1), 400, 0)
	floats.AddConst(50, data.Values[0][200:])
	data.Weights = slices.Concat(slices.Repeat([]float64{0.001}, 200), make([]float64, 200))
	scores := computeScores(t, fitModel(t, data), newRows([]float64{0}, []float64{50}))
	if scores[0] >= flagScore || scores[1] < flagScore {
		t.Errorf("scores = %v, want only the value of the zero-weight rows flagged", scores)
	}
}

func TestAssessFlagsAnomalies(t *testing.T) {
	withOutliers := func(fraction float64, generateOutlier func(*rand.Rand) float64) rowGenerator {
		return func(r *rand.Rand) []float64 {
			return []float64{choose(r, fraction, generateOutlier(r), 20+r.NormFloat64())}
		}
	}
	errorCode := func(*rand.Rand) float64 { return -9999 }
	spike := func(r *rand.Rand) float64 { return 40 + 500*r.Float64() }
	wideRow := func(value float64, count int) []float64 { return append(make([]float64, count-1), value) }
	for name, c := range map[string]struct {
		generate          rowGenerator
		normal, anomalous []float64
	}{
		"broken correlation":            {generateCorrelated, []float64{11, 22, 0}, []float64{11, 20, 0}},
		"beside a missing value":        {generateCorrelated, []float64{11, math.NaN(), 0}, []float64{11, 20, math.NaN()}},
		"between clusters":              {func(r *rand.Rand) []float64 { return []float64{choose(r, 0.5, 20, 0) + r.NormFloat64()} }, []float64{20}, []float64{10}},
		"constant column":               {func(r *rand.Rand) []float64 { return []float64{1e-9, r.NormFloat64()} }, []float64{1e-9, 0}, []float64{2e-9, 0}},
		"one of many columns":           {generateGaussian(100), wideRow(1, 100), wideRow(8, 100)},
		"uncorrelated beyond the limit": {generateGaussian(maxCorrelatedColumns + 1), wideRow(math.NaN(), maxCorrelatedColumns+1), wideRow(9, maxCorrelatedColumns+1)},
		"rare error code":               {withOutliers(0.005, errorCode), []float64{20}, []float64{-9999}},
		"frequent error code":           {withOutliers(0.03, errorCode), []float64{20}, []float64{-9999}},
		"smaller than training spikes":  {withOutliers(0.03, spike), []float64{20}, []float64{26}},
	} {
		t.Run(name, func(t *testing.T) {
			scores := computeScores(t, fitModel(t, generateData(c.generate, 600, 0)), newRows(c.normal, c.anomalous))
			if !(scores[0] < flagScore && scores[1] >= flagScore) {
				t.Errorf("scores = %v, want only the second flagged", scores)
			}
		})
	}
}

func TestScoresAreFiniteAndUnclipped(t *testing.T) {
	m := fitModel(t, generateData(generateCorrelated, 300, 0))
	nan := math.NaN()
	data := newRows([]float64{10, 20, 1e2}, []float64{10, 20, 1e6}, []float64{10, 20, 1e30}, []float64{math.MaxFloat64, -math.MaxFloat64, nan}, []float64{nan, nan, nan})
	assessment := modeltest.Must(m.Assess(t.Context(), data, nil, detector.AssessOptions{MinEvidenceScore: flagScore}))
	for row, score := range assessment.Scores[:4] {
		if !numeric.IsFinite(score) || (row > 0 && score <= assessment.Scores[row-1]) || !numeric.IsFinite(assessment.Evidence[row].Columns[0].Contribution) {
			t.Errorf("row %d: scores = %v and evidence = %v, want finite and increasing scores", row, assessment.Scores, assessment.Evidence[row])
		}
	}
	if !math.IsNaN(assessment.Scores[4]) || len(assessment.Evidence) != 4 {
		t.Errorf("an empty row has the score %v, and %d rows have evidence, want NaN and 4", assessment.Scores[4], len(assessment.Evidence))
	}
}

func TestScoresDoNotDependOnUnitsOrBatches(t *testing.T) {
	generateScaled := func(random *rand.Rand) []float64 {
		row := generateCorrelated(random)
		return []float64{1e-6 * row[0], 1e6*row[1] - 5, row[2] + 1e3}
	}
	m, data := fitModel(t, generateData(generateCorrelated, 300, 0)), generateData(generateCorrelated, 100, 1)
	want := computeScores(t, m, data)
	modeltest.AssertAllNear(t, "in other units", computeScores(t, fitModel(t, generateData(generateScaled, 300, 0)), generateData(generateScaled, 100, 1)), want, 1e-4)
	generateWide := withMissing(generateGaussian(60), 0.005)
	m, data = fitModel(t, generateData(generateWide, 300, 0)), generateData(generateWide, 100, 1)
	want = computeScores(t, m, data)
	for row := range want {
		modeltest.AssertAllNear(t, "alone", computeScores(t, m, data.Slice(dataset.Span{From: row, To: row + 1})), want[row:row+1], 0)
	}
}

func TestMeasureDistancesMatchesBruteForce(t *testing.T) {
	const groupSize, groupCount = 301, 3
	for _, dim := range []int{3, 60} {
		t.Run(strconv.Itoa(dim), func(t *testing.T) {
			random := numeric.NewRandom(0, 0)
			var points, queries [][]float64
			for range groupSize * groupCount {
				points = append(points, generateGaussian(dim)(random))
			}
			for q := range batchSize - 1 {
				queries = append(queries, generateGaussian(dim)(random))
				if q%2 == 1 {
					queries[q][q%dim] = math.NaN()
				}
			}
			got, nearest := make([]float64, len(queries)), make([]int, len(queries))
			newPointSet(points, groupCount).measureDistances(queries, got, nearest, new(searchWorkspace))
			for q, query := range queries {
				distances, want := make([]float64, len(points)), 0.0
				for i, point := range points {
					distances[i] = floats.Norm(slices.DeleteFunc(floats.SubTo(make([]float64, dim), point, query), math.IsNaN), 2)
				}
				for group := range slices.Chunk(distances, groupSize) {
					want += slices.Min(group) / groupCount
				}
				modeltest.AssertNear(t, "mean distance", got[q], want, 1e-10)
				if q%2 == 1 && nearest[q] != floats.MinIdx(distances) {
					t.Errorf("nearest[%d] = %d, want %d", q, nearest[q], floats.MinIdx(distances))
				}
			}
		})
	}
}

func TestEvidenceAndBand(t *testing.T) {
	m := fitModel(t, generateData(generateCorrelated, 3000, 0))
	options := detector.AssessOptions{MinEvidenceScore: flagScore, BandPValue: 0.05}
	assessment := modeltest.Must(m.Assess(t.Context(), newRows([]float64{10.5, 21, 0}, []float64{10.5, -9999, 0}, []float64{10.5, 21, 7}), nil, options))
	if len(assessment.Evidence) != 2 {
		t.Fatalf("evidence = %v, want two rows", assessment.Evidence)
	}
	for i, want := range []float64{21, 0} {
		columns := assessment.Evidence[i].Columns
		if assessment.Evidence[i].Row != i+1 || columns[0].Index != i+1 || (len(columns) > 1 && columns[1].Contribution > 2) {
			t.Errorf("evidence = %v, want row and column %d alone", assessment.Evidence[i], i+1)
		}
		modeltest.AssertNear(t, "expected value", columns[0].Expected-want, 0, 0.2)
	}
	data := generateData(generateCorrelated, 2000, 1)
	band := modeltest.Must(m.Assess(t.Context(), data, nil, options)).Band
	for j, column := range data.Values {
		outsideCount := 0.0
		for row, value := range column {
			if !(value >= band.Lower[j][row] && value <= band.Upper[j][row]) {
				outsideCount++
			}
		}
		modeltest.AssertNear(t, "fraction outside the band", outsideCount/2000, 0.05, 0.02)
	}
}

func TestCheckRejectsTooFewRows(t *testing.T) {
	data := generateData(generateGaussian(1), minRowCount, 0)
	data.Values[0][0] = math.NaN()
	modeltest.AssertErrorAt(t, Check(data), "/data")
}

func TestDocument(t *testing.T) {
	generate := withMissing(generateCorrelated, 0.1)
	m, data := fitModel(t, generateData(generate, 300, 0)), generateData(generate, 50, 1)
	document := modeltest.Must(m.MarshalJSON())
	t.Run("round trip", func(t *testing.T) {
		decoded := Decode(modeltest.Must(fields.Parse(document))).(*Model)
		if !bytes.Equal(modeltest.Must(decoded.MarshalJSON()), document) || !bytes.Equal(modeltest.Must(fitModel(t, generateData(generate, 300, 0)).MarshalJSON()), document) {
			t.Error("the document changed after decoding, or in a second fit")
		}
		modeltest.AssertAllNear(t, "scores", computeScores(t, decoded, data), computeScores(t, m, data), 0)
	})
	for name, c := range map[string]struct{ pattern, replacement, pointer string }{
		"extra column":    {`"reference_columns":\[`, `$0[1],`, "/reference_columns"},
		"unequal lengths": {`"reference_columns":\[\[`, `${0}1,`, "/reference_columns"},
		"huge reference":  {`("reference_columns":\[\[)[^,]*`, `${1}1e308`, "/reference_columns"},
		"absent view":     {`"extreme_cell"`, `"other"`, "/row_ensemble/views"},
		"invalid mixture": {`"weights":\[`, `${0}1,`, "/mixture"},
	} {
		t.Run(name, func(t *testing.T) {
			set := modeltest.Must(fields.Parse(regexp.MustCompile(c.pattern).ReplaceAll(document, []byte(c.replacement))))
			model := Decode(set)
			invalid, _ := errors.AsType[*apierror.Error](set.Err())
			if model != nil || invalid == nil || !strings.HasPrefix(invalid.Pointer, c.pointer) {
				t.Errorf("error = %v, want one in %s", set.Err(), c.pointer)
			}
		})
	}
}
