package handlers

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"latentd/internal/detector"
	"latentd/internal/models"
)

var csvFormat = &cellFormat{writeString: (*textBuffer).writeCSVText, infinity: "Infinity", negativeInfinity: "-Infinity", missing: `""`}

// csvColumns is a group of adjacent CSV columns.
type csvColumns struct {
	names     []string
	cellCount int // per line, in cells of cellBytes
	write     func(out *textBuffer, line int)
}

// newCSVResponse returns the result table, with columns that identify the row or sequence of each line.
func (e *resultEncoder) newCSVResponse() (response, error) {
	seriesList, bySequence, err := e.buildTable()
	if err != nil {
		return response{}, err
	}
	columns, lineCount := e.buildSeriesColumns(seriesList), 1
	switch {
	case len(e.Series) > 0:
		columns, lineCount = slices.Concat(e.buildLeadingColumns(), columns, e.buildTrailingColumns()), countRows(&seriesList[0])
	case e.Records != nil:
		lineCount = countRows(&seriesList[0])
	case bySequence:
		lineCount = len(e.data.SequenceOffsets)
		columns = slices.Insert(columns, 0, csvColumns{[]string{"sequence", "length"}, 2, func(out *textBuffer, sequence int) {
			e.writeSequenceID(out, sequence, csvFormat)
			out.writeByte(',')
			out.writeInt(e.sequenceLength(sequence))
		}})
	}
	write := newItemWriter('\n', func(out *textBuffer, line int) {
		for j := range columns {
			out.writeSeparator(j)
			columns[j].write(out, line)
		}
	})
	if len(seriesList) > 0 && len(columns) == len(seriesList) { // no labels, sequences or explanations
		write = e.newBatchWriter(seriesList, write)
	}
	return e.newTableResponse("text/csv; charset=utf-8", func(out *bodyWriter) error { return writeCSV(out, columns, lineCount, write) })
}

// newBatchWriter returns a batched equivalent of slowPath if all of seriesList is numeric, and otherwise slowPath.
func (e *resultEncoder) newBatchWriter(seriesList []models.Series, slowPath rangeWriter) rangeWriter {
	joined := &models.Series{Unaligned: seriesList[0].Unaligned}
	for _, series := range seriesList {
		if series.HasStrings() || series.IsBoolean || series.Unaligned != joined.Unaligned {
			return slowPath
		}
		joined.Values = append(joined.Values, series.Values...)
	}
	return func(out *textBuffer, from, to int) {
		e.writeBatches(out, joined, from, to, func(cells []float64) { out.AppendRows(cells, len(joined.Values), "\n") }, slowPath)
	}
}

func (e *resultEncoder) buildLeadingColumns() (columns []csvColumns) {
	first := &e.Series[0]
	if e.hasRowLabels() && !first.Unaligned {
		columns = append(columns, csvColumns{[]string{"row_label"}, 1, func(out *textBuffer, line int) {
			out.writeCSVText(e.data.RowLabels[line])
		}})
	}
	if e.hasSequences() && !first.Unaligned {
		columns = append(columns, csvColumns{[]string{"sequence"}, 1, func(out *textBuffer, line int) {
			e.writeSequenceID(out, e.findSequence(line), csvFormat)
		}})
	}
	return columns
}

func (e *resultEncoder) buildSeriesColumns(seriesList []models.Series) (columns []csvColumns) {
	for i := range seriesList {
		series := &seriesList[i]
		columns = append(columns, csvColumns{getColumnNames(series), countRowCells(series), func(out *textBuffer, line int) {
			out.writeRow(series, e.getRowIndex(series, line), csvFormat)
		}})
	}
	return columns
}

func (e *resultEncoder) buildTrailingColumns() (columns []csvColumns) {
	for i := 0; i < len(e.BySequence) && e.hasSequences(); i++ {
		columns = append(columns, csvColumns{[]string{"sequence_" + e.BySequence[i].Name}, 1, func(out *textBuffer, line int) {
			out.writeRow(&e.BySequence[i], e.findSequence(line), csvFormat)
		}})
	}
	if e.Explanations != nil {
		columns = append(columns, e.buildExplanationColumns())
	}
	return columns
}

func (e *resultEncoder) findSequence(line int) int {
	sequence, _ := slices.BinarySearch(e.data.SequenceOffsets, e.getRowIndex(&e.Series[0], line)+1)
	return sequence
}

// buildExplanationColumns returns the CSV columns that describe the most anomalous cell of each explained row.
func (e *resultEncoder) buildExplanationColumns() csvColumns {
	topDeviationByRow := make(map[int]detector.Deviation, len(e.Explanations))
	for _, explanation := range e.Explanations {
		if len(explanation.Columns) > 0 {
			topDeviationByRow[explanation.Row] = explanation.Columns[0]
		}
	}
	return csvColumns{[]string{"worst_column", "expected", "z"}, e.countDeviationCells(), func(out *textBuffer, line int) {
		cell, explained := topDeviationByRow[e.getRowIndex(&e.Series[0], line)]
		if !explained {
			out.writeString(",,")
			return
		}
		e.writeColumnName(out, cell.Column, csvFormat)
		out.writeByte(',')
		e.writeExpected(out, cell, csvFormat)
		out.writeByte(',')
		out.writeNumber(cell.Z, csvFormat)
	}}
}

// getColumnNames returns the CSV column names of series. Those of "data" have no prefix, so that the table is valid
// input.
func getColumnNames(series *models.Series) []string {
	if !series.Nested {
		return []string{series.Name}
	}
	if series.Name == "data" && series.ColumnNames != nil {
		return series.ColumnNames
	}
	names := make([]string, len(series.Values))
	for j := range names {
		suffix := strconv.Itoa(j)
		if series.ColumnNames != nil {
			suffix = series.ColumnNames[j]
		}
		names[j] = series.Name + "_" + suffix
	}
	return names
}

func writeCSV(out *bodyWriter, columns []csvColumns, lineCount int, write rangeWriter) error {
	var names []string
	cellsPerLine := 0
	for _, group := range columns {
		names, cellsPerLine = append(names, group.names...), cellsPerLine+group.cellCount
	}
	for j, name := range names {
		out.writeSeparator(j)
		out.writeCSVText(name)
	}
	out.writeByte('\n')
	out.writeList(lineCount, max(1, cellsPerLine), write)
	if lineCount > 0 {
		out.writeByte('\n')
	}
	return out.err
}

// writeCSVText writes cell with RFC 4180 quoting. It prefixes a formula with an apostrophe, to prevent CSV injection.
func (out *textBuffer) writeCSVText(cell string) {
	isFormula := looksLikeFormula(cell)
	if !isFormula && cell != "" && !strings.ContainsAny(cell, ",;\t\"\r\n") {
		out.writeString(cell)
		return
	}
	out.writeByte('"')
	if isFormula {
		out.writeByte('\'')
	}
	for i := range len(cell) {
		if cell[i] == '"' {
			out.writeByte('"')
		}
		out.writeByte(cell[i])
	}
	out.writeByte('"')
}

// looksLikeFormula reports whether a spreadsheet would evaluate cell. A signed number such as -1.5 is not a formula.
func looksLikeFormula(cell string) bool {
	cell = strings.TrimLeftFunc(cell, unicode.IsSpace)
	return cell != "" && strings.IndexByte("=+-@", cell[0]) >= 0 &&
		(cell[0] == '=' || cell[0] == '@' || strings.Trim(cell[1:], "0123456789.") != "")
}
