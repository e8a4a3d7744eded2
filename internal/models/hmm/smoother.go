package hmm

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/models/family"
)

// cacheAllowance is the number of float64s that forward-backward may always cache (16 MB). For larger inputs, it caches
// up to half of T×K plus half of the data size, and recomputes the other likelihoods.
const cacheAllowance = 2 << 20

// smoothingPassCount is the cost of forward-backward in forward passes: two scans and the accumulation.
const smoothingPassCount = 3

// runForwardBackward returns the expected counts of the rows in t. It writes γ to smoothed or, if that is nil,
// accumulates the emission sums.
func (in *inferenceInput) runForwardBackward(ctx context.Context, t *laneLayout, buffers *passBuffers, smoothed [][]float64) (accumulator, error) {
	if !in.isShort() {
		if expectedCounts, exact, err := in.smoothScaled(ctx, t, buffers, smoothed); exact || err != nil {
			return expectedCounts, err
		}
	}
	return in.smoothLogSpace(ctx, buffers, smoothed)
}

// scaledSmoother is scaled forward-backward (Rabiner, 1989) with checkpointing. Two scans, alpha and beta, store the
// messages at the block boundaries, after which the blocks are processed independently.
type scaledSmoother struct {
	*laneLayout
	likelihoods *emissionLikelihoods
	// cache holds the emission likelihoods of the first cachedBlockCount blocks of each group. Those of other blocks are
	// recomputed in each pass.
	cache             kernel.Panel
	cachedBlockCount  int
	forward, backward *kernel.Chain
	alpha, beta       *parallelScan
}

func newScaledSmoother(likelihoods *emissionLikelihoods, t *laneLayout, buffers *passBuffers) *scaledSmoother {
	stateCount := likelihoods.model.StateCount()
	s := &scaledSmoother{laneLayout: t, likelihoods: likelihoods, forward: likelihoods.model.newScaledChain(minTransition, false), backward: likelihoods.model.newScaledChain(minTransition, true)}
	if !likelihoods.hasLookupTable() {
		columnsPerBlock := t.groupCount * stateCount // cache columns for one block of every group
		cacheSize := cacheAllowance
		if !buffers.lowMemory {
			cacheSize = max(cacheSize, t.rowCount()*(stateCount+likelihoods.emissions.Input().ColumnCount)/2)
		}
		s.cache = buffers.allocateCache(columnsPerBlock * min(t.blocksPerGroup, cacheSize/(columnsPerBlock*kernel.BlockRows)))
		s.cachedBlockCount = s.cache.Columns / columnsPerBlock
	}
	s.alpha, s.beta = s.newScan(s.forward, &buffers.forward), s.newScan(s.backward, &buffers.backward)
	return s
}

// getCacheSlot returns the cache panel of block, and whether it has one.
func (s *scaledSmoother) getCacheSlot(block int) (_ kernel.Panel, isCached bool) {
	stateCount, group, i := s.likelihoods.model.StateCount(), block/s.blocksPerGroup, block%s.blocksPerGroup
	if i >= s.cachedBlockCount {
		return kernel.Panel{}, false
	}
	first := (group*s.cachedBlockCount + i) * stateCount
	return s.cache.SliceColumns(first, first+stateCount), true
}

func (s *scaledSmoother) newScan(chain *kernel.Chain, buffer *kernel.Buffer) *parallelScan {
	processBlock := func(block int, entry kernel.Panel, space *laneWorkspace) kernel.Panel {
		blockLikelihoods, isCached := s.getCacheSlot(block)
		if !isCached {
			blockLikelihoods, _ = s.likelihoods.evaluateBlock(s.loadBlock(block, space.Workspace), s.firstRows.inBlock(block), space.Workspace)
		}
		p, _ := s.runChain(chain, block, entry, blockLikelihoods, space)
		return p.Final
	}
	return (&parallelScan{laneLayout: s.laneLayout, backward: chain.Backward, absoluteTolerance: scaledTolerance, processBlock: processBlock}).allocateMessages(s.likelihoods.model.StateCount(), buffer)
}

// runSpeculativeScans fills the cache and runs the speculative phase of both scans. It returns the sum of the row
// shifts, which scaling the likelihoods removed from the log-likelihood.
func (s *scaledSmoother) runSpeculativeScans(ctx context.Context) (shift float64, err error) {
	shifts, cachingScan := make([]float64, s.blockCount()), *s.alpha
	cachingScan.processBlock = func(block int, entry kernel.Panel, space *laneWorkspace) kernel.Panel {
		var logValues []float64
		x, firstRows := s.loadBlock(block, space.Workspace), s.firstRows.inBlock(block)
		blockLikelihoods, isCached := s.getCacheSlot(block)
		if isCached {
			logValues = s.likelihoods.computeBlock(blockLikelihoods, x, firstRows, space.Workspace)
		} else {
			blockLikelihoods, logValues = s.likelihoods.evaluateBlock(x, firstRows, space.Workspace)
		}
		shifts[block] = kernel.Dot(logValues, s.buildMask(block, nil, space.linkMask.Slice(kernel.BlockRows)))
		p, _ := s.runChain(s.forward, block, entry, blockLikelihoods, space)
		return p.Final
	}
	err = family.ForEachItem(ctx, s.groupCount, s.groupCount, func(_, group int, space *family.Workspace) {
		cachingScan.runSpeculatively(ctx, group, space)
		s.beta.runSpeculatively(ctx, group, space)
	})
	return floats.Sum(shifts), err
}

// accumulateBlock adds block to expectedCounts. It writes γ to smoothed or, if that is nil, accumulates the emission
// sums.
func (s *scaledSmoother) accumulateBlock(expectedCounts accumulator, smoothed [][]float64, block int, space *family.Workspace) {
	lanes := acquireLaneWorkspace(space)
	defer lanes.release()
	x := s.loadBlock(block, space)
	blockLikelihoods, isCached := s.getCacheSlot(block)
	if !isCached {
		blockLikelihoods, _ = s.likelihoods.evaluateBlock(x, s.firstRows.inBlock(block), space)
	}
	backward, _ := s.runChain(s.backward, block, s.beta.entryMessage(block), blockLikelihoods, lanes)
	forward, linkMask := s.runChain(s.forward, block, s.alpha.entryMessage(block), blockLikelihoods, lanes)
	posterior := s.combineMessages(expectedCounts, block, forward, linkMask, backward.Outgoing, space)
	if smoothed == nil {
		s.likelihoods.emissions.Accumulate(expectedCounts.emissionSums(), x, posterior, space)
	}
	for k, column := range smoothed {
		s.scatterBlock(column, block, posterior.Column(k))
	}
}

// combineMessages adds block to expectedCounts and returns its γ, which space owns. With vₜ the backward message, which
// includes row t, and Zₜ = predictedₜ·vₜ: γₜ = predictedₜ∘vₜ/Zₜ and ξₜ(i,j) = filteredₜ₋₁(i)·Aᵢⱼ·vₜ(j)/Zₜ. The caller
// applies the factor Aᵢⱼ.
func (s *scaledSmoother) combineMessages(expectedCounts accumulator, block int, forward *kernel.ChainWorkspace, linkMask []float64, backward kernel.Panel, space *family.Workspace) kernel.Panel {
	posterior, vectors := space.Densities.Panel(kernel.BlockRows, expectedCounts.stateCount), space.Totals.Panel(kernel.BlockRows, 2)
	scales, rowMask := vectors.Column(0), s.buildMask(block, nil, vectors.Column(1))
	clear(scales)
	kernel.AddLog(scales, forward.Normalizers)
	expectedCounts.sums[0] += kernel.Dot(scales, rowMask)

	kernel.NormalizedProduct(posterior, forward.Predicted, backward, scales)
	kernel.Divide(scales, linkMask, scales)
	kernel.ScaleRows(backward, scales)
	kernel.AddProducts(expectedCounts.transitionCounts(), forward.Incoming, backward)
	if &rowMask[0] != &kernel.Ones[0] {
		kernel.ScaleRows(posterior, rowMask)
	}
	for _, first := range s.firstRows.inBlock(block) {
		for k := range expectedCounts.stateCount {
			expectedCounts.initialCounts()[k] += posterior.Values[k*posterior.Stride+int(first.row)]
		}
	}
	return posterior
}

// smoothScaled is the fast path of runForwardBackward. Its result is exact if the expected count of the transitions
// that only the floor allows is negligible.
func (in *inferenceInput) smoothScaled(ctx context.Context, t *laneLayout, buffers *passBuffers, smoothed [][]float64) (expectedCounts accumulator, exact bool, err error) {
	likelihoods, err := in.newEmissionLikelihoods(ctx, true)
	if err != nil {
		return expectedCounts, false, err
	}
	s, stateCount := newScaledSmoother(likelihoods, t, buffers), in.model.StateCount()
	shift, err := s.runSpeculativeScans(ctx)
	if err != nil || math.IsNaN(shift) || math.IsInf(shift, 0) {
		return expectedCounts, false, err
	}
	err = family.ForEachItem(ctx, 2, min(2, t.groupCount), func(_, direction int, space *family.Workspace) {
		[]*parallelScan{s.alpha, s.beta}[direction].iterateToFixedPoint(ctx, space)
	})
	if err != nil {
		return expectedCounts, false, err
	}
	sums, err := family.SumBlocks(ctx, t.blockCount(), in.accumulatorSize(), 2*in.cyclesPerRow()*float64(in.rowCount()), func(sums []float64, block int, space *family.Workspace) {
		s.accumulateBlock(accumulator{sums, stateCount}, smoothed, block, space)
	})
	if err != nil {
		return expectedCounts, false, err
	}
	expectedCounts = accumulator{sums, stateCount}
	expectedCounts.sums[0] += shift
	flooredCount := 0.0
	for i, row := range in.model.Transition {
		for j, p := range row {
			flooredCount += expectedCounts.transitionRow(i)[j] * max(0, minTransition-p)
		}
		floats.Mul(expectedCounts.transitionRow(i), row)
	}
	if flooredCount > 0 {
		zeroUnderflows(smoothed)
	}
	const maxFlooredCount = 1e-18 // below float64 precision
	return expectedCounts, flooredCount < maxFlooredCount, nil
}
