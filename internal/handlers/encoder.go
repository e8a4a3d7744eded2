package handlers

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// resultEncoder encodes the result of an operation as JSON, CSV or npy, with rows in input order.
type resultEncoder struct {
	*catalog.Result
	usedModels      []catalog.UsedModel
	requestedFields models.FieldMask
	// data has no rows if the call took none.
	data *dataset.Data
	// dataRows holds, for each row of the input, its row in the data, or is nil if the rows were not reordered.
	dataRows []int
	// encodedIncidents, unless nil, is the JSON of a monitor's incidents, in place of those of the result.
	encodedIncidents []byte
}

var noData = new(dataset.Data)

func newResultEncoder(result *catalog.Result, data *dataset.Data, usedModels []catalog.UsedModel, requestedFields models.FieldMask) *resultEncoder {
	e := &resultEncoder{Result: result, usedModels: usedModels, requestedFields: requestedFields, data: data}
	if data == nil {
		e.data = noData
	} else if data.InputPositions != nil {
		e.dataRows = make([]int, len(data.InputPositions))
		for row, position := range data.InputPositions {
			e.dataRows[position] = row
		}
	}
	return e
}

// getRowIndex returns the index in series of the row at position in the response.
func (e *resultEncoder) getRowIndex(series *models.Series, position int) int {
	if e.dataRows == nil || series.Unaligned {
		return position
	}
	return e.dataRows[position]
}

// gatherRows returns the rows at the response positions [from, to) in row-major order. The result aliases series or
// out.cells.
func (e *resultEncoder) gatherRows(out *textBuffer, series *models.Series, from, to int) []float64 {
	columnCount, isInputOrder := len(series.Values), e.dataRows == nil || series.Unaligned
	if isInputOrder && columnCount == 1 {
		return series.Values[0][from:to]
	}
	out.cells = slices.Grow(out.cells[:0], (to-from)*columnCount)
	cells := out.cells[:(to-from)*columnCount]
	for j, column := range series.Values {
		if isInputOrder {
			for i, value := range column[from:to] {
				cells[i*columnCount+j] = value
			}
			continue
		}
		for i, row := range e.dataRows[from:to] {
			cells[i*columnCount+j] = column[row]
		}
	}
	return cells
}

// writeBatches writes the rows [from, to) in batches. It passes a batch of finite numbers, the common case, to fastPath
// and any other batch to slowPath.
func (e *resultEncoder) writeBatches(out *textBuffer, series *models.Series, from, to int, fastPath func(cells []float64), slowPath rangeWriter) {
	const cellsPerBatch = 1024 // 8 KiB, which fits in the L1 cache
	for from < to {
		end := min(to, from+max(1, cellsPerBatch/len(series.Values)))
		if cells := e.gatherRows(out, series, from, end); !series.HasStrings() && numeric.IsFinite(floats.Sum(cells)) {
			fastPath(cells)
		} else {
			slowPath(out, from, end)
		}
		from = end
	}
}

func (e *resultEncoder) hasSequences() bool {
	return e.data.SequenceOffsets != nil && e.requestedFields.Has("sequences")
}

// hasRowLabels reports whether the response includes row labels. Without any series, it does so only if "fields" names
// them.
func (e *resultEncoder) hasRowLabels() bool {
	return e.data.RowLabels != nil && e.requestedFields.Has("row_labels") && (len(e.Series) > 0 || e.requestedFields != nil)
}

func (e *resultEncoder) sequenceLength(sequence int) int {
	if sequence == 0 {
		return e.data.SequenceOffsets[0]
	}
	return e.data.SequenceOffsets[sequence] - e.data.SequenceOffsets[sequence-1]
}

// writeSequenceID writes a sequence's id, or else its index.
func (e *resultEncoder) writeSequenceID(out *textBuffer, sequence int, format *cellFormat) {
	if e.data.SequenceIDs != nil {
		format.writeString(out, e.data.SequenceIDs[sequence])
	} else {
		out.writeInt(sequence)
	}
}

func countRows(series *models.Series) int { return len(series.Values[0]) }

// countRowCells returns the size of one row of series, in cells of cellBytes.
func countRowCells(series *models.Series) int {
	return len(series.Values) * max(countStringCells(series.Symbols...), countStringCells(slices.Concat(series.Categories...)...))
}

// countDeviationCells returns the size of one column of an explanation, in cells of cellBytes.
func (e *resultEncoder) countDeviationCells() int {
	modeCellCount := 0
	for _, explanation := range e.Explanations {
		for _, cell := range explanation.Columns {
			modeCellCount = max(modeCellCount, countStringCells(cell.Mode))
		}
	}
	return 3 + modeCellCount + countStringCells(e.columnNames()...) + max(countStringCells(e.data.Symbols...), countStringCells(slices.Concat(e.data.Categories...)...))
}

// countSeriesCells returns the total size of all series, in cells of cellBytes.
func (e *resultEncoder) countSeriesCells() (cellCount int) {
	for i := range e.Series {
		cellCount += countRows(&e.Series[i]) * countRowCells(&e.Series[i])
	}
	if e.Records != nil {
		cellCount += countRows(&e.Records[0]) * e.countRecordCells()
	}
	return cellCount
}

// writeColumnName writes a column's name, or else its index.
func (e *resultEncoder) writeColumnName(out *textBuffer, column int, format *cellFormat) {
	switch names := e.columnNames(); {
	case column == e.data.ColumnCount():
		format.writeString(out, "target")
	case names != nil:
		format.writeString(out, names[column])
	default:
		out.writeInt(column)
	}
}

func (e *resultEncoder) columnNames() []string {
	if e.Columns != nil {
		return e.Columns
	}
	return e.data.Columns
}

// writeExpected writes the conditional mean of cell, or its mode if its column is categorical.
func (e *resultEncoder) writeExpected(out *textBuffer, cell detector.Deviation, format *cellFormat) {
	if e.data.GetStrings(cell.Column) != nil {
		format.writeString(out, cell.Mode)
	} else {
		out.writeNumber(cell.Expected, format)
	}
}
