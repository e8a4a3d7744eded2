package table

import (
	"strings"

	"latentd/internal/kernel"
	"latentd/internal/memory"
)

// Meter computes an upper bound on the memory that ReadBody needs for cells, incrementally from the bytes of the body.
type Meter struct {
	isNPY bool
	// itemSize is the size in bytes of an npy array element, or 0 before the header is seen.
	itemSize int
}

// NewMeter returns a Meter for a body of the given contentType.
func NewMeter(contentType string) Meter {
	return Meter{isNPY: strings.Contains(strings.ToLower(contentType), "x-npy")}
}

// Add returns the memory in bytes that the next block of the body may need. A cell takes 8 bytes, its text may be
// retained, and a slice is briefly held twice while it grows.
func (m *Meter) Add(block []byte) int64 {
	if m.isNPY {
		if m.itemSize == 0 && len(block) > 0 {
			m.itemSize = 1 // worst case, used if the first block does not contain the dtype
			if dtype := npyTypePattern.FindSubmatch(block[:min(len(block), 256)]); dtype != nil && npyDecoders[string(dtype[2])] != nil {
				m.itemSize = int(dtype[2][1] - '0')
			}
		}
		return int64(len(block)) * 10 / int64(max(m.itemSize, 1))
	}
	if len(block) <= 1<<10 {
		return 18 * int64(len(block)) // worst case of one cell per byte, which avoids counting
	}
	return 2*int64(len(block)) + 16*int64(kernel.CountAny(block, &cellTerminators))
}

var cellTerminators = [8]byte([]byte(",\n\r;\t |}"))

// reserveColumns reserves the fixed overhead of the columns, including their copies in chunks, when the column count
// grows from oldCount to newCount. It reserves in multiples of columnsPerStep, so a narrow table reserves nothing.
func (s *inputBuffer) reserveColumns(oldCount, newCount int) error {
	const columnsPerStep, bytesPerColumn = 512, 1 << 10
	stepCount := newCount/columnsPerStep - oldCount/columnsPerStep
	if stepCount > 0 {
		return memory.Reserve(s.ctx, int64(stepCount)*columnsPerStep*bytesPerColumn)
	}
	return nil
}
