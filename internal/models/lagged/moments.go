package lagged

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// newExactStep returns the forecastStep for states that each emit one Gaussian. It propagates the window's mean and
// covariance given each state, which is exact because rows are linear in their lags and transitions do not depend on them.
func (s *simulator) newExactStep(window []float64) forecastStep {
	layout := gaussian.Layout{Dim: s.windowSize()}
	coefficients := make([]*mat.Dense, len(s.emissions))
	var stateMoments []float64
	return func(stateProbabilities []float64) (mean, variance []float64) {
		next := make([]float64, len(stateProbabilities)*layout.Size())
		for state, probability := range stateProbabilities {
			moments := layout.At(next, state)
			moments.SetWeight(probability)
			if stateMoments == nil {
				s.setConditionalMoments(moments, state, window)
				continue
			}
			if coefficients[state] == nil {
				coefficients[state] = s.computeCoefficients(state)
			}
			s.advanceMoments(moments, s.poolPredecessors(layout, stateMoments, state), state, coefficients[state])
		}
		stateMoments = next
		return poolRowMoments(layout, stateMoments, s.columnCount)
	}
}

// setConditionalMoments sets moments to the mean and covariance of window, given its known values and state.
func (s *simulator) setConditionalMoments(moments gaussian.Stats, state int, window []float64) {
	distributionGivenKnown, imputed := s.conditionOnWindow(state, 0, window)
	copy(moments.Mean(), imputed)
	for a, i := range distributionGivenKnown.Unknown {
		for b, covariance := range distributionGivenKnown.Covariance(a) {
			j := distributionGivenKnown.Unknown[b]
			moments.Covariance()[i*moments.Dim+j], moments.Covariance()[j*moments.Dim+i] = covariance, covariance
		}
	}
}

// poolPredecessors returns the previous window's moments given the next state: stateMoments weighted by the transitions.
func (s *simulator) poolPredecessors(layout gaussian.Layout, stateMoments []float64, state int) gaussian.Stats {
	if s.chain == nil {
		return layout.At(stateMoments, 0)
	}
	weighted := slices.Clone(stateMoments)
	for from, row := range s.chain.Transition {
		layout.At(weighted, from).SetWeight(layout.At(stateMoments, from).Weight() * row[state])
	}
	return layout.At(layout.Pool(weighted), 0)
}

// computeCoefficients returns the autoregression matrix B of state, where row = c + B·lags + noise.
func (s *simulator) computeCoefficients(state int) *mat.Dense {
	var distributionGivenKnown linalg.Conditional
	distributionGivenKnown.Set(s.emissions[state].Gaussians.Distributions[0].Covariance, numeric.Range(s.columnCount))
	coefficients, unit, origin := mat.NewDense(s.columnCount, s.columnCount*s.lags, nil), make([]float64, s.windowSize()), make([]float64, s.windowSize())
	for i := s.columnCount; i < len(unit); i++ {
		unit[i] = 1
		coefficients.SetCol(i-s.columnCount, distributionGivenKnown.Mean(unit, origin))
		unit[i] = 0
	}
	return coefficients
}

// advanceMoments sets moments to previous advanced by one row. If the lags have covariance C, the row has B·C·Bᵀ + noise.
func (s *simulator) advanceMoments(moments, previous gaussian.Stats, state int, coefficients *mat.Dense) {
	d, windowSize := s.columnCount, s.windowSize()
	window := slices.Clone(previous.Mean())
	s.shiftWindow(window)
	s.setConditionalMoments(moments, state, window)
	covariance, lags := mat.NewDense(windowSize, windowSize, moments.Covariance()), mat.NewDense(windowSize, windowSize, previous.Covariance()).Slice(0, windowSize-d, 0, windowSize-d)
	sliceBlock := func(top, bottom, left, right int) *mat.Dense {
		return covariance.Slice(top, bottom, left, right).(*mat.Dense)
	}
	var crossCovariance, rowCovariance mat.Dense
	crossCovariance.Mul(coefficients, lags)
	rowCovariance.Mul(&crossCovariance, coefficients.T())
	rowCovariance.Add(&rowCovariance, sliceBlock(0, d, 0, d))
	sliceBlock(0, d, 0, d).Copy(&rowCovariance)
	sliceBlock(0, d, d, windowSize).Copy(&crossCovariance)
	sliceBlock(d, windowSize, 0, d).Copy(crossCovariance.T())
	sliceBlock(d, windowSize, d, windowSize).Copy(lags)
}

// newMonteCarloStep returns the forecastStep for mixtures, whose responsibilities depend on the lags. It averages each
// path's conditional moments instead of its sampled row (Rao–Blackwellization), so the first step is exact.
func (s *simulator) newMonteCarloStep(window []float64, pathCount int, random *rand.Rand) forecastStep {
	windows, stateSamplers := slices.Repeat(window, pathCount), make([]numeric.CategoricalSampler, pathCount)
	return func(stateProbabilities []float64) (mean, variance []float64) {
		total := family.NewImputedMoments(s.columnCount)
		for path := range pathCount {
			pathWindow := windows[path*len(window):][:len(window)]
			isFirstStep := stateSamplers[path] == nil
			if isFirstStep {
				stateSamplers[path] = numeric.NewCategoricalSampler(stateProbabilities)
			}
			for state := 0; isFirstStep && path == 0 && state < len(stateProbabilities); state++ {
				s.addComponentMoments(total, state, stateProbabilities[state], s.computeResponsibilities(state, pathWindow), pathWindow)
			}
			state := stateSamplers[path].Sample(random)
			responsibilities := s.computeResponsibilities(state, pathWindow)
			if !isFirstStep {
				s.addComponentMoments(total, state, 1, responsibilities, pathWindow)
			}
			if _, ok := s.sampleWindow(state, responsibilities, pathWindow, random); !ok {
				return []float64{math.NaN()}, []float64{math.NaN()}
			}
			s.shiftWindow(pathWindow)
			stateSamplers[path] = s.transitionSamplers[state]
		}
		return total.Row()
	}
}

// addComponentMoments adds each component's conditional moments of the row of window to total.
func (s *simulator) addComponentMoments(total *family.ImputedMoments, state int, weight float64, responsibilities, window []float64) {
	const minProbability = 1e-12 // a less probable component is not worth conditioning
	for component, probability := range responsibilities {
		if probability > minProbability {
			distributionGivenKnown, imputed := s.conditionOnWindow(state, component, window)
			for j := range s.columnCount {
				total.Add(0, j, weight*probability, imputed[j], distributionGivenKnown.Variance(j))
			}
		}
	}
}
