package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The layout of kernel.FloatFormatter: its capacity, the byte offsets of its scratch arrays, the size of a digit record
// or FloatText, and the distance from a digit record to its FloatText.
const (
	floatBatchSize  = 4 * lanes
	scaleHighOffset = 8 * floatBatchSize
	scaleLowOffset  = 2 * scaleHighOffset
	recordsOffset   = 3 * scaleHighOffset
	recordBytes     = 32
	recordToText    = recordBytes * floatBatchSize
)

// A digit record holds 17 ASCII digits, of which the first may be 0, and then their count without trailing zeros. A
// count of 0 selects the scalar fallback.
const firstDigitOffset, digitCountOffset = 7, 24

// minDecisionMargin is the distance from a rounding boundary below which a number goes to the scalar fallback. It is
// well above the error in c·u (see writeDigitRecords), which is below 5e-8.
const minDecisionMargin = 1e-6

// roundingBias, when added to a float64, rounds it to an integer and leaves that in the low mantissa bits.
const roundingBias = 1.5 * (1 << 52)

// Multiplying by these constants replicates a value to each byte or uint16 of a uint64.
const onePerByte, onePerUint16 = 0x0101010101010101, 0x0001000100010001

func (s isa) emitFormatFloats() {
	s.emitFunction("formatFloats", "func(s *FloatFormatter, n int, scales *scaleTable, layouts *layoutTable) (fallbackCount int)", func() {
		scales := Load(Param("scales"), GP64())
		forEachValue(1, func(value, _ reg.Register) {
			scale, part := lookUpScale(memoryAt(value, 0), scales), GP64()
			MOVQ(scale, part)
			MOVQ(part, memoryAt(value, scaleHighOffset))
			MOVQ(scale.Offset(8), part)
			MOVQ(part, memoryAt(value, scaleLowOffset))
		})
		s.writeDigitRecords()
		fallbackCount := loadImmediate(0)
		assembleTexts(scales, Load(Param("layouts"), GP64()), fallbackCount)
		Store(fallbackCount, ReturnIndex(0))
	})
}

// forEachValue emits a loop over the formatter's values, step per iteration. body receives pointers to the first value
// and its digit record.
func forEachValue(step int, body func(value, record reg.Register)) {
	value, record := Load(Param("s"), GP64()), GP64()
	LEAQ(memoryAt(value, recordsOffset), record)
	emitCountdownLoop(Load(Param("n"), GP64()), step, func() {
		body(value, record)
		addImmediate(8*step, value)
		addImmediate(recordBytes*step, record)
	})
}

// lookUpScale returns the address of the scaleTable entry for the exponent of value.
func lookUpScale(value Mem, scales reg.Register) Mem {
	index := GP64()
	MOVQ(value, index)
	ADDQ(index, index)
	SHRQ(U8(53), index)
	LEAQ(Mem{Base: index, Index: index, Scale: 2}, index)
	return Mem{Base: scales, Index: index, Scale: 8}
}

// assembleTexts builds each text from its digit record and layoutTable entry. Branches on the layout would be
// unpredictable, so it stores every part with a fixed size, and each store overwrites the excess of the previous one.
func assembleTexts(scales, layouts, fallbackCount reg.Register) {
	forEachValue(1, func(value, record reg.Register) {
		count, layout, digits, text, part := GP64(), GP64(), GP64(), GP64(), GP64()
		fallback, done := newLabel("fallback"), newLabel("done")
		MOVQ(memoryAt(record, digitCountOffset), count)
		TESTQ(count, count)
		JE(LabelRef(fallback))

		MOVQ(lookUpScale(memoryAt(value, 0), scales).Offset(16), layout)
		CMPB(memoryAt(record, firstDigitOffset), U8('1'))
		SBBQ(part, part) // −1 for a leading zero
		ADDQ(part, layout)
		ADDQ(part, count)
		LEAQ(memoryAt(record, firstDigitOffset), digits)
		SUBQ(part, digits)
		SHLQ(U8(5), layout)
		ADDQ(layouts, layout)
		separator, exponent, separatorLength, exponentLength := memoryAt(layout, 0), memoryAt(layout, 8), memoryAt(layout, 24), memoryAt(layout, 28)
		separatorOffset, fractionOffset, end := GP64(), GP64(), GP64()
		MOVL(memoryAt(layout, 16), separatorOffset.As32())
		MOVL(memoryAt(layout, 20), fractionOffset.As32())
		MOVL(separatorLength, end.As32())
		ADDQ(count, end)
		CMPQ(count, separatorOffset)
		CMOVQLE(separatorOffset, end)

		MOVQ(memoryAt(value, 0), text)
		SHRQ(U8(63), text)
		ADDQ(record, text)
		textAt := func(offset reg.Register) Mem { return Mem{Base: text, Index: offset, Scale: 1, Disp: recordToText} }
		VMOVUPD(memoryAt(digits, 0), reg.X0)
		VMOVUPD(Mem{Base: digits, Index: separatorOffset, Scale: 1}, reg.Y1)
		VMOVQ(separator, reg.X2)
		VMOVQ(exponent, reg.X3)
		MOVL(exponentLength, count.As32())
		MOVB(U8('-'), memoryAt(record, recordToText))
		VMOVUPD(reg.X0, memoryAt(text, recordToText))
		VMOVQ(reg.X2, textAt(separatorOffset))
		VMOVUPD(reg.Y1, textAt(fractionOffset))
		VMOVQ(reg.X3, textAt(end))
		SUBQ(record, text)
		ADDQ(text, end)
		ADDQ(end, count)
		JMP(LabelRef(done))

		Label(fallback)
		INCQ(fallbackCount)
		Label(done)
		MOVB(count.As8(), memoryAt(record, recordToText+recordBytes-1))
	})
}

// writeDigitRecords computes the shortest decimal of each value. Let the value be c·2^q with a 53-bit integer mantissa
// c, and u its scaled ulp (see scaleTable), so that it has the digits of c·u. Every number within u/2 of c·u parses
// back to the value. This rounding interval contains an integer, and at most one multiple of ten, which is shorter
// and therefore preferred. Schubfach (Giulietti, "The Schubfach way to render doubles") uses the same argument.
func (s isa) writeDigitRecords() {
	unroll := s.unrollFactor()
	forEachValue(unroll*s.laneCount, func(input, records reg.Register) {
		alloc := s.newAllocator()
		upper, lower, margin := alloc.allocMany(unroll), alloc.allocMany(unroll), alloc.allocMany(unroll)
		s.chooseShortestDecimal(upper, lower, margin, input, alloc.newScope())
		first, count, temp, batch := alloc.allocMany(unroll), alloc.allocMany(unroll), alloc.allocMany(unroll), vectorBatch{unroll, alloc.allocOne()}
		batch.propagateCarry(upper, lower, temp)
		for v := range unroll {
			VXORPD(first[v], first[v], first[v])
		}
		batch.propagateCarry(first, upper, temp)
		batch.splitDigits(upper, temp)
		batch.splitDigits(lower, temp)
		batch.countDigits(count, upper, lower, temp)
		batch.withConstant(floatConstant(minDecisionMargin), func(v int, k reg.VecPhysical) { s.zeroUnless(margin[v], compareGreater, k, count[v]) })
		batch.withConstant(floatConstant(roundingBias), func(v int, k reg.VecPhysical) {
			VADDPD(k, first[v], first[v])
			VPSLLQ(U8(56), first[v], first[v])
		})
		batch.withConstant(bitsConstant('0'*onePerByte), func(v int, k reg.VecPhysical) {
			for _, digits := range [][]reg.VecPhysical{first, upper, lower} {
				VORPD(k, digits[v], digits[v])
			}
			s.storePairs(first[v], upper[v], temp[v], memoryAt(records, v*s.laneCount*recordBytes), recordBytes)
			s.storePairs(lower[v], count[v], temp[v], memoryAt(records, v*s.laneCount*recordBytes+16), recordBytes)
		})
	})
}

// chooseShortestDecimal computes the decimal mantissa as 10⁸·upper + lower, and sets margin to the distance from the
// nearest boundary at which it would have chosen another.
func (s isa) chooseShortestDecimal(upper, lower, margin []reg.VecPhysical, input reg.Register, alloc *registerAllocator) {
	n := len(upper)
	remainder, tens, slack, batch := alloc.allocMany(n), alloc.allocMany(n), alloc.allocMany(n), vectorBatch{n, alloc.allocOne()}
	high := func(v int) Mem { return memoryAt(input, scaleHighOffset+s.vectorBytes(v)) }
	c := margin
	batch.withConstant(bitsConstant(1<<52-1), func(v int, k reg.VecPhysical) { VANDPD(memoryAt(input, s.vectorBytes(v)), k, c[v]) })
	batch.withConstant(floatConstant(1<<52), func(v int, k reg.VecPhysical) {
		VORPD(k, c[v], c[v])
		VMULPD(high(v), c[v], upper[v])
		s.roundToInteger(roundDown, upper[v], upper[v])
		VMOVAPD(upper[v], remainder[v])
		VFMSUB231PD(high(v), c[v], remainder[v])
		VFMADD231PD(memoryAt(input, scaleLowOffset+s.vectorBytes(v)), c[v], remainder[v])
		VSUBPD(k, c[v], margin[v])
	})
	batch.withConstant(floatConstant(1e8), func(v int, k reg.VecPhysical) { VMULPD(k, remainder[v], remainder[v]) })
	batch.withConstant(floatConstant(0.1), func(v int, k reg.VecPhysical) {
		s.roundToInteger(roundNearest, remainder[v], lower[v])
		VMULPD(k, remainder[v], tens[v])
		s.roundToInteger(roundNearest, tens[v], tens[v])
	})
	batch.withConstant(floatConstant(10), func(v int, k reg.VecPhysical) {
		VMULPD(k, tens[v], tens[v])
		VSUBPD(tens[v], remainder[v], slack[v])
		VSUBPD(lower[v], remainder[v], remainder[v])
	})
	magnitude := bitsConstant(math.MaxInt64)
	batch.withConstant(magnitude, func(v int, k reg.VecPhysical) {
		VANDPD(k, slack[v], slack[v])
		VANDPD(k, remainder[v], remainder[v])
	})
	batch.withConstant(floatConstant(0.5e8), func(v int, k reg.VecPhysical) { VFMSUB231PD(high(v), k, slack[v]) })
	for v := range n { // the interval of a power of two, whose margin is 0 so far, extends only u/4 below it
		VBROADCASTSD(floatConstant(0.25e8), batch.k)
		VFNMADD132PD(high(v), slack[v], batch.k)
		VMAXPD(batch.k, margin[v], margin[v])
	}
	batch.withConstant(floatConstant(0.5), func(v int, k reg.VecPhysical) {
		VSUBPD(remainder[v], k, remainder[v])
		VMINPD(remainder[v], margin[v], margin[v])
	})
	batch.withConstant(magnitude, func(v int, k reg.VecPhysical) {
		VANDPD(k, slack[v], remainder[v])
		VMINPD(remainder[v], margin[v], margin[v])
	})
	batch.withConstant(floatConstant(0), func(v int, k reg.VecPhysical) {
		VSUBPD(lower[v], tens[v], tens[v])
		s.zeroUnless(slack[v], compareGreater, k, tens[v])
		VADDPD(tens[v], lower[v], lower[v])
	})
}

// propagateCarry adds ⌊from/10⁸⌋ to to, and reduces the integer from modulo 10⁸. It computes the floor by rounding
// (from − 49,999,999.5)/10⁸ to the nearest integer.
func (p vectorBatch) propagateCarry(to, from, temp []reg.VecPhysical) {
	p.withConstant(floatConstant(0.5e8-0.5), func(v int, k reg.VecPhysical) { VSUBPD(k, from[v], temp[v]) })
	p.withConstant(floatConstant(1e-8), func(v int, k reg.VecPhysical) { VMULPD(k, temp[v], temp[v]) })
	p.withConstant(floatConstant(roundingBias), func(v int, k reg.VecPhysical) {
		VADDPD(k, temp[v], temp[v])
		VSUBPD(k, temp[v], temp[v])
		VADDPD(temp[v], to[v], to[v])
	})
	p.withConstant(floatConstant(1e8), func(v int, k reg.VecPhysical) { VFNMADD231PD(k, temp[v], from[v]) })
}

// splitDigits replaces an integer x < 10⁸ by its decimal digits, one per byte, most significant in the lowest byte.
// Each step splits every digit group x in two: it computes the quotient q by a fixed-point reciprocal multiplication,
// and stores q + (x − q·divisor)·2^bits.
func (p vectorBatch) splitDigits(x, q []reg.VecPhysical) {
	p.withConstant(floatConstant(roundingBias), func(v int, k reg.VecPhysical) { VADDPD(k, x[v], x[v]) })
	p.withConstant(bitsConstant(1<<40/10_000+1), func(v int, k reg.VecPhysical) {
		VPMULUDQ(k, x[v], q[v])
		VPSRLQ(U8(40), q[v], q[v])
		VPSLLQ(U8(32), x[v], x[v])
		VORPD(q[v], x[v], x[v])
	})
	p.withConstant(bitsConstant(10_000), func(v int, k reg.VecPhysical) {
		VPMULUDQ(k, q[v], q[v])
		VPSLLQ(U8(32), q[v], q[v])
		VPSUBQ(q[v], x[v], x[v])
	})
	p.withConstant(bitsConstant((1<<19/100+1)*onePerUint16), func(v int, k reg.VecPhysical) {
		VPMULHUW(k, x[v], q[v])
		VPSRLW(U8(3), q[v], q[v])
		VPSLLD(U8(16), x[v], x[v])
	})
	p.withConstant(bitsConstant((100<<16-1)*(1<<32+1)), func(v int, k reg.VecPhysical) {
		VPMULLD(k, q[v], q[v])
		VPSUBD(q[v], x[v], x[v])
	})
	p.withConstant(bitsConstant((1<<16/10+1)*onePerUint16), func(v int, k reg.VecPhysical) {
		VPMULHUW(k, x[v], q[v])
		VPSLLW(U8(8), x[v], x[v])
	})
	p.withConstant(bitsConstant((10<<8-1)*onePerUint16), func(v int, k reg.VecPhysical) {
		VPMULLW(k, q[v], q[v])
		VPSUBW(q[v], x[v], x[v])
	})
}

// countDigits sets count to 1, for the first digit, plus the digits of upper and lower without trailing zeros.
func (p vectorBatch) countDigits(count, upper, lower, temp []reg.VecPhysical) {
	// flagSignificantBytes sets each byte to 1 if it or any higher byte is non-zero.
	flagSignificantBytes := func(x []reg.VecPhysical) {
		p.withConstant(bitsConstant(onePerByte), func(v int, k reg.VecPhysical) { VPMINUB(k, x[v], x[v]) })
		for bits := 8; bits < 64; bits *= 2 {
			for v := range p.count {
				VPSRLQ(U8(bits), x[v], p.k)
				VORPD(p.k, x[v], x[v])
			}
		}
	}
	for v := range p.count {
		VMOVAPD(lower[v], count[v])
	}
	flagSignificantBytes(count)
	for v := range p.count {
		VPSLLQ(U8(56), count[v], temp[v])
		VORPD(upper[v], temp[v], temp[v])
	}
	flagSignificantBytes(temp)
	p.withConstant(floatConstant(0), func(v int, k reg.VecPhysical) {
		VPADDB(temp[v], count[v], count[v])
		VPSADBW(k, count[v], count[v])
	})
	p.withConstant(bitsConstant(1), func(v int, k reg.VecPhysical) { VPADDQ(k, count[v], count[v]) })
}
