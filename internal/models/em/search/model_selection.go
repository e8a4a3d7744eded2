package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"latentd/internal/models"
	"latentd/internal/models/em"
)

// Selection is the result of model selection.
type Selection[P any] struct {
	*em.Run[P]
	// Variant is the index of the selected problem.
	Variant    int
	Candidates []models.Candidate
	Notes      []string
}

// SelectModel fits each variant of a problem, such as each covariance type, at the component counts of options, and
// returns the fit with the best criterion. maxComponents is the largest count that the data and the limits allow.
func SelectModel[P any](
	ctx context.Context, optimizer *em.Optimizer, options SelectionOptions, maxComponents int, variants ...Selectable[P],
) (selection Selection[P], err error) {
	if len(options.Counts) == 1 && len(variants) == 1 {
		selection.Run, err = FindBestRun(ctx, optimizer, variants[0], options.Counts[0])
		return selection, err
	}
	var best *candidate[P]
	var candidates []*candidate[P]
	var firstErr error
	for i, variant := range variants {
		if best != nil && optimizer.DeadlineExceeded() {
			break
		}
		s, err := newOrderSearch(ctx, optimizer, variant, options.Criterion)
		if err != nil {
			return selection, err
		}
		if options.Counts == nil {
			err = s.growGreedily(ctx, options.LargestCount(), options.MaxComponentCount(maxComponents), best)
		} else {
			err = s.fitCounts(ctx, options.Counts)
		}
		if ctx.Err() != nil {
			return selection, ctx.Err()
		}
		variantBest := s.bestCandidate()
		if variantBest != nil && (best == nil || variantBest.cost < best.cost) {
			best, selection.Variant = variantBest, i
		}
		firstErr, candidates = cmp.Or(firstErr, err), append(candidates, s.candidates...)
	}
	if best == nil {
		return selection, firstErr
	}
	finished, err := newSearcher(optimizer, variants[selection.Variant]).finishTrial(ctx, best.trial)
	if err != nil {
		return selection, err
	}
	final, err := variants[selection.Variant].Describe(ctx, finished.Iterate)
	final.Holdout, final.Collapsed, final.Chosen = best.Holdout, best.Collapsed, true
	best.Candidate, selection.Run, selection.Notes = final, finished.Run, describeSelection(options, best, candidates)
	for _, c := range candidates {
		selection.Candidates = append(selection.Candidates, c.Candidate)
	}
	return selection, err
}

// describeSelection returns notes on why best may not be the best possible model.
func describeSelection[P any](options SelectionOptions, best *candidate[P], candidates []*candidate[P]) (notes []string) {
	if options.Counts == nil && best.componentCount() == MaxAutoComponents {
		notes = append(notes, fmt.Sprintf(`"auto" stops at %d %s, where the criterion was still improving: give a number or a list to try more`,
			MaxAutoComponents, options.Field))
	}
	if options.Counts == nil && best.componentCount() == options.MaxCount {
		notes = append(notes, fmt.Sprintf(`"auto" was limited to %d %s by the memory budget, and a larger model may fit better: `+
			"send fewer rows, or raise LATENTD_MEMORY_BYTES", options.MaxCount, options.Field))
	}
	if slices.ContainsFunc(candidates, func(c *candidate[P]) bool { return c.Collapsed && c.unpenalizedCost() < best.unpenalizedCost() }) {
		notes = append(notes, "a candidate with a better criterion was rejected, because a component had collapsed onto a few rows or repeated values")
	}
	return notes
}
