package handlers

import (
	"time"

	"latentd/internal/detector/incident"
	"latentd/internal/timestamp"
)

func (e *resultEncoder) writeJSONIncidents(out *bodyWriter) {
	const cellsPerIncident, cellsPerColumn = 16, 5
	columnCells := cellsPerColumn + countStringCells(e.columnNames()...) + 2*countStringCells(e.data.Symbols...)
	cellCount := cellsPerIncident + countStringCells(e.data.SequenceIDs...) + min(e.data.ColumnCount(), incident.MaxColumns)*columnCells
	out.writeJSONList(len(e.Incidents), cellCount, func(out *textBuffer, i int) { e.writeJSONIncident(out, &e.Incidents[i]) })
}

func (e *resultEncoder) writeJSONIncident(out *textBuffer, found *incident.Incident) {
	out.writeByte('{')
	if e.data.SequenceOffsets != nil {
		out.writeString(`"sequence":`)
		e.writeSequenceID(out, found.Sequence, jsonFormat)
		out.writeByte(',')
	}
	e.writeJSONPosition(out, "start", found.Start)
	e.writeJSONPosition(out, "opened", found.Opened)
	e.writeJSONPosition(out, "end", found.End)
	if found.IsOpen {
		out.writeString(`"status":"open","cause":`)
	} else {
		out.writeString(`"status":"resolved","cause":`)
	}
	out.writeJSONString(string(found.Cause))
	out.writeString(`,"min_p_value":`)
	out.writeNumber(found.MinPValue(), jsonFormat)
	out.writeString(`,"columns":[`)
	for j, column := range found.Columns {
		out.writeSeparator(j)
		out.writeString(`{"column":`)
		e.writeColumnName(out, column.Index, jsonFormat)
		out.writeString(`,"contribution":`)
		out.writeNumber(column.Contribution, jsonFormat)
		out.writeString(`,"value":`)
		out.writeJSONCell(column.Value, column.Symbol)
		out.writeString(`,"expected":`)
		out.writeJSONCell(column.Expected, column.ExpectedSymbol)
		out.writeByte('}')
	}
	out.writeString("]}")
}

// writeJSONPosition writes the members PREFIX_row and, if there is a time, PREFIX_time, each followed by a comma.
func (e *resultEncoder) writeJSONPosition(out *textBuffer, prefix string, position incident.Position) {
	out.writeJSONName(prefix + "_row")
	if position.Row >= 0 {
		position.Row = e.data.GetInputRow(position.Row)
	}
	out.writeInt(position.Row)
	out.writeByte(',')
	if position.Time != timestamp.Missing {
		out.writeJSONName(prefix + "_time")
		out.writeJSONString(time.Unix(0, position.Time).UTC().Format(time.RFC3339Nano))
		out.writeByte(',')
	}
}

// writeJSONCell writes symbol, or number if symbol is empty.
func (out *textBuffer) writeJSONCell(number float64, symbol string) {
	if symbol != "" {
		out.writeJSONString(symbol)
	} else {
		out.writeNumber(number, jsonFormat)
	}
}
