// Package table parses JSON, CSV, NDJSON, text, npy, Parquet and xlsx, and converts it to the dataset.Data that a model reads.
// Parsing keeps every cell and does not depend on the model, so one stored Table can serve many models.
//
// The file names follow the stages of the pipeline:
//
//  1. Bytes (input*.go). [ReadBody] transcodes and buffers the body, and dispatches on its media type.
//  2. Format (format_*.go). One parser per format finds the rows and cells. For CSV, it first detects the dialect
//     (delimiter and decimal separator) and the layout (preamble and header) from a sample.
//  3. Columns (column*.go). The parser appends each cell to a column, as a number, a token (any other text) or an
//     empty cell. Large inputs are split into chunks, which are parsed concurrently.
//  4. Table (table*.go). The immutable [Table] holds the columns and the input location of each cell.
//     [Table.WriteTo] and [Load] store and load it.
//  5. Reshaping (reshape*.go). [Table.Select] first applies quality columns, and pivots long format.
//  6. Selection (select*.go). It then chooses the columns for one model, converts them to numbers or symbols,
//     groups the sequences, checks the time order and returns a dataset.Data.
//
// A new input format is a function from an inputBuffer to a Table, and a case in parseBody. Its memory use must be
// covered by [Meter] or reserved by the parser, and locateCell must be able to locate its cells.
package table

import (
	"unsafe"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

// maxColumnCount is the limit on the columns of a table. It exceeds the limit for a model, which may ignore columns.
const maxColumnCount = 10 * models.MaxColumns

// inputFormat is the structure of the input, which determines how a cell's location is reported. Its values are part of
// the storage format.
type inputFormat int

const (
	formatUnknown   inputFormat = 0
	formatValues    inputFormat = 1 // a list of values
	formatRows      inputFormat = 2 // a list of lists
	formatRecords   inputFormat = 3 // a list of objects
	formatCSV       inputFormat = 4 // CSV
	formatNDJSON    inputFormat = 5
	formatTextLines inputFormat = 6 // one sequence a line

	formatColumns    inputFormat = 16 // an object with one list per column
	formatPrometheus inputFormat = 17 // a Prometheus reply, with one column per series after the time column
)

// Table is parsed input, before column selection. It is immutable, and has at least one row.
type Table struct {
	columns      []column
	rowCount     int
	isNamed      bool
	sequenceEnds []int // exclusive end row of each sequence, or nil if the input has no sequences
	numberFormat numberFormat
	notes        []string
	// schema and defaults are zero unless WithSchema set them.
	schema   *dataset.Schema
	defaults layoutDefaults

	format           inputFormat
	pointer          string // JSON pointer of the table in the request body
	singleRecordRows []int  // indices of the rows sent as one object instead of a list of objects
	lines            lineIndex
	// origin is nil unless Select pivoted the table from long format. It is not stored.
	origin *pivotOrigin
	// isCommaDelimited is true for a CSV file that was split at commas. It is not stored.
	isCommaDelimited bool
	// lacksLineBreaks is as in csvLayout. It is not stored.
	lacksLineBreaks bool
	// missingValueHint ends the error for a missing value, if Select has emptied cells that the input has. It is not stored.
	missingValueHint string
	// pooled is the builder that holds the table if it came from builderPool, and otherwise nil.
	pooled *builder
}

// RowCount returns the number of rows.
func (t *Table) RowCount() int { return t.rowCount }

// ColumnCount returns the number of columns.
func (t *Table) ColumnCount() int { return len(t.columns) }

// ColumnNames returns the column names, or nil if the columns are unnamed.
func (t *Table) ColumnNames() []string {
	if !t.isNamed {
		return nil
	}
	names := make([]string, len(t.columns))
	for i := range t.columns {
		names[i] = t.columns[i].name
	}
	return names
}

// Bytes returns the memory in bytes that the table holds.
func (t *Table) Bytes() int64 {
	byteCount := 8*(cap(t.sequenceEnds)+cap(t.singleRecordRows)+cap(t.lines.rows)+cap(t.lines.lines)) + len(t.columns)*int(unsafe.Sizeof(column{}))
	for i := range t.columns {
		c := &t.columns[i]
		byteCount += 8*cap(c.cells) + cap(c.text) + cap(c.decimals) + len(c.key)
	}
	if t.schema != nil {
		byteCount += len(t.schema.Columns) * int(unsafe.Sizeof(dataset.Column{}))
	}
	return int64(byteCount)
}
