package kernel

import (
	"math"
	"math/bits"
)

// BlockSteps is the number of time steps in a block of Lanes independent chains. Row step·Lanes + lane holds one
// time step of one chain.
const BlockSteps = BlockRows / Lanes

// LogZero represents log 0 in the Viterbi recursion, where −∞ would produce NaN. It is a negative power of two, so
// writing a predecessor tag into its mantissa can only decrease it.
const LogZero = -0x1p996

// Chain runs the scaled forward, backward or Viterbi recursion of a hidden Markov model (Rabiner, 1989) on Lanes
// sequences at once. Each step maps the incoming message through the transition matrix in AffineMap, multiplies this
// prediction by the evidence (the emission likelihoods), and normalizes the product.
type Chain struct {
	AffineMap
	// Backward iterates from the last time step to the first.
	Backward bool
	// Viterbi selects the max-sum recursion on log probabilities. Messages are normalized to a maximum of 0, and each
	// prediction is tagged with the index of its best predecessor in its low mantissa bits. The biases must be −∞, and
	// the weights negative so that ties resolve to the lowest index.
	Viterbi bool
}

// ChainWorkspace holds the results of Chain.Run for one block. It owns their memory, which the next run overwrites.
// The zero value is ready to use.
type ChainWorkspace struct {
	// Incoming and Outgoing hold the messages into and out of each row. Final holds those out of the last step computed.
	Incoming, Outgoing, Final Panel
	// Predicted and Normalizers hold the prediction and the normalization constant of each row.
	Predicted   Panel
	Normalizers []float64

	initial, evidence Panel
	buffer            Buffer
	backward          bool
}

// allocatePanels makes Incoming and Outgoing views of the same memory, one time step apart.
func (p *ChainWorkspace) allocatePanels(stateCount int, backward bool) {
	workspace := p.buffer.Panel(BlockRows+Lanes, 2*stateCount+1)
	messages := workspace.SliceColumns(0, stateCount)
	p.Incoming, p.Outgoing = messages.SliceRows(0, BlockRows), messages.SliceRows(Lanes, BlockRows+Lanes)
	p.initial, p.Final = messages.SliceRows(0, Lanes), messages.SliceRows(BlockRows, BlockRows+Lanes)
	p.backward = backward
	if backward {
		p.Incoming, p.Outgoing, p.initial, p.Final = p.Outgoing, p.Incoming, p.Final, p.initial
	}
	p.Predicted, p.Normalizers = workspace.SliceColumns(stateCount, 2*stateCount).SliceRows(0, BlockRows), workspace.Column(2 * stateCount)[:BlockRows]
}

// Run processes the BlockRows rows of evidence, starting from the Lanes messages in initial, and stores the results
// in p. linkMask is 1 for a row that continues a sequence, and 0 for a row that ignores its incoming message and
// uses a prediction of 1 for every state.
func (c *Chain) Run(p *ChainWorkspace, initial, evidence Panel, linkMask []float64) {
	evidence.mustHaveShape(BlockRows, c.inputs)
	if p.Outgoing.Columns != c.inputs || p.backward != c.Backward {
		p.allocatePanels(c.inputs, c.Backward)
	}
	p.initial.CopyFrom(initial)
	p.evidence = evidence
	run, row, rowStep := active.runSumProduct, 0, Lanes
	if c.Viterbi {
		run = active.runMaxSum
	}
	if c.Backward {
		row, rowStep = BlockRows-Lanes, -Lanes
	}
	run(&p.Outgoing, &p.Incoming, &p.Predicted, &p.evidence, c.packed, linkMask[:BlockRows], p.Normalizers, row, rowStep)
	p.evidence.Values = nil // do not keep a large dataset reachable
}

// Predecessors sets dst[state*BlockRows+row] to the Viterbi backpointer. The last run must have had Viterbi set.
func (p *ChainWorkspace) Predecessors(dst []uint16) {
	active.extractLowBits(dst[:p.Predicted.Columns*BlockRows], p.Predicted, tagMask(p.Predicted.Columns))
}

// tagMask returns the mask of the mantissa bits that hold a state index. A prediction keeps 15 significant digits
// with 8 states, and 12 with 1,000.
func tagMask(stateCount int) uint64 { return 1<<bits.Len(uint(stateCount-1)|1) - 1 }

// extractLowBitsGeneric sets dst[k*p.Rows+i] to the bits of pᵢₖ that are in mask.
func extractLowBitsGeneric(dst []uint16, p Panel, mask uint64) {
	for k := range p.Columns {
		for i, value := range p.Column(k) {
			dst[k*p.Rows+i] = uint16(math.Float64bits(value) & mask)
		}
	}
}

// predictMaxSum is applyMaxPlus with each result tagged by the index of the maximizing input.
func predictMaxSum(out, x Panel, packed []float64) {
	applyMaxPlus(out, x, packed)
	for j := range out.Columns {
		weights, column := packed[packedOffset(j, x.Columns):], out.Column(j)
		for row, best := range column {
			i := 0
			for i+1 < x.Columns && weights[(i+1)*tileSize]+x.Values[i*x.Stride+row] < best {
				i++
			}
			column[row] = math.Float64frombits(math.Float64bits(best)&^tagMask(x.Columns) | uint64(i))
		}
	}
}

var runSumProductGeneric, runMaxSumGeneric = makeChainKernel(applyAffineGeneric, applyEvidenceGeneric), makeChainKernel(predictMaxSum, applyLogEvidence)

// makeChainKernel returns a generic kernel that calls predict and then update for each of BlockSteps time steps. The
// first starts at the given row, and each advances by rowStep.
func makeChainKernel(
	predict func(out, x Panel, packed []float64), update func(out, predicted, evidence Panel, linkMask, normalizers []float64),
) func(out, previous, predicted, evidence *Panel, packed, linkMask, normalizers []float64, row, rowStep int) {
	return func(out, previous, predicted, evidence *Panel, packed, linkMask, normalizers []float64, row, rowStep int) {
		for range BlockSteps {
			prediction := predicted.SliceRows(row, row+Lanes)
			predict(prediction, previous.SliceRows(row, row+Lanes), packed)
			update(out.SliceRows(row, row+Lanes), prediction, evidence.SliceRows(row, row+Lanes), linkMask[row:], normalizers[row:])
			row += rowStep
		}
	}
}

// NormalizedProduct sets out to the elementwise product of a and b with each row divided by its sum, and writes those
// sums to normalizers.
func NormalizedProduct(out, a, b Panel, normalizers []float64) {
	out.mustHaveShape(out.Rows, out.Columns)
	a.mustHaveShape(out.Rows, out.Columns)
	b.mustHaveShape(out.Rows, out.Columns)
	active.applyEvidence(out, a, b, Ones[:out.Rows], normalizers[:out.Rows])
}

// Divide sets dst[i] = a[i]/b[i].
func Divide(dst, a, b []float64) { active.divide(dst, a[:checkedLength(dst)], b[:len(dst)]) }

// applyEvidenceGeneric sets predicted to 1 in the rows where linkMask is 0, then computes
// NormalizedProduct(out, predicted, evidence, normalizers).
func applyEvidenceGeneric(out, predicted, evidence Panel, linkMask, normalizers []float64) {
	normalizers = normalizers[:out.Rows]
	clear(normalizers)
	for k := range out.Columns {
		joint, prediction, likelihoods := out.Column(k), predicted.Column(k), evidence.Column(k)
		for i := range normalizers {
			prediction[i] = linkMask[i]*prediction[i] + (1 - linkMask[i])
			joint[i] = prediction[i] * likelihoods[i]
			normalizers[i] += joint[i]
		}
	}
	for k := range out.Columns {
		divideGeneric(out.Column(k), out.Column(k), normalizers)
	}
}

// applyLogEvidence sets out to linkMask·predicted + evidence, clamped to LogZero, and subtracts from each row its
// maximum, which it writes to normalizers.
func applyLogEvidence(out, predicted, evidence Panel, linkMask, normalizers []float64) {
	for i := range out.Rows {
		normalizers[i] = LogZero
		for k := range out.Columns {
			joint := max(linkMask[i]*predicted.Values[k*predicted.Stride+i]+evidence.Values[k*evidence.Stride+i], LogZero)
			out.Values[k*out.Stride+i], normalizers[i] = joint, max(normalizers[i], joint)
		}
		for k := range out.Columns {
			out.Values[k*out.Stride+i] -= normalizers[i]
		}
	}
}
