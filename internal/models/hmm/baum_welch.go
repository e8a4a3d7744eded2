package hmm

import (
	"context"
	"sync"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
)

// baumWelch implements the E-step and M-step of an HMM on fixed sequences. Its statistics are sufficientStats.
type baumWelch struct {
	*laneLayout
	bufferPool     *fitBufferPool // shared by all problems of a fit
	estimator      family.Estimator
	pseudocount    family.Pseudocount
	covarianceType family.CovarianceType
	init           *Model // the initial model, whose zeros are structural; may be nil
	fixed          map[string]bool
	// estimatesInitial is false if the initial distribution is replaced by the state occupancy after the fit.
	estimatesInitial bool
	// initialSupport holds the probabilities whose zeros stay zero when the occupancy is used, or is nil.
	initialSupport     []float64
	hasFiniteSupport   bool                           // whether the emissions are categorical or Bernoulli
	currentColumnCount int                            // the number of columns that are not lags
	stateCountHint     int                            // the approximate state count, for the cost estimate
	componentSize      int                            // the approximate parameter count of one emission component
	loadBlocks         func() (*family.Blocks, error) // the rows without sequence structure, for initialization
}

// withSequences returns a copy of the problem that uses the rows of s.
func (b baumWelch) withSequences(ctx context.Context, s sequences) (*baumWelch, error) {
	cyclesPerRow := smoothingPassCount * (4 + b.stateCountHint*(3+len(s.columns)))
	b.laneLayout = newLaneLayout(s, 0, s.rowCount(), float64(cyclesPerRow))
	b.loadBlocks = sync.OnceValues(func() (*family.Blocks, error) { return family.NewBlocks(ctx, s.toData(b.currentColumnCount)) })
	// Lag columns alias one array, so a copy in lane order would multiply the memory use.
	if s.rowCount()*len(s.columns) > max(dataset.SmallCopyCells, len(s.columns[0])*b.currentColumnCount) {
		return &b, nil
	}
	return &b, b.packRows(ctx)
}

func (b *baumWelch) Objective() models.Objective { return b.pseudocount.Objective() }

func (b *baumWelch) TotalWeight() float64 { return float64(b.rowCount()) }

// newInput binds model to the rows, conditioned on any lag columns. The M-step on the joint statistics is least
// squares, which maximizes the conditional likelihood for a Gaussian on complete rows. Otherwise it is approximate, and
// EM stops when the objective no longer increases.
func (b *baumWelch) newInput(model *Model) *inferenceInput {
	if b.currentColumnCount < b.valueColumnCount() {
		model = model.Conditional(b.currentColumnCount)
	}
	in := &inferenceInput{sequences: b.sequences, model: model, emissions: model.Emissions}
	if b.labelNames != nil {
		in.emissions = family.WithLabelColumn(model.Emissions) // the lookup table of symbols cannot depend on a label
	} else if categoricals, ok := model.Emissions.(family.Symbolic); ok {
		in.symbolCount = len(categoricals.SymbolVocabulary().Symbols)
	}
	return in
}

func (b *baumWelch) EStep(ctx context.Context, model *Model) (em.Iterate[*Model], error) {
	buffers := b.bufferPool.acquireBuffers()
	sums, err := b.newInput(model).runForwardBackward(ctx, b.laneLayout, buffers, nil)
	b.bufferPool.releaseBuffers(buffers)
	if err != nil {
		return em.Iterate[*Model]{}, err
	}
	c := newSufficientStats(model.StateCount(), model.Emissions.Statistics(sums.emissionSums()).Values)
	copy(c.initialCounts(), sums.initialCounts())
	for i, row := range model.Transition {
		copy(c.transitionRow(i), sums.transitionRow(i))
		family.KeepIfEmpty(c.transitionRow(i), row) // a state with no outgoing transitions keeps its row
	}
	return em.Iterate[*Model]{
		Parameters: model, Objective: sums.logLikelihood() + b.computeLogPrior(model), LogLikelihood: sums.logLikelihood(), Statistics: c,
	}, nil
}

// getSupport returns the probabilities whose zeros are structural, or nil without an initial model.
func (b *baumWelch) getSupport() (initial []float64, transition [][]float64) {
	if b.init == nil {
		return nil, nil
	}
	return b.init.Initial, b.init.Transition
}

func (b *baumWelch) computeLogPrior(model *Model) (sum float64) {
	initial, transition := b.getSupport()
	if !b.fixed["initial"] {
		sum += b.pseudocount.LogDensity(model.Initial, initial)
	}
	if !b.fixed["transition"] {
		for i, row := range model.Transition {
			sum += b.pseudocount.LogDensity(row, family.SupportRow(transition, i))
		}
	}
	if !b.fixed["emissions"] {
		sum += b.estimator.LogPrior(model.Emissions)
	}
	return sum
}

func (b *baumWelch) MStep(ctx context.Context, statistics []float64) (_ *Model, err error) {
	c := sufficientStats(statistics)
	initial, transition := b.getSupport()
	if !b.fixed["initial"] {
		initial = b.pseudocount.Proportions(c.initialCounts(), initial)
	}
	if !b.fixed["transition"] {
		support := transition
		transition = make([][]float64, c.stateCount())
		for i := range transition {
			transition[i] = b.pseudocount.Proportions(c.transitionRow(i), family.SupportRow(support, i))
		}
	}
	var emissions family.Components
	if b.fixed["emissions"] {
		emissions = b.init.Emissions
	} else if emissions, err = b.estimator.Estimate(ctx, b.emissionStats(c)); err != nil {
		return nil, err
	}
	return New(initial, transition, emissions, b.covarianceType), nil
}

func (b *baumWelch) InverseStandardErrors(statistics []float64) []float64 {
	emissions := b.emissionStats(statistics).InverseStandardErrors()
	return append(make([]float64, len(statistics)-len(emissions)), emissions...)
}

// emissionStats returns a view of the emission statistics in c.
func (b *baumWelch) emissionStats(c sufficientStats) family.SufficientStats {
	return family.NewStats(b.estimator, c.emissionValues())
}

// countParameters returns the number of free parameters. An initial distribution set to the occupancy has none.
func (b *baumWelch) countParameters(model *Model) (count int) {
	initial, transition := b.getSupport()
	if !b.fixed["initial"] && b.estimatesInitial {
		count += family.CountOutcomes(model.StateCount(), initial) - 1
	}
	if !b.fixed["transition"] {
		for i := range model.StateCount() {
			count += family.CountOutcomes(model.StateCount(), family.SupportRow(transition, i)) - 1
		}
	}
	if !b.fixed["emissions"] {
		count += b.estimator.ParameterCount(model.Emissions)
	}
	return count
}
