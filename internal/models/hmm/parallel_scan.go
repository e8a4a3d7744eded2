package hmm

import (
	"context"
	"math"
	"slices"

	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// parallelScan is a speculative chunked scan: it runs a sequential recursion on all SIMD lanes of a layout at once.
//
// Each lane needs the exit message of the preceding lane, which is not yet known, so it starts from a uniform message.
// It is then rerun from the corrected message until it reaches a block whose stored entry message is unchanged. A chain
// that mixes quickly converges within a few blocks. One that never mixes takes one round per lane, with the same
// result.
type parallelScan struct {
	*laneLayout
	backward bool
	// absoluteTolerance is added to the relative tolerance when messages are compared.
	absoluteTolerance float64
	// processBlock maps the entry message of block to its exit message. It may be called repeatedly for one block.
	processBlock func(block int, entry kernel.Panel, space *laneWorkspace) (exit kernel.Panel)

	messageSize int
	messages    []float64 // the entry of each block, then the exit of each group, then its corrected entry
}

// allocateMessages takes storage for messages of messageSize values per lane from buffer, and returns s.
func (s *parallelScan) allocateMessages(messageSize int, buffer *kernel.Buffer) *parallelScan {
	s.messageSize, s.messages = messageSize, buffer.Slice((s.blockCount()+2*s.groupCount)*messageSize*kernel.Lanes)
	return s
}

func (s *parallelScan) entryMessage(block int) kernel.Panel {
	return kernel.Panel{Values: s.messages[block*s.messageSize*kernel.Lanes:], Rows: kernel.Lanes, Columns: s.messageSize, Stride: kernel.Lanes}
}

func (s *parallelScan) exitMessage(group int) kernel.Panel {
	return s.entryMessage(s.blockCount() + group)
}

func (s *parallelScan) correctedMessage(group int) kernel.Panel {
	return s.exitMessage(s.groupCount + group)
}

// directedIndex returns the i-th of n indices in the direction of the scan.
func (s *parallelScan) directedIndex(i, n int) int {
	if s.backward {
		return n - 1 - i
	}
	return i
}

func (s *parallelScan) blockIndex(group, i int) int {
	return group*s.blocksPerGroup + s.directedIndex(i, s.blocksPerGroup)
}

// runSpeculatively runs group from a uniform entry message.
func (s *parallelScan) runSpeculatively(ctx context.Context, group int, space *family.Workspace) {
	message := s.entryMessage(s.blockIndex(group, 0))
	for k := range s.messageSize {
		copy(message.Column(k), kernel.Ones)
	}
	s.runGroup(ctx, group, message, false, space)
}

func (s *parallelScan) runGroup(ctx context.Context, group int, message kernel.Panel, isRerun bool, base *family.Workspace) {
	space := acquireLaneWorkspace(base)
	defer space.release()
	for i := 0; i < s.blocksPerGroup && ctx.Err() == nil; i++ {
		entry := s.entryMessage(s.blockIndex(group, i))
		if isRerun && s.areMessagesEqual(entry, message) {
			return
		}
		entry.CopyFrom(message)
		message = s.processBlock(s.blockIndex(group, i), entry, space)
	}
	s.exitMessage(group).CopyFrom(message)
}

// correctEntry sets the corrected message of group from the exit messages of the preceding lanes, and reports whether
// it differs from the entry message that the group last used.
func (s *parallelScan) correctEntry(group int) bool {
	const last = kernel.Lanes - 1
	entry, exit, i := s.correctedMessage(group), s.exitMessage(group), s.directedIndex(group, s.groupCount)
	for k := range s.messageSize {
		lanes := entry.Column(k)
		copy(lanes[s.directedIndex(1, 2):], exit.Column(k)[s.directedIndex(0, 2):][:last])
		lanes[s.directedIndex(0, kernel.Lanes)] = 1
		if i > 0 {
			lanes[s.directedIndex(0, kernel.Lanes)] = s.exitMessage(s.directedIndex(i-1, s.groupCount)).Column(k)[s.directedIndex(last, kernel.Lanes)]
		}
	}
	return !s.areMessagesEqual(s.entryMessage(s.blockIndex(group, 0)), entry)
}

// iterateToFixedPoint reruns the groups sequentially until no entry message changes.
func (s *parallelScan) iterateToFixedPoint(ctx context.Context, space *family.Workspace) {
	for i := range s.groupCount {
		// Terminates: the preceding groups are final, so each run finalizes the entry of at least one more of the
		// kernel.Lanes lanes.
		for group := s.directedIndex(i, s.groupCount); ctx.Err() == nil && s.correctEntry(group); {
			s.runGroup(ctx, group, s.correctedMessage(group), true, space)
		}
	}
}

// runToConvergence runs the complete scan: speculation, concurrent correction rounds, and then iterateToFixedPoint if
// any group has not converged.
func (s *parallelScan) runToConvergence(ctx context.Context) error {
	const maxConcurrentRounds = 4 // enough for a chain that mixes within a few lanes
	groups := numeric.Range(s.groupCount)
	err := family.ForEachItem(ctx, s.groupCount, s.groupCount, func(_, group int, space *family.Workspace) { s.runSpeculatively(ctx, group, space) })
	for round := 0; round < maxConcurrentRounds && err == nil; round++ {
		stale := slices.DeleteFunc(slices.Clone(groups), func(group int) bool { return !s.correctEntry(group) })
		if len(stale) == 0 {
			return nil
		}
		err = family.ForEachItem(ctx, len(stale), len(stale), func(_, i int, space *family.Workspace) {
			s.runGroup(ctx, stale[i], s.correctedMessage(stale[i]), true, space)
		})
	}
	if err != nil {
		return err
	}
	return family.ForEachItem(ctx, 1, 1, func(_, _ int, space *family.Workspace) { s.iterateToFixedPoint(ctx, space) })
}

// areMessagesEqual compares a and b within the tolerance. NaN compares equal, so that a row of probability 0 terminates
// the scan. The caller detects the NaN in the result.
func (s *parallelScan) areMessagesEqual(a, b kernel.Panel) bool {
	const relativeTolerance = 1e-13 // above the accumulated rounding error of a block
	for k := range s.messageSize {
		other := b.Column(k)
		for lane, value := range a.Column(k) {
			if math.Abs(value-other[lane]) > relativeTolerance*math.Abs(value)+s.absoluteTolerance {
				return false
			}
		}
	}
	return true
}
