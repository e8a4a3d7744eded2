package family

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models"
	"latentd/internal/numeric"
)

// Pseudocount is a symmetric Dirichlet prior, given as the number that it adds to every count. In its methods, support
// is nil, or is 0 at each structural zero, which gets no pseudocount.
type Pseudocount float64

// Objective returns the objective that a fit with this prior maximizes.
func (c Pseudocount) Objective() models.Objective {
	if c > 0 {
		return models.LogPosterior
	}
	return models.LogLikelihood
}

// Proportions returns the posterior mode (counts[i] + c)/Σⱼ(counts[j] + c) on the support.
func (c Pseudocount) Proportions(counts, support []float64) []float64 {
	smoothed := make([]float64, len(counts))
	for _, pseudocount := range []float64{float64(c), 1} { // if all counts are 0, the result is uniform
		for i, count := range counts {
			if support == nil || support[i] > 0 {
				smoothed[i] = count + pseudocount
			}
		}
		if floats.Sum(smoothed) > 0 {
			break
		}
	}
	total := floats.Sum(smoothed)
	for i, count := range smoothed {
		smoothed[i] = PositiveRatio(count, total)
	}
	return smoothed
}

// PositiveRatio returns count/total without underflow to 0, so that every observed outcome has a positive probability.
func PositiveRatio(count, total float64) float64 {
	ratio := count / total
	if ratio != 0 || count == 0 {
		return ratio
	}
	return math.SmallestNonzeroFloat64
}

// LogDensity returns the prior's log density, or 0 if there is no prior.
func (c Pseudocount) LogDensity(probabilities, support []float64) float64 {
	if c == 0 {
		return 0
	}
	return LogDirichlet(probabilities, support, 1+float64(c))
}

// LogDirichlet returns the log density of probabilities under a symmetric Dirichlet distribution on the support.
func LogDirichlet(probabilities, support []float64, concentration float64) (sum float64) {
	for i, p := range probabilities {
		if concentration != 1 && (support == nil || support[i] > 0) {
			sum += (concentration - 1) * math.Log(p)
		}
	}
	outcomeCount := float64(CountOutcomes(len(probabilities), support))
	return sum + numeric.LogGamma(outcomeCount*concentration) - outcomeCount*numeric.LogGamma(concentration)
}
