package gaussian

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"latentd/internal/apierror"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Prior is the conjugate prior of Gaussians: μ ~ N(m, Σ/β), and Σ ~ inverse Wishart(ν, Ψ). With diagonal covariances
// each variance is inverse gamma(ν/2, ψⱼ/2); a spherical variance is inverse gamma(dν/2, dψ/2).
type Prior struct {
	CovarianceType   family.CovarianceType
	Mean             []float64          // m
	MeanPrecision    float64            // β
	DegreesOfFreedom float64            // ν
	Scale            *linalg.Covariance // Ψ
}

// PriorOptions is the Gaussian part of the option "prior". A zero or nil field is derived from the data.
// The strengths are measured in rows; outside their bounds, the log density overflows or dominates the data.
type PriorOptions struct {
	Mean             []float64        `option:"mean"`
	MeanPrecision    float64          `option:"mean_precision" min:"1e-100" max:"1e15"`
	DegreesOfFreedom float64          `option:"degrees_of_freedom" min:"1e-100" max:"1e15"`
	Covariance       CovarianceOption `option:"covariance"`
}

// CovarianceOption is a covariance given as a matrix, as one variance for each column, or as one for all columns.
type CovarianceOption struct {
	Matrix    [][]float64
	Variances []float64
}

// Check returns an error if the prior is improper or does not have dimension dim. Its location is relative to the prior.
func (o PriorOptions) Check(covarianceType family.CovarianceType, dim int) error {
	if o.Mean != nil && len(o.Mean) != dim {
		return apierror.InvalidField("mean", "the prior's \"mean\" has %d values for %d columns", len(o.Mean), dim)
	}
	if floats.Norm(o.Mean, math.Inf(1)) > family.MaxMagnitude {
		return apierror.InvalidField("mean", "the prior's \"mean\" is too large to fit, as the limit is %v: rescale it with the data", family.MaxMagnitude)
	}
	if !covarianceType.IsDiagonal() && o.DegreesOfFreedom != 0 && o.DegreesOfFreedom <= float64(dim-1) {
		return apierror.InvalidField("degrees_of_freedom",
			"\"degrees_of_freedom\" must be above %d, the number of columns minus one, or the prior is improper", dim-1)
	}
	_, err := o.readScale(dim)
	return apierror.InField("covariance", err)
}

// readScale returns the given Ψ, or nil if there is none. A single variance applies to every column.
func (o PriorOptions) readScale(dim int) (*linalg.Covariance, error) {
	switch {
	case o.Covariance.Matrix != nil:
		return ReadMatrix(o.Covariance.Matrix, dim)
	case len(o.Covariance.Variances) == 1:
		return ReadVariances(slices.Repeat(o.Covariance.Variances, dim), dim)
	case o.Covariance.Variances != nil:
		return ReadVariances(o.Covariance.Variances, dim)
	}
	return nil, nil
}

// Resolve returns the prior for about count Gaussians from options that passed Check. The defaults are weakly
// informative: the mean is the data's median, and a component is expected to occupy 1/count of the data's volume, with
// the data's correlations. overall holds the statistics of all rows, in the layout of covarianceType.
func (o PriorOptions) Resolve(covarianceType family.CovarianceType, robustScale *family.RobustScale, overall Stats, count int) *Prior {
	dim := len(robustScale.Scales)
	const defaultMeanPrecision = 0.01  // the prior mean has the weight of a hundredth of a row
	defaultDegrees := float64(dim + 2) // the smallest integer for which E Σ exists
	if covarianceType.IsDiagonal() {
		defaultDegrees = 3 // the same, for each column separately
	}
	prior := &Prior{covarianceType, o.Mean, cmp.Or(o.MeanPrecision, defaultMeanPrecision), cmp.Or(o.DegreesOfFreedom, defaultDegrees), nil}
	if prior.Mean == nil {
		prior.Mean = robustScale.Centers
	}
	scale, _ := o.readScale(dim)
	if scale == nil {
		scale = newDefaultScale(robustScale.Scales, overall, math.Pow(float64(count), -2/float64(dim)))
	}
	unfloored := &Estimator{CovarianceType: covarianceType, Scale: &family.RobustScale{Scales: robustScale.Scales}}
	prior.Scale = unfloored.Constrain(slices.Clone(unfloored.Layout().flattenCovariance(scale)))
	return prior
}

// RescaleToComponents returns a copy of e whose scales and default prior are derived from the pooled within-component
// covariance of statistics (empirical Bayes), because a prior from the overall covariance dominates tight,
// well-separated clusters. It returns nil if e's prior inflates their covariances only slightly.
func (o PriorOptions) RescaleToComponents(e *Estimator, statistics []float64) *Estimator {
	const (
		minWeight        = 5     // a smaller component has no reliable covariance
		maxInflation     = 0.02  // a prior that inflates the covariances by less is kept
		minMeanPrecision = 1e-30 // keeps β positive
		maxScaleRatio    = 1000  // bounds how far a scale can shrink below the robust scale
	)
	var groups []Stats
	for k, weight := range e.Layout().wrapStats(statistics).Weights() {
		if weight >= minWeight || e.CovarianceType == family.Tied { // outliers count only if the covariance is shared
			groups = append(groups, e.Layout().At(statistics, k))
		}
	}
	within, count := poolWithinCovariance(e.Layout(), groups), float64(len(groups))
	if within.Weight() < minWeight*max(1, count) {
		return nil
	}
	rescaled, prior, robustScale := *e, *e.Prior, *e.Scale
	rescaled.Prior, rescaled.Scale, robustScale.Scales = &prior, &robustScale, slices.Clone(robustScale.Scales)
	for j, scale := range robustScale.Scales {
		robustScale.Scales[j] = min(max(math.Sqrt(within.Variance(j)), scale/maxScaleRatio), scale)
	}
	withinCovariance := newDefaultScale(robustScale.Scales, within, 1)
	if withinCovariance != nil {
		withinCovariance = e.Constrain(slices.Clone(withinCovariance.Values))
	}
	if withinCovariance == nil {
		return nil
	}
	for j := range robustScale.Scales {
		robustScale.Scales[j] = math.Sqrt(withinCovariance.Variance(j))
	}
	distances := 0.0
	for _, group := range groups {
		distances += min(withinCovariance.SquaredMahalanobis(group.Mean(), prior.Mean), 1/minMeanPrecision)
	}
	if o.Covariance.Matrix == nil && o.Covariance.Variances == nil {
		prior.Scale = withinCovariance
	}
	if o.MeanPrecision == 0 {
		prior.MeanPrecision = min(prior.MeanPrecision, count*float64(within.Dim)/distances)
	}
	if e.CovarianceType == family.Tied {
		count = 1
	}
	// computeInflation returns a prior's relative increase of the within-component scatter, summed over directions.
	computeInflation := func(p *Prior) float64 {
		return (count*withinCovariance.TraceRatio(p.Scale) + p.MeanPrecision*distances) / within.Weight()
	}
	if computeInflation(e.Prior) > maxInflation+2*computeInflation(&prior) {
		return &rescaled
	}
	return nil
}

// poolWithinCovariance returns the total weight of groups and the weighted mean of their covariances.
func poolWithinCovariance(layout Layout, groups []Stats) Stats {
	within := layout.At(make([]float64, layout.Size()), 0)
	for _, group := range groups {
		within.SetWeight(within.Weight() + group.Weight())
	}
	for _, group := range groups {
		floats.AddScaled(within.Covariance(), group.Weight()/within.Weight(), group.Covariance())
	}
	return within
}

// newDefaultScale returns fraction·D·R·D, where D = diag(scales) and R is the correlation matrix of overall, shrunk
// towards the identity with the weight of d+1 rows.
func newDefaultScale(scales []float64, overall Stats, fraction float64) *linalg.Covariance {
	dim, values := len(scales), make([]float64, len(overall.Covariance()))
	const maxCorrelationFactor = 1 - 1e-6 // keeps the matrix positive definite for collinear columns
	correlationFactor := min(overall.Weight()/(overall.Weight()+float64(dim+1)), maxCorrelationFactor)
	for i, scale := range scales {
		values[i*linalg.DiagonalStride(dim, overall.Diagonal)] = fraction * scale * scale
		for j := 0; j < i && !overall.Diagonal; j++ {
			sdProduct := math.Sqrt(overall.Variance(i)) * math.Sqrt(overall.Variance(j))
			if sdProduct > 0 {
				values[i*dim+j] = fraction * scale * scales[j] * (correlationFactor * overall.Covariance()[i*dim+j] / sdProduct)
				values[j*dim+i] = values[i*dim+j]
			}
		}
	}
	return linalg.NewCovariance(values, dim, overall.Diagonal)
}

// getModeOffset returns what the powers of |Σ| in the density add to the denominator ν + N of the posterior mode, for
// count components that share a covariance.
func (p *Prior) getModeOffset(count int) float64 {
	dim := float64(len(p.Mean))
	switch p.CovarianceType {
	case family.Diag:
		return float64(count) + 2
	case family.Spherical:
		return float64(count) + 2/dim
	default:
		return float64(count) + dim + 1
	}
}

// computeLogNormalizer returns the log normalizing constant of an inverse Wishart density, or of its diagonal and
// spherical forms, whose scale matrix has logDeterminant.
func (p *Prior) computeLogNormalizer(degreesOfFreedom, logDeterminant float64) float64 {
	dim := float64(len(p.Mean))
	power := degreesOfFreedom / 2 * (logDeterminant - dim*math.Ln2)
	switch p.CovarianceType {
	case family.Diag:
		return power - dim*numeric.LogGamma(degreesOfFreedom/2)
	case family.Spherical:
		return power + dim*degreesOfFreedom/2*math.Log(dim) - numeric.LogGamma(dim*degreesOfFreedom/2)
	default:
		return power - mathext.MvLgamma(degreesOfFreedom/2, len(p.Mean))
	}
}

// LogDensity returns the log prior density of the means and covariances of distributions.
func (p *Prior) LogDensity(distributions []Distribution) (sum float64) {
	dim := float64(len(p.Mean))
	for k, distribution := range distributions {
		sum -= (dim*(numeric.Log2Pi-math.Log(p.MeanPrecision)) + distribution.LogDeterminant +
			p.MeanPrecision*distribution.SquaredMahalanobis(distribution.Mean, p.Mean)) / 2
		if k == 0 || p.CovarianceType != family.Tied {
			sum += p.computeLogNormalizer(p.DegreesOfFreedom, p.Scale.LogDeterminant) -
				((p.DegreesOfFreedom+p.getModeOffset(0))*distribution.LogDeterminant+distribution.TraceRatio(p.Scale))/2
		}
	}
	return sum
}
