package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A reducer allocates the registers for a matrix product with input x. It returns the accumulator update, and
// nextInput, which emits the code that follows each input column.
type reducer func(alloc *registerAllocator, x panel) (reduce reduceFunc, nextInput func())

func multiplyAdd(*registerAllocator, panel) (reduceFunc, func()) { return emitFMA, func() {} }

// maxPlusWithTag is the reducer best = max(best, weight + x). It writes the input index into the low mantissa bits of
// each sum, so that the maximum also identifies the argmax.
func maxPlusWithTag(alloc *registerAllocator, x panel) (reduceFunc, func()) {
	sum, tag, valueMask, one := alloc.allocOne(), alloc.allocZeroed(1)[0], alloc.allocOne(), alloc.allocOne()
	highestBit, bits := x.loadColumns(), loadImmediate(0)
	DECQ(highestBit)
	ORQ(U8(1), highestBit)
	BSRQ(highestBit, highestBit)
	BTSQ(highestBit, bits)
	IMUL3Q(I8(-2), bits, bits)
	VMOVQ(bits, valueMask.AsX())
	VPBROADCASTQ(valueMask.AsX(), valueMask)
	VPBROADCASTQ(bitsConstant(1), one)
	return func(weight, x, best reg.VecPhysical) {
		VADDPD(weight, x, sum)
		if alloc.isa.isAVX512() {
			VPTERNLOGQ(U8(0xea), tag, valueMask, sum) // sum&valueMask | tag
		} else {
			VANDPD(valueMask, sum, sum)
			VORPD(tag, sum, sum)
		}
		VMAXPD(sum, best, best)
	}, func() { VPADDQ(one, tag, tag) }
}

func (s isa) emitApplyAffine() {
	s.emitFunction("applyAffine", "func(out, x Panel, packed []float64)", func() {
		out, x := loadPanel("out"), loadPanel("x")
		s.multiplyPacked(out, x, x.loadRows(), multiplyAdd)
	})
}

// multiplyPacked applies the kernel.AffineMap in the parameter packed to the given number of rows of x. It keeps a
// tile of outputs for a strip of rows in accumulators, and reduces each input column into them.
func (s isa) multiplyPacked(out, x panel, rows reg.Register, newReducer reducer) {
	unroll := s.unrollFactor()
	emitCountdownLoop(rows, unroll*s.laneCount, func() {
		weights, target, remaining := loadSliceBase("packed"), copyRegister(out.base), out.loadColumns()
		emitCountdownLoop(remaining, tileSize, func() {
			switchOnTileSize(remaining, func(size int) {
				alloc := s.newAllocator()
				reduce, nextInput := newReducer(alloc, x)
				inputs, weight := alloc.allocMany(unroll), alloc.allocOne()
				tile := make([][]reg.VecPhysical, size)
				for i := range tile {
					tile[i] = alloc.allocMany(unroll)
					VBROADCASTSD(memoryAt(weights, 8*i), weight)
					for _, sum := range tile[i] {
						VMOVAPD(weight, sum)
					}
				}
				x.forEachColumn(func(column reg.Register) {
					addImmediate(8*tileSize, weights)
					s.loadVectors(inputs, column)
					updateTile(tile, inputs, weight, func(i int) Mem { return memoryAt(weights, 8*i) }, reduce)
					nextInput()
				})
				for _, row := range tile {
					for v, sum := range row {
						VMOVUPD(sum, memoryAt(target, s.vectorBytes(v)))
					}
					ADDQ(out.stride, target)
				}
			})
			addImmediate(8*tileSize, weights)
		})
		addImmediate(s.vectorBytes(unroll), x.base, out.base)
	})
}

// semiring defines how a chain combines messages: sum-product on probabilities, or max-sum on log probabilities.
type semiring struct {
	zero    float64
	reducer reducer
	// combine sets value to the semiring product of the evidence and the prediction, which it ignores where linkMask
	// is 0, and accumulates value in total.
	combine func(value, linkMask, total, constant reg.VecPhysical, predicted, evidence Mem)
	// constant is broadcast to the register that combine and invert receive.
	constant float64
	// invert converts total to the operand with which normalize rescales each value.
	invert    func(total, constant reg.VecPhysical)
	normalize func(inverse, value reg.VecPhysical)
}

var sumProduct = semiring{
	zero: 0, constant: 1, reducer: multiplyAdd,
	combine: func(value, linkMask, total, one reg.VecPhysical, predicted, evidence Mem) {
		VSUBPD(linkMask, one, value)
		VFMADD231PD(predicted, linkMask, value)
		VMOVUPD(value, predicted)
		VMULPD(evidence, value, value)
		VADDPD(value, total, total)
	},
	invert:    func(total, one reg.VecPhysical) { VDIVPD(total, one, total) },
	normalize: func(inverse, value reg.VecPhysical) { VMULPD(inverse, value, value) },
}

var maxSum = semiring{
	zero: logZero, constant: logZero, reducer: maxPlusWithTag,
	combine: func(value, linkMask, total, lowerBound reg.VecPhysical, predicted, evidence Mem) {
		VMOVUPD(evidence, value)
		VFMADD231PD(predicted, linkMask, value)
		VMAXPD(lowerBound, value, value)
		VMAXPD(value, total, total)
	},
	invert:    func(_, _ reg.VecPhysical) {},
	normalize: func(total, value reg.VecPhysical) { VSUBPD(total, value, value) },
}

func (s isa) emitApplyEvidence() {
	s.emitFunction("applyEvidence", "func(out, predicted, evidence Panel, linkMask, normalizers []float64)", func() {
		out := loadPanel("out")
		s.combineEvidence(sumProduct, out, loadPanel("predicted"), loadPanel("evidence"), loadSliceBase("linkMask"), loadSliceBase("normalizers"), out.loadRows())
	})
}

// emitChain emits a kernel that runs all time steps of a block, because with few states the call overhead exceeds the
// cost of a step.
func (s isa) emitChain(name string, ring semiring) {
	s.emitFunction(name, "func(out, previous, predicted, evidence *Panel, packed, linkMask, normalizers []float64, row, rowStep int)", func() {
		offset := Load(Param("row"), GP64())
		panelAt := func(name string) panel {
			p := loadPanel(name)
			LEAQ(Mem{Base: p.base, Index: offset, Scale: 8}, p.base)
			return p
		}
		sliceAt := func(name string) reg.Register {
			base := loadSliceBase(name)
			LEAQ(Mem{Base: base, Index: offset, Scale: 8}, base)
			return base
		}
		steps := AllocLocal(8)
		MOVQ(U32(blockRows/lanes), steps)
		emitCountdownLoop(steps, 1, func() {
			s.multiplyPacked(panelAt("predicted"), panelAt("previous"), loadImmediate(lanes), ring.reducer)
			s.combineEvidence(ring, panelAt("out"), panelAt("predicted"), panelAt("evidence"), sliceAt("linkMask"), sliceAt("normalizers"), nil)
			ADDQ(resolveAddress(Param("rowStep")), offset)
		})
	})
}

// combineEvidence sets out to the normalized semiring product of predicted and evidence. It emits a loop over rows, or
// unrolled code for kernel.Lanes rows if rows is nil.
func (s isa) combineEvidence(ring semiring, out, predicted, evidence panel, maskPointer, normalizerPointer, rows reg.Register) {
	const unroll = 4
	alloc := s.newAllocator()
	constant, value, linkMask, totals := alloc.allocConstant(ring.constant), alloc.allocOne(), alloc.allocMany(unroll), alloc.allocMany(unroll)
	emitStrip := func() {
		for v := range unroll {
			VMOVUPD(memoryAt(maskPointer, s.vectorBytes(v)), linkMask[v])
			VBROADCASTSD(floatConstant(ring.zero), totals[v])
		}
		predictedPointer, evidencePointer := copyRegister(predicted.base), copyRegister(evidence.base)
		out.forEachColumn(func(column reg.Register) {
			for v := range unroll {
				ring.combine(value, linkMask[v], totals[v], constant, memoryAt(predictedPointer, s.vectorBytes(v)), memoryAt(evidencePointer, s.vectorBytes(v)))
				VMOVUPD(value, memoryAt(column, s.vectorBytes(v)))
			}
			ADDQ(predicted.stride, predictedPointer)
			ADDQ(evidence.stride, evidencePointer)
		})
		for v, total := range totals {
			VMOVUPD(total, memoryAt(normalizerPointer, s.vectorBytes(v)))
			ring.invert(total, constant)
		}
		out.forEachColumn(func(column reg.Register) {
			for v, inverse := range totals {
				VMOVUPD(memoryAt(column, s.vectorBytes(v)), value)
				ring.normalize(inverse, value)
				VMOVUPD(value, memoryAt(column, s.vectorBytes(v)))
			}
		})
		addImmediate(s.vectorBytes(unroll), out.base, predicted.base, evidence.base, maskPointer, normalizerPointer)
	}
	if rows != nil {
		emitCountdownLoop(rows, unroll*s.laneCount, emitStrip)
		return
	}
	for range lanes / (unroll * s.laneCount) {
		emitStrip()
	}
}
