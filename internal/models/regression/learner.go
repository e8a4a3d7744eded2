package regression

import (
	"context"
	"math"

	"latentd/internal/models"
	"latentd/internal/models/em"
)

// learner estimates the precision hyperparameters α and β by maximizing a bound.
type learner interface {
	objective() models.Objective
	// generateStarts returns the initial precisions, in order of preference.
	generateStarts(ctx context.Context) ([]precisions, error)
	// selectionScore ranks the results of restarts; higher is better.
	selectionScore(p *posterior) float64
	// evaluateBound returns the posterior for hyperparameters, with its bound set.
	evaluateBound(ctx context.Context, hyperparameters precisions) (*posterior, error)
	// improveBound performs one iteration from p. The bound does not decrease, except by rounding.
	improveBound(ctx context.Context, p *posterior) (*posterior, error)
}

// emProblem adapts a learner to the EM driver. An update needs the full posterior, so current replaces the statistics vector.
type emProblem struct {
	learner
	totalWeight float64
	current     *posterior
}

func (c *emProblem) Objective() models.Objective               { return c.objective() }
func (c *emProblem) TotalWeight() float64                      { return c.totalWeight }
func (c *emProblem) InverseStandardErrors([]float64) []float64 { return nil }

func (c *emProblem) EStep(_ context.Context, p *posterior) (em.Iterate[*posterior], error) {
	if c.current == nil || p.bound >= c.current.bound {
		c.current = p
	}
	return em.Iterate[*posterior]{Parameters: p, Objective: p.bound}, nil
}

func (c *emProblem) MStep(ctx context.Context, _ []float64) (*posterior, error) {
	return c.improveBound(ctx, c.current)
}

// smallBasisSize is the largest term count at which repeated optimization runs are cheap.
const smallBasisSize = 256

// optimizeWithRestarts returns the best run from the starts of l. Unless optimizer.Restarts is set, it stops once the
// best run has more than smallBasisSize/2 active terms.
func optimizeWithRestarts(ctx context.Context, optimizer *em.Optimizer, l learner, totalWeight float64) (best *em.Run[*posterior], err error) {
	starts, err := l.generateStarts(ctx)
	if err != nil {
		return nil, err
	}
	for i, hyperparameters := range starts {
		if best != nil && ((optimizer.Restarts > 0 && i >= optimizer.Restarts) || best.Stop == models.TimeLimitReached ||
			(optimizer.Restarts == 0 && len(best.Parameters.terms) > smallBasisSize/2)) {
			break
		}
		start, err := l.evaluateBound(ctx, hyperparameters)
		if err != nil {
			return nil, err
		}
		if math.IsInf(start.bound, -1) && i+1 < len(starts) {
			continue
		}
		next, err := em.Optimize(ctx, optimizer, &emProblem{learner: l, totalWeight: totalWeight}, start)
		if err != nil {
			return nil, err
		}
		if best == nil || l.selectionScore(next.Parameters) > l.selectionScore(best.Parameters)+optimizer.Tolerance*totalWeight {
			best = next
		}
	}
	return best, nil
}

// updateRule selects the re-estimation formula for the precisions.
type updateRule bool

const (
	// emUpdate is the EM and coordinate ascent update α = 1/E w², which never decreases the bound.
	emUpdate updateRule = false
	// macKayUpdate is α = γ/μ² (Bishop, equation 7.87). It has the same fixed points and converges faster, but may overshoot.
	macKayUpdate updateRule = true
)

// estimateWeightPrecision returns the new precision shared by the weights with indices in [from, to).
func (u updateRule) estimateWeightPrecision(prior gammaPrior, p *posterior, from, to int) float64 {
	var count, sumOfSquares float64
	for j := from; j < to; j++ {
		sumOfSquares += p.mean[j] * p.mean[j]
		if u == macKayUpdate {
			count += p.gamma(j)
		} else {
			count, sumOfSquares = count+1, sumOfSquares+p.variance[j]
		}
	}
	return prior.estimatePrecision(count, sumOfSquares)
}

func (u updateRule) estimateNoisePrecision(prior gammaPrior, s *normalEquations, p *posterior) float64 {
	if u == macKayUpdate {
		return min(prior.estimatePrecision(max(0, s.degreesOfFreedom()-p.effectiveParameters), p.residualSquares), s.maxBeta)
	}
	return min(prior.estimatePrecision(s.degreesOfFreedom(), p.residualSquares+p.effectiveParameters/p.beta), s.maxBeta)
}

// reestimatePrecisions applies MacKay's update if accelerate is true and the bound does not decrease, and otherwise the EM update.
func reestimatePrecisions(ctx context.Context, l learner, p *posterior, accelerate bool, update func(updateRule) precisions) (*posterior, error) {
	if accelerate {
		if candidate, err := l.evaluateBound(ctx, update(macKayUpdate)); err != nil || candidate.bound >= p.bound {
			return candidate, err
		}
	}
	return l.evaluateBound(ctx, update(emUpdate))
}

// learnPrecisions optimizes the precisions with l. With few rows per term, ARD prunes relevant terms that are correlated
// with others, so under the default prior it is compared with one shared precision. isShared reports that the latter won.
func (f *fitState) learnPrecisions(ctx context.Context, optimizer *em.Optimizer, l learner, s *normalEquations) (best *em.Run[*posterior], isShared bool, err error) {
	best, err = optimizeWithRestarts(ctx, optimizer, l, s.totalWeight)
	if err != nil || best.Stop != models.Converged || !f.allowsSharedPrecision(s) {
		return best, false, err
	}
	sharedLearner := evidenceLearner{normalEquations: s, accelerate: true}
	sharedRun, err := optimizeWithRestarts(ctx, optimizer.NewSubOptimizer(), sharedLearner, s.totalWeight)
	if err != nil {
		return nil, false, err
	}
	// The bounds are compared without the vague priors' constants. Each fitted precision is charged an optimism that
	// grows as the residual degrees of freedom decrease. The margin, in nats, makes selection by noise unlikely.
	const optimism, margin = 0.25, 2
	activeCount := float64(len(best.Parameters.terms))
	ardScore := l.selectionScore(best.Parameters) - ardLearner{normalEquations: s, prior: f.prior, candidateCount: s.targetIndex()}.boundConstant() - optimism*activeCount*s.totalWeight/max(1, s.totalWeight-activeCount)
	if sharedRun.Objective < ardScore+margin {
		return best, false, nil
	}
	best, err = optimizeWithRestarts(ctx, optimizer, warmStartLearner{sharedLearner, sharedRun.Parameters.precisions}, s.totalWeight)
	return best, true, err
}

func (f *fitState) allowsSharedPrecision(s *normalEquations) bool {
	const maxRowsPerTerm = 8 // with more rows, ARD estimates each precision reliably
	termCount := float64(len(s.varyingTerms))
	return f.Method == methodVariational && f.Basis == basisLinear && f.prior == vaguePrior && f.Accelerate &&
		s.totalWeight < maxRowsPerTerm*termCount && termCount <= max(smallBasisSize, s.totalWeight)
}
