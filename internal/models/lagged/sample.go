package lagged

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/linalg"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// simulator samples and predicts consecutive rows. A window is a row followed by its lags, with NaN for unknown values.
type simulator struct {
	*Model
	conditionals              [][]linalg.Conditional // of each state's components
	initialSampler            numeric.CategoricalSampler
	transitionSamplers        []numeric.CategoricalSampler
	unknownIndices            []int
	responsibilities, imputed []float64
}

func (m *Model) newSimulator() *simulator {
	s := &simulator{Model: m, imputed: make([]float64, m.windowSize()), initialSampler: numeric.CategoricalSampler{1}, transitionSamplers: []numeric.CategoricalSampler{{1}}}
	for _, state := range m.emissions {
		s.conditionals = append(s.conditionals, make([]linalg.Conditional, len(state.Weights)))
	}
	if m.chain != nil {
		s.initialSampler, s.transitionSamplers = numeric.NewCategoricalSampler(m.chain.Initial), numeric.NewCategoricalSamplers(m.chain.Transition)
	}
	return s
}

func (m *Model) windowSize() int { return m.columnCount * (1 + m.lags) }

// newWindow returns the window of the row that follows history.
func (m *Model) newWindow(history []float64) []float64 {
	window := slices.Repeat([]float64{math.NaN()}, m.windowSize())
	for i := m.columnCount; i < len(window); i++ {
		window[i] = getLaggedValue(history, m.columnCount, i/m.columnCount, i%m.columnCount)
	}
	return window
}

// shiftWindow advances window by one step: its row becomes the first lag, and the new row is unknown.
func (m *Model) shiftWindow(window []float64) {
	copy(window[m.columnCount:], window)
	for j := range m.columnCount {
		window[j] = math.NaN()
	}
}

// conditionOnWindow returns a component's conditional distribution of the unknown values of window, and a copy of window
// with their conditional means. The next call overwrites both.
func (s *simulator) conditionOnWindow(state, component int, window []float64) (*linalg.Conditional, []float64) {
	s.unknownIndices = s.unknownIndices[:0]
	for i, value := range window {
		s.imputed[i] = value
		if math.IsNaN(value) {
			s.unknownIndices = append(s.unknownIndices, i)
		}
	}
	distribution, distributionGivenKnown := s.emissions[state].Gaussians.Distributions[component], &s.conditionals[state][component]
	distributionGivenKnown.Set(distribution.Covariance, s.unknownIndices)
	for a, mean := range distributionGivenKnown.Mean(window, distribution.Mean) {
		s.imputed[s.unknownIndices[a]] = mean
	}
	return distributionGivenKnown, s.imputed
}

// computeResponsibilities returns p(component | state, lags of window). The next call overwrites the result.
func (s *simulator) computeResponsibilities(state int, window []float64) []float64 {
	mixture := s.emissions[state]
	if len(mixture.Weights) == 1 {
		return mixture.Weights
	}
	s.responsibilities = s.responsibilities[:0]
	for k, distribution := range mixture.Gaussians.Distributions {
		distributionGivenKnown, imputed := s.conditionOnWindow(state, k, window)
		s.responsibilities = append(s.responsibilities, math.Log(mixture.Weights[k])-(distribution.LogDeterminant+distribution.SquaredMahalanobis(imputed, distribution.Mean))/2-distributionGivenKnown.LogPeak)
	}
	total := floats.LogSumExp(s.responsibilities)
	if !numeric.IsFinite(total) { // the lags have density 0, so the prior applies
		return mixture.Weights
	}
	for k, logJoint := range s.responsibilities {
		s.responsibilities[k] = math.Exp(logJoint - total)
	}
	return s.responsibilities
}

// sampleWindow samples a component by responsibilities, and the unknown values of window from that component. ok is false
// if the result is not finite.
func (s *simulator) sampleWindow(state int, responsibilities, window []float64, random *rand.Rand) (component int, ok bool) {
	component = numeric.SampleCategorical(responsibilities, random)
	distributionGivenKnown, imputed := s.conditionOnWindow(state, component, window)
	copy(window, imputed)
	noise, covariance := imputed[:len(distributionGivenKnown.Unknown)], distributionGivenKnown.CovarianceMatrix()
	if covariance == nil {
		return component, false
	}
	for a := range noise {
		noise[a] = random.NormFloat64()
	}
	covariance.MulCholesky(noise)
	for a, i := range distributionGivenKnown.Unknown {
		window[i] += noise[a]
	}
	return component, numeric.IsFinite(floats.Sum(window[:s.columnCount]))
}

func newOverflowError(field string, stepCount int) error {
	return apierror.InvalidField(field, "the process diverges, and its values overflow after %d steps: lower %q", stepCount, field)
}

// Sample samples one sequence. The lags of its first row are sampled jointly with that row.
func (m *Model) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	return m.sampleSequence(ctx, options, false)
}

// SampleUntilDivergence is Sample, but ends with the first row that is out of the model's range.
func (m *Model) SampleUntilDivergence(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	return m.sampleSequence(ctx, options, true)
}

func (m *Model) sampleSequence(ctx context.Context, options models.InferenceOptions, stopOnDivergence bool) (*models.Samples, error) {
	const cancellationCheckInterval = 256 // rows; ctx.Err is too slow to call for each
	samples, bounds := new(models.Samples), m.computeValueRange()
	columns, latentIndices := numeric.NewColumns(m.columnCount, options.Count), make([]float64, options.Count)
	s, window, random := m.newSimulator(), m.newWindow(nil), numeric.NewRandom(options.Seed, 0)
	for t, next := 0, s.initialSampler; t < options.Count && (t%cancellationCheckInterval > 0 || ctx.Err() == nil); t++ {
		state := next.Sample(random)
		component, ok := s.sampleWindow(state, s.computeResponsibilities(state, window), window, random)
		if !ok {
			return nil, newOverflowError("count", t)
		}
		latentIndices[t], next = float64(component), s.transitionSamplers[state]
		if m.chain != nil {
			latentIndices[t] = float64(state)
		}
		numeric.SetRow(columns, t, window[:m.columnCount])
		if samples.Notes == nil && bounds.excludesRow(window) {
			samples.Notes = []string{formatDivergenceNote("row", t)}
			if stopOnDivergence {
				columns, latentIndices = (&dataset.Data{Values: columns}).Slice(dataset.Span{To: t + 1}).Values, latentIndices[:t+1]
				break
			}
		}
		m.shiftWindow(window)
	}
	samples.Values = columns
	if _, isMixture := m.joint.(models.Classifier); isMixture {
		samples.Components = latentIndices
	} else if m.chain != nil {
		samples.States = latentIndices
	}
	return samples, ctx.Err()
}
