package hmm

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// The methods in this file and in subsample.go implement search.Selectable.

type iterate = em.Iterate[*Model]

func (b *baumWelch) ComponentCount(model *Model) int { return model.StateCount() }

// Budget returns the search hyperparameters. Finite-support emissions get a larger budget, because their states are
// identified only by the row order and EM separates them slowly.
func (b *baumWelch) Budget(stateCount int) search.Budget {
	columnCount := b.valueColumnCount()
	budget := search.Budget{SampleRows: max(6000, 40*stateCount*(columnCount+min(stateCount, 16)+8)), RestartCount: 3, MaxFailedMoves: 2, BurnInIterations: 10}
	if b.hasFiniteSupport {
		budget = search.Budget{SampleRows: max(20_000, 100*stateCount*(min(b.componentSize, 200)+stateCount)), RestartCount: 10, MaxFailedMoves: 4, BurnInIterations: 30}
	}
	if b.labelNames != nil {
		budget.SampleRows = b.rowCount() // a subsample would lose most of a few labels
	}
	return budget.ScaleToData(b.toData(b.currentColumnCount), stateCount*(5*(stateCount+20)+columnCount*columnCount/2)) // an E-step has five products with the transition matrix
}

// Initialize returns statistics that combine the family's initialization with random transitions of random persistence.
func (b *baumWelch) Initialize(ctx context.Context, stateCount int, random *rand.Rand) ([]float64, error) {
	blocks, err := b.loadBlocks()
	if err != nil {
		return nil, err
	}
	emissions, err := search.InitializeWithLabels(ctx, b.estimator, blocks, stateCount, random)
	const maxPersistence = 0.9 // leaves every transition enough probability for EM to increase it
	c, persistence, occupancies := newSufficientStats(stateCount, emissions.Values), maxPersistence*random.Float64(), b.TotalWeight()/float64(stateCount)
	for i := range stateCount {
		c.initialCounts()[i] = 1
		for j := range stateCount {
			c.transitionRow(i)[j] = occupancies * (1 - persistence) / float64(stateCount) * (0.5 + random.Float64())
		}
		c.transitionRow(i)[i] += occupancies * persistence
	}
	return c, err
}

// computeLogDensities returns log p(xₜ | x₁…xₜ₋₁) under model for each row.
func (b *baumWelch) computeLogDensities(ctx context.Context, model *Model) ([]float64, error) {
	out := filterResult{logDensities: make([]float64, b.rowCount())}
	return out.logDensities, b.newInput(model).runFilter(ctx, &out)
}

// Grow returns the statistics of a larger model: it splits random states of current and adds new ones.
func (b *baumWelch) Grow(ctx context.Context, current iterate, random *rand.Rand) ([]float64, error) {
	const (
		maxSplitCount      = 8    // an E-step is quadratic in the state count
		newStateCount      = 2    // states initialized on the rows of lowest density
		persistentFraction = 0.8  // of the transitions between the halves of a split, moved to self-transitions
		backgroundDivisor  = 200  // background transitions add 0.5% to the total count
		backgroundInitial  = 0.01 // lets every state start a sequence
		newStateOdds       = 3    // the odds that a new state persists for another row
	)
	oldStats, stateCount := sufficientStats(current.Statistics), current.Parameters.StateCount()
	blocks, err := b.loadBlocks()
	if err != nil {
		return nil, err
	}
	logValues, err := b.computeLogDensities(ctx, current.Parameters)
	if err != nil {
		return nil, err
	}
	newStats, err := search.InitializeOnWorstRows(ctx, b.estimator, blocks, logValues, newStateCount, random)
	if err != nil {
		return nil, err
	}
	selected := random.Perm(stateCount)[:min(stateCount, maxSplitCount)]
	parents, fractions := append(numeric.Range(stateCount), selected...), slices.Repeat([]float64{1}, stateCount)
	for _, k := range selected {
		fractions[k] = 0.5
	}
	c := newSufficientStats(len(parents)+newStateCount, family.Concat(search.SplitComponents(b.estimator, b.emissionStats(oldStats), stateCount, selected, random), newStats).Values)
	for i, from := range parents {
		c.initialCounts()[i] = oldStats.initialCounts()[from] * fractions[from]
		for j, to := range parents {
			c.transitionRow(i)[j] = oldStats.transitionRow(from)[to] * fractions[from] * fractions[to] * (0.25 + 1.5*random.Float64())
		}
		if i >= stateCount && random.IntN(3) > 0 { // with probability 2/3, make both halves persistent
			movedCount := persistentFraction * min(c.transitionRow(i)[from], c.transitionRow(from)[i])
			for _, pair := range [][2]int{{i, from}, {from, i}} {
				c.transitionRow(pair[0])[pair[1]] -= movedCount
				c.transitionRow(pair[0])[pair[0]] += movedCount
			}
		}
	}
	// Background counts make every transition possible. A new state is entered rarely and persists for a few rows.
	backgroundCount := b.TotalWeight() / backgroundDivisor / float64(c.stateCount()*c.stateCount())
	for i := range c.stateCount() {
		c.initialCounts()[i] += backgroundInitial
		floats.AddConst(backgroundCount, c.transitionRow(i))
		if i >= len(parents) {
			c.transitionRow(i)[i] += newStateOdds * backgroundCount * float64(c.stateCount())
		}
	}
	return c, nil
}

// MergeCandidates returns pairs of states to merge. It measures the loss of each by a forward pass, because states with
// similar emissions may have different transitions.
func (b *baumWelch) MergeCandidates(ctx context.Context, current iterate, surplus int) ([]search.MergeCandidate, error) {
	candidates := search.FindMergeCandidates(current.Parameters.Emissions, sufficientStats(current.Statistics).computeOccupancy())
	candidates = search.ExcludeLabeledPairs(candidates, len(b.labelNames))
	search.SortByLoss(candidates)
	const extraCandidates = 6 // the loss on emissions alone ranks the pairs only approximately
	candidates = candidates[:min(len(candidates), 2*surplus+extraCandidates)]
	return candidates, parallel.For(ctx, len(candidates), func(m int) error {
		candidates[m].Loss = math.Inf(1)
		if model, err := b.MStep(ctx, b.Merge(current, candidates[m:m+1])); err == nil {
			if logLikelihood, err := b.computeLogLikelihood(ctx, model); err == nil {
				candidates[m].Loss = current.LogLikelihood - logLikelihood
			}
		}
		return ctx.Err()
	})
}

func (b *baumWelch) Merge(current iterate, candidates []search.MergeCandidate) []float64 {
	oldStats := sufficientStats(current.Statistics)
	mergedIndices, mergedCount := search.MergedIndices(oldStats.stateCount(), candidates)
	c := newSufficientStats(mergedCount, search.MergeComponents(b.estimator, b.emissionStats(oldStats), mergedIndices).Values)
	for i, from := range mergedIndices {
		c.initialCounts()[from] += oldStats.initialCounts()[i]
		for j, to := range mergedIndices {
			c.transitionRow(from)[to] += oldStats.transitionRow(i)[j]
		}
	}
	return c
}

func (b *baumWelch) DegeneracyPenalties(current iterate) []float64 {
	return family.DegeneracyPenalties(b.estimator, current.Parameters.Emissions, b.emissionStats(current.Statistics))
}

func (b *baumWelch) Describe(ctx context.Context, current iterate) (models.Candidate, error) {
	model, _ := b.pruneAndSort(current)
	logLikelihood, err := b.getFinalLogLikelihood(ctx, current, model)
	candidate := models.NewCandidate(logLikelihood, b.countParameters(current.Parameters), b.TotalWeight())
	candidate.States, candidate.CovarianceType = current.Parameters.StateCount(), string(b.covarianceType)
	return candidate, err
}
