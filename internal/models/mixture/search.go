package mixture

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// The methods in this file implement search.Selectable.

// The default search budget.
const (
	// A subsample has rowsPerCoordinate rows for each coordinate of each mean, so that the covariances are well
	// determined. extraCoordinates and minSampleRows keep small components visible in low dimensions.
	minSampleRows, rowsPerCoordinate, extraCoordinates = 2000, 20, 8
	// Split-merge moves repair most local optima, so few restarts are needed.
	defaultRestarts, defaultMaxFailedMoves = 2, 2
	// Responsibilities approach 0 or 1 sooner as the dimension grows, so runs can be ranked after fewer iterations.
	defaultBurnIn, mediumDimBurnIn, highDimBurnIn = 8, 6, 4
	mediumDim, highDim                            = 8, 64
	// From mediumDim, the budget is reduced if the data has minReducedRatio times the subsample's rows. Below
	// cheapSearchRatio times, the search is a large part of the fit's cost, so it stops at the first failed move.
	minReducedRatio, cheapSearchRatio = 2, 20
	// componentOverhead is the cost of a component's exponential and normalization, in multiply-adds per row.
	componentOverhead = 20
)

func (p *problem) ComponentCount(e estimate) int { return len(e.Weights) }

// Budget returns the search budget for componentCount components. It is smaller in high dimensions, where clusters
// overlap less and each iteration costs more.
func (p *problem) Budget(componentCount int) search.Budget {
	dim := p.blocks.Data.ColumnCount()
	budget := search.Budget{
		SampleRows:   max(minSampleRows, rowsPerCoordinate*componentCount*(dim+extraCoordinates)),
		RestartCount: defaultRestarts, MaxFailedMoves: defaultMaxFailedMoves, BurnInIterations: defaultBurnIn,
	}
	if p.labelCount() > 0 {
		budget.SampleRows = p.blocks.RowCount() // a subsample would lose most of a few labels
	}
	if dim >= mediumDim && p.blocks.RowCount() >= minReducedRatio*budget.SampleRows {
		budget.BurnInIterations = mediumDimBurnIn
		if p.blocks.RowCount() < cheapSearchRatio*budget.SampleRows {
			budget.MaxFailedMoves = 1
		}
	}
	scaled := budget.ScaleToData(p.blocks.Data, componentCount*(dim*dim/2+componentOverhead))
	if dim >= highDim {
		scaled.BurnInIterations = highDimBurnIn
	}
	return scaled
}

func (p *problem) Initialize(ctx context.Context, componentCount int, random *rand.Rand) ([]float64, error) {
	stats, err := search.InitializeWithLabels(ctx, p.estimator, p.blocks, componentCount, random)
	return stats.Values, err
}

func (p *problem) Grow(ctx context.Context, current iterate, random *rand.Rand) ([]float64, error) {
	componentCount := p.ComponentCount(current.Parameters)
	rowLogDensities, err := p.blocks.LogDensities(ctx, current.Parameters.Mixture)
	if err != nil {
		return nil, err
	}
	birthCount := 2 + componentCount/8 // a larger mixture has more regions that may lack a component
	births, err := search.InitializeOnWorstRows(ctx, p.estimator, p.blocks, rowLogDensities, birthCount, random)
	return family.Concat(search.SplitComponents(p.estimator, p.wrapStats(current.Statistics), componentCount, random.Perm(componentCount), random), births).Values, err
}

// MergeCandidates computes each pair's exact loss of log-likelihood, by substituting the merged component for the pair
// in every row's density.
func (p *problem) MergeCandidates(ctx context.Context, current iterate, _ int) ([]search.MergeCandidate, error) {
	const densityFloor = 1e-100 // keeps the logarithm finite where the densities cancel
	e := current.Parameters
	componentCount, candidates := p.ComponentCount(e), search.ExcludeLabeledPairs(search.FindMergeCandidates(e.Components, e.Weights), p.labelCount())
	extended, err := p.appendMerged(ctx, current, candidates)
	if err != nil {
		return nil, err
	}
	logLikelihoods, err := p.blocks.Sum(ctx, 1+len(candidates), 2*extended.Cost(), func(logLikelihoods []float64, _ int, x kernel.Panel, weights []float64, workspace *family.Workspace) {
		densities, buffer := workspace.Densities.Panel(x.Rows, extended.Count()), workspace.Totals.Panel(x.Rows, 3)
		total, mergedDensities, logDensities := buffer.Column(0), buffer.Column(1), buffer.Column(2)
		extended.LogDensities(densities, x, workspace)
		kernel.ExpShifted(densities, logDensities, total)
		clear(total)
		for k := range componentCount {
			floats.Add(total, densities.Column(k))
		}
		for m := range logLikelihoods {
			if m == len(candidates) {
				copy(mergedDensities, total)
				floats.AddConst(densityFloor, mergedDensities)
			} else {
				a, b, merged := densities.Column(candidates[m].A), densities.Column(candidates[m].B), densities.Column(componentCount+m)
				for i, sum := range total {
					mergedDensities[i] = math.Abs(sum-a[i]-b[i]) + merged[i] + densityFloor
				}
			}
			clear(logDensities)
			kernel.AddLog(logDensities, mergedDensities)
			logLikelihoods[m] += kernel.Dot(logDensities, weights)
		}
	})
	if err != nil {
		return nil, err
	}
	_, penalties := p.method.computeBoundTerms(e)
	for m, candidate := range candidates {
		candidates[m].Loss = logLikelihoods[len(candidates)] - logLikelihoods[m]
		if len(penalties) == componentCount {
			candidates[m].Loss -= min(penalties[candidate.A], penalties[candidate.B])
		}
	}
	return candidates, nil
}

func (p *problem) Merge(current iterate, candidates []search.MergeCandidate) []float64 {
	mergedIndices, _ := search.MergedIndices(p.ComponentCount(current.Parameters), candidates)
	return search.MergeComponents(p.estimator, p.wrapStats(current.Statistics), mergedIndices).Values
}

// appendMerged returns the weighted components of an iterate, followed by the merge of each of candidates.
func (p *problem) appendMerged(ctx context.Context, current iterate, candidates []search.MergeCandidate) (_ family.WeightedComponents, err error) {
	e := current.Parameters
	weights, pairs := slices.Clone(e.Weights), make([][]int, len(candidates))
	for i, pair := range candidates {
		weights, pairs[i] = append(weights, weights[pair.A]+weights[pair.B]), []int{pair.A, pair.B}
	}
	var components family.Components
	if matcher, ok := p.estimator.(family.MomentMatcher); ok {
		components, err = matcher.AppendMerged(e.Components, e.Weights, pairs)
	} else {
		stats := p.wrapStats(current.Statistics).Partition(len(e.Weights))
		for _, pair := range candidates {
			stats = append(stats, family.Merge(p.estimator, stats[pair.A], stats[pair.B]))
		}
		components, err = p.estimator.Estimate(ctx, family.Concat(stats...))
	}
	if err != nil {
		return nil, err
	}
	return family.WithLogWeights(components, numeric.Logs(weights)), nil
}

func (p *problem) DegeneracyPenalties(current iterate) []float64 {
	return family.DegeneracyPenalties(p.estimator, current.Parameters.Components, p.wrapStats(current.Statistics))
}

func (p *problem) NewSubsampler(ctx context.Context, rowCount int, guide *estimate) (_ search.Subsampler[estimate], err error) {
	var logDensities []float64
	if guide != nil {
		logDensities, err = p.blocks.LogDensities(ctx, guide.Mixture)
	}
	sampler := search.NewImportanceSampler(p.blocks.RowCount(), p.blocks.Data.Weights, logDensities)
	return func(random *rand.Rand) (search.Searchable[estimate], error) {
		rowIndices, weights := sampler.Sample(rowCount, random)
		blocks, err := p.blocks.Select(ctx, rowIndices, weights)
		return p.withBlocks(blocks), err
	}, err
}

func (p *problem) Describe(ctx context.Context, current iterate) (models.Candidate, error) {
	candidate, err := p.describe(ctx, p, current)
	candidate.Components = p.ComponentCount(current.Parameters)
	return candidate, err
}

// SplitTrainTest randomly assigns one of each two adjacent rows to each set, so that both cover sorted or drifting data.
func (p *problem) SplitTrainTest(ctx context.Context) (search.Selectable[estimate], em.Problem[estimate], error) {
	var rowIndices [2][]int
	random, setIndex := numeric.NewRandom(0, 0), 0
	for row := range p.blocks.RowCount() {
		setIndex = 1 - setIndex
		if row%2 == 0 {
			setIndex = random.IntN(2)
		}
		rowIndices[setIndex] = append(rowIndices[setIndex], row)
	}
	train, err := p.blocks.Select(ctx, rowIndices[0], nil)
	if err != nil {
		return nil, nil, err
	}
	test, err := p.blocks.Select(ctx, rowIndices[1], nil)
	return p.withBlocks(train), p.withBlocks(test), err
}
