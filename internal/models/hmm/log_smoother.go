package hmm

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
)

// smoothLogSpace is runForwardBackward in log space. Above cacheAllowance it stores the filtering distributions of half
// of the rows at a time, and so filters the first half twice.
func (in *inferenceInput) smoothLogSpace(ctx context.Context, buffers *passBuffers, smoothed [][]float64) (accumulator, error) {
	const maxChunks = 16 // each chunk has separate partial sums
	stateCount, chunkCount, spanCount := in.model.StateCount(), in.countLogSpaceChunks(maxChunks), 1
	if in.rowCount()*stateCount > cacheAllowance {
		spanCount = 2
	}
	table := buffers.rowValues.Slice((in.rowCount()/spanCount + chunkCount) * stateCount)
	sums, err := family.SumBlocks(ctx, chunkCount, in.accumulatorSize(), math.MaxInt32, func(sums []float64, chunk int, space *family.Workspace) {
		rows := in.chunkSpan(chunkCount, chunk)
		middle := rows.From + (rows.To-rows.From)/2*(spanCount-1)
		earlier, later := dataset.Span{From: rows.From, To: middle}, dataset.Span{From: middle, To: rows.To}
		s := logSmoother{
			inferenceInput: in, sums: accumulator{sums, stateCount}, smoothed: smoothed, logFiltered: table[(rows.From/spanCount+chunk)*stateCount:],
			distribution: newStateDistribution(stateCount), currentPosterior: make([]float64, stateCount), nextPosterior: make([]float64, stateCount), space: space,
		}
		sums[0] += s.filterSpan(ctx, earlier) + s.filterSpan(ctx, later)
		s.smoothSpan(ctx, later)
		s.filterSpan(ctx, earlier)
		s.smoothSpan(ctx, earlier)
	})
	return accumulator{sums, stateCount}, err
}

// logSmoother runs log-space forward-backward on one chunk of sequences, one span of rows at a time.
type logSmoother struct {
	*inferenceInput
	sums         accumulator
	smoothed     [][]float64
	logFiltered  []float64 // K values per row of the most recently filtered span
	distribution stateDistribution
	// currentPosterior and nextPosterior are γₜ and γₜ₊₁, where t is the most recently smoothed row.
	currentPosterior, nextPosterior []float64
	space                           *family.Workspace
}

func (s *logSmoother) filterSpan(ctx context.Context, rows dataset.Span) (logLikelihood float64) {
	s.filterLogSpace(ctx, rows, s.distribution, s.space, func(_, row int, logDensity float64) {
		logLikelihood += logDensity
		copy(s.logFiltered[(row-rows.From)*s.sums.stateCount:], s.distribution.logProbabilities)
	})
	return logLikelihood
}

// smoothSpan runs the backward pass over rows, which must be the span of the last filterSpan call.
func (s *logSmoother) smoothSpan(ctx context.Context, rows dataset.Span) {
	stateCount, sequence := s.sums.stateCount, s.findSequence(rows.To-1)
	for to := rows.To; to > rows.From && ctx.Err() == nil; to -= kernel.BlockRows {
		from := max(to-kernel.BlockRows, rows.From)
		posterior := s.space.Densities.Panel(kernel.PaddedRows(to-from), stateCount)
		for row := to - 1; row >= from; row-- {
			s.distribution.setLogProbabilities(s.logFiltered[(row-rows.From)*stateCount:][:stateCount])
			s.currentPosterior, s.nextPosterior = s.nextPosterior, s.currentPosterior
			if row+1 == s.ends[sequence] {
				copy(s.currentPosterior, s.distribution.probabilities)
			} else {
				s.model.smoothStep(s.currentPosterior, s.nextPosterior, s.distribution, s.sums)
			}
			for k, p := range s.currentPosterior {
				posterior.Values[k*posterior.Stride+row-from] = p
			}
			if row == s.startRow(sequence) {
				floats.Add(s.sums.initialCounts(), s.currentPosterior)
				sequence--
			}
		}
		for k := range stateCount {
			clear(posterior.Column(k)[to-from:])
		}
		for k, column := range s.smoothed {
			copy(column[from:to], posterior.Column(k))
		}
		if s.smoothed == nil {
			s.emissions.Accumulate(s.sums.emissionSums(), s.loadPanel(from, to, s.space), posterior, s.space)
		}
	}
}

// smoothStep sets earlier to γₜ, given later = γₜ₊₁ and the filtering distribution b of row t: ξᵢⱼ = laterⱼ·bᵢAᵢⱼ/Σᵢ
// bᵢAᵢⱼ and earlierᵢ = Σⱼ ξᵢⱼ. It adds ξ to expectedCounts.
func (m *Model) smoothStep(earlier, later []float64, b stateDistribution, expectedCounts accumulator) {
	transitions, stride := expectedCounts.transitionCounts(), expectedCounts.stride()
	clear(earlier)
	for j, edges := range m.incomingEdges() {
		if later[j] == 0 {
			continue
		}
		predicted, logPredicted := b.predictProbability(edges), 0.0
		if predicted < minTransition {
			logPredicted = b.predictLogProbability(edges)
		}
		for _, edge := range edges {
			fraction := b.probabilities[edge.source] * edge.probability / predicted
			if predicted < minTransition {
				fraction = expOrZero(b.logProbabilities[edge.source] + edge.logProbability - logPredicted)
			}
			earlier[edge.source] += later[j] * fraction
			transitions[edge.source*stride+j] += later[j] * fraction
		}
	}
	floats.Scale(1/floats.Sum(earlier), earlier)
}
