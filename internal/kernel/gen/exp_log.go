package main

import (
	"math"
	"math/big"
	"sync"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	// ln2High + ln2Low is ln 2 as a double-double, for an accurate range reduction.
	ln2High = float64(math.Ln2)
	ln2Low  = math.Ln2 - 0x1.62e42fefa39efp-1
)

// vectorBatch interleaves the same operations on count independent vectors to hide instruction latency. The register
// k holds the current constant.
type vectorBatch struct {
	count int
	k     reg.VecPhysical
}

// withConstant broadcasts value to the register k and calls step for each vector index v.
func (p vectorBatch) withConstant(value Mem, step func(v int, k reg.VecPhysical)) {
	VBROADCASTSD(value, p.k)
	for v := range p.count {
		step(v, p.k)
	}
}

// evaluatePolynomial sets dst to a polynomial in x by Horner's method. coefficients starts with the highest degree.
func (p vectorBatch) evaluatePolynomial(dst, x []reg.VecPhysical, coefficients []float64) {
	p.withConstant(floatConstant(coefficients[0]), func(v int, k reg.VecPhysical) { VMOVAPD(k, dst[v]) })
	for _, c := range coefficients[1:] {
		p.withConstant(floatConstant(c), func(v int, k reg.VecPhysical) { VFMADD213PD(k, x[v], dst[v]) })
	}
}

// computeExp replaces x ≤ 0 by eˣ, using the range reduction eˣ = 2^(n/N)·eʳ with |r| ≤ ln 2/(2N) and a Taylor
// polynomial for eʳ. AVX-512 has a 16-entry table lookup, so it uses N = 16 and a lower degree; AVX2 uses N = 1.
func (s isa) computeExp(x []reg.VecPhysical, alloc *registerAllocator) {
	tableSize, degree, fractionBits := 1.0, 12, 52
	if s.isAVX512() {
		tableSize, degree, fractionBits = 16, 7, 48
	}
	// Adding bias rounds to an integer n and leaves n + 1023·N in the low bits, to be shifted into the exponent field.
	bias := roundingBias + 1023*tableSize
	alloc = alloc.newScope()
	power, series, batch := alloc.allocMany(len(x)), alloc.allocMany(len(x)), vectorBatch{len(x), alloc.allocOne()}
	batch.withConstant(floatConstant(bias), func(v int, k reg.VecPhysical) { VMOVAPD(k, power[v]) })
	batch.withConstant(floatConstant(math.Log2E*tableSize), func(v int, k reg.VecPhysical) { VFMADD231PD(k, x[v], power[v]) })
	batch.withConstant(floatConstant(bias), func(v int, k reg.VecPhysical) { VSUBPD(k, power[v], series[v]) })
	batch.withConstant(floatConstant(ln2High/tableSize), func(v int, k reg.VecPhysical) { VFNMADD231PD(k, series[v], x[v]) })
	batch.withConstant(floatConstant(ln2Low/tableSize), func(v int, k reg.VecPhysical) { VFNMADD231PD(k, series[v], x[v]) })
	var coefficients []float64
	for n := degree; n >= 0; n-- {
		coefficients = append(coefficients, 1/math.Round(math.Gamma(float64(n+1))))
	}
	batch.evaluatePolynomial(series, x, coefficients)
	batch.withConstant(floatConstant(bias+math.Floor(minExpArgument*math.Log2E)*tableSize), func(v int, k reg.VecPhysical) {
		VPSLLQ(U8(fractionBits), power[v], x[v])
		if s.isAVX512() {
			correction := alloc.newScope().allocOne()
			VMOVUPD(rootsOfTwo(), correction)
			VPERMT2PD(rootsOfTwo().Offset(s.vectorBytes(1)), power[v], correction)
			VPADDQ(correction, x[v], x[v])
		}
		VMULPD(series[v], x[v], x[v])
		s.zeroUnless(power[v], compareGreater, k, x[v])
	})
}

// rootsOfTwo is the table of bits(2^(j/16)) − bits(1 + j/16) for 0 ≤ j < 16.
var rootsOfTwo = sync.OnceValue(func() Mem {
	table := GLOBL("rootsOfTwo", RODATA|NOPTR)
	for j := range 16 {
		root := big.NewFloat(math.Ldexp(1, j)).SetPrec(200)
		for range 4 {
			root.Sqrt(root)
		}
		rounded, _ := root.Float64()
		DATA(8*j, U64(math.Float64bits(rounded)-math.Float64bits(1+float64(j)/16)))
	}
	return table
})

func (s isa) emitExpShifted() {
	s.emitFunction("expShifted", "func(p Panel, maxima, sums []float64)", func() {
		unroll := s.unrollFactor()
		p, maxima, sums := loadPanel("p"), loadSliceBase("maxima"), loadSliceBase("sums")
		emitCountdownLoop(p.loadRows(), unroll*s.laneCount, func() {
			alloc := s.newAllocator()
			shift, total, x := alloc.allocMany(unroll), alloc.allocZeroed(unroll), alloc.allocMany(unroll)
			s.loadVectors(shift, p.base)
			p.forEachColumn(func(column reg.Register) {
				for v := range unroll {
					VMAXPD(memoryAt(column, s.vectorBytes(v)), shift[v], shift[v])
				}
			})
			p.forEachColumn(func(column reg.Register) {
				for v := range unroll {
					VMOVUPD(memoryAt(column, s.vectorBytes(v)), x[v])
					VSUBPD(shift[v], x[v], x[v]) // −∞ − −∞ is NaN, which computeExp maps to 0
				}
				s.computeExp(x, alloc)
				for v := range unroll {
					VMOVUPD(x[v], memoryAt(column, s.vectorBytes(v)))
					VADDPD(x[v], total[v], total[v])
				}
			})
			one := alloc.allocConstant(1)
			for v := range unroll {
				VMOVUPD(shift[v], memoryAt(maxima, s.vectorBytes(v)))
				VMAXPD(one, total[v], total[v])
				VMOVUPD(total[v], memoryAt(sums, s.vectorBytes(v)))
			}
			addImmediate(s.vectorBytes(unroll), p.base, maxima, sums)
		})
	})
}

// emitAddLog decomposes x = 2ⁿ·m with √½ ≤ m < √2, and computes log m = 2 atanh t with t = (m−1)/(m+1) from the
// Taylor series up to t²¹.
func (s isa) emitAddLog() {
	s.emitFunction("addLog", "func(dst, x []float64)", func() {
		unroll := s.unrollFactor()
		dst, source := loadSliceBase("dst"), loadSliceBase("x")
		emitCountdownLoop(loadSliceLength("dst"), unroll*s.laneCount, func() {
			alloc := s.newAllocator()
			t, power, square, series := alloc.allocMany(unroll), alloc.allocMany(unroll), alloc.allocMany(unroll), alloc.allocMany(unroll)
			batch := vectorBatch{unroll, alloc.allocOne()}
			sqrtHalfBits := math.Float64bits(math.Sqrt2 / 2)
			batch.withConstant(bitsConstant(math.Float64bits(1)-sqrtHalfBits), func(v int, k reg.VecPhysical) {
				VPADDQ(memoryAt(source, s.vectorBytes(v)), k, t[v])
				VPSRLQ(U8(52), t[v], power[v])
			})
			batch.withConstant(floatConstant(1<<52), func(v int, k reg.VecPhysical) { VORPD(k, power[v], power[v]) })
			batch.withConstant(floatConstant(1<<52+1023), func(v int, k reg.VecPhysical) { VSUBPD(k, power[v], power[v]) })
			batch.withConstant(bitsConstant(1<<52-1), func(v int, k reg.VecPhysical) { VANDPD(k, t[v], t[v]) })
			batch.withConstant(bitsConstant(sqrtHalfBits), func(v int, k reg.VecPhysical) { VPADDQ(k, t[v], t[v]) })
			batch.withConstant(floatConstant(1), func(v int, k reg.VecPhysical) {
				VADDPD(k, t[v], square[v])
				VSUBPD(k, t[v], t[v])
				VDIVPD(square[v], t[v], t[v])
				VMULPD(t[v], t[v], square[v])
			})
			var coefficients []float64
			for n := 21.0; n > 0; n -= 2 {
				coefficients = append(coefficients, 2/n)
			}
			batch.evaluatePolynomial(series, square, coefficients)
			batch.withConstant(floatConstant(math.Ln2), func(v int, k reg.VecPhysical) {
				VMULPD(series[v], t[v], t[v])
				VFMADD231PD(k, power[v], t[v])
				VADDPD(memoryAt(dst, s.vectorBytes(v)), t[v], t[v])
				VMOVUPD(t[v], memoryAt(dst, s.vectorBytes(v)))
			})
			addImmediate(s.vectorBytes(unroll), dst, source)
		})
	})
}
