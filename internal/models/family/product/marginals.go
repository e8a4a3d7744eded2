package product

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/models/family/gaussian"
)

// MarginalDensity implements family.MarginalDensity for a numeric column.
func (c *Components) MarginalDensity(k, column int, x float64) float64 {
	distribution, i := c.gaussians.Distributions[k], slices.Index(c.numericColumns, column)
	return distuv.Normal{Mu: distribution.Mean[i], Sigma: math.Sqrt(distribution.Variance(i))}.Prob(x)
}

// MatchContour implements gaussian.Elliptical.
func (c *Components) MatchContour(k int, columns [2]int, _ float64) gaussian.Distribution {
	return c.gaussians.Distributions[k].Marginal([]int{slices.Index(c.numericColumns, columns[0]), slices.Index(c.numericColumns, columns[1])})
}
