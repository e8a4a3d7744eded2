package handlers

import (
	"math"
	"strconv"

	"latentd/internal/models"
	"latentd/internal/numeric"
)

// cellFormat defines how an output format encodes strings and non-finite numbers.
type cellFormat struct {
	writeString                         func(*textBuffer, string)
	infinity, negativeInfinity, missing string
}

// writeNumber writes the shortest decimal representation that parses to the same float64.
func (out *textBuffer) writeNumber(value float64, format *cellFormat) {
	switch {
	case numeric.IsFinite(value):
		out.AppendNumber(value)
	case value > 0:
		out.writeString(format.infinity)
	case value < 0:
		out.writeString(format.negativeInfinity)
	default:
		out.writeString(format.missing)
	}
}

// writeRow writes the cells of one row of a series, with commas between them.
func (out *textBuffer) writeRow(series *models.Series, row int, format *cellFormat) {
	for j, column := range series.Values {
		out.writeSeparator(j)
		out.writeCell(series, j, column[row], format)
	}
}

func (out *textBuffer) writeCell(series *models.Series, column int, value float64, format *cellFormat) {
	switch symbols := series.GetStrings(column); {
	case symbols != nil && !math.IsNaN(value):
		format.writeString(out, symbols[int(value)])
	case series.IsBoolean && !math.IsNaN(value):
		out.writeString(strconv.FormatBool(value != 0))
	default:
		out.writeNumber(value, format)
	}
}

func (out *textBuffer) writeInt(value int) {
	out.Bytes = strconv.AppendInt(out.Bytes, int64(value), 10)
}

// writeSeparator writes a comma unless index is 0.
func (out *textBuffer) writeSeparator(index int) {
	if index > 0 {
		out.writeByte(',')
	}
}
