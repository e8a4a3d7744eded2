package diffusion

import (
	"math"
	"math/rand/v2"

	"latentd/internal/models/neural"
	"latentd/internal/numeric"
)

// boundTerm is the contribution of one timestep and axis to the ELBO: constant − weight·(ε − predicted ε)². It equals
// −KL(q(xₜ₋₁ | xₜ, x₀) ‖ p(xₜ₋₁ | xₜ)), or log p(x₀ | x₁) at the first timestep.
type boundTerm struct {
	constant, weight float64
	// variance is the variance of p(xₜ₋₁ | xₜ).
	variance float64
	// logVarianceDerivative is the derivative of log variance with respect to the entry of Model.logErrors.
	logVarianceDerivative float64
}

func (m *Model) computeTerm(parameters []float64, t, axis int) boundTerm {
	s := &m.steps[t]
	logError, clampDerivative := neural.ClampLog(m.logErrors.Row(parameters, t)[axis])
	errorVariance := s.errorScale * m.preconditioners[axis][t].baselineMSE * math.Exp(logError)
	variance := s.posteriorVariance + errorVariance
	constant := (math.Log(s.posteriorVariance/variance) + errorVariance/variance) / 2
	if t == 0 {
		constant = -math.Log(2*math.Pi*variance) / 2
	}
	return boundTerm{constant, s.errorScale / (2 * variance), variance, clampDerivative * errorVariance / variance}
}

func (m *Model) computeTerms(parameters []float64) [][]boundTerm {
	terms := make([][]boundTerm, m.columnCount())
	for j := range terms {
		for t := range m.steps {
			terms[j] = append(terms[j], m.computeTerm(parameters, t, j))
		}
	}
	return terms
}

// priorSD returns the standard deviation of p(x_T) along axis: that of the baseline Gaussian at the last timestep.
func (m *Model) priorSD(axis int) float64 {
	return 1 / m.preconditioners[axis][len(m.steps)-1].inputScale
}

// computePriorTerm returns −KL(q(x_T | x₀) ‖ p(x_T)) along one axis, summed over some values of x₀.
func (m *Model) computePriorTerm(axis int, values []float64) float64 {
	last, sd, sumOfSquares := m.steps[len(m.steps)-1].noiseLevel, m.priorSD(axis), 0.0
	for _, x := range values {
		sumOfSquares += x * x
	}
	ratio := last.variance / (sd * sd)
	return (float64(len(values))*(math.Log(ratio)+1-ratio) - last.alphaBar*sumOfSquares/(sd*sd)) / 2
}

// controlVariate returns a zero-mean function of eps that is correlated with the squared prediction error. Subtracting
// it reduces the variance of the ELBO estimate without bias.
func (p *preconditioner) controlVariate(eps float64) float64 {
	return p.baselineMSE * p.baselineMSE * (eps*eps - 1)
}

func (m *Model) computeScoreOffset() float64 {
	sum := m.scaling.LogJacobian()
	for j, terms := range m.terms() {
		for t, term := range terms {
			sum += term.constant + term.weight*m.preconditioners[j][t].controlVariate(m.scoringNoise()[j][2*t])
		}
	}
	return sum
}

// computeBaselineTerms returns the expectation of each ELBO term under the baseline Gaussian, and their sum.
func (m *Model) computeBaselineTerms() (baseline [][]float64, sum float64) {
	baseline = numeric.NewColumns(m.columnCount(), len(m.steps))
	for j, terms := range m.computeTerms(m.layout.NewParameters()) {
		for t, term := range terms {
			baseline[j][t] = term.constant - term.weight*m.preconditioners[j][t].baselineMSE
			sum += baseline[j][t]
		}
	}
	return baseline, sum
}

// addForwardNoise fills w.noisy with samples of q(xₜ | x₀) at low-discrepancy timesteps, and returns the sum of the
// prior terms. It uses every second example twice, with ε and −ε. At low noise levels ε is mostly unpredictable, and
// the antithetic pair cancels that component from the gradient.
func (w *worker) addForwardNoise(trainingSet *neural.TrainingSet, examples []int32, random *rand.Rand) (sum float64) {
	rowCount := len(examples)
	for i := 0; i < rowCount; i += 2 {
		w.pairExamples[i/2] = examples[i]
	}
	pairCount, position := (rowCount+1)/2, random.Float64()
	trainingSet.LoadJittered(w.standardized, w.pairExamples[:pairCount], random)
	w.axes.project(w.clean, w.standardized)
	for pair := range pairCount {
		_, position = math.Modf(position + math.Phi)
		w.timesteps[2*pair] = int(position * float64(len(w.steps)))
		w.timesteps[2*pair+1] = w.timesteps[2*pair]
	}
	for j := range w.columnCount() {
		clean, noisy, eps := w.clean.Column(j), w.noisy.Column(j), w.eps.Column(j)
		for pair, x := range clean[:pairCount] {
			s, e := &w.steps[w.timesteps[2*pair]], random.NormFloat64()
			eps[2*pair], eps[2*pair+1] = e, -e
			noisy[2*pair], noisy[2*pair+1] = s.signalScale*x+s.noiseScale*e, s.signalScale*x-s.noiseScale*e
		}
		sum += w.computePriorTerm(j, clean[:pairCount]) + w.computePriorTerm(j, clean[:rowCount/2])
	}
	return sum
}

// newObjectiveFunc returns an estimator of the ELBO with one timestep and one noise sample per row. Only a term's
// difference from its baseline is sampled, because the first timestep's term is much larger than the others.
func (m *Model) newObjectiveFunc(trainingSet *neural.TrainingSet) neural.ObjectiveFunc {
	w, stepCount := m.newWorker(), float64(len(m.steps))
	baseline, baselineSum := m.computeBaselineTerms()
	return func(parameters, gradient []float64, examples []int32, random *rand.Rand) (sum float64) {
		rowCount := len(examples)
		sum = w.addForwardNoise(trainingSet, examples, random)
		estimates := w.predictNoise(parameters, rowCount)
		for j, preconditioners := range m.preconditioners {
			estimate, eps := estimates.Column(j), w.eps.Column(j)
			var term boundTerm
			for i, t := range w.timesteps[:rowCount] {
				if i%2 == 0 { // an antithetic pair shares a timestep
					term = m.computeTerm(parameters, t, j)
				}
				residual := eps[i] - estimate[i]
				loss := term.weight * (residual*residual - preconditioners[t].controlVariate(eps[i]))
				sum += stepCount * (term.constant - loss - baseline[j][t])
				if gradient != nil {
					estimate[i] = stepCount * 2 * term.weight * residual * preconditioners[t].outputScale
					m.logErrors.Row(gradient, t)[j] += stepCount * term.logVarianceDerivative * (loss + (m.steps[t].posteriorVariance/term.variance-1)/2)
				}
			}
		}
		if gradient != nil {
			w.workspace.Backward(parameters, gradient, rowCount)
		}
		return sum + float64(rowCount)*baselineSum
	}
}
