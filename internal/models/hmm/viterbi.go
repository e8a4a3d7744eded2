package hmm

import (
	"context"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
)

// maxBackpointers limits the uint16 backpointers that Viterbi stores to 32 MB.
const maxBackpointers = 16 << 20

// Viterbi returns the most probable state path of each sequence, log p(path, x) and, if requested, log p(path | x).
func (m *Model) Viterbi(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	in, err := m.newInput(data)
	if err != nil {
		return nil, err
	}
	backpointerSize := min(1, maxBackpointers/float64(in.rowCount()*m.StateCount())) / 4 // a uint16 is a quarter of a float64
	if err := in.reserveMemory(ctx, messageOverhead+backpointerSize); err != nil {
		return nil, err
	}
	// With zero transitions, the score of an unreachable state depends on the entry message forever, so the scan converges
	// slowly. Try floored transitions first: a best path that uses none of them is also optimal for the exact model.
	path, logJoints, err := in.runViterbi(ctx, m.viterbiChain())
	if err == nil && !m.isDense() && in.usesFlooredTransition(path) {
		path, logJoints, err = in.runViterbi(ctx, m.newViterbiChain(kernel.LogZero))
	}
	if err != nil {
		return nil, err
	}
	posterior := &models.Posterior{Assignments: path, PathLogProbabilities: logJoints}
	if !options.Fields.Has("posterior_probability") {
		return posterior, nil
	}
	var out filterResult
	if err := in.runFilter(ctx, &out); err != nil {
		return nil, err
	}
	logPosteriors := make([]float64, len(logJoints))
	for s, logJoint := range logJoints {
		logPosteriors[s] = logJoint
		if !math.IsInf(logJoint, -1) {
			logPosteriors[s] = min(0, logJoint-out.logLikelihoods[s])
		}
	}
	posterior.PathLogPosteriors = logPosteriors
	return posterior, nil
}

// usesFlooredTransition reports whether path takes a transition whose probability is below minTransition.
func (in *inferenceInput) usesFlooredTransition(path []float64) bool {
	for s, end := range in.ends {
		for row := in.startRow(s) + 1; row < end; row++ {
			if in.model.Transition[int(path[row-1])][int(path[row])] < minTransition {
				return true
			}
		}
	}
	return false
}

// maxLogTransition replaces log 1 = 0, because kernel.Chain requires negative weights for its backpointer tags.
const maxLogTransition = -1e-300

// newViterbiChain returns the max-sum kernel with every log transition raised to at least logFloor.
func (m *Model) newViterbiChain(logFloor float64) *kernel.Chain {
	return &kernel.Chain{Viterbi: true, AffineMap: kernel.NewAffineMap(m.StateCount(), m.StateCount(), func(int) float64 { return math.Inf(-1) },
		func(i, j int) float64 { return min(maxLogTransition, max(math.Log(m.Transition[i][j]), logFloor)) })}
}

// runViterbi returns the path and the joint log probability of each sequence. Backtracking is a second, backward scan.
// Above maxBackpointers, it recomputes the backpointers of each block from the block's entry message.
func (in *inferenceInput) runViterbi(ctx context.Context, chain *kernel.Chain) (path, logJoints []float64, err error) {
	likelihoods, err := in.newEmissionLikelihoods(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	t, buffers := newLaneLayout(in.sequences, 0, in.rowCount(), in.cyclesPerRow()), inferenceBufferPool.Get().(*passBuffers)
	defer inferenceBufferPool.Put(buffers)
	slotSize, slotCount := in.model.StateCount()*kernel.BlockRows, t.blockCount()
	if slotCount*slotSize > maxBackpointers {
		slotCount = t.groupCount
	}
	buffers.backpointers = slices.Grow(buffers.backpointers[:0], slotCount*slotSize)[:slotCount*slotSize]
	// There is one slot per block or, if that exceeds maxBackpointers, one per group.
	getBackpointers := func(block int) []uint16 {
		return buffers.backpointers[block*slotCount/t.blockCount()*slotSize:][:slotSize]
	}
	finalState := 0 // the last row's state
	runBlock := func(block int, entry kernel.Panel, space *laneWorkspace) *kernel.ChainWorkspace {
		blockLikelihoods, _ := likelihoods.evaluateBlock(t.loadBlock(block, space.Workspace), t.firstRows.inBlock(block), space.Workspace)
		p, _ := t.runChain(chain, block, entry, blockLikelihoods, space)
		backpointers := getBackpointers(block)
		p.Predecessors(backpointers)
		for _, first := range t.firstRows.inBlock(block) { // every state points to the best final state of the previous sequence
			for offset, best := int(first.row), uint16(findBestState(p.Incoming, first.row)); offset < slotSize; offset += kernel.BlockRows {
				backpointers[offset] = best
			}
		}
		if lastRows := t.lastRows.inBlock(block); len(lastRows) > 0 && int(lastRows[len(lastRows)-1].sequence) == len(t.ends)-1 {
			finalState = findBestState(p.Outgoing, lastRows[len(lastRows)-1].row)
		}
		return p
	}
	logNormalizers := newSequenceSums(t, &buffers.sums)
	const logTolerance = 1e-12 // absolute, because the messages are log probabilities near 0
	forward := &parallelScan{laneLayout: t, absoluteTolerance: logTolerance, processBlock: func(block int, entry kernel.Panel, space *laneWorkspace) kernel.Panel {
		p := runBlock(block, entry, space)
		logNormalizers.setBlock(block, p.Normalizers)
		return p.Final
	}}
	if err := forward.allocateMessages(in.model.StateCount(), &buffers.forward).runToConvergence(ctx); err != nil {
		return nil, nil, err
	}

	path, lastState := kernel.AllocAligned(in.rowCount()), finalState // copied, because backtracking may rewrite the original concurrently
	backward := &parallelScan{laneLayout: t, backward: true, processBlock: func(block int, next kernel.Panel, space *laneWorkspace) kernel.Panel {
		if slotCount < t.blockCount() {
			runBlock(block, forward.entryMessage(block), space)
		}
		laneStates := space.states.Panel(kernel.Lanes, 1)
		laneStates.CopyFrom(next)
		t.backtrackBlock(path, block, laneStates.Column(0), lastState, getBackpointers(block))
		return laneStates
	}}
	if err := backward.allocateMessages(1, &buffers.backward).runToConvergence(ctx); err != nil {
		return nil, nil, err
	}
	logJoints = make([]float64, len(in.ends))
	logNormalizers.addTo(logJoints)
	for s, logValue := range logJoints {
		switch {
		case logValue <= kernel.LogZero:
			logJoints[s] = math.Inf(-1)
		case logValue < 0 && logValue >= 2*maxLogTransition*float64(in.rowCount()):
			logJoints[s] = 0
		}
	}
	return path, logJoints, nil
}

// findBestState returns the lowest state with the maximum score at row. scores is normalized to a maximum of 0.
func findBestState(scores kernel.Panel, row int32) (state int) {
	for state+1 < scores.Columns && scores.Values[state*scores.Stride+int(row)] < 0 {
		state++
	}
	return state
}

// backtrackBlock sets the rows of block in path. laneStates holds each lane's state at its last step on entry, and the
// state before its first step on return. The lane that contains the last row starts from finalState.
func (t *laneLayout) backtrackBlock(path []float64, block int, laneStates []float64, finalState int, backpointers []uint16) {
	offset, maxState, stride := t.blockOffset(block), len(backpointers)/kernel.BlockRows-1, t.laneLength()
	for lane, next := range laneStates {
		state, laneBackpointers := min(int(next), maxState), backpointers[lane:] // a speculative message may be out of range
		if offset+kernel.BlockSteps < len(path) {
			s := (*[kernel.BlockSteps]float64)(path[offset:])
			backtrackStep := func(step int) {
				s[step], state = float64(state), int(laneBackpointers[state*kernel.BlockRows+step*kernel.Lanes])
			}
			backtrackStep(7)
			backtrackStep(6)
			backtrackStep(5)
			backtrackStep(4)
			backtrackStep(3)
			backtrackStep(2)
			backtrackStep(1)
			backtrackStep(0)
		} else {
			state = finalState
			for step := len(path) - offset - 1; step >= 0; step-- {
				path[offset+step], state = float64(state), int(laneBackpointers[state*kernel.BlockRows+step*kernel.Lanes])
			}
		}
		laneStates[lane], offset = float64(state), offset+stride
	}
}
