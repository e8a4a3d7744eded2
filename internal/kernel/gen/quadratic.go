package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// forEachForm emits a loop over strips of unroll vectors of rows, and an inner loop over the quadratic forms, so that
// each strip stays in the L1 cache. subtract must subtract ‖W(x − μ)‖² from the accumulators in sums, advancing source
// over the columns of x and form past the coefficients.
func (s isa) forEachForm(unroll int, subtract func(sums []reg.VecPhysical, x panel, source, form reg.Register, alloc *registerAllocator)) {
	out, x := loadPanel("out"), loadPanel("x")
	emitCountdownLoop(x.loadRows(), unroll*s.laneCount, func() {
		form, target := loadSliceBase("forms"), copyRegister(out.base)
		emitCountdownLoop(out.loadColumns(), 1, func() {
			alloc := s.newAllocator()
			sums := alloc.allocMany(unroll)
			for _, sum := range sums {
				VBROADCASTSD(memoryAt(form, 0), sum)
			}
			addImmediate(8, form)
			subtract(sums, x, copyRegister(x.base), form, alloc.newScope())
			lowerBound := alloc.allocConstant(math.Inf(-1))
			for v, sum := range sums {
				VMAXPD(lowerBound, sum, sum) // VMAXPD returns its first operand if either is NaN
				VMOVUPD(sum, memoryAt(target, s.vectorBytes(v)))
			}
			ADDQ(out.stride, target)
		})
		addImmediate(s.vectorBytes(unroll), x.base, out.base)
	})
}

func (s isa) emitEvaluateQuadratic() {
	s.emitFunction("evaluateQuadratic", "func(out, x Panel, forms, scratch []float64)", func() {
		unroll := s.unrollFactor()
		s.forEachForm(unroll, func(sums []reg.VecPhysical, x panel, source, form reg.Register, alloc *registerAllocator) {
			centered, remaining, doneColumns := loadSliceBase("scratch"), x.loadColumns(), GP64()
			deviations, coefficient := alloc.allocMany(unroll), alloc.allocOne()
			tile := allocTile(tileSize, unroll, alloc.allocMany)
			// startTile centers the tile's own columns, stores them for later tiles, and initializes the accumulators
			// from the diagonal block of W.
			startTile := func(size int) {
				offset := 0
				loadCoefficient := func() { VBROADCASTSD(memoryAt(form, offset), coefficient); offset += 8 }
				for j := range size {
					loadCoefficient()
					for v, y := range deviations {
						VMOVUPD(memoryAt(source, s.vectorBytes(v)), y)
						VSUBPD(coefficient, y, y)
						VMOVUPD(y, memoryAt(centered, s.vectorBytes(j*unroll+v)))
					}
					ADDQ(x.stride, source)
					for i := j; i < size; i++ {
						loadCoefficient()
						for v, y := range deviations {
							if j == 0 {
								VMULPD(coefficient, y, tile[i][v])
							} else {
								VFMADD231PD(coefficient, y, tile[i][v])
							}
						}
					}
				}
				addImmediate(offset, form)
				addImmediate(s.vectorBytes(size*unroll), centered)
			}
			subtractSquares := func(size int) {
				for _, row := range tile[:size] {
					for v, z := range row {
						VFNMADD231PD(z, z, sums[v])
					}
				}
			}

			LEAQ(memoryAt(remaining, -1), doneColumns)
			ANDQ(U8(tileSize-1), doneColumns)
			INCQ(doneColumns)
			switchOnTileSize(doneColumns, func(size int) { startTile(size); subtractSquares(size) })
			SUBQ(doneColumns, remaining)
			emitGuardedLoop(remaining, tileSize, func() {
				startTile(tileSize)
				preceding := loadSliceBase("scratch")
				emitCountdownLoop(copyRegister(doneColumns), 1, func() {
					s.loadVectors(deviations, preceding)
					updateTile(tile, deviations, coefficient, func(i int) Mem { return memoryAt(form, 8*i) }, emitFMA)
					addImmediate(8*tileSize, form)
					addImmediate(s.vectorBytes(unroll), preceding)
				})
				subtractSquares(tileSize)
				addImmediate(tileSize, doneColumns)
			})
		})
	})
}

func (s isa) emitEvaluateDiagonal() {
	s.emitFunction("evaluateDiagonal", "func(out, x Panel, forms []float64, prefetch *float64, prefetchStep int)", func() {
		prefetch := newPrefetcher()
		s.forEachForm(lanes/s.laneCount, func(sums []reg.VecPhysical, x panel, source, form reg.Register, alloc *registerAllocator) {
			mean, scale, z := alloc.allocOne(), alloc.allocOne(), alloc.allocOne()
			// Consecutive forms prefetch alternate halves of the next strip into the L1 cache. A form has an odd number of
			// coefficients, so bit 3 of its address alternates.
			half := copyRegister(form)
			ANDQ(U8(8), half)
			SHLQ(U8(4), half)
			emitCountdownLoop(x.loadColumns(), 1, func() {
				VBROADCASTSD(memoryAt(form, 0), mean)
				VBROADCASTSD(memoryAt(form, 8), scale)
				for v, sum := range sums {
					VSUBPD(memoryAt(source, s.vectorBytes(v)), mean, z)
					VMULPD(scale, z, z)
					VFNMADD231PD(z, z, sum)
				}
				prefetch(lanes)
				PREFETCHT0(Mem{Base: source, Index: half, Scale: 1, Disp: 8 * lanes})
				PREFETCHT0(Mem{Base: source, Index: half, Scale: 1, Disp: 8*lanes + 64})
				addImmediate(16, form)
				ADDQ(x.stride, source)
			})
		})
	})
}
