package handlers

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"latentd/internal/catalog"
	"latentd/internal/models"
)

var jsonFormat = &cellFormat{writeString: (*textBuffer).writeJSONString, infinity: `"Infinity"`, negativeInfinity: `"-Infinity"`, missing: "null"}

// writeJSON streams the result as JSON, without allocating per cell.
func (e *resultEncoder) writeJSON(out *bodyWriter) error {
	fieldCount := 0
	beginField := func(name string) {
		out.writeSeparator(fieldCount)
		out.writeJSONName(name)
		fieldCount++
	}
	out.writeByte('{')
	for _, model := range e.usedModels {
		beginField(model.Field)
		out.writeJSONString(model.Version)
	}
	for _, total := range e.Totals {
		beginField(total.Name)
		out.writeJSONTotal(total)
	}
	if e.Unit != "" && e.requestedFields.Has("unit") {
		beginField("unit")
		out.writeJSONString(e.Unit)
	}
	for i := range e.Series {
		beginField(e.Series[i].Name)
		e.writeJSONSeries(out, &e.Series[i])
	}
	if e.Records != nil {
		beginField(e.RecordsName)
		e.writeJSONRecords(out)
	}
	if e.Explanations != nil {
		beginField("explanations")
		e.writeJSONExplanations(out)
	}
	if e.Incidents != nil {
		beginField("incidents")
		e.writeJSONIncidents(out)
	}
	if e.encodedIncidents != nil {
		beginField("incidents")
		out.writeString(string(e.encodedIncidents))
	}
	if e.hasSequences() {
		beginField("sequences")
		e.writeJSONSequences(out)
	}
	if e.hasRowLabels() {
		beginField("row_labels")
		out.writeJSONStrings(e.data.RowLabels)
	}
	if e.StreamState != "" && e.requestedFields.Has("stream_state") {
		beginField("stream_state")
		out.writeJSONString(e.StreamState)
	}
	// "fields" hides an empty list of notes, but never a note.
	if len(e.Notes) > 0 || e.requestedFields == nil {
		beginField("notes")
		out.writeJSONStrings(e.Notes)
	}
	out.writeString("}\n")
	return out.err
}

func (out *textBuffer) writeJSONTotal(total catalog.Total) {
	if total.Parts == nil {
		out.writeNumber(total.Value, jsonFormat)
		return
	}
	out.writeByte('{')
	for i, part := range total.Parts {
		out.writeSeparator(i)
		out.writeJSONName(part.Name)
		out.writeJSONTotal(part)
	}
	out.writeByte('}')
}

func (out *bodyWriter) writeJSONList(itemCount, cellsPerItem int, write func(out *textBuffer, item int)) {
	out.writeByte('[')
	out.writeList(itemCount, cellsPerItem, newItemWriter(',', write))
	out.writeByte(']')
}

func (e *resultEncoder) writeJSONSeries(out *bodyWriter, series *models.Series) {
	out.writeByte('[')
	rowCount := countRows(series)
	if rowCount == 1 { // the most common case, which avoids allocating a closure
		e.writeJSONRow(out.textBuffer, series, 0)
	} else {
		out.writeList(rowCount, countRowCells(series), func(out *textBuffer, from, to int) { e.writeJSONRows(out, series, from, to) })
	}
	out.writeByte(']')
}

func (e *resultEncoder) writeJSONRow(out *textBuffer, series *models.Series, position int) {
	if series.Nested {
		out.writeByte('[')
	}
	out.writeRow(series, e.getRowIndex(series, position), jsonFormat)
	if series.Nested {
		out.writeByte(']')
	}
}

// writeJSONRows writes items, each with a comma after it.
func (e *resultEncoder) writeJSONRows(out *textBuffer, series *models.Series, from, to int) {
	e.writeBatches(out, series, from, to, func(cells []float64) {
		switch {
		case series.Nested:
			out.writeByte('[')
			out.AppendRows(cells, len(series.Values), "],[")
			out.Bytes = out.Bytes[:len(out.Bytes)-len("[")]
		case series.IsBoolean:
			out.writeBooleans(cells)
		default:
			out.AppendRows(cells, 1, ",")
		}
	}, newItemWriter(',', func(out *textBuffer, position int) { e.writeJSONRow(out, series, position) }))
}

func (out *textBuffer) writeBooleans(values []float64) {
	bytes := out.Bytes
	for _, value := range values {
		if value == 0 {
			bytes = append(bytes, "false,"...)
		} else {
			bytes = append(bytes, "true,"...)
		}
	}
	out.Bytes = bytes
}

func (e *resultEncoder) writeJSONSequences(out *bodyWriter) {
	const cellsPerSequence = 8 // an estimate for the ID, the length and the totals
	out.writeJSONList(len(e.data.SequenceOffsets), cellsPerSequence, func(out *textBuffer, sequence int) {
		out.writeString(`{"id":`)
		e.writeSequenceID(out, sequence, jsonFormat)
		out.writeString(`,"length":`)
		out.writeInt(e.sequenceLength(sequence))
		for _, total := range e.Totals {
			if total.BySequence != nil {
				out.writeByte(',')
				out.writeJSONName(total.Name)
				out.writeNumber(total.BySequence[sequence], jsonFormat)
			}
		}
		for i := range e.BySequence {
			out.writeByte(',')
			out.writeJSONName(e.BySequence[i].Name)
			out.writeRow(&e.BySequence[i], sequence, jsonFormat)
		}
		if e.WorstSteps != nil {
			encoded, _ := json.Marshal(e.WorstSteps[sequence], jsontext.AllowInvalidUTF8(true)) // cannot fail: its numbers are probabilities
			out.writeString(`,"worst_step":`)
			out.Bytes = append(out.Bytes, encoded...)
		}
		out.writeByte('}')
	})
}

func (e *resultEncoder) writeJSONExplanations(out *bodyWriter) {
	valueSeries := &models.Series{Symbols: e.data.Symbols, Categories: e.data.Categories}
	out.writeJSONList(len(e.Explanations), e.countDeviationCells()*e.data.ColumnCount(), func(out *textBuffer, i int) {
		out.writeString(`{"row":`)
		out.writeInt(e.data.GetInputRow(e.Explanations[i].Row))
		out.writeString(`,"columns":[`)
		for j, cell := range e.Explanations[i].Columns {
			out.writeSeparator(j)
			out.writeString(`{"column":`)
			e.writeColumnName(out, cell.Column, jsonFormat)
			out.writeString(`,"value":`)
			out.writeCell(valueSeries, cell.Column, cell.Value, jsonFormat)
			out.writeString(`,"expected":`)
			e.writeExpected(out, cell, jsonFormat)
			out.writeString(`,"z":`)
			out.writeNumber(cell.Z, jsonFormat)
			out.writeByte('}')
		}
		out.writeString("]}")
	})
}

func (out *textBuffer) writeJSONName(name string) {
	out.writeJSONString(name)
	out.writeByte(':')
}

func (out *textBuffer) writeJSONString(value string) {
	// The only error is for bytes that are not UTF-8, which have been replaced.
	out.Bytes, _ = jsontext.AppendQuote(out.Bytes, value)
}

func (out *bodyWriter) writeJSONStrings(values []string) {
	if len(values) == 0 {
		out.writeString("[]")
		return
	}
	out.writeJSONList(len(values), 1, func(out *textBuffer, i int) { out.writeJSONString(values[i]) })
}
