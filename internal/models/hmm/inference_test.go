package hmm

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/linalg"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/family/gaussian"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// Transition structures, ordered from the fastest to the slowest convergence of the scan.
const (
	dense = iota
	sticky
	sparse
	leftToRight
	cycle
	chainKindCount
)

// newRandomModel returns a model whose unit-variance Gaussian emissions have means separation apart.
func newRandomModel(random *rand.Rand, stateCount, kind int, separation float64) *Model {
	transition, initial, components := numeric.NewColumns(stateCount, stateCount), make([]float64, stateCount), make([]gaussian.Distribution, stateCount)
	for i := range stateCount {
		for j := range stateCount {
			p := 0.05 + random.Float64()
			switch {
			case kind == sticky && i == j, kind == leftToRight && i == j:
				p *= 300
			case kind == sparse && j != (i+1)%stateCount && random.IntN(2) == 0,
				kind == leftToRight && j != i+1,
				kind == cycle && j != (i+1)%stateCount:
				p = 0
			}
			transition[i][j] = p
		}
		transition[i] = numeric.Normalize(transition[i])
		if i == 0 || kind <= sticky || kind == cycle || random.IntN(3) == 0 {
			initial[i] = 0.1 + random.Float64()
		}
		components[i] = gaussian.Distribution{Mean: []float64{separation * float64(i)}, Covariance: linalg.NewCovariance([]float64{1}, 1, true)}
	}
	return New(numeric.Normalize(initial), transition, gaussian.NewComponents(components, nil), "")
}

func sampleSequences(t testing.TB, model *Model, seed uint64, lengths ...int) *dataset.Data {
	data := &dataset.Data{Values: make([][]float64, model.Input().ColumnCount), Symbols: family.SymbolNames(model.Emissions)}
	for s, length := range lengths {
		for j, column := range Must(model.Sample(t.Context(), models.InferenceOptions{Count: length, Seed: seed<<20 + uint64(s)})).Values {
			data.Values[j] = append(data.Values[j], column...)
		}
		data.SequenceOffsets = append(data.SequenceOffsets, data.RowCount())
	}
	return data
}

func computeLogEmission(model *Model, state int, x float64) float64 {
	mean, variance := model.Emissions.Moments(state)
	return distuv.Normal{Mu: mean[0], Sigma: math.Sqrt(variance[0])}.LogProb(x)
}

func computeLogJoint(model *Model, path, x []float64) (sum float64) {
	next := model.Initial
	for t, state := range path {
		sum, next = sum+math.Log(next[int(state)])+computeLogEmission(model, int(state), x[t]), model.Transition[int(state)]
	}
	return sum
}

// enumeratePaths computes the log-likelihood, the best joint log probability and the marginals of x by brute force.
func enumeratePaths(model *Model, x []float64) (logLikelihood, best float64, marginals [][]float64) {
	var paths [][]float64
	var logValues []float64
	for code := range int(math.Pow(float64(model.StateCount()), float64(len(x)))) {
		path := make([]float64, len(x))
		for t := range path {
			path[t], code = float64(code%model.StateCount()), code/model.StateCount()
		}
		paths, logValues = append(paths, path), append(logValues, computeLogJoint(model, path, x))
	}
	logLikelihood, marginals = floats.LogSumExp(logValues), numeric.NewColumns(model.StateCount(), len(x))
	for i, path := range paths {
		for t, state := range path {
			marginals[int(state)][t] += math.Exp(logValues[i] - logLikelihood)
		}
	}
	return logLikelihood, floats.Max(logValues), marginals
}

// One copy of a short sequence runs in log space, and 97 copies run in SIMD lanes.
func TestRecursionsMatchEnumeration(t *testing.T) {
	random := numeric.NewRandom(1, 1)
	for trial := range 100 {
		model := newRandomModel(random, 1+random.IntN(4), trial%chainKindCount, 2)
		x := sampleSequences(t, model, uint64(trial), 1+random.IntN(5)).Values[0]
		if trial%4 == 0 {
			x[random.IntN(len(x))] = 300 * random.NormFloat64()
		}
		logLikelihood, best, marginals := enumeratePaths(model, x)
		for _, copyCount := range []int{1, 97} {
			data, last := &dataset.Data{Values: [][]float64{slices.Repeat(x, copyCount)}}, (copyCount-1)*len(x)
			for c := range copyCount {
				data.SequenceOffsets = append(data.SequenceOffsets, (c+1)*len(x))
			}
			options := models.InferenceOptions{Fields: models.FieldMask{"filtered", "smoothed", "log_likelihood", "posterior_probability"}}
			forward, smooth, viterbi := Must(model.Forward(t.Context(), data, options)), Must(model.Smooth(t.Context(), data, options)), Must(model.Viterbi(t.Context(), data, options))
			AssertNear(t, "forward", forward.LogLikelihoods[copyCount-1], logLikelihood, 1e-9)
			AssertNear(t, "smooth", smooth.LogLikelihood()/float64(copyCount), logLikelihood, 1e-9)
			AssertNear(t, "Viterbi", viterbi.PathLogProbabilities[copyCount-1], best, 1e-9)
			AssertNear(t, "path posterior", math.Exp(viterbi.PathLogPosteriors[copyCount-1]), math.Exp(best-logLikelihood), 1e-9)
			AssertNear(t, "path log probability", computeLogJoint(model, viterbi.Assignments[last:], x), best, 1e-9)
			for k, want := range marginals {
				AssertAllNear(t, "smoothed", smooth.Probabilities[k][last:], want, 1e-9)
				for step := range x {
					_, _, prefixMarginals := enumeratePaths(model, x[:step+1])
					AssertNear(t, "filtered", forward.Probabilities[k][last+step], prefixMarginals[k][step], 1e-9)
				}
			}
		}
	}
}

// runReferenceRecursions returns log α and log β for each row of x. combine is log-sum-exp, or max for Viterbi.
func runReferenceRecursions(model *Model, x []float64, combine func([]float64) float64) (alpha, beta [][]float64) {
	stateCount := model.StateCount()
	alpha, beta = numeric.NewColumns(len(x), stateCount), numeric.NewColumns(len(x), stateCount)
	terms, logValues, blockLikelihoods := make([]float64, stateCount), make([][]float64, stateCount), numeric.NewColumns(len(x), stateCount)
	for i := range stateCount {
		logValues[i] = numeric.Logs(model.Transition[i])
		for t := range x {
			blockLikelihoods[t][i] = computeLogEmission(model, i, x[t])
		}
	}
	floats.AddTo(alpha[0], numeric.Logs(model.Initial), blockLikelihoods[0])
	for t, back := 1, len(x)-2; t < len(x); t, back = t+1, back-1 {
		for j := range stateCount {
			for i := range stateCount {
				terms[i] = alpha[t-1][i] + logValues[i][j]
			}
			alpha[t][j] = combine(terms) + blockLikelihoods[t][j]
			for i := range stateCount {
				terms[i] = logValues[j][i] + blockLikelihoods[back+1][i] + beta[back+1][i]
			}
			beta[back][j] = combine(terms)
		}
	}
	return alpha, beta
}

func TestLongSequencesMatchReferenceRecursions(t *testing.T) {
	random := numeric.NewRandom(2, 1)
	for trial := range 30 {
		// Uninformative emissions make the scan take many rounds to converge.
		model := newRandomModel(random, 2+random.IntN(5), trial%chainKindCount, []float64{0.01, 1, 8}[trial%3])
		data := sampleSequences(t, model, uint64(trial), 1, 700+random.IntN(5000), 40, 300)
		if trial >= 15 { // rows that contradict the chain's zeros
			data.Values[0][500], data.Values[0][600] = 400, -900
		}
		options := models.InferenceOptions{Fields: models.FieldMask{"filtered", "smoothed", "log_likelihood"}}
		forward, smooth, viterbi := Must(model.Forward(t.Context(), data, options)), Must(model.Smooth(t.Context(), data, options)), Must(model.Viterbi(t.Context(), data, options))
		for s, from := 0, 0; s < len(data.SequenceOffsets); s, from = s+1, data.SequenceOffsets[s] {
			x := data.Values[0][from:data.SequenceOffsets[s]]
			alpha, beta := runReferenceRecursions(model, x, floats.LogSumExp)
			logLikelihood := floats.LogSumExp(alpha[len(x)-1])
			AssertNear(t, "log-likelihood", forward.LogLikelihoods[s], logLikelihood, 1e-6)
			for row := range x {
				for k := range model.StateCount() {
					AssertNear(t, "filtered", forward.Probabilities[k][from+row], math.Exp(alpha[row][k]-floats.LogSumExp(alpha[row])), 1e-7)
					AssertNear(t, "smoothed", smooth.Probabilities[k][from+row], math.Exp(alpha[row][k]+beta[row][k]-logLikelihood), 1e-6)
				}
			}
			best, _ := runReferenceRecursions(model, x, floats.Max)
			AssertNear(t, "Viterbi", viterbi.PathLogProbabilities[s], floats.Max(best[len(x)-1]), 1e-6)
			AssertNear(t, "path log probability", computeLogJoint(model, viterbi.Assignments[from:data.SequenceOffsets[s]], x), floats.Max(best[len(x)-1]), 1e-6)
		}
	}
}

func TestViterbiRecomputesBackpointers(t *testing.T) {
	model := newRandomModel(numeric.NewRandom(4, 0), 20, sticky, 1)
	data := sampleSequences(t, model, 1, maxBackpointers/20+1000)
	posterior := Must(model.Viterbi(t.Context(), data, models.InferenceOptions{}))
	AssertNear(t, "the path's log probability", computeLogJoint(model, posterior.Assignments, data.Values[0]), floats.Sum(posterior.PathLogProbabilities), 1e-5)
}

// A fallback that always ran would pass the other tests, slowly.
func TestScaledRecursionsAreExactOnModelSamples(t *testing.T) {
	for kind := range chainKindCount - 1 {
		model := newRandomModel(numeric.NewRandom(3, 1), 4, kind, 3)
		data := sampleSequences(t, model, 1, 750_001) // exceeds one filter window and the likelihood cache
		in := Must(model.newInput(data))
		got, want := filterResult{logLikelihoods: []float64{0}}, 0.0
		if !Must(in.filterScaled(t.Context(), &got)) {
			t.Errorf("kind %d: forward fell back to log space", kind)
		}
		in.filterLogSpace(t.Context(), in.chunkSpan(1, 0), newStateDistribution(4), new(family.Workspace), func(_, _ int, logDensity float64) { want += logDensity })
		AssertNear(t, "forward", got.logLikelihoods[0]/want, 1, 1e-11)
		expectedCounts, exact, err := in.smoothScaled(t.Context(), newLaneLayout(in.sequences, 0, in.rowCount(), 1e3), new(passBuffers), nil)
		if !exact || err != nil {
			t.Fatalf("kind %d: smoothing fell back to log space: %v", kind, err)
		}
		AssertNear(t, "smoothing", expectedCounts.logLikelihood()/want, 1, 1e-11)
		AssertAllNear(t, "counts", expectedCounts.sums, Must(in.smoothLogSpace(t.Context(), new(passBuffers), nil)).sums, 1e-4)
	}
}

// The batch uses the symbol lookup table, whereas a single sequence is too short for it.
func TestSymbolLookupMatchesDirectComputation(t *testing.T) {
	model, random := newTwoStateModel(t, emissionsByKind["categorical"]), numeric.NewRandom(7, 1)
	data := sampleSequences(t, model, 1, slices.Repeat([]int{1, 2, 7, 8, 9, 30}, 90)...)
	histories := make([]models.StreamHistory, len(data.SequenceOffsets))
	histories[77].LogFilterState = numeric.Logs([]float64{0.99, 0.01})
	for range data.RowCount() / 10 {
		data.Values[0][random.IntN(data.RowCount())] = math.NaN()
	}
	for name, call := range map[string]func(context.Context, *dataset.Data, models.InferenceOptions) (*models.Posterior, error){"forward": model.Forward, "smooth": model.Smooth, "viterbi": model.Viterbi} {
		batch := Must(call(t.Context(), data, models.InferenceOptions{Histories: histories}))
		for s := range data.SequenceOffsets {
			rows := data.SequenceSpan(s)
			single := Must(call(t.Context(), data.Slice(rows), models.InferenceOptions{Histories: histories[s : s+1]}))
			AssertNear(t, name, getLogTotals(batch)[s], getLogTotals(single)[0], 1e-12)
			for i, column := range getRowColumns(single) {
				AssertAllNear(t, name, getRowColumns(batch)[i][rows.From:rows.To], column, 1e-12)
			}
		}
	}
}

func TestViterbiBreaksTiesByLowestIndex(t *testing.T) {
	model := newRandomModel(numeric.NewRandom(8, 1), 5, dense, 0)
	uniform := numeric.Normalize(kernel.Ones[:5])
	model = New(uniform, slices.Repeat([][]float64{uniform}, 5), model.Emissions, "")
	posterior := Must(model.Viterbi(t.Context(), sampleSequences(t, model, 1, 3, 3000), models.InferenceOptions{}))
	AssertNear(t, "the highest state", floats.Max(posterior.Assignments), 0, 0)
}

func TestViterbiDeterministicPathHasZeroLogProbability(t *testing.T) {
	model := New([]float64{1, 0}, [][]float64{{0, 1}, {1, 0}}, discrete.NewBernoullis([][]float64{{0}, {1}}), "")
	posterior := Must(model.Viterbi(t.Context(), &dataset.Data{Values: [][]float64{slices.Repeat([]float64{0, 1}, 500)}}, models.InferenceOptions{}))
	AssertNear(t, "the log probability", floats.Sum(posterior.PathLogProbabilities), 0, 0)
}

// With equal transitions, each row's density is the mean of the states'.
func TestScoreWithDifferentEmissionSupports(t *testing.T) {
	poisson, bernoulli, normal := distuv.Poisson{Lambda: 3}, distuv.Bernoulli{P: 0.25}, distuv.UnitNormal
	emissions := family.Heterogeneous{
		discrete.NewBernoullis([][]float64{{bernoulli.P}}), discrete.NewPoissons([][]float64{{poisson.Lambda}}),
		gaussian.NewComponents([]gaussian.Distribution{{Mean: []float64{0}, Covariance: linalg.NewCovariance([]float64{1}, 1, true)}}, nil),
	}
	score := func(stateCount int, values []float64) (*models.Scores, error) {
		uniform := numeric.Normalize(kernel.Ones[:stateCount])
		model := New(uniform, slices.Repeat([][]float64{uniform}, stateCount), emissions[:stateCount], "")
		return model.Score(t.Context(), &dataset.Data{Values: [][]float64{values}}, models.InferenceOptions{})
	}
	for stateCount, distinctValues := range map[int][]float64{2: {0, 1, 4, 5}, 3: {0, 1, 4, 0.5, -1, -2.5}} {
		for _, copyCount := range []int{1, 500} {
			values := slices.Repeat(distinctValues, copyCount)
			AssertAllNear(t, "the log densities", Must(score(stateCount, values)).LogDensities, Map(values, func(x float64) float64 {
				return math.Log(floats.Sum([]float64{bernoulli.Prob(x), poisson.Prob(x), normal.Prob(x)}[:stateCount]) / float64(stateCount))
			}), 1e-12)
		}
	}
	if _, err := score(2, []float64{4, 0.5}); err == nil || !strings.Contains(err.Error(), "0.5") {
		t.Errorf("a value outside the support of every state returned %v", err)
	}
}

func TestZeroProbabilityRowKeepsPrediction(t *testing.T) {
	model := newRandomModel(numeric.NewRandom(4, 1), 3, dense, 2)
	for _, rowCount := range []int{5, 500} {
		data := sampleSequences(t, model, 1, rowCount)
		data.Values[0][3] = 1e200
		forward, smooth := Must(model.Forward(t.Context(), data, models.InferenceOptions{})), Must(model.Smooth(t.Context(), data, models.InferenceOptions{}))
		viterbi, filtered := Must(model.Viterbi(t.Context(), data, models.InferenceOptions{})), forward.Probabilities
		for _, posterior := range []*models.Posterior{forward, smooth, viterbi} {
			AssertNear(t, "total", floats.Sum(getLogTotals(posterior)), math.Inf(-1), 0)
			if floats.HasNaN(slices.Concat(getRowColumns(posterior)...)) {
				t.Error("NaN in a posterior")
			}
		}
		want := model.Advance([]float64{filtered[0][2], filtered[1][2], filtered[2][2]})
		AssertAllNear(t, "filtered", []float64{filtered[0][3], filtered[1][3], filtered[2][3]}, want, 1e-12)
	}
}

func TestStreamedScoresMatchBatchScores(t *testing.T) {
	random := numeric.NewRandom(5, 1)
	for kind := range chainKindCount {
		model := newRandomModel(random, 4, kind, 4)
		streams := sampleSequences(t, model, 1, 3000, 3000)
		streams.Values[0][2990] = -5000 // an outlier that favors a state of negligible probability
		batchLogDensities := Must(model.Forward(t.Context(), streams, models.InferenceOptions{})).LogDensities
		histories, offsets := make([]models.StreamHistory, 2), []int{0, 3000}
		for offsets[0] < 3000 {
			chunk, want, streamIndices := &dataset.Data{Values: [][]float64{nil}}, []float64(nil), []int(nil)
			for _, stream := range random.Perm(2)[:1+random.IntN(2)] {
				if end := min(offsets[stream]+1+random.IntN(3)*random.IntN(200), streams.SequenceOffsets[stream]); end > offsets[stream] {
					chunk.Values[0], want = append(chunk.Values[0], streams.Values[0][offsets[stream]:end]...), append(want, batchLogDensities[offsets[stream]:end]...)
					chunk.SequenceOffsets, streamIndices, offsets[stream] = append(chunk.SequenceOffsets, len(want)), append(streamIndices, stream), end
				}
			}
			if want != nil {
				posterior := Must(model.Score(t.Context(), chunk, models.InferenceOptions{Histories: numeric.Gather(histories, streamIndices)}))
				AssertAllNear(t, "log density", posterior.LogDensities, want, 1e-8)
				for s, stream := range streamIndices {
					histories[stream].LogFilterState = posterior.LogFilterStates[s]
				}
			}
		}
		_, err := newRandomModel(random, 3, dense, 1).Score(t.Context(), streams, models.InferenceOptions{Histories: histories})
		AssertErrorAt(t, err, "/stream_state")
	}
}

func TestForecastMatchesContinuedSamples(t *testing.T) {
	model := newRandomModel(numeric.NewRandom(6, 1), 3, dense, 3)
	data := sampleSequences(t, model, 1, 9)
	state := Must(model.Forward(t.Context(), data, models.InferenceOptions{}))
	forecast := Must(model.Forecast(t.Context(), nil, models.InferenceOptions{Horizon: 3, Histories: []models.StreamHistory{{LogFilterState: state.LogFilterStates[0]}}}))
	AssertAllNear(t, "with data", Must(model.Forecast(t.Context(), data, models.InferenceOptions{Horizon: 3})).SD[0], forecast.SD[0], 0)
	filtered := state.Probabilities
	continuation := New([]float64{filtered[0][8], filtered[1][8], filtered[2][8]}, model.Transition, model.Emissions, "")
	const sampleCount = 20_000
	var sum, sumOfSquares float64
	for _, x := range slices.Collect(slices.Chunk(sampleSequences(t, continuation, 2, slices.Repeat([]int{4}, sampleCount)...).Values[0], 4)) {
		sum, sumOfSquares = sum+x[3]/sampleCount, sumOfSquares+x[3]*x[3]/sampleCount
	}
	AssertNear(t, "mean", forecast.Mean[0][2], sum, 0.07)
	AssertNear(t, "sd", forecast.SD[0][2], math.Sqrt(sumOfSquares-sum*sum), 0.05)
}

func BenchmarkRecursions(b *testing.B) {
	for _, stateCount := range []int{2, 4, 16, 64} {
		for _, kind := range []int{sticky, leftToRight} {
			model := newRandomModel(numeric.NewRandom(1, 1), stateCount, kind, 2)
			data := sampleSequences(b, model, 1, 100_000)
			hmmTrainer := newTestTrainer(Fields(b, `{}`), model).(*trainer)
			problem := Must(hmmTrainer.newProblems(b.Context(), data))[0]
			for name, run := range map[string]func(){
				"forward": func() { Must(model.Forward(b.Context(), data, models.InferenceOptions{Fields: models.FieldMask{}})) },
				"viterbi": func() { Must(model.Viterbi(b.Context(), data, models.InferenceOptions{Fields: models.FieldMask{}})) },
				"e-step":  func() { Must(problem.EStep(b.Context(), model)) },
			} {
				b.Run(fmt.Sprintf("%s/states=%d/chain=%d", name, stateCount, kind), func(b *testing.B) {
					for b.Loop() {
						run()
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*data.RowCount()), "ns/step")
				})
			}
		}
	}
}

// getLogTotals returns the path's log probability for each sequence if posterior has a path, otherwise the log-likelihoods.
func getLogTotals(posterior *models.Posterior) []float64 {
	if posterior.PathLogProbabilities != nil {
		return posterior.PathLogProbabilities
	}
	return posterior.LogLikelihoods
}

// getRowColumns returns every column of posterior that has one element per row.
func getRowColumns(posterior *models.Posterior) [][]float64 {
	columns := append([][]float64{posterior.LogDensities, posterior.Assignments}, posterior.Probabilities...)
	return slices.DeleteFunc(columns, func(column []float64) bool { return column == nil })
}
