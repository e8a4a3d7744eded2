package hmm

import (
	"context"
	"math"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
)

// incomingEdge is a non-zero transition into a state.
type incomingEdge struct {
	source                      int
	probability, logProbability float64
}

func (m *Model) listIncomingEdges() [][]incomingEdge {
	edges := make([][]incomingEdge, m.StateCount())
	for i, row := range m.Transition {
		for j, p := range row {
			if p > 0 {
				edges[j] = append(edges[j], incomingEdge{i, p, math.Log(p)})
			}
		}
	}
	return edges
}

// stateDistribution is a distribution over states. Its log probabilities stay exact where the probabilities underflow.
type stateDistribution struct{ probabilities, logProbabilities []float64 }

func newStateDistribution(stateCount int) stateDistribution {
	buffer := make([]float64, 2*stateCount)
	return stateDistribution{buffer[:stateCount], buffer[stateCount:]}
}

func (b stateDistribution) setLogProbabilities(logValues []float64) {
	copy(b.logProbabilities, logValues)
	for k, logValue := range logValues {
		b.probabilities[k] = expOrZero(logValue)
	}
}

// expOrZero returns exp(x), or 0 where that would be close to the slow subnormal range.
func expOrZero(x float64) float64 {
	const minExponent = -700 // exp(−700) ≈ 1e-304 is just above the subnormal range
	if x < minExponent {
		return 0
	}
	return math.Exp(x)
}

// predictProbability returns Σᵢ bᵢAᵢⱼ over the edges into a state j. A result below minTransition may be inexact.
func (b stateDistribution) predictProbability(edges []incomingEdge) (sum float64) {
	for _, edge := range edges {
		sum += b.probabilities[edge.source] * edge.probability
	}
	return sum
}

// predictLogProbability returns log Σᵢ bᵢAᵢⱼ by a streaming log-sum-exp, which does not underflow.
func (b stateDistribution) predictLogProbability(edges []incomingEdge) float64 {
	// Terms below exp(−40) of the maximum, and a remainder below 1e-17, do not change a float64.
	const maxLogRatio, negligibleSum = 40, 1e-17
	maxTerm, remainder := math.Inf(-1), 0.0
	for _, edge := range edges {
		switch term := b.logProbabilities[edge.source] + edge.logProbability; {
		case term > maxTerm:
			maxTerm, remainder = term, (1+remainder)*expOrZero(maxTerm-term)
		case term > maxTerm-maxLogRatio:
			remainder += math.Exp(term - maxTerm)
		}
	}
	if remainder < negligibleSum {
		return maxTerm
	}
	return maxTerm + math.Log(1+remainder)
}

// predictLogState sets logPredicted to log(b·A).
func (m *Model) predictLogState(logPredicted []float64, b stateDistribution) {
	for j, edges := range m.incomingEdges() {
		sum := b.predictProbability(edges)
		if sum >= minTransition {
			logPredicted[j] = math.Log(sum)
		} else {
			logPredicted[j] = b.predictLogProbability(edges)
		}
	}
}

// updateWithRow sets b to the posterior given logPredicted and row i of logDensities, and returns the log normalizer.
// If the row has probability 0, b becomes the prediction.
func (b stateDistribution) updateWithRow(logPredicted []float64, logDensities kernel.Panel, i int) float64 {
	maxTerm := math.Inf(-1)
	for k, logValue := range logPredicted {
		b.logProbabilities[k] = logValue + logDensities.Values[k*logDensities.Stride+i]
		maxTerm = max(maxTerm, b.logProbabilities[k])
	}
	if math.IsInf(maxTerm, -1) {
		b.setLogProbabilities(logPredicted)
		return maxTerm
	}
	sum := 0.0
	for k := range b.logProbabilities {
		b.logProbabilities[k] -= maxTerm
		b.probabilities[k] = expOrZero(b.logProbabilities[k])
		sum += b.probabilities[k]
	}
	logSum := math.Log(sum)
	for k := range b.logProbabilities {
		b.logProbabilities[k] -= logSum
		b.probabilities[k] /= sum
	}
	return maxTerm + logSum
}

// filterLogSpace runs the forward recursion over rows and calls visit after each. On entry b is the filtering
// distribution of the preceding row, if that is in the same sequence. It is updated in place.
func (in *inferenceInput) filterLogSpace(ctx context.Context, rows dataset.Span, b stateDistribution, space *family.Workspace, visit func(sequence, row int, logDensity float64)) {
	stateCount := in.model.StateCount()
	logPredicted, sequence := make([]float64, stateCount), in.findSequence(rows.From)
	for from := rows.From; from < rows.To && ctx.Err() == nil; from += kernel.BlockRows {
		to := min(from+kernel.BlockRows, rows.To)
		x := in.loadPanel(from, to, space)
		logDensities := space.Densities.Panel(x.Rows, stateCount)
		in.emissions.LogDensities(logDensities, x, space)
		for row := from; row < to; row++ {
			if row == in.ends[sequence] {
				sequence++
			}
			if row == in.startRow(sequence) {
				copy(logPredicted, in.logPrior(sequence))
			} else {
				in.model.predictLogState(logPredicted, b)
			}
			visit(sequence, row, b.updateWithRow(logPredicted, logDensities, row-from))
		}
	}
}
