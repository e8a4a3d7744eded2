package gaussian

import (
	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
)

// ConditionRow returns the conditional distribution of the missing values of row, and their means. Both are stored in
// missing, and valid until the next call.
func ConditionRow(missing *family.MissingCells, distribution Distribution, row *family.IncompleteRow) (*linalg.Conditional, []float64) {
	missing.Conditional.Set(distribution.Covariance, row.Missing)
	return &missing.Conditional, missing.Conditional.Mean(row.Values, distribution.Mean)
}

// FillRow is ConditionRow, and also writes the conditional means to missing.Filled.
func FillRow(missing *family.MissingCells, distribution Distribution, row *family.IncompleteRow) *linalg.Conditional {
	conditional, means := ConditionRow(missing, distribution, row)
	for a, j := range row.Missing {
		missing.Filled.Values[j*missing.Filled.Stride+row.Index] = means[a]
	}
	return conditional
}

// marginalizeMissing sets out to each component's marginal log density of the observed values.
func (g *Components) marginalizeMissing(out kernel.Panel, missing *family.MissingCells, space *family.Workspace) {
	var logPeaks [kernel.BlockRows]float64
	for k, distribution := range g.Distributions {
		for row := range missing.All {
			logPeaks[row.Index] = FillRow(missing, distribution, row).LogPeak
		}
		g.forms().At(k).Evaluate(out.SliceColumns(k, k+1), missing.Filled, &space.Scratch)
		if !g.isDistance {
			floats.Sub(out.Column(k), logPeaks[:out.Rows])
		}
	}
}

// accumulateExpected adds the expected sufficient statistics under each component: the moments of the rows filled with
// conditional means, plus the conditional covariances (Ghahramani and Jordan, 1994), which take covarianceWeights.
func (g *Components) accumulateExpected(sums []float64, weights, covarianceWeights kernel.Panel, missing *family.MissingCells, space *family.Workspace) {
	const negligibleFraction = 1e-14 // a row with less of the weight cannot change the sums, so it is not conditioned on
	for k, distribution := range g.Distributions {
		componentSums, column := sums[k*g.moments.Size():], weights.Column(k)
		negligibleWeight := negligibleFraction * min(1, g.moments.TotalWeight(componentSums)+kernel.Dot(column, kernel.Ones))
		for row := range missing.All {
			weight := covarianceWeights.Column(k)[row.Index]
			if max(weight, column[row.Index]) > negligibleWeight {
				g.addCovariance(componentSums, weight, FillRow(missing, distribution, row))
				continue
			}
			for _, j := range row.Missing {
				missing.Filled.Values[j*missing.Filled.Stride+row.Index] = distribution.Mean[j]
			}
		}
		g.moments.Accumulate(componentSums, missing.Filled, column, distribution.Mean, &space.Scratch)
	}
}

func (g *Components) addCovariance(sums []float64, weight float64, c *linalg.Conditional) {
	for a, i := range c.Unknown {
		switch {
		case g.moments.Diagonal:
			g.moments.SecondMomentRow(sums, 0)[i] += weight * c.Variance(a)
		case c.Joint.Diagonal:
			g.moments.SecondMomentRow(sums, i)[i] += weight * c.Variance(a)
		default:
			row := g.moments.SecondMomentRow(sums, i)
			for b, covariance := range c.Covariance(a) {
				row[c.Unknown[b]] += weight * covariance
			}
		}
	}
}

// AddImputedMoments implements family.Components.
func (g *Components) AddImputedMoments(moments *family.ImputedMoments, x, weights kernel.Panel, space *family.Workspace) {
	AddImputedMoments(g.Distributions, moments, x, weights, space, nil)
}

// AddImputedMoments is family.Density's method for distributions. Unless varianceFactor is nil, its result multiplies
// each conditional variance.
func AddImputedMoments(distributions []Distribution, moments *family.ImputedMoments, x, weights kernel.Panel, space *family.Workspace,
	varianceFactor func(k int, row *family.IncompleteRow, means []float64) float64,
) {
	missing := space.FindMissing(x)
	for k := 0; k < len(distributions) && missing != nil; k++ {
		for row := range missing.All {
			weight := weights.Values[k*weights.Stride+row.Index]
			if !(weight > 0) {
				continue
			}
			missing.Conditional.Set(distributions[k].Covariance, row.Missing)
			moments.Corrections[row.Index] += weight * (missing.Conditional.LogPeak - float64(len(row.Missing))/2)
			if row.Missing[0] >= moments.ColumnCount() {
				continue
			}
			conditional, means := ConditionRow(missing, distributions[k], row)
			factor := 1.0
			if varianceFactor != nil {
				factor = varianceFactor(k, row, means)
			}
			for a, j := range row.Missing {
				moments.Add(row.Index, j, weight, means[a], factor*conditional.Variance(a))
			}
		}
	}
}
