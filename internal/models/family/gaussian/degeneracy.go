package gaussian

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// The thresholds of DegeneracyPenalties.
const (
	// maxCollapsedVariance is the variance, relative to the floor, below which a direction has collapsed. It is not 0,
	// because a collapsed component also takes some nearby rows. maxZeroVariance allows only for rounding error.
	maxCollapsedVariance, maxZeroVariance = 0.3, 1e-6
	// A component with under smallComponentFactor times minSupportRows has collapsed if the average component's
	// variance, averaged over directions, is more than maxVarianceRatio times its own.
	smallComponentFactor, maxVarianceRatio = 10, 300
	// minVarianceToFloorRatio separates continuous columns from binary ones, whose floor is a quarter of their variance.
	minVarianceToFloorRatio = 20
)

// DegeneracyPenalties implements family.DegeneracyDetector. A Gaussian has collapsed if it has few rows, or rows that
// are identical in some direction. Its penalty, Nₖ/2 times the log variance ratio, is the log-likelihood that its rows
// would lose at the components' average variance. A collapsed component among other rows therefore gains nothing, while
// one on a distant outlier or on a constant operating state still improves the objective.
//
// A component with at least minSupportRows describes values that will recur, so its log ratio is at most that of the
// geometric mean of the determinants, Σⱼ wⱼ log |Σⱼ| − log |Σₖ|. One wide component then cannot dominate the reference,
// and a column that is constant in most rows costs little.
func (e *Estimator) DegeneracyPenalties(components family.Components, stats family.SufficientStats) []float64 {
	if e.Prior != nil { // the prior bounds every covariance from below
		return nil
	}
	statistics := stats.Values
	distributions, layout := components.(*Components).Distributions, e.Layout()
	weights, minWeight := stats.Weights(), minSupportRows(e.CovarianceType, layout.Dim)*cmp.Or(e.MeanRowWeight, 1)
	if floats.Min(weights) >= smallComponentFactor*minWeight && !slices.ContainsFunc(distributions, func(g Distribution) bool { return g.Floored != nil }) {
		return nil
	}
	pooled := make([]float64, len(layout.At(statistics, 0).Covariance()))
	meanLogDeterminant := 0.0
	for k, fraction := range numeric.Normalize(weights) {
		meanLogDeterminant += fraction * distributions[k].LogDeterminant
		floats.AddScaled(pooled, fraction, layout.flattenCovariance(distributions[k].Covariance))
	}
	averageCovariance := e.Constrain(pooled)
	referenceCovariance, varianceThreshold := averageCovariance, maxCollapsedVariance
	isCollapsed := func(f linalg.FlooredDirection) bool {
		return f.Variance < varianceThreshold && isNegligibleFloor(e.Scale, f.Direction)
	}
	if !slices.ContainsFunc(distributions, func(g Distribution) bool { return !slices.ContainsFunc(g.Floored, isCollapsed) }) {
		// Every component is at the floor, as with tight, well-separated clusters. Only a zero variance then counts.
		referenceCovariance, varianceThreshold = e.Constrain(layout.At(layout.Pool(statistics), 0).Covariance()), maxZeroVariance
	}
	if averageCovariance == nil || referenceCovariance == nil {
		return nil
	}
	penalties := make([]float64, len(distributions))
	for k, distribution := range distributions {
		logRatio := 0.0
		for _, floored := range distribution.Floored {
			if isCollapsed(floored) {
				logRatio += math.Log(referenceCovariance.VarianceAlong(floored.Direction, e.Scale.Floors))
			}
		}
		// Repeated values together with a few other rows give a near-singular covariance that is above the floor.
		if weights[k] < minWeight || (weights[k] < smallComponentFactor*minWeight && distribution.TraceRatio(averageCovariance) > maxVarianceRatio*float64(layout.Dim)) {
			logRatio = max(logRatio, averageCovariance.LogDeterminant-distribution.LogDeterminant)
		}
		if weights[k] >= minWeight {
			logRatio = min(logRatio, meanLogDeterminant-distribution.LogDeterminant)
		}
		if logRatio > math.Ln2 {
			penalties[k] = weights[k] * logRatio / 2
		}
	}
	return penalties
}

// isNegligibleFloor reports whether the floor in direction is far below the data's variance, unlike that of a binary column.
func isNegligibleFloor(scale *family.RobustScale, direction []float64) bool {
	variance := 0.0
	for j, v := range direction {
		variance += v * v * scale.Scales[j] * scale.Scales[j] / scale.Floors[j]
	}
	return variance > minVarianceToFloorRatio
}

// minSupportRows returns the number of rows below which a component's covariance is likely to be near-singular by
// sampling error alone. It grows with dim for a full matrix.
func minSupportRows(covarianceType family.CovarianceType, dim int) float64 {
	switch covarianceType {
	case family.Tied:
		return 0
	case family.Full:
		return 3 + 1.5*float64(dim)
	}
	return 4.5
}
