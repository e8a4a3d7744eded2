package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// emitApplyDense computes each tile of outputs for all rows before the next, so that the weights, which may not fit in
// cache, are read from memory once.
func (s isa) emitApplyDense() {
	s.emitFunction("applyDense", "func(out, x Panel, weights []float64, inStride, outStride int, accumulate bool)", func() {
		unroll := s.unrollFactor()
		out, x := loadPanel("out"), loadPanel("x")
		weights := panel{base: loadSliceBase("weights"), stride: Load(Param("outStride"), GP64())}
		inStride, remaining := Load(Param("inStride"), GP64()), out.loadColumns()
		rows := AllocLocal(8) // the loop counter is on the stack because no register is left
		SHLQ(U8(3), weights.stride)
		SHLQ(U8(3), inStride)
		emitCountdownLoop(remaining, tileSize, func() {
			switchOnTileSize(remaining, func(size int) {
				row := loadImmediate(0)
				MOVQ(x.loadRows(), rows)
				emitCountdownLoop(rows, unroll*s.laneCount, func() {
					s.computeDenseTile(out, x, weights.newCursor(), inStride, row, size)
					addImmediate(s.vectorBytes(unroll), row)
				})
			})
			out.skipColumns(tileSize)
			weights.skipColumns(tileSize)
		})
	})
}

// computeDenseTile computes size output columns for the strip of rows at byte offset row.
func (s isa) computeDenseTile(out, x panel, weights cursor, inStride, row reg.Register, size int) {
	alloc := s.newAllocator()
	inputs, weight := alloc.allocMany(s.unrollFactor()), alloc.allocOne()
	tile := allocTile(size, len(inputs), alloc.allocZeroed)
	source := copyRegister(x.base)
	ADDQ(row, source)
	emitCountdownLoop(x.loadColumns(), 1, func() {
		s.loadVectors(inputs, source)
		updateTile(tile, inputs, weight, weights.columnAddress, emitFMA)
		ADDQ(x.stride, source)
		ADDQ(inStride, weights.column0)
		ADDQ(inStride, weights.column2)
	})
	target := copyRegister(out.base)
	ADDQ(row, target)
	CMPB(resolveAddress(Param("accumulate")), U8(0))
	emitBothVariants(func(accumulate bool) {
		for _, sums := range tile {
			for v, sum := range sums {
				if accumulate {
					VADDPD(memoryAt(target, s.vectorBytes(v)), sum, sum)
				}
				VMOVUPD(sum, memoryAt(target, s.vectorBytes(v)))
			}
			ADDQ(out.stride, target)
		}
	})
}

// zipPanels emits a loop over two panels of the same shape, and runs body with pointers to unroll vectors of each.
func (s isa) zipPanels(a, b panel, unroll int, body func(cursorA, cursorB reg.Register)) {
	a.forEachColumn(func(column reg.Register) {
		cursorA, cursorB := copyRegister(column), copyRegister(b.base)
		emitCountdownLoop(a.loadRows(), unroll*s.laneCount, func() {
			body(cursorA, cursorB)
			addImmediate(s.vectorBytes(unroll), cursorA, cursorB)
		})
		b.skipColumns(1)
	})
}

// emitApplySiLU uses exp(−x) = 2ⁿ·exp(−r) with |r| ≤ ½·ln 2, and the [5/5] Padé approximant exp r ≈ P(r)/P(−r), whose
// error is below 1e-15. Then σ(x) = P(r)/(P(r) + 2ⁿ·P(−r)) takes a single division, and half the work of computeExp.
func (s isa) emitApplySiLU() {
	s.emitFunction("applySiLU", "func(x, derivatives Panel)", func() {
		unroll := s.unrollFactor()
		s.zipPanels(loadPanel("x"), loadPanel("derivatives"), unroll, func(x, derivatives reg.Register) {
			alloc := s.newAllocator()
			y, r, power := alloc.allocMany(unroll), alloc.allocMany(unroll), alloc.allocMany(unroll)
			temp, even, odd := alloc.allocMany(unroll), alloc.allocMany(unroll), alloc.allocMany(unroll)
			batch := vectorBatch{unroll, alloc.allocOne()}
			batch.withConstant(floatConstant(-siluSaturation), func(v int, k reg.VecPhysical) { VMAXPD(memoryAt(x, s.vectorBytes(v)), k, y[v]) })
			batch.withConstant(floatConstant(siluSaturation), func(v int, k reg.VecPhysical) { VMINPD(k, y[v], r[v]) })
			bias := floatConstant(roundingBias + 1023) // rounds to n, and leaves the exponent of 2ⁿ in the low bits
			batch.withConstant(bias, func(v int, k reg.VecPhysical) { VMOVAPD(k, power[v]) })
			batch.withConstant(floatConstant(-math.Log2E), func(v int, k reg.VecPhysical) { VFMADD231PD(k, r[v], power[v]) })
			batch.withConstant(bias, func(v int, k reg.VecPhysical) { VSUBPD(k, power[v], temp[v]) })
			batch.withConstant(floatConstant(math.Ln2), func(v int, k reg.VecPhysical) {
				VFMADD231PD(k, temp[v], r[v])
				VMULPD(r[v], r[v], temp[v])
				VPSLLQ(U8(52), power[v], power[v])
			})
			// P(r) = even + r·odd, each a polynomial in r².
			batch.evaluatePolynomial(even, temp, []float64{30, 3360, 30240})
			batch.withConstant(floatConstant(420), func(v int, k reg.VecPhysical) { VADDPD(k, temp[v], odd[v]) })
			batch.withConstant(floatConstant(15120), func(v int, k reg.VecPhysical) { VFMADD213PD(k, temp[v], odd[v]) })
			for v, logistic := range temp {
				VMULPD(r[v], odd[v], odd[v])
				VADDPD(odd[v], even[v], logistic)
				VSUBPD(odd[v], even[v], even[v])
				VFMADD213PD(logistic, power[v], even[v])
				VDIVPD(even[v], logistic, logistic)
			}
			batch.withConstant(floatConstant(1), func(v int, one reg.VecPhysical) {
				logistic, derivative := temp[v], r[v]
				VMULPD(logistic, y[v], y[v])
				VMOVUPD(y[v], memoryAt(x, s.vectorBytes(v)))
				VSUBPD(logistic, one, derivative)
				VFMADD213PD(logistic, y[v], derivative)
				VMOVUPD(derivative, memoryAt(derivatives, s.vectorBytes(v)))
			})
		})
	})
}

func (s isa) emitMultiply() {
	s.emitFunction("multiply", "func(p, factors Panel)", func() {
		products := s.newAllocator().allocMany(lanes / s.laneCount)
		s.zipPanels(loadPanel("p"), loadPanel("factors"), len(products), func(p, factors reg.Register) {
			for v, product := range products {
				VMOVUPD(memoryAt(p, s.vectorBytes(v)), product)
				VMULPD(memoryAt(factors, s.vectorBytes(v)), product, product)
				VMOVUPD(product, memoryAt(p, s.vectorBytes(v)))
			}
		})
	})
}

func (s isa) emitStepAdam() {
	s.emitFunction("stepAdam", "func(state, gradients Panel, a *Adam)", func() {
		state, gradients, alloc := loadPanel("state"), loadPanel("gradients"), s.newAllocator()
		coefficients := Dereference(Param("a"))
		loadField := func(name string) reg.VecPhysical {
			r := alloc.allocOne()
			VBROADCASTSD(resolveAddress(coefficients.Field(name)), r)
			return r
		}
		scale, rate, epsilon, decayFactor := loadField("GradientScale"), loadField("LearningRate"), loadField("Epsilon"), loadField("DecayFactor")
		oneMinusBeta1, oneMinusBeta2, averageRate := loadField("OneMinusBeta1"), loadField("OneMinusBeta2"), loadField("AverageRate")
		const prefetchBytes = 2048 // most gradients are in another core's cache
		offset, g, square, temp := alloc.allocConstant(gradientOffset), alloc.allocOne(), alloc.allocOne(), alloc.allocOne()
		// updateAverage computes mean += weight·(value − mean) in memory, and leaves the result in value.
		updateAverage := func(value, weight reg.VecPhysical, mean Mem) {
			VMOVUPD(mean, temp)
			VSUBPD(temp, value, value)
			VFMADD213PD(temp, weight, value)
			VMOVUPD(value, mean)
		}
		stateCursor := state.newCursor()
		parameters, average, first, second := stateCursor.columnAddress(0), stateCursor.columnAddress(1), stateCursor.columnAddress(2), stateCursor.columnAddress(3)
		emitCountdownLoop(state.loadRows(), s.laneCount, func() {
			VMOVAPD(offset, g)
			gradients.forEachColumn(func(column reg.Register) {
				VADDPD(memoryAt(column, 0), g, g)
				PREFETCHT0(memoryAt(column, prefetchBytes))
			})
			VMULPD(scale, g, g)
			VMULPD(g, g, square)
			updateAverage(g, oneMinusBeta1, first)
			updateAverage(square, oneMinusBeta2, second)
			VSQRTPD(square, square)
			VADDPD(epsilon, square, square)
			VDIVPD(square, g, g)
			VMULPD(rate, g, g)
			VFMADD231PD(parameters, decayFactor, g)
			VMOVUPD(g, parameters)
			updateAverage(g, averageRate, average)
			stateCursor.advanceBytes(s.vectorBytes(1))
			addImmediate(s.vectorBytes(1), gradients.base)
		})
	})
}
