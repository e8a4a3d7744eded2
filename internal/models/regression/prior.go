package regression

import "math"

// gammaPrior is the prior of a precision. The zero value is flat.
type gammaPrior struct{ shape, rate float64 }

// hyperprior holds the priors of α and β, in standardized units.
type hyperprior struct{ weights, noise gammaPrior }

const (
	// vagueHyperparameter is the shape and rate of a nearly noninformative gamma prior.
	vagueHyperparameter = 1e-6
	// maxInitialBeta keeps the posterior precision nonsingular for collinear terms at the start of a run.
	maxInitialBeta = 1e4
)

var vaguePrior = hyperprior{gammaPrior{vagueHyperparameter, vagueHyperparameter}, gammaPrior{vagueHyperparameter, vagueHyperparameter}}

// estimatePrecision returns the posterior mean of the precision of count values with the given sumOfSquares.
func (g gammaPrior) estimatePrecision(count, sumOfSquares float64) float64 {
	return clampPrecision((count + 2*g.shape) / max(sumOfSquares+2*g.rate, 1e-100))
}

// clampPrecision limits precision to a range where its logarithm and products are finite.
func clampPrecision(precision float64) float64 { return min(max(precision, 1e-30), 1e30) }

// relativeLogDensity returns the log density of log x, minus maxLogDensity.
func (g gammaPrior) relativeLogDensity(x float64) float64 {
	if g.shape == 0 {
		return 0
	}
	ratio := x * g.rate / g.shape
	return g.shape * (math.Log(ratio) - ratio + 1)
}

// maxLogDensity returns the maximum of the log density of log x.
func (g gammaPrior) maxLogDensity() float64 {
	if g.shape == 0 {
		return 0
	}
	logGamma, _ := math.Lgamma(g.shape)
	return g.shape*(math.Log(g.shape)-1) - logGamma
}

// boundConstant returns the constant ELBO term of a precision x whose gamma posterior is based on count values:
// ½count·(E log x − log E x) − KL(posterior ‖ prior) − relativeLogDensity(E x).
func (g gammaPrior) boundConstant(count float64) float64 {
	return g.maxLogDensity() - gammaPrior{shape: g.shape + count/2}.maxLogDensity()
}
