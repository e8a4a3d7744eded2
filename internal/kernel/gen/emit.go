package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These constants must match those of package kernel.
const (
	tileSize  = 4 // columns in a register tile
	blockRows = 256
	lanes     = 32 // every row count is a multiple of this

	logZero        = -0x1p996
	minExpArgument = -700
	gradientOffset = 1e-100
	siluSaturation = 50
)

// panel holds the registers of the kernel.Panel or *kernel.Panel parameter called name. stride is in bytes.
type panel struct {
	name         string
	base, stride reg.Register
}

func (p panel) loadField(field string) reg.Register {
	r, value := GP64(), Param(p.name)
	if _, err := value.Resolve(); err == nil { // only a pointer resolves: a struct is not a primitive
		value = value.Dereference(Load(value, r))
	}
	value = value.Field(field)
	if field == "Values" {
		value = value.Base()
	}
	return Load(value, r)
}

func loadPanel(name string) panel {
	p := panel{name: name}
	p.base, p.stride = p.loadField("Values"), p.loadField("Stride")
	SHLQ(U8(3), p.stride)
	return p
}

func (p panel) loadRows() reg.Register    { return p.loadField("Rows") }
func (p panel) loadColumns() reg.Register { return p.loadField("Columns") }

// skipColumns advances p.base by columns, which must be 1, 2, 4 or 8.
func (p panel) skipColumns(columns uint8) {
	LEAQ(Mem{Base: p.base, Index: p.stride, Scale: columns}, p.base)
}

// forEachColumn emits a loop that runs body with a pointer to each column.
func (p panel) forEachColumn(body func(column reg.Register)) {
	column := copyRegister(p.base)
	emitCountdownLoop(p.loadColumns(), 1, func() {
		body(column)
		ADDQ(p.stride, column)
	})
}

// cursor addresses one row of up to four columns of a panel, using pointers to columns 0 and 2 and the stride.
type cursor struct{ column0, column2, stride reg.Register }

func (p panel) newCursor() cursor {
	c := cursor{copyRegister(p.base), GP64(), p.stride}
	LEAQ(Mem{Base: p.base, Index: p.stride, Scale: 2}, c.column2)
	return c
}

func (c cursor) columnAddress(j int) Mem {
	m := memoryAt([]reg.Register{c.column0, c.column2}[j/2], 0)
	if j%2 == 1 {
		m.Index, m.Scale = c.stride, 1
	}
	return m
}

func (c cursor) advanceBytes(bytes int) { addImmediate(bytes, c.column0, c.column2) }

func loadSliceBase(name string) reg.Register   { return Load(Param(name).Base(), GP64()) }
func loadSliceLength(name string) reg.Register { return Load(Param(name).Len(), GP64()) }

func memoryAt(base reg.Register, bytes int) Mem { return Mem{Base: base, Disp: bytes} }

func loadImmediate(n int) reg.Register {
	r := GP64()
	MOVQ(U32(n), r)
	return r
}

func copyRegister(r reg.Register) reg.Register {
	duplicate := GP64()
	MOVQ(r, duplicate)
	return duplicate
}

// addImmediate adds a constant to each of the given registers.
func addImmediate(bytes int, pointers ...reg.Register) {
	for _, p := range pointers {
		ADDQ(U32(bytes), p)
	}
}

var labelCount int

func newLabel(purpose string) string {
	labelCount++
	return fmt.Sprintf("%s%d", purpose, labelCount)
}

// emitCountdownLoop emits "do { body; count -= step } while count > 0".
func emitCountdownLoop(count Op, step int, body func()) {
	top := newLabel("loop")
	Label(top)
	body()
	SUBQ(U32(step), count)
	JG(LabelRef(top))
}

// emitIfPositive emits "if count > 0 { body }".
func emitIfPositive(count reg.Register, body func()) {
	end := newLabel("skip")
	TESTQ(count, count)
	JLE(LabelRef(end))
	body()
	Label(end)
}

// emitGuardedLoop emits "for ; count > 0; count -= step { body }".
func emitGuardedLoop(count reg.Register, step int, body func()) {
	emitIfPositive(count, func() { emitCountdownLoop(count, step, body) })
}

// emitBothVariants emits body(true) and body(false), and a branch that selects the second if the preceding comparison
// found its operands equal.
func emitBothVariants(body func(notEqual bool)) {
	equal, end := newLabel("equal"), newLabel("end")
	JE(LabelRef(equal))
	body(true)
	JMP(LabelRef(end))
	Label(equal)
	body(false)
	Label(end)
}

// switchOnTileSize emits body for each size from 1 to tileSize, and a branch to the one for min(count, tileSize).
func switchOnTileSize(count reg.Register, body func(size int)) {
	end := newLabel("endSwitch")
	for size := tileSize; size > 1; size-- {
		smaller := newLabel("smaller")
		CMPQ(count, U8(size))
		JL(LabelRef(smaller))
		body(size)
		JMP(LabelRef(end))
		Label(smaller)
	}
	body(1)
	Label(end)
}

// resolveAddress returns the memory operand of a parameter or one of its fields.
func resolveAddress(argument gotypes.Component) Mem {
	resolved, err := argument.Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}

// newPrefetcher loads the parameters prefetch and prefetchStep (see planPrefetch in package kernel). For a loop body
// that reads valueCount values, the returned function emits one prefetch and pointer increment per 32 of them.
func newPrefetcher() func(valueCount int) {
	address, step := Load(Param("prefetch"), GP64()), Load(Param("prefetchStep"), GP64())
	return func(valueCount int) {
		for range (valueCount + lanes/2) / lanes {
			PREFETCHT1(memoryAt(address, 0))
			ADDQ(step, address)
		}
	}
}
