package regression

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"latentd/internal/dataset"
	. "latentd/internal/models/modeltest"
)

func columnsToMatrix(columns [][]float64) *mat.Dense {
	return mat.DenseCopyOf(mat.NewDense(len(columns), len(columns[0]), slices.Concat(columns...)).T())
}

// standardizeData returns the inputs and the target with mean 0 and variance 1, and the target's standard deviation.
func standardizeData(data *dataset.Data) (inputs *mat.Dense, target []float64, scale float64) {
	var columns [][]float64
	for _, column := range data.Values {
		var mean float64
		mean, scale = stat.PopMeanStdDev(column, nil)
		columns = append(columns, Map(column, func(x float64) float64 { return (x - mean) / scale }))
	}
	return columnsToMatrix(columns[:len(columns)-1]), columns[len(columns)-1], scale
}

func TestLeastSquaresAgreesWithQR(t *testing.T) {
	for _, inputs := range []int{3, 70} {
		data := generateData(1, 300, inputs, 0.5, sparseSignal)
		model, report := fitModel(t, data, methodLeastSquares, "")
		design, y := columnsToMatrix(append(slices.Clone(data.Values[:inputs]), slices.Repeat([]float64{1}, 300))), mat.NewVecDense(300, targetColumn(data))
		var weights, means mat.VecDense
		var gram, inverse mat.Dense
		gram.Mul(design.T(), design)
		Must(0, weights.SolveVec(design, y))
		Must(0, inverse.Inverse(&gram))
		means.MulVec(design, &weights)
		AssertAllNear(t, "weights", append(model.document.Weights.Coefficients, model.document.Weights.Intercept), weights.RawVector().Data, 1e-12)
		noise := math.Pow(floats.Distance(means.RawVector().Data, targetColumn(data), 2), 2) / float64(300-inputs-1)
		AssertNear(t, "weight sd", model.document.Posterior.SD[1], math.Sqrt(noise*inverse.At(1, 1)), 1e-12)
		mean, sd := predictData(t, model, data)
		logLikelihood := 0.0
		for i := range mean {
			AssertNear(t, "mean", mean[i], means.AtVec(i), 1e-11)
			AssertNear(t, "sd", sd[i], math.Sqrt(noise*(1+mat.Inner(design.RowView(i), &inverse, design.RowView(i)))), 1e-11)
			logLikelihood -= math.Pow((y.AtVec(i)-mean[i])/sd[i], 2)/2 + math.Log(sd[i]*math.Sqrt(2*math.Pi))
		}
		AssertNear(t, "the log-likelihood", *report.LogLikelihood, logLikelihood, 1e-8)
		AssertNear(t, "the scores' sum", floats.Sum(scoreData(t, model, data)), logLikelihood, 1e-8)
	}
}

func TestRankDeficientFitHasMinimumNorm(t *testing.T) {
	summed := generateData(2, 90, 5, 0.1, sparseSignal)
	summed.Values[3] = Map(summed.Values[0], func(x float64) float64 { return 1000*x + 7 })
	floats.AddTo(summed.Values[4], summed.Values[1], summed.Values[2])
	for rank, data := range map[int]*dataset.Data{3: summed, 39: generateData(3, 40, 100, 0.1, sparseSignal)} {
		model, report := fitModel(t, data, methodLeastSquares, "")
		assertNote(t, report, "rank of only")
		inputs, target, scale := standardizeData(data)
		var svd mat.SVD
		var want mat.VecDense
		svd.Factorize(inputs, mat.SVDThin)
		svd.SolveVecTo(&want, mat.NewVecDense(len(target), target), rank)
		for j, got := range model.document.Weights.Coefficients {
			AssertNear(t, "a standardized weight", got*stat.PopStdDev(data.Values[j], nil)/scale, want.AtVec(j), 1e-9)
		}
	}
}

func TestIllConditionedLeastSquaresIsAccurate(t *testing.T) {
	data := generateData(4, 500, 2, 0, func([]float64) float64 { return 0 })
	floats.AddScaledTo(data.Values[1], data.Values[0], 1e-6, data.Values[1])
	floats.AddScaledTo(data.Values[2], data.Values[0], 2, data.Values[1])
	model, _ := fitModel(t, data, methodLeastSquares, "")
	AssertAllNear(t, "weights", model.document.Weights.Coefficients, []float64{1, 2}, 1e-8)
}

// referenceLogEvidence computes the marginal likelihood from the full n × n covariance, with a diffuse intercept prior.
func referenceLogEvidence(data *dataset.Data, weightPrecision, noisePrecision float64) float64 {
	const interceptVariance = 1e6
	inputs, target, scale := standardizeData(data)
	var covariance mat.SymDense
	covariance.SymOuterK(1/weightPrecision, inputs)
	for i := range target {
		for j := range i + 1 {
			covariance.SetSym(i, j, covariance.At(i, j)+interceptVariance)
		}
		covariance.SetSym(i, i, covariance.At(i, i)+1/noisePrecision)
	}
	normal, ok := distmv.NewNormal(make([]float64, len(target)), &covariance, nil)
	if !ok {
		return math.Inf(-1)
	}
	return normal.LogProb(target) + math.Log(2*math.Pi*interceptVariance)/2 - float64(len(target))*math.Log(scale)
}

func TestEvidenceMaximizesMarginalLikelihood(t *testing.T) {
	data := generateData(5, 30, 8, 2, sparseSignal)
	best := Must(optimize.Minimize(optimize.Problem{Func: func(x []float64) float64 {
		return -referenceLogEvidence(data, math.Exp(x[0]), math.Exp(x[1]))
	}}, []float64{0, 0}, &optimize.Settings{FuncEvaluations: 300}, &optimize.NelderMead{}))
	for _, accelerate := range []bool{true, false} {
		model, report := fitModel(t, data, methodEvidence, `,"accelerate":%v,"tolerance":1e-10`, accelerate)
		AssertNear(t, "the evidence", finalBound(report), -best.F, 1e-5)
		AssertNear(t, "the noise", model.document.NoisePrecision*stat.PopVariance(targetColumn(data), nil), math.Exp(best.X[1]), 0.01)
	}
}

// referenceELBO runs coordinate ascent to convergence, and sums the ELBO's expectations and entropies directly.
func referenceELBO(data *dataset.Data, a, b, c, d float64) (bound float64, mean []float64) {
	inputs, target, scale := standardizeData(data)
	rowCount, termCount := inputs.Dims()
	degreesOfFreedom, y := float64(rowCount-1), mat.NewVecDense(rowCount, target)
	alphas, beta := slices.Repeat([]float64{1}, termCount), 1.0
	// precision returns E x and the ELBO terms of a precision x, given count values and their sum of squares.
	precision := func(shape, rate, count, sumOfSquares float64) (mean, terms float64) {
		posteriorShape, posteriorRate := shape+count/2, rate+sumOfSquares/2
		mean, meanLog := posteriorShape/posteriorRate, mathext.Digamma(posteriorShape)-math.Log(posteriorRate)
		logDensity := func(shape, rate float64) float64 {
			logGamma, _ := math.Lgamma(shape)
			return shape*math.Log(rate) - logGamma + (shape-1)*meanLog - rate*mean
		}
		return mean, (count*(meanLog-math.Log(2*math.Pi))-mean*sumOfSquares)/2 + logDensity(shape, rate) - logDensity(posteriorShape, posteriorRate)
	}
	var mu mat.VecDense
	for range 500 {
		var gram, covariance, product mat.Dense
		var residual, products mat.VecDense
		gram.Mul(inputs.T(), inputs)
		product.Scale(beta, &gram)
		product.Add(&product, mat.NewDiagDense(termCount, alphas))
		Must(0, covariance.Inverse(&product))
		products.MulVec(inputs.T(), y)
		mu.MulVec(&covariance, &products)
		mu.ScaleVec(beta, &mu)
		residual.MulVec(inputs, &mu)
		residual.SubVec(y, &residual)
		product.Mul(&gram, &covariance)
		beta, bound = precision(c, d, degreesOfFreedom, mat.Dot(&residual, &residual)+mat.Trace(&product))
		for j := range alphas {
			var terms float64
			alphas[j], terms = precision(a, b, 1, mu.AtVec(j)*mu.AtVec(j)+covariance.At(j, j))
			bound += terms + math.Log(2*math.Pi*math.E)/2
		}
		bound += math.Log(mat.Det(&covariance)/float64(rowCount))/2 - float64(rowCount)*math.Log(scale)
	}
	return bound, mu.RawVector().Data
}

func TestELBOMatchesReference(t *testing.T) {
	data := generateData(6, 200, 3, 1, sparseSignal)
	for _, p := range [][4]float64{{vagueHyperparameter, vagueHyperparameter, vagueHyperparameter, vagueHyperparameter}, {2, 0.5, 3, 0.7}} {
		want, mean := referenceELBO(data, p[0], p[1], p[2], p[3])
		for accelerate, penalty := range map[bool]float64{false: 0, true: math.Log(3)} {
			model, report := fitModel(t, data, methodVariational, `,"accelerate":%v,"tolerance":1e-13,"prior":{"a":%v,"b":%v,"c":%v,"d":%v}`,
				accelerate, p[0], p[1], p[2], p[3])
			AssertNear(t, "the bound", finalBound(report), want-penalty, 1e-7)
			scales := stat.PopStdDev(data.Values[2], nil) / stat.PopStdDev(targetColumn(data), nil)
			AssertNear(t, "a weight", model.document.Weights.Coefficients[2]*scales, mean[2], 1e-7)
		}
	}
}

func TestMethodsAreOrderedByGeneralizationError(t *testing.T) {
	const trialCount = 20
	truth, errors, kernels := generateCurve(0, 400, 0, wavePacket), make([]float64, len(methods)), 0
	for seed := range uint64(trialCount) {
		for i, method := range methods {
			model, _ := fitModel(t, generateCurve(seed, 50, 0.2, wavePacket), method, `,"basis":"gaussian","width":0.6`)
			errors[i] += math.Pow(computeRMSE(t, model, truth), 2) / trialCount
			if method == methodVariational {
				kernels += len(model.document.RelevanceVectors)
			}
		}
	}
	t.Logf("mean squared errors %.3g, with %.1f kernels", errors, float64(kernels)/trialCount)
	if errors[1] > 0.8*errors[0] || errors[2] > 0.9*errors[1] || kernels > 10*trialCount {
		t.Fail()
	}
}

func TestIrrelevantColumnsAreDropped(t *testing.T) {
	for _, shape := range [][2]int{{2000, 30}, {60, 400}} {
		model, report := fitModel(t, generateData(7, shape[0], shape[1], 0.5, sparseSignal), methodVariational, "")
		terms := model.document.Posterior.Terms
		if len(terms) > 4 || !slices.Equal(terms[:3], []int{0, 1, 2}) {
			t.Errorf("%v: kept %v", shape, terms)
		}
		assertNote(t, report, "dropped as not relevant")
		AssertNear(t, "the noise", 1/math.Sqrt(model.document.NoisePrecision), 0.5, 0.1)
	}
}

func TestUnacceleratedUpdatesPruneTerms(t *testing.T) {
	model, _ := fitModel(t, generateCurve(1, 50, 0.2, wavePacket), methodVariational, `,"basis":"gaussian","width":0.6,"accelerate":false`)
	active, rmse := len(model.document.RelevanceVectors), computeRMSE(t, model, generateCurve(0, 400, 0, wavePacket))
	if active > 20 || rmse > 0.17 {
		t.Errorf("%d kernels have an RMSE of %v", active, rmse)
	}
}

func TestSequentialUpdateGainsMatchBound(t *testing.T) {
	r := Must(Target{column: "1"}.splitColumns(generateCurve(2, 60, 0.2, wavePacket)))
	f := &fitState{trainer: &trainer{Options: DefaultOptions()}, observations: r}
	sums := Must(computeMoments(t.Context(), newGaussianBasis(f.chooseCenters(), []float64{0.7}), r))
	l := ardLearner{normalEquations: newNormalEquations(sums, sums, 1e-9), prior: hyperprior{gammaPrior{0.1, 0.1}, gammaPrior{1, 1}}, candidateCount: 60}
	p := Must(l.evaluateBound(t.Context(), precisions{[]int{3, 9, 20, 40}, []float64{1, 2, 3, 4}, 5}))
	updater, want := Must(newSequentialUpdater(t.Context(), l, p)), p.bound
	for _, change := range []struct {
		term      int
		precision float64
	}{{10, 7}, {9, math.Inf(1)}, {20, 0.5}, {11, 2}, {3, math.Inf(1)}, {19, 1}} {
		j, s, q := change.term, updater.diagonal[change.term], updater.targetColumn[change.term]
		if updater.swept[j] {
			s, q = updater.sparsityAndQuality(j)
			want -= updater.currentContribution(j)
		}
		updater.setPrecision(j, change.precision)
		if !math.IsInf(change.precision, 1) {
			want += l.termContribution(change.precision, s, q)
		}
		AssertNear(t, "the bound", Must(l.evaluateBound(t.Context(), updater.activePrecisions())).bound, want, 1e-9)
	}
}

func TestDefaultBandwidthMaximizesBound(t *testing.T) {
	data := generateCurve(3, 120, 0.1, wavePacket)
	for _, method := range methods[1:] {
		t.Run(method, func(t *testing.T) {
			model, report := fitModel(t, data, method, `,"basis":"gaussian"`)
			for _, bandwidth := range []float64{0.15, 0.3, 1.2, 2.4, 10} {
				_, other := fitModel(t, data, method, `,"basis":"gaussian","width":%v`, bandwidth)
				if finalBound(other) > finalBound(report) {
					t.Errorf("%s: width %v has a higher bound than the selected %v", method, bandwidth, model.document.Width)
				}
			}
			AssertNear(t, "the noise", 1/math.Sqrt(model.document.NoisePrecision), 0.1, 0.02)
		})
	}
}

func TestLargeDataUsesSubsetOfCenters(t *testing.T) {
	model, report := fitModel(t, generateCurve(4, 2500, 0.1, wavePacket), methodVariational, `,"basis":"gaussian","width":0.7`)
	assertNote(t, report, "random subset of the 2500 rows")
	active, rmse := len(model.document.RelevanceVectors), computeRMSE(t, model, generateCurve(0, 400, 0, wavePacket))
	if active > 25 || rmse > 0.02 {
		t.Errorf("%d kernels have an RMSE of %v", active, rmse)
	}
}

func TestInitSetsBasisAndPrecisions(t *testing.T) {
	data := generateCurve(5, 80, 0.2, func(x []float64) float64 { return math.Sin(x[0] / 3) })
	for _, method := range methods[1:] {
		t.Run(method, func(t *testing.T) {
			for _, basis := range []string{`,"basis":"gaussian","width":0.6`, `,"basis":"polynomial","degree":9`} {
				first, cold := fitModel(t, data, method, basis)
				_, warm := Fit(t.Context(), t, newTestTrainer, first, data, `{"method":%q}`, method)
				AssertNear(t, "the first bound", warm.Trace[0], finalBound(cold), 0.05)
			}
		})
	}
}

func TestRelevantColumnsAreKeptWithFewRows(t *testing.T) {
	for _, shape := range [][3]int{{150, 120, 120}, {100, 200, 25}} {
		signal := func(x []float64) float64 { return floats.Sum(x[:shape[2]]) }
		model, _ := fitModel(t, generateData(8, shape[0], shape[1], 0.3, signal), methodVariational, "")
		AssertNear(t, "the error", computeRMSE(t, model, generateData(9, 200, shape[1], 0, signal)), 0, 1)
	}
}

func TestEquallyRelevantColumnsSharePrecision(t *testing.T) {
	for seed := range uint64(6) {
		data := generateData(seed, 60, 40, float64(1+seed%3), floats.Sum)
		model, report := fitModel(t, data, methodVariational, "")
		assertNote(t, report, "share one precision")
		shared, _ := fitModel(t, data, methodEvidence, "")
		AssertAllNear(t, "coefficients", model.document.Weights.Coefficients, shared.document.Weights.Coefficients, 0.01)
		model, _ = fitModel(t, generateData(seed, 60, 40, 1, sparseSignal), methodVariational, "")
		if len(model.document.Posterior.Terms) > 8 {
			t.Errorf("kept terms %v, want at most 8", model.document.Posterior.Terms)
		}
	}
}

func TestBandwidthSearchResolvesHighFrequencyComponent(t *testing.T) {
	signal := func(x []float64) float64 { return x[0] + 0.3*math.Sin(5*x[0]) }
	model, _ := fitModel(t, generateCurve(9, 250, 0.05, signal), methodVariational, `,"basis":"gaussian"`)
	AssertNear(t, "the error", computeRMSE(t, model, generateCurve(0, 400, 0, signal)), 0, 0.06)
}

func TestSpectralInitializationIsNearOptimum(t *testing.T) {
	for seed := range uint64(4) {
		data := generateData(seed, 40, 300, 3, sparseSignal)
		for _, column := range data.Values[1:300] { // correlation makes signal and noise identifiable
			floats.AddScaled(column, float64(seed), data.Values[0])
		}
		_, report := fitModel(t, data, methodEvidence, "")
		_, unaccelerated := fitModel(t, data, methodEvidence, `,"accelerate":false,"max_iterations":20`)
		AssertNear(t, "the first bound", report.Trace[0], finalBound(report), 0.01)
		if report.Trace[0] < finalBound(unaccelerated)-0.01 {
			t.Errorf("seed %d: it starts at %v, and EM reaches %v", seed, report.Trace[0], finalBound(unaccelerated))
		}
	}
}
