package table

import (
	"bytes"
	"hash/maphash"
	"math"
)

// rowGroups partitions the rows of a table by their cells in some columns. Groups are numbered by first appearance.
type rowGroups struct {
	codes     []int32 // group of each row
	firstRows []int32 // first row of each group
}

// groupRows groups the rows of t that have equal cells in columns. Long data is usually ordered by time or by name, so
// a row's group is usually that of the previous row or the next group, and those are tried before the hash table.
func (t *Table) groupRows(columns []int, reserve func(byteCount int64) error) (rowGroups, error) {
	const bytesPerRow, bytesPerSlot = 8, 16 // including the scratch memory of assignRows, and firstRows
	if err := reserve(bytesPerRow * int64(t.rowCount)); err != nil {
		return rowGroups{}, err
	}
	index := groupIndex{seed: maphash.MakeSeed(), slots: make([]uint64, 16)}
	for _, column := range columns {
		index.columns = append(index.columns, &t.columns[column])
	}
	codes := make([]int32, t.rowCount)
	code, step := int32(0), int32(0)
	for row := range codes {
		switch {
		case index.isInGroup(row, code+step):
			code += step
		case index.isInGroup(row, code+1-step):
			code, step = code+1-step, 1-step
		default:
			code = index.findOrAddGroup(row)
		}
		codes[row] = code
		if 4*len(index.firstRows) > 3*len(index.slots) {
			if err := reserve(bytesPerSlot * int64(len(index.slots))); err != nil {
				return rowGroups{}, err
			}
			index.growSlots()
		}
	}
	return rowGroups{codes: codes, firstRows: index.firstRows}, nil
}

// groupIndex is a hash table with linear probing, from the cells of a row to its group. Unlike a map it copies no keys.
type groupIndex struct {
	columns   []*column
	firstRows []int32
	seed      maphash.Seed
	// slots holds a 32-bit hash in its high half and 1 + the group in its low half, or 0. Its length is a power of 2.
	slots []uint64
}

func (x *groupIndex) isInGroup(row int, code int32) bool {
	if int(code) >= len(x.firstRows) {
		return false
	}
	for _, c := range x.columns {
		if !c.hasEqualCells(row, int(x.firstRows[code])) {
			return false
		}
	}
	return true
}

func (x *groupIndex) findOrAddGroup(row int) int32 {
	hash := uint64(0)
	for _, c := range x.columns {
		if cell := c.cells[row]; math.IsNaN(cell) {
			hash = 31*hash + maphash.Bytes(x.seed, c.token(row))
		} else {
			hash = 31*hash + maphash.Comparable(x.seed, cell)
		}
	}
	hash >>= 32
	mask := uint64(len(x.slots) - 1)
	position := hash & mask
	for ; x.slots[position] != 0; position = (position + 1) & mask {
		if slot := x.slots[position]; slot>>32 == hash && x.isInGroup(row, int32(slot)-1) {
			return int32(slot) - 1
		}
	}
	x.firstRows = append(x.firstRows, int32(row))
	x.slots[position] = hash<<32 | uint64(len(x.firstRows))
	return int32(len(x.firstRows) - 1)
}

func (x *groupIndex) growSlots() {
	slots := make([]uint64, 2*len(x.slots))
	mask := uint64(len(slots) - 1)
	for _, slot := range x.slots {
		if slot == 0 {
			continue
		}
		position := slot >> 32 & mask
		for slots[position] != 0 {
			position = (position + 1) & mask
		}
		slots[position] = slot
	}
	x.slots = slots
}

// hasEqualCells reports whether two rows hold the same number or the same token, or are both empty.
func (c *column) hasEqualCells(row, otherRow int) bool {
	if cell, other := c.cells[row], c.cells[otherRow]; !math.IsNaN(cell) || !math.IsNaN(other) {
		return cell == other
	}
	return bytes.Equal(c.token(row), c.token(otherRow))
}

func (c *column) isConstant() bool {
	for row := range c.cells {
		if !c.hasEqualCells(row, 0) {
			return false
		}
	}
	return true
}
