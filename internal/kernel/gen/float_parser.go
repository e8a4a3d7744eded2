package main

import (
	"math"
	"sync"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Byte offsets of the arrays in kernel.FloatParser. The scratch arrays hold the 24 bytes that end with each token (as
// three words), its first 4 bytes, and its length.
const (
	arrayBytes    = 8 * floatBatchSize
	statusOffset  = arrayBytes
	wordsOffset   = 2 * arrayBytes
	headOffset    = 5 * arrayBytes
	lengthOffset  = 6 * arrayBytes
	maxTokenBytes = 24
)

func (s isa) emitParseFloats() {
	s.emitFunction("parseFloats", "func(f *FloatParser, text []byte, ranges []ByteRange, stride, n int, separator byte)", func() {
		gatherTokens()
		alloc := s.newAllocator()
		r := parserRegisters{k: alloc.allocOne(), a: alloc.allocOne(), b: alloc.allocOne(), separator: alloc.allocOne(), errorBits: alloc.allocOne(), length: alloc.allocOne(),
			sign: alloc.allocOne(), separatorCount: alloc.allocOne(), fractionDigits: alloc.allocOne(), words: alloc.allocMany(3), base: Load(Param("f"), GP64())}
		VPBROADCASTB(resolveAddress(Param("separator")), r.separator)
		VXORPD(r.broadcastBits('0'*onePerByte), r.separator, r.separator)
		emitCountdownLoop(Load(Param("n"), GP64()), s.laneCount, func() {
			r.parseSign()
			r.findSeparator()
			r.writeStatus()
			r.convertDigits()
			r.divideByPowerOfTen()
			VPSADBW(r.broadcastBits(0), r.errorBits, r.errorBits)
			VPSLLQ(U8(8), r.errorBits, r.errorBits)
			VORPD(memoryAt(r.base, statusOffset), r.errorBits, r.errorBits)
			VMOVUPD(r.errorBits, memoryAt(r.base, statusOffset))
			addImmediate(s.vectorBytes(1), r.base)
		})
	})
}

// gatherTokens copies each token to the parser's scratch arrays. A token that exceeds maxTokenBytes, or whose loads
// would leave the text, gets length 0.
func gatherTokens() {
	f, text, last, byteRange, stride := Load(Param("f"), GP64()), loadSliceBase("text"), loadSliceLength("text"), loadSliceBase("ranges"), Load(Param("stride"), GP64())
	SUBQ(U8(maxTokenBytes+4), last)
	emitCountdownLoop(Load(Param("n"), GP64()), 1, func() {
		start, window, size, word, next := GP64(), GP64(), GP64(), GP64(), newLabel("next")
		MOVQ(U32(0), memoryAt(f, lengthOffset))
		MOVL(memoryAt(byteRange, 0), start.As32())
		MOVL(memoryAt(byteRange, 4), size.As32())
		LEAQ(memoryAt(size, -maxTokenBytes), window)
		SUBQ(start, size)
		CMPQ(size, U8(maxTokenBytes))
		JA(LabelRef(next))
		CMPQ(window, last)
		JA(LabelRef(next))
		MOVQ(size, memoryAt(f, lengthOffset))
		for j := range 3 {
			MOVQ(Mem{Base: text, Index: window, Scale: 1, Disp: 8 * j}, word)
			MOVQ(word, memoryAt(f, wordsOffset+j*arrayBytes))
		}
		MOVL(Mem{Base: text, Index: start, Scale: 1}, word.As32())
		MOVQ(word, memoryAt(f, headOffset))
		Label(next)
		addImmediate(8, f)
		LEAQ(Mem{Base: byteRange, Index: stride, Scale: 8}, byteRange)
	})
}

// parserRegisters holds the state of the float parser, with one number per lane. Comparison instructions differ
// between the instruction sets, so it uses saturating subtraction instead, and ORs every result that must be 0 into
// errorBits. words holds the 24 bytes that end with the token.
type parserRegisters struct {
	base                                         reg.Register
	k, a, b                                      reg.VecPhysical // scratch
	separator, errorBits                         reg.VecPhysical
	length, sign, separatorCount, fractionDigits reg.VecPhysical
	words                                        []reg.VecPhysical
}

// broadcastBits broadcasts word to r.k and returns r.k.
func (r parserRegisters) broadcastBits(word uint64) reg.VecPhysical {
	VBROADCASTSD(bitsConstant(word), r.k)
	return r.k
}

func (r parserRegisters) broadcastFloat(value float64) reg.VecPhysical {
	return r.broadcastBits(math.Float64bits(value))
}

// requireAtMost sets error bits in the lanes where x > limit.
func (r parserRegisters) requireAtMost(x, limit reg.VecPhysical) {
	VPSUBUSW(limit, x, r.k)
	VORPD(r.k, r.errorBits, r.errorBits)
}

// maskLeadingBytes sets r.a to the mask of the bytes of words[j] that precede the last keptBytes of the 24.
func (r parserRegisters) maskLeadingBytes(keptBytes reg.VecPhysical, j int) {
	VPSLLQ(U8(3), keptBytes, r.a)
	VPSUBUSW(r.broadcastBits(uint64(64*(2-j))), r.a, r.a)
	VPSRLVQ(r.a, r.broadcastBits(math.MaxUint64), r.a)
}

// parseSign sets r.sign and excludes it from r.length. It initializes errorBits, rejecting a leading 0 before a digit.
func (r parserRegisters) parseSign() {
	VMOVUPD(memoryAt(r.base, headOffset), r.a)
	VXORPD(r.broadcastBits('-'), r.a, r.sign)
	VPSUBUSB(r.sign, r.broadcastBits(1), r.sign)
	VMOVUPD(memoryAt(r.base, lengthOffset), r.length)
	VPSUBUSW(r.sign, r.length, r.length)
	VPSLLQ(U8(3), r.sign, r.b)
	VPSRLVQ(r.b, r.a, r.a)
	VANDPD(r.broadcastBits(0xf0ff), r.a, r.a)
	VXORPD(r.broadcastBits(0x3030), r.a, r.a)
	VPSUBUSW(r.a, r.broadcastBits(1), r.errorBits)
}

// findSeparator loads the digit values, and counts the decimal separators and fraction digits. It requires at most one
// separator, with a digit on each side.
func (r parserRegisters) findSeparator() {
	VXORPD(r.separatorCount, r.separatorCount, r.separatorCount)
	VXORPD(r.fractionDigits, r.fractionDigits, r.fractionDigits)
	for j, word := range r.words {
		VXORPD(memoryAt(r.base, wordsOffset+j*arrayBytes), r.broadcastBits('0'*onePerByte), word)
		r.maskLeadingBytes(r.length, j)
		VANDNPD(word, r.a, word)
		VPSUBUSB(r.broadcastBits(9*onePerByte), word, r.a)
		VPMINUB(r.broadcastBits(onePerByte), r.a, r.a)
		VPADDB(r.a, r.separatorCount, r.separatorCount)
		VPSUBB(r.a, r.broadcastBits(0), r.a) // 0xff in each non-digit byte
		VXORPD(r.separator, word, r.b)
		VANDPD(r.a, r.b, r.b)
		VORPD(r.b, r.errorBits, r.errorBits)
		VANDPD(r.broadcastBits(0x0001020304050607+uint64(8*(2-j))*onePerByte), r.a, r.a)
		VPADDB(r.a, r.fractionDigits, r.fractionDigits)
	}
	VPSADBW(r.broadcastBits(0), r.separatorCount, r.separatorCount)
	VPSADBW(r.k, r.fractionDigits, r.fractionDigits)
	r.requireAtMost(r.separatorCount, r.broadcastBits(1))
	r.requireAtMost(r.separatorCount, r.fractionDigits)
	VPSUBUSW(r.separatorCount, r.length, r.length) // length is now the digit count
	VPADDQ(r.broadcastBits(1), r.fractionDigits, r.a)
	r.requireAtMost(r.a, r.length)
}

// writeStatus rejects integers of over 15 digits, and stores the Status of a successfully parsed number.
func (r parserRegisters) writeStatus() {
	VPSUBUSW(r.broadcastBits(15), r.length, r.a) // the number of digits beyond 15
	VPSLLQ(U8(5), r.separatorCount, r.b)
	r.requireAtMost(r.a, r.b)
	VPSRLQ(U8(56), r.words[2], r.b)
	VORPD(r.b, r.a, r.a)
	VPSLLQ(U8(5), r.a, r.a)
	VPSUBUSW(r.a, r.fractionDigits, r.a)
	VMOVUPD(r.a, memoryAt(r.base, statusOffset))
}

// convertDigits removes the separator by shifting the integer digits one byte up, then converts the eight digits of
// each word to a float64.
func (r parserRegisters) convertDigits() {
	unshiftedBytes := r.length
	VXORPD(r.broadcastBits(1), r.separatorCount, unshiftedBytes)
	VPSLLQ(U8(5), unshiftedBytes, unshiftedBytes)
	VPADDQ(r.fractionDigits, unshiftedBytes, unshiftedBytes) // all bytes, if there is no separator
	for j := 2; j >= 0; j-- {
		word := r.words[j]
		VPSLLQ(U8(8), word, r.b)
		if j > 0 {
			VPSRLQ(U8(56), r.words[j-1], r.a)
			VORPD(r.a, r.b, r.b)
		}
		r.maskLeadingBytes(unshiftedBytes, j)
		VANDPD(r.a, r.b, r.b)
		VANDNPD(word, r.a, word)
		VORPD(r.b, word, word)

		VPMADDUBSW(r.broadcastBits((10+1<<8)*onePerUint16), word, word)
		VPMADDWD(r.broadcastBits((100+1<<16)*(1<<32+1)), word, word)
		VPSRLQ(U8(32), word, r.a)
		VPMULUDQ(r.broadcastBits(10_000), word, word)
		VPADDQ(r.a, word, word)
		VORPD(r.broadcastFloat(1<<52), word, word)
		VSUBPD(r.k, word, word)
	}
}

// divideByPowerOfTen stores ±mantissa/10^fractionDigits. The divisor is exact and the decimal mantissa is a
// double-double high + low, so the FMA remainder gives a correction to the quotient. It sets error bits if a relative
// change of 1e-9 in that correction would alter the rounded result.
func (r parserRegisters) divideByPowerOfTen() {
	upper, high, low, power, quotient := r.words[0], r.words[1], r.words[2], r.separatorCount, r.length
	VFMADD213PD(high, r.broadcastFloat(1e8), upper)
	VMOVAPD(low, high)
	VFMADD231PD(r.k, upper, high)
	VFMSUB213PD(high, r.k, upper)
	VADDPD(upper, low, low)

	lookUpPower := func(index, dst reg.VecPhysical) {
		VANDPD(r.broadcastBits(7), index, dst)
		VPERMD(powersOfTen(), dst, dst)
		VPSLLQ(U8(32), dst, dst)
	}
	lookUpPower(r.fractionDigits, power)
	VPSRLQ(U8(3), r.fractionDigits, r.a)
	VPSLLQ(U8(1), r.a, r.a)
	lookUpPower(r.a, r.a)
	VMULPD(r.a, r.a, r.a)
	VMULPD(r.a, r.a, r.a)
	VMULPD(r.a, power, power) // 10^(p mod 8) · (10^(2⌊p/8⌋))⁴

	VDIVPD(power, r.broadcastFloat(1), r.a)
	VMULPD(r.a, high, quotient)
	VFNMADD231PD(power, quotient, high)
	VADDPD(low, high, high)
	VMULPD(r.a, high, high)
	VMOVAPD(quotient, r.a)
	VFMADD231PD(r.broadcastFloat(1+1e-9), high, r.a)
	VFMADD231PD(r.broadcastFloat(1-1e-9), high, quotient)
	VXORPD(quotient, r.a, r.a)
	VORPD(r.a, r.errorBits, r.errorBits)
	VPSLLQ(U8(63), r.sign, r.sign)
	VORPD(r.sign, quotient, quotient)
	VMOVUPD(quotient, memoryAt(r.base, 0))
}

// powersOfTen is the table of the upper 32 bits of 10⁰ … 10⁷, repeated twice. Their lower 32 bits are 0.
var powersOfTen = sync.OnceValue(func() Mem {
	table := GLOBL("powersOfTen", RODATA|NOPTR)
	for i := range 16 {
		DATA(4*i, U32(math.Float64bits(math.Pow10(i%8))>>32))
	}
	return table
})
