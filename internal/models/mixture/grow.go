package mixture

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// growBySplitting builds a variational mixture of up to maxCount components by trial splits (Constantinopoulos and
// Likas, 2007). Each round tests a split of every component on its rows, then calls optimize with the accepted splits.
func (p *problem) growBySplitting(
	ctx context.Context, optimizer *em.Optimizer, maxCount int, optimize func(start estimate) (*em.Run[estimate], error),
) (*em.Run[estimate], error) {
	optimizeFrom := func(statistics []float64) (*em.Run[estimate], error) {
		start, err := p.MStep(ctx, statistics)
		if err != nil {
			return nil, err
		}
		return optimize(start)
	}
	statistics, err := p.Initialize(ctx, 1, numeric.NewRandom(optimizer.Seed, 0))
	if err != nil {
		return nil, err
	}
	best, err := optimizeFrom(statistics)
	// Terminates: it repeats only with more components than before, and splitComponents adds none beyond maxCount.
	for round := uint64(1); err == nil && best.Stop != models.TimeLimitReached; round++ {
		statistics, err = p.splitComponents(ctx, optimizer, best.Iterate, maxCount, optimizer.Seed+round)
		if err != nil || len(statistics) == len(best.Statistics) {
			break
		}
		next, err := optimizeFrom(statistics)
		switch {
		case err != nil || next.Objective <= best.Objective:
			return best, err
		case p.ComponentCount(next.Parameters) <= p.ComponentCount(best.Parameters):
			return next, nil
		}
		best = next
	}
	return best, err
}

// splitComponents returns the statistics of current with each accepted split applied, up to maxCount components.
func (p *problem) splitComponents(ctx context.Context, optimizer *em.Optimizer, current iterate, maxCount int, seed uint64) ([]float64, error) {
	rowsByComponent, err := p.sampleAssignments(ctx, current.Parameters, seed)
	if err != nil {
		return nil, err
	}
	statsSize, statistics := p.gaussianEstimator().Layout().Size(), slices.Clone(current.Statistics)
	for k, rowIndices := range rowsByComponent {
		if len(rowIndices) < minRowsPerComponent || len(statistics) == maxCount*statsSize {
			continue
		}
		splitStats, err := p.trySplit(ctx, optimizer, current.Parameters.gaussians()[k], rowIndices)
		if err != nil {
			return nil, err
		}
		if splitStats != nil {
			copy(statistics[k*statsSize:], splitStats[:statsSize])
			statistics = append(statistics, splitStats[statsSize:]...)
		}
	}
	return statistics, nil
}

// trySplit returns the statistics of two components if their ELBO on the rows at rowIndices exceeds that of one, or nil.
// The prior is centered on parent, so the test does not depend on the scale of the cluster.
func (p *problem) trySplit(ctx context.Context, optimizer *em.Optimizer, parent gaussian.Distribution, rowIndices []int) ([]float64, error) {
	blocks, err := p.blocks.Select(ctx, rowIndices, nil)
	if err != nil {
		return nil, err
	}
	prior, estimator := *p.gaussianEstimator().Prior, *p.gaussianEstimator()
	prior.Mean, prior.Scale, estimator.Prior = parent.Mean, parent.Covariance, &prior
	local := &problem{blocks: blocks, estimator: &estimator, method: cavi{prior: &prior, weightPrior: pointWeights}}
	var runs [2]*em.Run[estimate]
	for i := range runs {
		if runs[i], err = search.FindBestRun(ctx, optimizer.NewSubOptimizer(), local, 1+i); err != nil {
			return nil, err
		}
	}
	if runs[1].Objective <= runs[0].Objective || floats.Min(runs[1].Parameters.counts) < 1 {
		return nil, nil
	}
	return runs[1].Statistics, nil
}

// sampleAssignments returns the row indices of each component. Assignments are sampled from the responsibilities,
// because the argmax would truncate the tails of overlapping components.
func (p *problem) sampleAssignments(ctx context.Context, e estimate, seed uint64) ([][]int, error) {
	assignments, componentCount := make([]int, p.blocks.RowCount()), p.ComponentCount(e)
	_, err := p.blocks.Sum(ctx, 1, e.Cost(), func(_ []float64, from int, x kernel.Panel, _ []float64, workspace *family.Workspace) {
		responsibilities, random := workspace.Densities.Panel(x.Rows, componentCount), numeric.NewRandom(seed, uint64(from))
		e.computeResponsibilities(responsibilities, x, kernel.Ones, workspace.Totals.Slice(x.Rows), workspace)
		probabilities := workspace.Totals.Slice(componentCount)
		for i := range min(x.Rows, len(assignments)-from) {
			for k := range probabilities {
				probabilities[k] = responsibilities.Column(k)[i]
			}
			assignments[from+i] = numeric.SampleCategorical(probabilities, random)
		}
	})
	rowsByComponent := make([][]int, componentCount)
	for row, k := range assignments {
		rowsByComponent[k] = append(rowsByComponent[k], row)
	}
	return rowsByComponent, err
}
