package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The kernels in this file only rearrange data. They are limited by loads and stores, so AVX-512 would be no faster.

// emitGatherTranspose transposes 2 × 4 blocks: two values from each of four selected columns of source.
func (s isa) emitGatherTranspose() {
	s.emitFunction("gatherTranspose", "func(out, source Panel, indices []float64)", func() {
		out, source, indices := loadPanel("out"), loadPanel("source"), loadSliceBase("indices")
		last, rows := source.loadColumns(), AllocLocal(8)
		DECQ(last)
		MOVQ(out.loadRows(), rows)
		alloc := s.newAllocator()
		even, odd, row := alloc.allocOne(), alloc.allocOne(), alloc.allocOne()
		emitCountdownLoop(rows, 4, func() {
			var from [4]reg.Register
			for i := range from {
				from[i] = GP64()
				VCVTTSD2SIQ(memoryAt(indices, 8*i), from[i]) // NaN gives 2⁶³
				CMPQ(from[i], last)
				CMOVQHI(last, from[i])
				IMULQ(source.stride, from[i])
				ADDQ(source.base, from[i])
				PREFETCHT0(memoryAt(from[i], 128)) // this lane's values for the block after next
			}
			target, pairs := copyRegister(out.base), out.loadColumns()
			SHRQ(U8(1), pairs)
			emitGuardedLoop(pairs, 1, func() {
				for i, half := range []reg.VecPhysical{even, odd} {
					VMOVUPD(memoryAt(from[i], 0), half.AsX())
					VINSERTF128(U8(1), memoryAt(from[i+2], 0), half, half)
				}
				VUNPCKLPD(odd, even, row)
				VMOVUPD(row, memoryAt(target, 0))
				VUNPCKHPD(odd, even, row)
				VMOVUPD(row, Mem{Base: target, Index: out.stride, Scale: 1})
				LEAQ(Mem{Base: target, Index: out.stride, Scale: 2}, target)
				addImmediate(16, from[:]...)
			})
			remainder := out.loadColumns()
			ANDQ(U8(1), remainder)
			emitIfPositive(remainder, func() {
				for i, half := range []reg.VecPhysical{even, odd} {
					VMOVSD(memoryAt(from[2*i], 0), half.AsX())
					VMOVHPD(memoryAt(from[2*i+1], 0), half.AsX(), half.AsX())
				}
				VINSERTF128(U8(1), odd.AsX(), even, row)
				VMOVUPD(row, memoryAt(target, 0))
			})
			addImmediate(32, indices, out.base)
		})
	})
}

// emitExtractLowBits packs 16 values per iteration. VPACKUSDW packs within each 128-bit half, so the halves are then
// interleaved.
func (s isa) emitExtractLowBits() {
	s.emitFunction("extractLowBits", "func(dst []uint16, p Panel, mask uint64)", func() {
		dst, p, alloc := loadSliceBase("dst"), loadPanel("p"), s.newAllocator()
		mask, x := alloc.allocOne(), alloc.allocMany(4)
		VPBROADCASTQ(resolveAddress(Param("mask")), mask)
		p.forEachColumn(func(column reg.Register) {
			source := copyRegister(column)
			emitCountdownLoop(p.loadRows(), 16, func() {
				for v := range x {
					VPAND(memoryAt(source, s.vectorBytes(v)), mask, x[v])
				}
				VPACKUSDW(x[1], x[0], x[0])
				VPACKUSDW(x[3], x[2], x[2])
				VPACKUSDW(x[2], x[0], x[0])
				VEXTRACTI128(U8(1), x[0], x[1].AsX())
				VPUNPCKLDQ(x[1].AsX(), x[0].AsX(), x[2].AsX())
				VPUNPCKHDQ(x[1].AsX(), x[0].AsX(), x[3].AsX())
				VMOVDQU(x[2].AsX(), memoryAt(dst, 0))
				VMOVDQU(x[3].AsX(), memoryAt(dst, 16))
				addImmediate(s.vectorBytes(len(x)), source)
				addImmediate(32, dst)
			})
		})
	})
}
