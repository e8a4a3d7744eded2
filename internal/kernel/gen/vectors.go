package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// loadVectors loads consecutive vectors from source into dst.
func (s isa) loadVectors(dst []reg.VecPhysical, source reg.Register) {
	for v, r := range dst {
		VMOVUPD(memoryAt(source, s.vectorBytes(v)), r)
	}
}

// updateTile emits the outer-product step of a matrix multiplication. For each row i of tile, it broadcasts the value
// at weightAt(i) to weight, and reduces it with inputs[v] into the accumulator tile[i][v].
func updateTile(tile [][]reg.VecPhysical, inputs []reg.VecPhysical, weight reg.VecPhysical, weightAt func(i int) Mem, reduce reduceFunc) {
	for i, row := range tile {
		VBROADCASTSD(weightAt(i), weight)
		for v, sum := range row {
			reduce(weight, inputs[v], sum)
		}
	}
}

// A reduceFunc emits the update of the accumulator sum by one weight and one input x.
type reduceFunc func(weight, x, sum reg.VecPhysical)

// emitFMA is the reduceFunc sum += weight·x.
func emitFMA(weight, x, sum reg.VecPhysical) { VFMADD231PD(weight, x, sum) }

func (s isa) emitScaleRows() {
	s.emitFunction("scaleRows", "func(p Panel, factors []float64)", func() {
		p, source := loadPanel("p"), loadSliceBase("factors")
		alloc := s.newAllocator()
		factors, product := alloc.allocMany(lanes/s.laneCount), alloc.allocOne()
		emitCountdownLoop(p.loadRows(), lanes, func() {
			s.loadVectors(factors, source)
			p.forEachColumn(func(column reg.Register) {
				for v, factor := range factors {
					VMULPD(memoryAt(column, s.vectorBytes(v)), factor, product)
					VMOVUPD(product, memoryAt(column, s.vectorBytes(v)))
				}
			})
			addImmediate(8*lanes, p.base, source)
		})
	})
}

func (s isa) emitDivide() {
	s.emitFunction("divide", "func(dst, a, b []float64)", func() {
		dst, a, b, quotient := loadSliceBase("dst"), loadSliceBase("a"), loadSliceBase("b"), s.newAllocator().allocOne()
		emitCountdownLoop(loadSliceLength("dst"), s.laneCount, func() {
			VMOVUPD(memoryAt(a, 0), quotient)
			VDIVPD(memoryAt(b, 0), quotient, quotient)
			VMOVUPD(quotient, memoryAt(dst, 0))
			addImmediate(s.vectorBytes(1), dst, a, b)
		})
	})
}

func (s isa) emitDot() {
	s.emitFunction("dot", "func(a, b []float64) float64", func() {
		a, b, alloc := loadSliceBase("a"), loadSliceBase("b"), s.newAllocator()
		sums, x := alloc.allocZeroed(lanes/s.laneCount), alloc.allocOne()
		emitCountdownLoop(loadSliceLength("a"), lanes, func() {
			for v, sum := range sums {
				VMOVUPD(memoryAt(a, s.vectorBytes(v)), x)
				VFMADD231PD(memoryAt(b, s.vectorBytes(v)), x, sum)
			}
			addImmediate(8*lanes, a, b)
		})
		for half := len(sums) / 2; half > 0; half /= 2 {
			for v := range half {
				VADDPD(sums[v+half], sums[v], sums[v])
			}
		}
		total := sums[0]
		if s.isAVX512() {
			VEXTRACTF64X4(U8(1), total, x.AsY())
			VADDPD(x.AsY(), total.AsY(), total.AsY())
		}
		VEXTRACTF128(U8(1), total.AsY(), x.AsX())
		VADDPD(x.AsX(), total.AsX(), total.AsX())
		VHADDPD(total.AsX(), total.AsX(), total.AsX())
		VZEROUPPER()
		Store(total.AsX(), ReturnIndex(0))
	})
}

// emitSelectAbove processes eight rows per iteration without branching: their comparison mask indexes a table of
// packed row indices.
func (s isa) emitSelectAbove() {
	s.emitFunction("selectAbove", "func(rows []uint8, x []float64, threshold float64, bitIndices *[256]uint64) int", func() {
		target, source, table := loadSliceBase("rows"), loadSliceBase("x"), Load(Param("bitIndices"), GP64())
		alloc := s.newAllocator()
		threshold, x := alloc.allocOne(), alloc.allocOne()
		VBROADCASTSD(resolveAddress(Param("threshold")), threshold)
		baseIndices, indexStep, indices := GP64(), GP64(), GP64()
		XORQ(baseIndices, baseIndices)
		MOVQ(U64(0x0808080808080808), indexStep)
		emitCountdownLoop(loadSliceLength("x"), 8, func() {
			var bits reg.GPVirtual
			for v := range 8 / s.laneCount {
				VMOVUPD(memoryAt(source, s.vectorBytes(v)), x)
				part := s.compareToMask(x, compareGreater, threshold)
				if v == 0 {
					bits = part
				} else {
					SHLQ(U8(v*s.laneCount), part)
					ORQ(part, bits)
				}
			}
			MOVQ(Mem{Base: table, Index: bits, Scale: 8}, indices)
			ADDQ(baseIndices, indices)
			MOVQ(indices, memoryAt(target, 0))
			POPCNTQ(bits, bits)
			ADDQ(bits, target)
			ADDQ(indexStep, baseIndices)
			addImmediate(64, source)
		})
		SUBQ(loadSliceBase("rows"), target)
		Store(target, ReturnIndex(0))
	})
}
