package diffusion

import (
	"math"
	"slices"

	"latentd/internal/apierror"
)

// maxSteps is the maximum length of a model's noise schedule.
const maxSteps = 2_000

// minModelBeta keeps a model's variances, which are products of betas, far from underflow.
const minModelBeta = 1e-12

// noiseLevel defines xₜ = √alphaBar·x₀ + √variance·ε. The fields sum to 1, and both are stored to avoid cancellation.
type noiseLevel struct{ alphaBar, variance float64 }

// newNoiseLevel takes log ᾱ = Σ log(1−β).
func newNoiseLevel(logAlphaBar float64) noiseLevel {
	return noiseLevel{math.Exp(logAlphaBar), 0 - math.Expm1(logAlphaBar)}
}

// computeNoiseLevels returns the noise levels after 0, 1, …, len(betas) timesteps.
func computeNoiseLevels(betas []float64) []noiseLevel {
	levels, logAlphaBar := []noiseLevel{newNoiseLevel(0)}, 0.0
	for _, beta := range betas {
		logAlphaBar += math.Log1p(-beta)
		levels = append(levels, newNoiseLevel(logAlphaBar))
	}
	return levels
}

// newLogSNRSchedule returns stepCount betas whose log signal-to-noise ratio decreases linearly, from noise of about 1%
// of a column's standard deviation to almost pure noise. Every scale gets the same number of timesteps.
func newLogSNRSchedule(stepCount int) []float64 {
	const firstLogSNR, lastLogSNR = 9.0, -5.0
	betas, previousAlphaBar := make([]float64, stepCount), 1.0
	for t := range betas {
		logSNR := lastLogSNR + (firstLogSNR-lastLogSNR)*float64(stepCount-1-t)/float64(max(stepCount-1, 1))
		alphaBar := 1 / (1 + math.Exp(-logSNR))
		betas[t], previousAlphaBar = 1-alphaBar/previousAlphaBar, alphaBar
	}
	return betas
}

// Schedule is the field "beta": one value for each step, or one value for all steps.
type Schedule struct {
	// Values is nil if the field is absent.
	Values []float64
	// IsJSONList distinguishes a list of one value from a number.
	IsJSONList bool
}

// isConstant reports whether one value applies to every step.
func (s Schedule) isConstant() bool { return len(s.Values) == 1 && !s.IsJSONList }

// validate returns an error unless the schedule is absent, or has 1 to maxCount values in [minBeta, 1).
func (s Schedule) validate(minBeta float64, maxCount int) error {
	if s.Values != nil && (len(s.Values) < 1 || len(s.Values) > maxCount) {
		return apierror.InvalidField("beta", `"beta" must be a number, or a list of 1 to %d, one for each step`, maxCount)
	}
	t := slices.IndexFunc(s.Values, func(beta float64) bool { return beta < minBeta || beta >= 1 })
	if t < 0 {
		return nil
	}
	err := apierror.InvalidValue(`"beta" is the fraction of the variance that one step replaces with noise: `+
		"it must be at least %v and below 1, not %v", minBeta, s.Values[t])
	if s.IsJSONList {
		err = apierror.InItem(t, err)
	}
	return apierror.InField("beta", err)
}

// timeEmbeddingDim is the number of MLP inputs that encode the timestep.
const timeEmbeddingDim = 7

// stepCoefficients holds the constants of one timestep. q(xₜ₋₁ | xₜ, x₀) has the mean (xₜ − noiseCoefficient·ε)/√(1−β)
// and the variance posteriorVariance. errorScale converts a squared error in ε to a squared error in that mean.
type stepCoefficients struct {
	noiseLevel
	signalScale, noiseScale                               float64 // √alphaBar and √variance
	beta, noiseCoefficient, posteriorVariance, errorScale float64
	timeEmbedding                                         [timeEmbeddingDim]float64
}

func newSteps(betas []float64) []stepCoefficients {
	steps, levels := make([]stepCoefficients, len(betas)), computeNoiseLevels(betas)
	for t, beta := range betas {
		level := levels[t+1]
		s := stepCoefficients{noiseLevel: level, beta: beta, noiseCoefficient: beta / math.Sqrt(level.variance), posteriorVariance: beta * levels[t].variance / level.variance}
		s.signalScale, s.noiseScale = math.Sqrt(level.alphaBar), math.Sqrt(level.variance)
		s.errorScale = s.noiseCoefficient * s.noiseCoefficient / (1 - beta)
		// Fourier features of the log signal-to-noise ratio, in which the optimal prediction is smooth.
		const maxLogSNR, minLogSNR = 12.0, -8.0
		angle := math.Pi * (min(max(math.Log(level.alphaBar/level.variance), minLogSNR), maxLogSNR) - minLogSNR) / (maxLogSNR - minLogSNR)
		for k := range s.timeEmbedding {
			s.timeEmbedding[k] = math.Cos(float64(k+1) * angle)
		}
		steps[t] = s
	}
	return steps
}
