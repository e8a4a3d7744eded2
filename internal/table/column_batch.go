package table

import (
	"slices"
	"sync"

	"latentd/internal/kernel"
)

// cellBatch buffers the byte ranges of a chunk's cells, so that the numbers of each column are parsed in SIMD batches.
type cellBatch struct {
	*chunk
	// delimiterOffsets holds each offset in the text at which a cell may end, followed by the length of the text.
	delimiterOffsets []uint32
	// ranges is a row-major buffer for one batch of rows. Its first cellCount entries are in use.
	ranges      []kernel.ByteRange
	cellCount   int
	floatParser kernel.FloatParser

	decimalSeparator byte
	// keepTrailingZeros is true if 1.50 must be distinguishable from 1.5.
	keepTrailingZeros bool
	// addFallback adds a cell that floatParser did not parse, and reports whether the cell is valid.
	addFallback func(c *column, cell []byte) bool
}

var cellBatchPool = sync.Pool{New: func() any { return new(cellBatch) }}

// newCellBatch returns a pooled batch for c, whose cells end at any of delimiters. The caller must release it.
func newCellBatch(c *chunk, delimiters [3]byte) *cellBatch {
	batch := cellBatchPool.Get().(*cellBatch)
	batch.delimiterOffsets = append(kernel.AppendIndicesAny(batch.delimiterOffsets[:0], c.text, &delimiters), uint32(len(c.text)))
	capacity := min(kernel.FloatBatchSize, len(batch.delimiterOffsets)/len(c.columns)+1) * len(c.columns)
	batch.chunk, batch.cellCount, batch.ranges = c, 0, slices.Grow(batch.ranges[:0], capacity)[:capacity]
	return batch
}

func (b *cellBatch) release() {
	b.chunk, b.addFallback = nil, nil
	cellBatchPool.Put(b)
}

// nextRow returns the buffer for the cell ranges of one row, which commitRow adds to the batch.
func (b *cellBatch) nextRow() []kernel.ByteRange { return b.ranges[b.cellCount:][:len(b.columns)] }

// commitRow adds the row from nextRow, and flushes a full batch. It reports whether all flushed cells were valid.
func (b *cellBatch) commitRow() bool {
	b.rowCount++
	b.cellCount += len(b.columns)
	return b.cellCount < len(b.ranges) || b.flush()
}

// flush appends the buffered cells to the columns, and reports whether all were valid.
func (b *cellBatch) flush() bool {
	for j := 0; j < len(b.columns) && b.cellCount > 0; j++ {
		if !b.addCells(&b.columns[j], b.ranges[j:b.cellCount]) {
			return false
		}
	}
	b.cellCount = 0
	return true
}

// addCells appends one column of the buffered rows to c. Its cells are ranges[0], ranges[columnCount], and so on.
func (b *cellBatch) addCells(c *column, ranges []kernel.ByteRange) bool {
	columnCount := len(b.columns)
	addFallback := func(i int) bool {
		return b.addFallback(c, b.text[ranges[i*columnCount].Start:ranges[i*columnCount].End])
	}
	if c.preserveText || len(c.text) > 4*len(c.cells) { // mostly tokens, so batch parsing would not help
		for i := 0; i*columnCount < len(ranges); i++ {
			if !addFallback(i) {
				return false
			}
		}
		return true
	}
	valueCount := b.floatParser.Parse(b.text, ranges, columnCount, b.decimalSeparator)
	for from := 0; from < valueCount; from++ {
		to, trailingZeroBits := from, uint64(0)
		for ; to < valueCount && b.floatParser.Status[to] < kernel.Unparsed; to++ {
			trailingZeroBits |= b.floatParser.Status[to]
		}
		if trailingZeroBits != 0 && b.keepTrailingZeros {
			c.addDecimals(b.floatParser.Status[from:to])
		}
		c.cells = append(c.cells, b.floatParser.Values[from:to]...)
		from = to
		if to < valueCount && !addFallback(to) {
			return false
		}
	}
	return true
}
