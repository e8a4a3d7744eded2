package monitor

import (
	"encoding/binary"
	"errors"
	"iter"
	"maps"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/timestamp"
)

// A log is a concatenation of rows in increasing order of time. A row is its time (int64), its flags (byte), its log
// density (float32), and the length (uvarint) of its cells, which follow. Numbers are little-endian. A cell is a float64,
// unless the row has text: each cell then starts with a uvarint, which is 0 before a float64, and otherwise 1 plus the
// length of the text that follows. Empty text is a missing value.
const rowHeaderBytes = 8 + 1 + 4

type rowFlags byte

const (
	// isUntimed marks a row whose time only orders it, so that the model does not see it.
	isUntimed rowFlags = 1 << iota
	// isRare marks a row whose p-value was at most validationRate.
	isRare
	hasSymbol
	hasCategories
)

// logRow is a row of a log. Its cells alias the log.
type logRow struct {
	time  int64
	flags rowFlags
	// logDensity is NaN if the row was not scored.
	logDensity float32
	cells      []byte
	// end is the offset in the log of the next row.
	end int
}

var errCorruptLog = errors.New("an entity's observation log is corrupt")

// appendRow appends a row of data to log, with the header of row.
func appendRow(log []byte, row logRow, data *dataset.Data, index int) []byte {
	switch {
	case data.Symbols != nil:
		row.flags |= hasSymbol
	case data.Categories != nil:
		row.flags |= hasCategories
	}
	log = binary.LittleEndian.AppendUint64(log, uint64(row.time))
	log = binary.LittleEndian.AppendUint32(append(log, byte(row.flags)), math.Float32bits(row.logDensity))
	if row.flags&(hasSymbol|hasCategories) == 0 {
		log = binary.AppendUvarint(log, uint64(8*len(data.Values)))
		for _, column := range data.Values {
			log = binary.LittleEndian.AppendUint64(log, math.Float64bits(column[index]))
		}
		return log
	}
	var cells []byte
	for j, column := range data.Values {
		switch texts := data.GetStrings(j); {
		case texts == nil:
			cells = binary.LittleEndian.AppendUint64(append(cells, 0), math.Float64bits(column[index]))
		case math.IsNaN(column[index]):
			cells = append(cells, 1)
		default:
			text := texts[int(column[index])]
			cells = append(binary.AppendUvarint(cells, uint64(1+len(text))), text...)
		}
	}
	return append(binary.AppendUvarint(log, uint64(len(cells))), cells...)
}

// iterateRows yields the rows of log, and stops before a truncated one.
func iterateRows(log []byte) iter.Seq[logRow] {
	return func(yield func(logRow) bool) {
		for rest := log; len(rest) > rowHeaderBytes; {
			length, size := binary.Uvarint(rest[rowHeaderBytes:])
			if size <= 0 || length > uint64(len(rest)-rowHeaderBytes-size) {
				return
			}
			row := logRow{
				time: int64(binary.LittleEndian.Uint64(rest)), flags: rowFlags(rest[8]),
				logDensity: math.Float32frombits(binary.LittleEndian.Uint32(rest[9:])), cells: rest[rowHeaderBytes+size:][:length],
			}
			rest = rest[rowHeaderBytes+size+int(length):]
			row.end = len(log) - len(rest)
			if !yield(row) {
				return
			}
		}
	}
}

// getModelTime returns the time that the model sees.
func (r *logRow) getModelTime() int64 {
	if r.flags&isUntimed != 0 {
		return timestamp.Missing
	}
	return r.time
}

// decodeRows returns the values and times of rows, which must be at least one and have columnCount cells each.
func decodeRows(rows []logRow, columnCount int) (*dataset.Data, error) {
	data := &dataset.Data{Values: make([][]float64, columnCount), Times: make([]int64, len(rows))}
	texts := make([][]string, columnCount)
	for j := range data.Values {
		data.Values[j] = make([]float64, len(rows))
	}
	for i, row := range rows {
		data.Times[i] = row.getModelTime()
		cells := row.cells
		for j := range data.Values {
			var prefix uint64
			if row.flags&(hasSymbol|hasCategories) != 0 {
				var size int
				prefix, size = binary.Uvarint(cells)
				cells = cells[max(size, 0):]
			}
			switch {
			case prefix == 0 && len(cells) >= 8:
				data.Values[j][i], cells = math.Float64frombits(binary.LittleEndian.Uint64(cells)), cells[8:]
			case prefix > 0 && prefix-1 <= uint64(len(cells)):
				if texts[j] == nil {
					texts[j] = make([]string, len(rows))
				}
				texts[j][i], cells = string(cells[:prefix-1]), cells[prefix-1:]
			default:
				return nil, errCorruptLog
			}
		}
		if len(cells) > 0 {
			return nil, errCorruptLog
		}
	}
	for j := range texts {
		if texts[j] != nil {
			texts[j] = encodeTexts(data.Values[j], texts[j])
		}
	}
	switch {
	case rows[0].flags&hasSymbol != 0:
		data.Symbols = texts[0]
	case rows[0].flags&hasCategories != 0:
		data.Categories = texts
	}
	return data, nil
}

// encodeTexts returns the sorted distinct texts, never nil, and sets each of values to its text's index, or to NaN.
func encodeTexts(values []float64, texts []string) []string {
	indices := map[string]float64{}
	for _, text := range texts {
		indices[text] = 0
	}
	delete(indices, "")
	distinct := slices.AppendSeq([]string{}, maps.Keys(indices))
	slices.Sort(distinct)
	for i, text := range distinct {
		indices[text] = float64(i)
	}
	indices[""] = math.NaN()
	for i, text := range texts {
		values[i] = indices[text]
	}
	return distinct
}
