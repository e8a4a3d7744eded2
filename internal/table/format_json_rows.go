package table

import (
	"slices"

	"latentd/internal/apierror"
)

const (
	// typicalColumnCount is the number of columns that are allocated at once for the first row.
	typicalColumnCount = 8
	// maxLinearSearchColumns is the column count above which findKey uses a map.
	maxLinearSearchColumns = 32
	// maxAbsentCells is the number of omitted cells (8 MiB) that any body may have. Each 2 input bytes allow one more.
	maxAbsentCells = 1 << 20
)

var rowFormatNames = map[inputFormat]string{
	formatValues: "a single value", formatRows: "a list", formatRecords: "a record", formatColumns: "an object of columns",
}

// readRow reads a value, a list or a record as the next row. The pointer of an error is relative to the row.
func (r *jsonReader) readRow() (err error) {
	t, rowFormat := r.table, formatValues
	switch r.decoder.PeekKind() {
	case '[':
		rowFormat = formatRows
	case '{':
		rowFormat = formatRecords
	}
	if t.format == formatUnknown {
		t.format, t.isNamed, t.numberFormat = rowFormat, rowFormat == formatRecords, numberFormat{decimalSeparator: '.'}
		t.columns, t.pooledColumns = slices.Grow(t.pooledColumns, typicalColumnCount), nil
	} else {
		t.reserveRows(1, &r.input)
	}
	if rowFormat != t.format {
		return r.rejectNextValue("this row is %s, but the first is %s: use the same structure for all rows", rowFormatNames[rowFormat], rowFormatNames[t.format])
	}
	switch rowFormat {
	case formatRows:
		err = r.readList()
	case formatRecords:
		err = r.readRecord()
	default:
		if t.rowCount == 0 {
			t.columns = append(t.columns, column{})
		}
		err = r.readCell(&t.columns[0])
	}
	if err != nil {
		return err
	}
	if len(t.columns) == 0 {
		return apierror.InvalidValue("the first row is empty: give it a value, or null, for each column")
	}
	t.rowCount++
	return nil
}

func (r *jsonReader) readList() error {
	t, length := r.table, 0
	err := r.forEachItem(']', func(i int) error {
		length++
		if t.rowCount == 0 {
			if err := r.addColumn(column{}); err != nil {
				return err
			}
		}
		if i >= len(t.columns) {
			return r.decoder.SkipValue()
		}
		if err := r.readCell(&t.columns[i]); err != nil {
			return apierror.InItem(i, err)
		}
		return nil
	})
	if err == nil && length != len(t.columns) {
		return apierror.InvalidValue("this row has %s, but the first has %d: write null for a missing value, "+
			"and put sequences of different lengths under \"sequences\"", formatCount(length, "value"), len(t.columns))
	}
	return err
}

func (r *jsonReader) readRecord() error {
	t, memberCount := r.table, 0
	err := r.forEachItem('}', func(i int) error {
		key, err := r.readKey()
		if err != nil {
			return err
		}
		c, err := r.findOrAddColumn(key, i)
		if err != nil {
			return err
		}
		memberCount++
		if len(c.cells) > t.rowCount {
			return apierror.InvalidField(c.key, "the record has %.80q twice: give it once", c.key)
		}
		if r.allowsNestedValue && r.isNestedValueNext() {
			return errNestedValue
		}
		return apierror.InField(c.key, r.readCell(c))
	})
	if err != nil || memberCount == len(t.columns) {
		return err
	}
	for i := range t.columns {
		if c := &t.columns[i]; len(c.cells) == t.rowCount {
			c.addEmpty()
		}
	}
	return r.addAbsentCells(len(t.columns) - memberCount)
}

// addAbsentCells counts cells that records omit, which use memory but no input bytes. It returns an error if their
// number is out of proportion to the input length.
func (r *jsonReader) addAbsentCells(cellCount int) error {
	r.absentCellCount += cellCount
	if int64(r.absentCellCount) > maxAbsentCells+r.input.consumedBytes/2 {
		return apierror.Errorf(apierror.TooLarge, "the records have too few keys in common to form a table: give them the same keys")
	}
	return nil
}

// findOrAddColumn returns the column for key, which is member number position of its record.
func (r *jsonReader) findOrAddColumn(key []byte, position int) (*column, error) {
	t := r.table
	if position < len(t.columns) && t.columns[position].key == string(key) {
		return &t.columns[position], nil
	}
	// t.columns is a prefix of r.cachedColumns, whose keys are distinct, so a key that matches the next entry is new.
	i := len(t.columns)
	if i >= len(r.cachedColumns) || r.cachedColumns[i].key != string(key) {
		if index := r.findKey(key); index >= 0 {
			return &t.columns[index], nil
		}
		r.cachedColumns = append(r.cachedColumns[:min(i, len(r.cachedColumns))], newNamedColumn(string(key)))
	}
	if err := r.addColumn(r.cachedColumns[i]); err != nil {
		return nil, err
	}
	return &t.columns[i], nil
}

// findKey returns the index of the column with the given key, or −1.
func (r *jsonReader) findKey(key []byte) int {
	columns := r.table.columns
	if len(columns) <= maxLinearSearchColumns {
		for i := range columns {
			if columns[i].key == string(key) {
				return i
			}
		}
		return -1
	}
	if r.keyIndex == nil {
		r.keyIndex = make(map[string]int)
	}
	for i := len(r.keyIndex); i < len(columns); i++ {
		r.keyIndex[columns[i].key] = i
	}
	if i, ok := r.keyIndex[string(key)]; ok {
		return i
	}
	return -1
}

// addColumn appends c to the table, with an empty cell for each existing row.
func (r *jsonReader) addColumn(c column) error {
	t := r.table
	if len(t.columns) == maxColumnCount {
		return newColumnLimitError(apierror.Location{})
	}
	if err := r.addAbsentCells(t.rowCount); err != nil {
		return err
	}
	if err := r.input.reserveColumns(len(t.columns), len(t.columns)+1); err != nil {
		return err
	}
	if len(r.firstRowCells) == 0 {
		r.firstRowCells = make([]float64, typicalColumnCount)
	}
	c.cells, r.firstRowCells = ensureCapacity(r.firstRowCells[:0:1], t.rowCapacity), r.firstRowCells[1:]
	for range t.rowCount {
		c.addEmpty()
	}
	t.columns = append(t.columns, c)
	return nil
}

func (r *jsonReader) readCell(c *column) error {
	if r.isNestedValueNext() {
		return r.rejectNextValue("a cell must be a number, a string, true, false or null: " +
			"send one flat list or record for each row, and several sequences under \"sequences\"")
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		return err
	}
	if value[0] == '"' {
		c.addCell(r.unquoteString(value), '.')
	} else {
		c.addJSON(value)
	}
	return nil
}
