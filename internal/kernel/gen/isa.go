package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// isa describes an instruction set. Its methods in this file abstract the instructions that differ between the two.
type isa struct {
	name string
	// laneCount is the number of float64 values in a vector register.
	laneCount     int
	registerCount int
}

func (s isa) isAVX512() bool { return s.laneCount == 8 }

// unrollFactor returns the number of vectors of rows per loop iteration. A tile of tileSize accumulators for each then
// takes half of the registers.
func (s isa) unrollFactor() int { return s.registerCount / (2 * tileSize) }

// vectorBytes returns the size of n vectors in bytes.
func (s isa) vectorBytes(n int) int { return 8 * s.laneCount * n }

// registerAllocator assigns physical vector registers in order. avo's allocator would assign registers 16 to 31,
// which AVX2 lacks.
type registerAllocator struct {
	isa  isa
	used int
}

func (s isa) newAllocator() *registerAllocator { return &registerAllocator{isa: s} }

// newScope returns a copy of b for temporaries: the registers that it allocates remain available to b.
func (b *registerAllocator) newScope() *registerAllocator { return &registerAllocator{b.isa, b.used} }

func (b *registerAllocator) allocOne() reg.VecPhysical {
	if b.used == b.isa.registerCount {
		panic("out of vector registers for " + b.isa.name)
	}
	size := reg.S256
	if b.isa.isAVX512() {
		size = reg.S512
	}
	b.used++
	return reg.Vector.Lookup(reg.Index(b.used-1), size).(reg.VecPhysical)
}

func (b *registerAllocator) allocMany(n int) []reg.VecPhysical {
	registers := make([]reg.VecPhysical, n)
	for i := range registers {
		registers[i] = b.allocOne()
	}
	return registers
}

// allocTile allocates the accumulators of a tile: rows lists of unroll registers, each from allocate.
func allocTile(rows, unroll int, allocate func(n int) []reg.VecPhysical) [][]reg.VecPhysical {
	tile := make([][]reg.VecPhysical, rows)
	for i := range tile {
		tile[i] = allocate(unroll)
	}
	return tile
}

// allocZeroed allocates n registers and zeroes them.
func (b *registerAllocator) allocZeroed(n int) []reg.VecPhysical {
	registers := b.allocMany(n)
	for _, r := range registers {
		VXORPD(r, r, r)
	}
	return registers
}

// allocConstant allocates a register and broadcasts value to its lanes.
func (b *registerAllocator) allocConstant(value float64) reg.VecPhysical {
	r := b.allocOne()
	VBROADCASTSD(floatConstant(value), r)
	return r
}

var constantPool = map[uint64]Mem{}

func floatConstant(value float64) Mem { return bitsConstant(math.Float64bits(value)) }

// bitsConstant returns the address of a read-only 64-bit constant, which is emitted once.
func bitsConstant(bits uint64) Mem {
	if _, ok := constantPool[bits]; !ok {
		constantPool[bits] = ConstData(fmt.Sprintf("x%016x", bits), U64(bits))
	}
	return constantPool[bits]
}

// compareGreater is the VCMPPD predicate for an ordered, non-signaling a > b.
const compareGreater = U8(0x1e)

// zeroUnless zeroes the lanes of value in which "a predicate b" is false. It may overwrite a.
func (s isa) zeroUnless(a reg.VecPhysical, predicate U8, b, value reg.VecPhysical) {
	if s.isAVX512() {
		VCMPPD(predicate, b, a, reg.K1)
		VMOVAPD_Z(value, reg.K1, value)
		return
	}
	VCMPPD(predicate, b, a, a)
	VANDPD(a, value, value)
}

// compareToMask returns a mask with bit i set if "a predicate b" is true in lane i. It may overwrite a.
func (s isa) compareToMask(a reg.VecPhysical, predicate U8, b reg.VecPhysical) reg.GPVirtual {
	bits := GP64()
	if s.isAVX512() {
		VCMPPD(predicate, b, a, reg.K1)
		KMOVB(reg.K1, bits.As32())
	} else {
		VCMPPD(predicate, b, a, a)
		VMOVMSKPD(a, bits.As32())
	}
	return bits
}

// addHorizontalSums adds the sum of the lanes of sums[i] to the i-th of four float64 values at dst. It overwrites
// sums. A nil or missing element adds 0.
func (s isa) addHorizontalSums(sums []reg.VecPhysical, dst Mem, alloc *registerAllocator) {
	alloc = alloc.newScope()
	zero, temp := alloc.allocZeroed(1)[0], alloc.allocOne()
	// reducePair returns a register in which the partial sums of sums[i] and sums[i+1] alternate.
	reducePair := func(i int) reg.VecPhysical {
		a, b := zero, zero
		if i < len(sums) && sums[i] != nil {
			a = sums[i]
		}
		if i+1 < len(sums) && sums[i+1] != nil {
			b = sums[i+1]
		}
		result := a
		if a == zero {
			result = b
		}
		if result != zero {
			VUNPCKLPD(b, a, temp)
			VUNPCKHPD(b, a, result)
			VADDPD(temp, result, result)
		}
		return result
	}
	low, high := reducePair(0), reducePair(2)
	if s.isAVX512() {
		VSHUFF64X2(U8(0x44), high, low, temp)
		VSHUFF64X2(U8(0xee), high, low, zero)
		VADDPD(temp, zero, zero)
		VSHUFF64X2(U8(0x08), zero, zero, temp)
		VSHUFF64X2(U8(0x0d), zero, zero, zero)
	} else {
		VPERM2F128(U8(0x20), high, low, temp)
		VPERM2F128(U8(0x31), high, low, zero)
	}
	VADDPD(temp.AsY(), zero.AsY(), zero.AsY())
	VADDPD(dst, zero.AsY(), zero.AsY())
	VMOVUPD(zero.AsY(), dst)
}

// Rounding modes of roundToInteger, with the precision exception suppressed.
const (
	roundNearest = U8(8)
	roundDown    = U8(9)
)

func (s isa) roundToInteger(direction U8, x, dst reg.VecPhysical) {
	if s.isAVX512() {
		VRNDSCALEPD(direction, x, dst)
	} else {
		VROUNDPD(direction, x, dst)
	}
}

// storePairs stores lane i of a, followed by lane i of b, at dst + i·strideBytes. It overwrites temp.
func (s isa) storePairs(a, b, temp reg.VecPhysical, dst Mem, strideBytes int) {
	for odd, unpack := range []func(...Op){VUNPCKLPD, VUNPCKHPD} {
		unpack(b, a, temp)
		VMOVUPD(temp.AsX(), dst.Offset(odd*strideBytes))
		for pair := 1; pair < s.laneCount/2; pair++ {
			address := dst.Offset((2*pair + odd) * strideBytes)
			if s.isAVX512() {
				VEXTRACTF64X2(U8(pair), temp, address)
			} else {
				VEXTRACTF128(U8(pair), temp, address)
			}
		}
	}
}

// matchBytes sets bit i of bits if byte i of the 64 at text equals one of the broadcast bytes in targets. It may
// overwrite a and b.
func (s isa) matchBytes(text Mem, targets []reg.VecPhysical, a, b reg.VecPhysical, bits reg.GPVirtual) {
	if s.isAVX512() {
		VMOVUPD(text, a)
		VPCMPEQB(a, targets[0], reg.K1)
		for _, other := range targets[1:] {
			VPCMPEQB(a, other, reg.K2)
			KORQ(reg.K2, reg.K1, reg.K1)
		}
		KMOVQ(reg.K1, bits)
		return
	}
	upper := GP64()
	for half, mask := range []reg.GPVirtual{bits, upper} {
		VPCMPEQB(text.Offset(32*half), targets[0], a)
		for _, other := range targets[1:] {
			VPCMPEQB(text.Offset(32*half), other, b)
			VPOR(b, a, a)
		}
		VPMOVMSKB(a, mask.As32())
	}
	SHLQ(U8(32), upper)
	ORQ(upper, bits)
}
