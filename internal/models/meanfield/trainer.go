// Package meanfield approximates a Gaussian or a Gaussian mixture p by a factorized Gaussian q (Bishop, section 10.1.2).
// Reverse KL, KL(q ‖ p), is the objective of variational inference: it is mode-seeking and underestimates the variance.
// Forward KL, KL(p ‖ q), is mass-covering and matches the moments of p.
package meanfield

import (
	"cmp"
	"context"
	"math"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/linalg"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/info"
	"latentd/internal/models/mixture"
)

// Kind is the name of the fit. The fitted model has the kind "gaussian".
const Kind = "mean-field"

// Options holds the options of a "mean-field" fit.
type Options struct {
	em.Options
	// Target is the distribution to approximate. All its component weights are positive.
	Target *mixture.GMM
	// Columns names the columns of Target, or is nil.
	Columns []string
	// Direction selects the divergence to minimize: KL(q ‖ p) if "reverse", and KL(p ‖ q) if "forward".
	Direction string `option:"direction" choices:"reverse forward"`
	// Samples is the number of integration nodes, or 0 for the default.
	Samples int `option:"samples" min:"1024"`
	// Fixed names the parameters that keep their initial values.
	Fixed map[string]bool `option:"fixed" choices:"mean variance"`
}

// DefaultOptions returns the defaults for approximating target.
func DefaultOptions(target *mixture.GMM, columns []string) Options {
	return Options{Options: em.DefaultOptions(), Target: target, Columns: columns, Direction: "reverse"}
}

func (o Options) maxSamples() int { return maxRuleElements / o.Target.Gaussians.Dim() }

// Validate checks the options against each other and against the target.
func (o Options) Validate(hasInit bool) (err error) {
	if o.Samples > o.maxSamples() {
		err = apierror.InvalidField("samples", `"samples" must be from %d to %d, not %d`, minSamples, o.maxSamples(), o.Samples)
	} else if hasInit && o.Direction == "forward" {
		err = apierror.InvalidField("init", `"init" does not apply to the forward direction, which has a closed form`)
	}
	return cmp.Or(o.Options.Validate(hasInit), err)
}

type trainer struct {
	Options
	init *gaussian.Distribution
	// momentMatched has the target's marginal means and variances.
	momentMatched gaussian.Distribution
}

// NewTrainer returns a trainer that approximates options.Target. init is nil, or diagonal over the target's columns.
func NewTrainer(options Options, init *gaussian.Distribution) (models.Trainer, error) {
	t := &trainer{Options: options, init: init, momentMatched: newDiagonalGaussian(options.Target.Moments(0))}
	t.Samples = cmp.Or(t.Samples, min(info.DefaultSamples, options.maxSamples()))
	err := options.Validate(init != nil)
	if err == nil && t.momentMatched.Covariance == nil {
		err = apierror.InField("distribution", errOutOfRange)
	}
	return t, err
}

var errOutOfRange = apierror.InvalidValue("the distribution's variances overflow or underflow float64: rescale it")

// newDiagonalGaussian returns N(mean, diag variance). Its Covariance is nil unless every variance is positive and finite.
func newDiagonalGaussian(mean, variance []float64) gaussian.Distribution {
	return gaussian.Distribution{Mean: mean, Covariance: linalg.NewCovariance(variance, len(variance), true)}
}

// computeMarginals returns the product of the marginals of g.
func computeMarginals(g gaussian.Distribution) gaussian.Distribution {
	variance := make([]float64, g.Dim)
	for j := range variance {
		variance[j] = g.Variance(j)
	}
	return newDiagonalGaussian(g.Mean, variance)
}

// Input names the columns of the result.
func (t *trainer) Input() dataset.InputSpec {
	return dataset.InputSpec{Type: dataset.NoData, Columns: t.Columns}
}

func (t *trainer) Check(*dataset.Data) error { return nil }

// EstimateMemory counts two copies of the quadrature nodes (columns and blocks), and eight of the target's covariances.
func (t *trainer) EstimateMemory(*dataset.Data) (workingSize, parameterSize float64) {
	dim, components := t.momentMatched.Dim, t.Target.Gaussians.Distributions
	workingSize = float64(8 * len(components) * len(components[0].Values))
	if len(components) > 1 {
		workingSize += float64(2 * t.Samples * (dim + 1))
	}
	return workingSize, float64(2 * dim)
}

func (t *trainer) Fit(ctx context.Context, _ *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	fit := t.minimizeReverseKL
	if t.Direction == "forward" {
		fit = t.minimizeForwardKL
	}
	q, report, err := fit(ctx, onProgress)
	if err != nil {
		return nil, nil, err
	}
	return mixture.Single{Components: gaussian.NewComponents([]gaussian.Distribution{q}, nil)}, report, nil
}

// minimizeForwardKL minimizes KL(p ‖ q) = Σₖ πₖ (Eₖ log p − Eₖ log q) by moment matching. The reported objective is E log q.
func (t *trainer) minimizeForwardKL(ctx context.Context, onProgress func(models.Progress)) (gaussian.Distribution, *models.Report, error) {
	q, components := t.momentMatched, t.Target.Gaussians.Distributions
	report := &models.Report{Objective: models.LogLikelihood, Trace: []float64{-q.Entropy()}, Stop: models.Converged}
	onProgress(models.Progress{Objective: report.Objective, Value: report.Trace[0]})
	if len(components) == 1 {
		report.KL = new(components[0].KL(q))
		return q, report, nil
	}
	// The cost is quadratic in the component count, so the samples per component decrease above this count.
	const maxFullSampleComponents = 16
	rule, err := newQuadratureRule(ctx, q.Dim, max(min(t.Samples, screeningSamples), t.Samples*maxFullSampleComponents/max(len(components), maxFullSampleComponents)), t.Seed)
	if err != nil {
		return q, nil, err
	}
	negentropy := make([]float64, len(rule))
	for k, component := range components {
		expectations, _, err := rule.integrateLogDensity(ctx, t.Target, component, false)
		if err != nil {
			return q, nil, err
		}
		for group, value := range expectations {
			negentropy[group] += t.Target.Weights[k] * value
		}
	}
	mean, standardError := computeMeanAndStandardError(negentropy)
	report.KL, report.StandardError = new(max(0, mean+q.Entropy())), standardError
	if !(*report.KL < math.Inf(1)) {
		return q, nil, apierror.InField("distribution", errOutOfRange)
	}
	return q, report, nil
}
