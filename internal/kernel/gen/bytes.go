package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// forEachMatchMask emits a loop over the parameter text in 64-byte steps. body receives the mask of the bytes that
// equal one of the targetCount bytes of the parameter targets, and its population count.
func (s isa) forEachMatchMask(targetCount int, body func(bits, count reg.Register)) {
	alloc := s.newAllocator()
	targets, matches, temp := alloc.allocMany(targetCount), alloc.allocOne(), alloc.allocOne()
	text, targetBytes := loadSliceBase("text"), Load(Param("targets"), GP64())
	for i := range targets {
		VPBROADCASTB(memoryAt(targetBytes, i), targets[i])
	}
	emitCountdownLoop(loadSliceLength("text"), 64, func() {
		bits, count := GP64(), GP64()
		s.matchBytes(memoryAt(text, 0), targets, matches, temp, bits)
		POPCNTQ(bits, count)
		body(bits, count)
		addImmediate(64, text)
	})
}

// emitFindAny writes offsets in unconditional groups of eight, so it may write beyond the last match.
func (s isa) emitFindAny() {
	s.emitFunction("findAny", "func(offsets []uint32, text []byte, base int, targets *[3]byte) (found int)", func() {
		offsets, base, found := loadSliceBase("offsets"), Load(Param("base"), GP64()), loadImmediate(0)
		s.forEachMatchMask(3, func(bits, count reg.Register) {
			offset, dst := GP64(), GP64()
			LEAQ(Mem{Base: offsets, Index: found, Scale: 4}, dst)
			ADDQ(count, found)
			emitCountdownLoop(count, 8, func() {
				for i := range 8 {
					TZCNTQ(bits, offset)
					BLSRQ(bits, bits)
					ADDQ(base, offset)
					MOVL(offset.As32(), memoryAt(dst, 4*i))
				}
				addImmediate(32, dst)
			})
			addImmediate(64, base)
		})
		Store(found, ReturnIndex(0))
	})
}

func (s isa) emitCountAny() {
	s.emitFunction("countAny", "func(text []byte, targets *[8]byte) (count int)", func() {
		total := loadImmediate(0)
		s.forEachMatchMask(8, func(_, count reg.Register) { ADDQ(count, total) })
		Store(total, ReturnIndex(0))
	})
}
