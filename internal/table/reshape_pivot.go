package table

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/parallel"
	"latentd/internal/timestamp"
)

// A wide table may have maxSparseCells cells (24 MiB), plus maxCellsPerValue for each value. That keeps its memory
// proportional to the input, even if no two names share a time.
const (
	maxSparseCells   = 3 << 20
	maxCellsPerValue = 3
)

// pivot converts a table in long format to one with a column per name.
type pivot struct {
	source *Table
	// keyColumns are copied to the wide table. keys groups the source rows that belong in one wide row.
	keyColumns []int
	keys       rowGroups
	// valueColumn has the cells of the new columns.
	valueColumn int
	// columns holds the new columns, without cells. columnIndices maps a source row to one of them, or to noIndex.
	columns       []column
	columnIndices []int32

	reserve func(byteCount int64) error
	// parseTimes returns the time of each row of a table of the key columns, or nil if the rows have no times.
	parseTimes func(keys *Table) []int64
}

// buildTable returns the key columns followed by p.columns, with the rows in time order. It reserves the memory before
// allocating it.
func (p pivot) buildTable() (*Table, error) {
	wideRows, firstRows := assignRows(p.keys, p.columnIndices, len(p.columns))
	cellCount := int64(len(firstRows)) * int64(len(p.columns))
	if cellCount > maxSparseCells+maxCellsPerValue*int64(p.source.rowCount) {
		return nil, apierror.Errorf(apierror.TooLarge, "the %d names rarely share a time, so a table with a column for each would have %d rows "+
			"and %d MiB of mostly empty cells: round the timestamps to a common interval, select fewer names with \"columns\", "+
			"or pool the names as sequences with \"sequence_column\"", len(p.columns), len(firstRows), cellCount>>17)
	}
	const bytesPerCell, bytesPerRow, bytesPerColumn = 9, 64, 256 // a cell has a digit count, and a row a time and a sort index
	textBytes := len(p.source.columns[p.valueColumn].text)
	for _, column := range p.keyColumns {
		textBytes += len(p.source.columns[column].text)
	}
	if err := p.reserve(bytesPerCell*cellCount + int64(textBytes+bytesPerRow*len(firstRows)+bytesPerColumn*len(p.columns))); err != nil {
		return nil, err
	}
	wide := p.gatherKeys(firstRows)
	if order := findTimeOrder(p.parseTimes(wide)); order != nil {
		firstRows = reorderRows(order, wideRows, firstRows)
		wide = p.gatherKeys(firstRows)
	}
	wide.columns = append(wide.columns, p.scatterValues(wideRows, len(firstRows))...)
	wide.origin = &pivotOrigin{pivot: p, wideRows: wideRows, firstRows: firstRows}
	return wide, nil
}

// assignRows returns the wide row of each source row that has a column, and the first source row of each wide row. The
// n-th value of a name under one key goes to the n-th row of that key, so the repeated hour at a clock change, or a
// clock that is coarser than the sampling interval, loses no value.
func assignRows(keys rowGroups, columnIndices []int32, columnCount int) (wideRows, firstRows []int32) {
	// A stable counting sort by key makes the rows of each key adjacent.
	offsets := make([]int32, len(keys.firstRows)+1)
	for _, key := range keys.codes {
		offsets[key+1]++
	}
	for key := range keys.firstRows {
		offsets[key+1] += offsets[key]
	}
	sortedRows := make([]int32, len(keys.codes))
	for row, key := range keys.codes {
		sortedRows[offsets[key]] = int32(row)
		offsets[key]++
	}
	// wideRows first holds the first source row of each source row's wide row.
	wideRows = make([]int32, len(sortedRows))
	type occurrence struct{ key, count int32 }
	occurrences, keyRows, previousKey := make([]occurrence, columnCount), []int32(nil), int32(noIndex)
	for _, row := range sortedRows {
		key, column := keys.codes[row], columnIndices[row]
		if column == noIndex {
			wideRows[row] = noIndex
			continue
		}
		if key != previousKey {
			keyRows, previousKey = keyRows[:0], key
		}
		seen := &occurrences[column]
		if seen.key != key {
			*seen = occurrence{key: key}
		}
		if int(seen.count) == len(keyRows) {
			keyRows = append(keyRows, row)
		}
		wideRows[row] = keyRows[seen.count]
		seen.count++
	}
	firstRows = sortedRows[:0]
	for row, firstRow := range wideRows {
		if int(firstRow) == row {
			wideRows[row], firstRows = int32(len(firstRows)), append(firstRows, firstRow)
		} else if firstRow != noIndex {
			wideRows[row] = wideRows[firstRow]
		}
	}
	return wideRows, firstRows
}

// gatherKeys returns a table of the key columns at the given source rows.
func (p pivot) gatherKeys(rows []int32) *Table {
	keys := *p.source
	keys.rowCount, keys.columns = len(rows), make([]column, len(p.keyColumns), len(p.keyColumns)+len(p.columns))
	keys.sequenceEnds, keys.origin = nil, &pivotOrigin{pivot: p, firstRows: rows}
	for i, index := range p.keyColumns {
		source, c := &p.source.columns[index], &keys.columns[i]
		*c = *source // shares the text, to which the cells refer
		c.cells, c.decimals = make([]float64, len(rows)), nil
		for row, sourceRow := range rows {
			c.cells[row] = source.cells[sourceRow]
			c.copyDecimals(row, source, int(sourceRow))
		}
	}
	return &keys
}

// scatterValues returns p.columns with their cells.
func (p pivot) scatterValues(wideRows []int32, rowCount int) []column {
	columns, source := slices.Clone(p.columns), &p.source.columns[p.valueColumn]
	// Each worker owns a range of columns, and reads all rows.
	const cyclesPerValue = 10
	workerCount := parallel.ChunkCount(cyclesPerValue*float64(len(wideRows)), min(parallel.ThreadCount(), len(columns)))
	_ = parallel.For(context.Background(), workerCount, func(worker int) error {
		from, to := parallel.ChunkRange(len(columns), workerCount, worker)
		for i := from; i < to; i++ {
			columns[i].cells = slices.Repeat([]float64{math.NaN()}, rowCount)
		}
		for sourceRow, index := range p.columnIndices {
			if int(index) < from || int(index) >= to {
				continue
			}
			c, row, cell := &columns[index], int(wideRows[sourceRow]), source.cells[sourceRow]
			if !math.IsNaN(cell) {
				c.cells[row] = cell
				c.copyDecimals(row, source, sourceRow)
			} else if token := source.token(sourceRow); token != nil {
				c.cells[row] = math.Float64frombits(tokenTag | uint64(len(c.text)))
				c.text = append(binary.AppendUvarint(c.text, uint64(len(token))), token...)
			}
		}
		return nil
	})
	return columns
}

// copyDecimals gives row the fraction digit count of sourceRow in source. c.cells must have its final length.
func (c *column) copyDecimals(row int, source *column, sourceRow int) {
	if sourceRow >= len(source.decimals) || source.decimals[sourceRow] == 0 {
		return
	}
	if c.decimals == nil {
		c.decimals = make([]uint8, len(c.cells))
	}
	c.decimals[row] = source.decimals[sourceRow]
}

// findTimeOrder returns the permutation that sorts times, or nil if they are sorted.
func findTimeOrder(times []int64) []int32 {
	if slices.IsSorted(times) {
		return nil
	}
	order := make([]int32, len(times))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(cmp.Compare(times[a], times[b]), cmp.Compare(a, b)) })
	return order
}

// reorderRows renumbers wideRows in place, so that wide row order[i] becomes row i. It returns firstRows in that order.
func reorderRows(order, wideRows, firstRows []int32) []int32 {
	ranks, sortedFirstRows := make([]int32, len(order)), make([]int32, len(order))
	for rank, row := range order {
		ranks[row], sortedFirstRows[rank] = int32(rank), firstRows[row]
	}
	for sourceRow, row := range wideRows {
		if row != noIndex {
			wideRows[sourceRow] = ranks[row]
		}
	}
	return sortedFirstRows
}

// parseEpochSeconds returns the times of a table whose first column counts seconds from 1970.
func parseEpochSeconds(keys *Table) []int64 {
	times := make([]int64, keys.rowCount)
	for row := range times {
		seconds := keys.columns[0].cells[row]
		if token := keys.columns[0].token(row); token != nil {
			seconds, _ = keys.numberFormat.parseNumber(token)
		}
		times[row] = timestamp.FromEpoch(seconds, time.Second)
	}
	return times
}

// pivotOrigin maps the cells of a wide table to those of its source.
type pivotOrigin struct {
	pivot
	wideRows, firstRows []int32
}

// findSourceRow returns the source row of a cell in one of the new columns, or noIndex if the cell has none.
func (o *pivotOrigin) findSourceRow(row, column int) int {
	for sourceRow := int(o.firstRows[row]); sourceRow < len(o.wideRows); sourceRow++ {
		if int(o.wideRows[sourceRow]) == row && int(o.columnIndices[sourceRow]) == column-len(o.keyColumns) {
			return sourceRow
		}
	}
	return noIndex
}

// locateCell returns the location of a cell in the client's input. For a cell that has no source row, it is that of the
// first value in its row.
func (o *pivotOrigin) locateCell(row, column int) apierror.Location {
	if column < len(o.keyColumns) {
		return o.source.locateCell(int(o.firstRows[row]), o.keyColumns[column])
	}
	return o.source.locateCell(max(o.findSourceRow(row, column), int(o.firstRows[row])), o.valueColumn)
}
