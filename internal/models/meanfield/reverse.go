package meanfield

import (
	"cmp"
	"context"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// minimizeReverseKL maximizes the ELBO from the starts that score best under a coarse quadrature rule, and returns the best result.
func (t *trainer) minimizeReverseKL(ctx context.Context, onProgress func(models.Progress)) (q gaussian.Distribution, report *models.Report, err error) {
	optimizer, starts := em.NewOptimizer(t.Options.Options, onProgress), t.generateStarts()
	problem, err := newELBOProblem(ctx, t.Target, t.Fixed)
	if err == nil && len(starts) > 1 {
		starts, err = t.screenStarts(ctx, problem, starts)
	}
	if err == nil && len(t.Target.Weights) > 1 {
		problem.rule, err = newQuadratureRule(ctx, t.momentMatched.Dim, t.Samples, t.Seed)
	}
	if err != nil {
		return q, nil, err
	}
	runs, err := t.optimizeStarts(ctx, optimizer, problem, starts)
	if err != nil {
		return q, nil, err
	}
	best := runs[0]
	report = &models.Report{
		Objective: models.ELBO, Trace: best.Trace, Iterations: len(best.Trace) - 1, Stop: best.Stop, KL: new(max(0, -best.Objective)),
	}
	if len(problem.rule) > 1 {
		values, _, err := problem.rule.integrateLogDensity(ctx, t.Target, best.Parameters, false)
		if err != nil {
			return q, nil, err
		}
		_, report.StandardError = computeMeanAndStandardError(values)
	}
	return best.Parameters, report, nil
}

// generateStarts returns the initial values of q: the mean-field optimum of each component in order of its KL bound,
// the moment-matched Gaussian, and the moments of random mixtures of the components.
func (t *trainer) generateStarts() []gaussian.Distribution {
	components := t.Target.Gaussians.Distributions
	switch {
	case t.init != nil:
		return []gaussian.Distribution{*t.init}
	case len(components) == 1:
		return []gaussian.Distribution{t.momentMatched}
	}
	// KL(q ‖ p) ≤ KL(q ‖ Nₖ) − log πₖ, where q is the mean-field optimum for component k.
	order, klBounds := numeric.Range(len(components)), make([]float64, len(components))
	for k, component := range components {
		klBounds[k] = computeMeanFieldOptimum(component).KL(component) - math.Log(t.Target.Weights[k])
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(klBounds[a], klBounds[b]) })
	const extraStarts, maxDefaultStarts = 10, 40 // extra starts search between the modes; the cap bounds the cost
	startCount := cmp.Or(t.Restarts, min(len(components)+extraStarts, maxDefaultStarts))
	var starts []gaussian.Distribution
	for _, k := range order[:min(len(order), max(1, startCount*3/4))] {
		starts = append(starts, computeMeanFieldOptimum(components[k]))
	}
	starts = append(starts, t.momentMatched)
	random, sampler := numeric.NewRandom(t.Seed, replicateCount), numeric.NewCategoricalSampler(t.Target.Weights)
	for len(starts) < startCount {
		weights := make([]float64, len(components))
		for range 2 + random.IntN(3) {
			weights[sampler.Sample(random)] += random.ExpFloat64()
		}
		start := newDiagonalGaussian(family.MixtureMoments(t.Target.Gaussians, numeric.Normalize(weights)))
		if start.Covariance == nil {
			start = t.momentMatched
		}
		starts = append(starts, start)
	}
	return starts[:startCount]
}

// computeMeanFieldOptimum returns the factorized q that minimizes KL(q ‖ g), whose variances are 1/Λⱼⱼ.
// It returns the marginals of g if those variances overflow or underflow.
func computeMeanFieldOptimum(g gaussian.Distribution) gaussian.Distribution {
	if g.Diagonal {
		return g
	}
	variance := make([]float64, g.Dim)
	for i, w := range g.InverseCholesky {
		variance[i%g.Dim] += w * w
	}
	for j, precision := range variance {
		variance[j] = 1 / precision
	}
	q := newDiagonalGaussian(g.Mean, variance)
	if q.Covariance != nil {
		return q
	}
	return computeMarginals(g)
}

// screenStarts optimizes from all starts with a coarse quadrature rule, and returns those that reach the best distinct optima.
func (t *trainer) screenStarts(ctx context.Context, problem elboProblem, starts []gaussian.Distribution) (best []gaussian.Distribution, err error) {
	const (
		maxStarts       = 3    // bounds the cost of the runs with the full rule
		duplicateKL     = 0.01 // results with a smaller KL between them are the same optimum
		margin          = 0.25 // bounds the coarse rule's error in the ELBO
		coarseTolerance = 1e-5 // suffices to rank the optima
	)
	if problem.rule, err = newQuadratureRule(ctx, t.momentMatched.Dim, min(t.Samples, screeningSamples), t.Seed); err != nil {
		return nil, err
	}
	coarseOptions := t.Options.Options
	coarseOptions.Tolerance, coarseOptions.TimeLimit = max(coarseOptions.Tolerance, coarseTolerance), coarseOptions.TimeLimit/2
	runs, err := t.optimizeStarts(ctx, em.NewOptimizer(coarseOptions, func(models.Progress) {}), problem, starts)
	var kept []restart
	for _, run := range runs {
		isDuplicate := func(other restart) bool { return run.Parameters.KL(other.Parameters) < duplicateKL }
		if len(kept) < maxStarts && run.Objective >= runs[0].Objective-margin && !slices.ContainsFunc(kept, isDuplicate) {
			kept, best = append(kept, run), append(best, run.start)
		}
	}
	return best, err
}

// restart is an optimization run with its initial value.
type restart struct {
	*em.Run[gaussian.Distribution]
	start gaussian.Distribution
}

// optimizeStarts returns the successful runs from starts, by decreasing ELBO. It returns an error if every run fails.
func (t *trainer) optimizeStarts(ctx context.Context, optimizer *em.Optimizer, problem elboProblem, starts []gaussian.Distribution) (runs []restart, err error) {
	for _, start := range starts {
		run, err := em.Optimize(ctx, optimizer, problem, start)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			continue
		}
		runs = append(runs, restart{run, start})
		if run.Stop == models.TimeLimitReached {
			break
		}
	}
	switch {
	case runs == nil && t.init != nil:
		return nil, apierror.InvalidField("init", "the ELBO at \"init\" is not finite: move its mean closer to the distribution, or reduce its variance")
	case runs == nil:
		return nil, apierror.InField("distribution", errOutOfRange)
	}
	lastStop := runs[len(runs)-1].Stop
	slices.SortStableFunc(runs, func(a, b restart) int { return cmp.Compare(b.Objective, a.Objective) })
	if lastStop == models.TimeLimitReached {
		runs[0].Stop = lastStop
	}
	return runs, nil
}
