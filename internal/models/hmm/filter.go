package hmm

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// filterResult holds the outputs of the forward recursion. The caller allocates the optional fields that it needs.
type filterResult struct {
	logLikelihoods  []float64   // log p(x₁…x_T) per sequence; always set
	logDensities    []float64   // log p(xₜ | x₁…xₜ₋₁) per row
	filtered        [][]float64 // one column for each state
	logFilterStates [][]float64 // for each sequence, the log probabilities of its last state
}

// runFilter runs the forward recursion and fills out. Its working memory does not grow with the row count.
func (in *inferenceInput) runFilter(ctx context.Context, out *filterResult) error {
	out.logLikelihoods = make([]float64, len(in.ends))
	if !in.isShort() {
		if exact, err := in.filterScaled(ctx, out); exact || err != nil {
			return err
		}
		clear(out.logLikelihoods)
	}
	chunkCount := in.countLogSpaceChunks(len(in.ends))
	return family.ForEachItem(ctx, chunkCount, chunkCount, func(_, chunk int, space *family.Workspace) {
		b := newStateDistribution(in.model.StateCount())
		in.filterLogSpace(ctx, in.chunkSpan(chunkCount, chunk), b, space, func(sequence, row int, logDensity float64) {
			out.logLikelihoods[sequence] += logDensity
			if out.logDensities != nil {
				out.logDensities[row] = logDensity
			}
			for k, column := range out.filtered {
				column[row] = b.probabilities[k]
			}
			if out.logFilterStates != nil && row+1 == in.ends[sequence] {
				copy(out.logFilterStates[sequence], b.logProbabilities)
			}
		})
	})
}

// filterScaled runs the scaled forward recursion one window of rows at a time, and reports whether out is exact.
//
// A model with zero transitions runs at two floors. The likelihood is a polynomial in the floor with non-negative
// coefficients, so if a floor 1e20 times higher does not triple it, the lower floor contributes under 2e-20 of it.
func (in *inferenceInput) filterScaled(ctx context.Context, out *filterResult) (exact bool, err error) {
	// A window is long enough for all threads and short enough to bound the memory for messages.
	const minWindowRows, maxWindowRows, windowCells = 1 << 14, 1 << 19, 1 << 21
	const checkFloorFactor = 1e20 // see the error bound above
	dense, windowRows := in.model.isDense(), min(maxWindowRows, max(minWindowRows, windowCells/in.model.StateCount()))
	likelihoods, err := in.newEmissionLikelihoods(ctx, true)
	if err != nil {
		return false, err
	}
	mainFilter, checkFilter := newScaledFilter(likelihoods, minTransition, out), (*scaledFilter)(nil)
	defer inferenceBufferPool.Put(mainFilter.buffers)
	if !dense {
		checkFilter = newScaledFilter(likelihoods, minTransition*checkFloorFactor, new(filterResult))
		defer inferenceBufferPool.Put(checkFilter.buffers)
	}
	windowCount, logDifference := (in.rowCount()+windowRows-1)/windowRows, 0.0
	for w := range windowCount {
		from, to := parallel.ChunkRange(in.rowCount(), windowCount, w)
		layout := newLaneLayout(in.sequences, from, to, in.cyclesPerRow())
		var logDensity []float64
		if out.logDensities != nil {
			logDensity = out.logDensities[from:to]
		} else if !dense {
			logDensity = mainFilter.buffers.rowValues.Slice(to - from)
		}
		if err := mainFilter.filterWindow(ctx, layout, logDensity); err != nil {
			return false, err
		}
		if !dense {
			checkLogDensities := checkFilter.buffers.rowValues.Slice(to - from)
			err := checkFilter.filterWindow(ctx, layout, checkLogDensities)
			logDifference += floats.Distance(logDensity, checkLogDensities, 1)
			if err != nil || !(logDifference < 1) {
				return false, err
			}
		}
	}
	total := floats.Sum(out.logLikelihoods)
	if math.IsNaN(total) || math.IsInf(total, 0) {
		return false, nil
	}
	if !dense {
		zeroUnderflows(out.filtered)
	}
	// Later rows of a stream may favor any state, so its final filtering distribution must be exact in every state.
	return dense || !slices.ContainsFunc(out.logFilterStates, func(logValues []float64) bool { return floats.Min(logValues) < math.Log(underflowThreshold) }), nil
}

// scaledFilter is the scaled forward recursion with transitions raised to at least floor.
type scaledFilter struct {
	emissionLikelihoods // a copy, whose logPriors link consecutive windows
	floor               float64
	chain               *kernel.Chain
	result              *filterResult
	buffers             *passBuffers
}

func newScaledFilter(likelihoods *emissionLikelihoods, floor float64, out *filterResult) *scaledFilter {
	f := &scaledFilter{*likelihoods, floor, likelihoods.model.newScaledChain(floor, false), out, inferenceBufferPool.Get().(*passBuffers)}
	f.logPriors = slices.Clone(f.logPriors)
	return f
}

// filterWindow filters the rows of t. It writes their log densities to logDensity unless that is nil.
func (f *scaledFilter) filterWindow(ctx context.Context, t *laneLayout, logDensity []float64) error {
	stateCount, lastSequence, sums := f.model.StateCount(), t.findSequence(t.to-1), newSequenceSums(t, &f.buffers.sums)
	lastFiltered := make([]float64, stateCount)
	s := &parallelScan{laneLayout: t, absoluteTolerance: scaledTolerance, processBlock: func(block int, entry kernel.Panel, space *laneWorkspace) kernel.Panel {
		blockLikelihoods, logValues := f.evaluateBlock(t.loadBlock(block, space.Workspace), t.firstRows.inBlock(block), space.Workspace)
		p, _ := t.runChain(f.chain, block, entry, blockLikelihoods, space)
		kernel.AddLog(logValues, p.Normalizers)
		sums.setBlock(block, logValues)
		if logDensity != nil {
			t.scatterBlock(logDensity, block, logValues)
		}
		for k, column := range f.result.filtered {
			t.scatterBlock(column[t.from:t.to], block, p.Outgoing.Column(k))
		}
		for _, last := range t.lastRows.inBlock(block) {
			if f.result.logFilterStates != nil {
				for k := range stateCount {
					f.result.logFilterStates[last.sequence][k] = math.Log(p.Outgoing.Column(k)[last.row])
				}
			}
			if int(last.sequence) == lastSequence {
				for k := range stateCount {
					lastFiltered[k] = p.Outgoing.Column(k)[last.row]
				}
			}
		}
		return p.Final
	}}
	if err := s.allocateMessages(stateCount, &f.buffers.forward).runToConvergence(ctx); err != nil {
		return err
	}
	if f.result.logLikelihoods != nil {
		sums.addTo(f.result.logLikelihoods)
	}
	if t.ends[lastSequence] > t.to {
		f.setNextWindowPrior(lastSequence, lastFiltered)
	}
	return nil
}

// setNextWindowPrior sets the prior of a sequence that continues in the next window to filtered·A.
func (f *scaledFilter) setNextWindowPrior(sequence int, filtered []float64) {
	predicted := make([]float64, len(filtered))
	for i, row := range f.model.Transition {
		for j, p := range row {
			predicted[j] += filtered[i] * max(p, f.floor)
		}
	}
	if f.logPriors == nil {
		f.logPriors = make([][]float64, len(f.ends))
	}
	f.logPriors[sequence] = numeric.Logs(predicted)
}
