// Package kernel provides the SIMD kernels that the models run on. Each kernel has generated AVX-512 and AVX2
// implementations and a generic fallback in Go, which serves as its specification. A dispatch table selects one set
// at start-up.
//
// Data is column-major (see [Panel]) and each SIMD lane holds one row, so the lanes are full for any column count.
// Unless a function says otherwise, every row count and slice length must be a positive multiple of [Lanes], and the
// caller allocates and owns every argument. Exported functions panic on an invalid panel shape.
package kernel

import "unsafe"

//go:generate go run -C gen . -out vector_amd64.s -stubs vector_amd64.go -pkg kernel

const (
	// Lanes is the number of rows that the most unrolled kernel processes per iteration: four AVX-512 registers.
	Lanes = 32
	// BlockRows is the maximum number of rows in a block: enough to amortize call overhead, and few enough that the
	// block stays in cache between the computation of its densities and that of its sufficient statistics.
	BlockRows = 256

	// tileSize is the number of columns in a register tile. Four columns of accumulators take half of the registers.
	tileSize = 4
	// cacheLineFloats is the number of float64 values in a cache line, and in an AVX-512 register.
	cacheLineFloats = 8
)

const invalidShapeMessage = "kernel: invalid panel shape: check Rows, Columns, Stride and len(Values)"

// Panel is a column-major matrix: element (i, j) is Values[j*Stride+i]. It is a view, so copies share Values.
type Panel struct {
	Values                []float64
	Rows, Columns, Stride int
}

// NewPanel allocates a zeroed panel with PaddedRows(rows) rows, whose columns are aligned to cache lines.
func NewPanel(rows, columns int) Panel {
	rows = PaddedRows(rows)
	stride := rows + cacheLineFloats // a power-of-two stride would map every column to the same cache sets
	return Panel{AllocAligned(stride * columns), rows, columns, stride}
}

// PaddedRows returns rows rounded up to a multiple of Lanes.
func PaddedRows(rows int) int { return roundUp(rows, Lanes) }

// AllocAligned allocates a zeroed slice of length n that is aligned to a cache line.
func AllocAligned(n int) []float64 {
	values := make([]float64, n+cacheLineFloats)
	adviseHugePages(values)
	offset := int(-uintptr(unsafe.Pointer(&values[0])) / 8 % cacheLineFloats)
	return values[offset : offset+n : offset+n]
}

// Column returns column j, which shares memory with p.
func (p Panel) Column(j int) []float64 { return p.Values[j*p.Stride:][:p.Rows] }

// SliceColumns returns a view of the columns [from, to).
func (p Panel) SliceColumns(from, to int) Panel {
	return Panel{p.Values[from*p.Stride:], p.Rows, to - from, p.Stride}
}

// setColumnView sets *p to source.SliceColumns(from, to) and returns p. It assigns field by field because Go copies
// a struct of this size through memory, and the resulting stall takes longer than a short kernel call.
func (p *Panel) setColumnView(source *Panel, from, to int) *Panel {
	p.Values, p.Rows, p.Columns, p.Stride = source.Values[from*source.Stride:], source.Rows, to-from, source.Stride
	return p
}

// SliceRows returns a view of the rows [from, to).
func (p Panel) SliceRows(from, to int) Panel {
	return Panel{p.Values[from:], to - from, p.Columns, p.Stride}
}

// CopyFrom copies the elements of source, which must have the same shape, into p.
func (p Panel) CopyFrom(source Panel) {
	for j := range p.Columns {
		copy(p.Column(j), source.Column(j))
	}
}

// mustHaveShape panics unless p is rows × columns, rows is a positive multiple of Lanes, and every element lies
// within p.Values. The assembly does no bounds checking.
func (p Panel) mustHaveShape(rows, columns int) {
	if p.Rows != rows || p.Columns != columns || rows <= 0 || rows%Lanes != 0 || columns <= 0 ||
		len(p.Values) < (columns-1)*p.Stride+rows {
		panic(invalidShapeMessage)
	}
}

// checkedLength returns len(x), and panics unless it is a positive multiple of Lanes.
func checkedLength(x []float64) int {
	Panel{x, len(x), 1, 0}.mustHaveShape(len(x), 1)
	return len(x)
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
