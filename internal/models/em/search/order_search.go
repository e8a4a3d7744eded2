package search

import (
	"cmp"
	"context"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/numeric"
)

// maxRefinementsPerCount bounds how often one component count is optimized to convergence. A partly converged fit can
// outscore the converged fit of its count and then collapse to it again, so replacing one by the other need not progress.
const maxRefinementsPerCount = 2

// orderSearch holds the best fit so far for each component count of one problem.
type orderSearch[P any] struct {
	*searcher[P]
	selectable Selectable[P] // on all rows; with the holdout criterion, the searcher has only the training half
	test       em.Problem[P] // the other half, or nil
	criterion  Criterion
	candidates []*candidate[P] // by increasing component count
	// refinementCounts is the number of converged fits that have been added for each component count.
	refinementCounts map[int]int
}

type candidate[P any] struct {
	trial[P]
	models.Candidate
	// cost is the criterion on the scale of −2 log L. It includes degeneracyCost.
	cost, degeneracyCost float64
	isRefined            bool
}

func newOrderSearch[P any](ctx context.Context, optimizer *em.Optimizer, problem Selectable[P], criterion Criterion) (s *orderSearch[P], err error) {
	s = &orderSearch[P]{selectable: problem, criterion: criterion, refinementCounts: map[int]int{}}
	if criterion == Holdout {
		problem, s.test, err = problem.SplitTrainTest(ctx)
	}
	s.searcher = newSearcher(optimizer, problem)
	return s, err
}

// bestCandidate returns nil if there is no candidate.
func (s *orderSearch[P]) bestCandidate() (best *candidate[P]) {
	for _, c := range s.candidates {
		if best == nil || c.improvesOn(best) {
			best = c
		}
	}
	return best
}

func (c *candidate[P]) unpenalizedCost() float64 { return c.cost - c.degeneracyCost }

// improvesOn reports whether c is preferable to a fit with fewer components. A collapsed fit must also have the lower
// unpenalized cost: the penalty is relative to the mean component variance, so superfluous components reduce it without
// fitting the data any better, and would otherwise be added up to the maximum count.
func (c *candidate[P]) improvesOn(smaller *candidate[P]) bool {
	return c.cost < smaller.cost && (!c.Collapsed || c.unpenalizedCost() < smaller.unpenalizedCost())
}

func (s *orderSearch[P]) findCandidate(componentCount int) (index int, found bool) {
	return slices.BinarySearchFunc(s.candidates, componentCount, func(c *candidate[P], count int) int { return c.componentCount() - count })
}

// addCandidate keeps t unless it is unrefined and no better than the candidate with the same component count.
func (s *orderSearch[P]) addCandidate(ctx context.Context, t trial[P], isRefined bool) error {
	c, err := s.evaluateCriterion(ctx, t)
	if err != nil {
		return err
	}
	c.isRefined = isRefined
	if isRefined {
		s.refinementCounts[t.componentCount()]++
	}
	if i, found := s.findCandidate(t.componentCount()); !found {
		s.candidates = slices.Insert(s.candidates, i, c)
	} else if isRefined || t.exceeds(s.candidates[i].trial, em.SearchTolerance) {
		s.candidates[i] = c
	}
	return nil
}

func (s *orderSearch[P]) evaluateCriterion(ctx context.Context, t trial[P]) (c *candidate[P], err error) {
	c = &candidate[P]{trial: t, degeneracyCost: 2 * t.degeneracyPenalty()}
	iterate, heldOut := t.Iterate, em.Iterate[P]{}
	if s.test != nil {
		if heldOut, err = s.test.EStep(ctx, t.Parameters); err == nil {
			iterate, err = s.selectable.EStep(ctx, t.Parameters)
		}
	}
	if err == nil {
		c.Candidate, err = s.selectable.Describe(ctx, iterate)
	}
	switch s.criterion {
	case BIC:
		c.cost = c.BIC
	case AIC:
		c.cost = c.AIC
	case Holdout:
		c.cost, c.Holdout = -2*heldOut.LogLikelihood, new(heldOut.LogLikelihood)
	}
	c.cost, c.Collapsed = c.cost+c.degeneracyCost, c.degeneracyCost > 0
	if err == nil && !numeric.IsFinite(c.cost+c.BIC) {
		err = apierror.InvalidField("criterion", "the fit gives some rows a probability of 0, so sizes cannot be compared: give the size")
	}
	return c, err
}

// fitCounts runs a full search for each of componentCounts, and returns the first error.
func (s *orderSearch[P]) fitCounts(ctx context.Context, componentCounts []int) (firstErr error) {
	for _, count := range componentCounts {
		if s.candidates != nil && s.optimizer.DeadlineExceeded() {
			break
		}
		t, err := s.findBest(ctx, count)
		if err == nil {
			err = s.addCandidate(ctx, t, true)
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// growGreedily derives each count from the previous one while the criterion improves, from minComponents up to
// maxComponents. It then looks beyond a plateau, and refines the best candidate and its neighbors until the best is
// stable. incumbent is the best fit of another variant of the problem, or nil.
func (s *orderSearch[P]) growGreedily(ctx context.Context, minComponents, maxComponents int, incumbent *candidate[P]) error {
	// Growth stops after maxMisses counts past the best. While it improves, it adds 1/strideDivisor of the components.
	const maxMisses, strideDivisor = 2, 8
	if err := s.fitCounts(ctx, []int{minComponents}); err != nil {
		return err
	}
	// Terminates: each iteration adds a count above the largest so far, up to maxComponents.
	for missCount := 0; missCount < maxMisses && !s.optimizer.DeadlineExceeded(); {
		last, stride := s.candidates[len(s.candidates)-1], 1
		lastCount := last.componentCount()
		if missCount == 0 {
			stride = max(1, lastCount/strideDivisor)
		}
		isDominated := incumbent != nil && last.ParameterCount > 2*incumbent.ParameterCount && s.bestCandidate().cost > incumbent.cost
		if lastCount == maxComponents || isDominated || s.deriveCandidate(ctx, last, min(maxComponents, lastCount+stride)) != nil {
			break
		}
		// If the new count beats a previous count that was a miss, the previous fit was a poor local optimum.
		next := s.candidates[len(s.candidates)-1]
		if missCount > 0 && next.cost < last.cost && s.bestCandidate() != next {
			_ = s.deriveCandidate(ctx, next, lastCount)
		}
		switch cmp.Compare(s.bestCandidate().componentCount(), lastCount) {
		case +1:
			missCount = 0
		case 0:
			missCount = 1
		default:
			missCount++
		}
	}
	s.lookAhead(ctx, maxComponents)
	// Terminates: each iteration either moves best to a smaller count or refines it, and no fit is replaced whose count
	// has been refined maxRefinementsPerCount times.
	for best := s.bestCandidate(); !best.isRefined && !s.optimizer.DeadlineExceeded() && ctx.Err() == nil; best = s.bestCandidate() {
		if err := s.refineWithNeighbors(ctx, best, minComponents, maxComponents); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// refineWithNeighbors refines c and tries the adjacent counts, unless one component fewer, which is cheap, is already better.
func (s *orderSearch[P]) refineWithNeighbors(ctx context.Context, c *candidate[P], minComponents, maxComponents int) error {
	tryCount := func(source *candidate[P], count int) {
		if count >= minComponents && count <= maxComponents && s.refinementCounts[count] < maxRefinementsPerCount {
			_ = s.deriveCandidate(ctx, source, count) // a count that cannot be fitted is not a candidate
		}
	}
	count := c.componentCount()
	tryCount(c, count-1)
	if s.bestCandidate().componentCount() < count {
		return nil
	}
	if err := s.refineCandidate(ctx, c); err != nil {
		return err
	}
	i, _ := s.findCandidate(count)
	refined := s.candidates[i]
	hasImproved := refined.cost < c.cost-s.componentPenalty(c)
	if hasImproved {
		tryCount(refined, count-1)
	}
	if _, found := s.findCandidate(count + 1); hasImproved || !found {
		tryCount(refined, count+1)
	}
	return nil
}

// componentPenalty returns the criterion's approximate penalty for one component of c.
func (s *orderSearch[P]) componentPenalty(c *candidate[P]) float64 {
	return float64(c.ParameterCount) / float64(c.componentCount()) * s.getParameterPenalty()
}

// getParameterPenalty returns the criterion's penalty for one parameter. That of AIC approximates the holdout criterion.
func (s *orderSearch[P]) getParameterPenalty() float64 {
	if s.criterion == BIC {
		return max(2, math.Log(s.full.TotalWeight()))
	}
	return 2
}

// deriveCandidate fits componentCount components by resizing source, or from restarts if that is better. It iterates on
// all rows only until the remaining gain is small compared with the distance to the best candidate.
func (s *orderSearch[P]) deriveCandidate(ctx context.Context, source *candidate[P], componentCount int) error {
	const restartDivisor, distanceDivisor, penaltyDivisor = 3, 4, 20
	budget := s.full.Budget(componentCount)
	subsampler, err := s.newSubsampler(ctx, budget, &source.Parameters)
	if err != nil {
		return err
	}
	t, err := s.resizeTrial(ctx, subsampler, source.trial, componentCount, budget.BurnInIterations)
	if err == nil {
		err = s.advanceTrial(ctx, t, 2*budget.BurnInIterations)
	}
	restartCount := s.restartCount(componentCount) / restartDivisor
	if restartCount > 0 && budget.SampleRows == 0 && componentCount > source.componentCount() {
		restarted, restartErr := s.runSuccessiveHalving(ctx, componentCount, restartCount)
		if restartErr == nil && (err != nil || restarted.exceeds(t, 0)) {
			t, err = restarted, nil
		}
	}
	if err == nil {
		t, err = s.evaluateOn(ctx, t, s.full)
	}
	if err != nil {
		return err
	}
	best := s.bestCandidate()
	penalty := s.componentPenalty(best)
	distance := math.Abs(t.penalizedObjective() - best.penalizedObjective() - float64(componentCount-best.componentCount())*penalty/2)
	if err := t.Advance(ctx, 2*budget.BurnInIterations, max(distance/distanceDivisor, penalty/penaltyDivisor)/s.full.TotalWeight()); err != nil {
		return err
	}
	return s.addCandidate(ctx, t, false)
}

// refineCandidate applies split-merge moves to c and converges.
func (s *orderSearch[P]) refineCandidate(ctx context.Context, c *candidate[P]) error {
	t, err := s.improveAndFinish(ctx, c.trial)
	if err == nil && c.exceeds(t, 0) {
		t, err = s.finishTrial(ctx, c.trial)
	}
	if err != nil {
		return err
	}
	return s.addCandidate(ctx, t, true)
}
