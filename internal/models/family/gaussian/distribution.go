package gaussian

import (
	"math"

	"latentd/internal/linalg"
	"latentd/internal/numeric"
)

// Entropy returns the differential entropy.
func (g Distribution) Entropy() float64 {
	return (float64(g.Dim)*(1+numeric.Log2Pi) + g.LogDeterminant) / 2
}

// KL returns KL(g ‖ q).
func (g Distribution) KL(q Distribution) float64 {
	sum := q.SquaredMahalanobis(g.Mean, q.Mean) + g.LogDetDivergence(q.Covariance)
	if math.IsNaN(sum) { // a term overflowed
		return math.Inf(1)
	}
	return sum / 2
}

// Distribution is one multivariate normal distribution. Tied distributions share a Covariance.
type Distribution struct {
	Mean []float64
	*linalg.Covariance
}

// Marginal returns the distribution of columns, in that order. Its Covariance is nil if the factorization fails.
func (g Distribution) Marginal(columns []int) Distribution {
	if g.Diagonal {
		return Distribution{numeric.Gather(g.Mean, columns), linalg.NewCovariance(numeric.Gather(g.Values, columns), len(columns), true)}
	}
	values := make([]float64, 0, len(columns)*len(columns))
	for _, i := range columns {
		values = append(values, numeric.Gather(g.Values[i*g.Dim:], columns)...)
	}
	return Distribution{numeric.Gather(g.Mean, columns), linalg.NewJitteredCovariance(values, len(columns))}
}
