package handlers

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/models"
)

// newNPYResponse returns a NumPy structured array with a record for each table row and a float64 field for each series.
func (e *resultEncoder) newNPYResponse() (response, error) {
	seriesList, _, err := e.buildTable()
	if err != nil {
		return response{}, err
	}
	if len(seriesList) == 0 || e.Explanations != nil || slices.ContainsFunc(seriesList, func(s models.Series) bool { return s.HasStrings() }) {
		return response{}, apierror.InvalidAt("/fields",
			`an npy response holds only numbers, and no symbols, labels or explanations: choose other "fields", or accept JSON or CSV`)
	}
	header, rowCount, columnCount := formatNPYHeader(seriesList), countRows(&seriesList[0]), 0
	for _, series := range seriesList {
		columnCount += len(series.Values)
	}
	resp, err := e.newTableResponse("application/x-npy", func(out *bodyWriter) error {
		out.writeString(header)
		out.writeItems(rowCount, columnCount, func(out *textBuffer, from, to int) { e.writeRecords(out, seriesList, columnCount, from, to) })
		return out.err
	})
	if err != nil {
		return response{}, err
	}
	return resp.withHeader("Content-Length", strconv.Itoa(len(header)+8*columnCount*rowCount)), nil
}

// formatNPYHeader follows version 1.0 of numpy.lib.format.
func formatNPYHeader(seriesList []models.Series) string {
	const magic, alignment = "\x93NUMPY\x01\x00", 64
	var fields []string
	for _, series := range seriesList {
		shape := ""
		if series.Nested {
			shape = fmt.Sprintf(", (%d,)", len(series.Values))
		}
		fields = append(fields, fmt.Sprintf("('%s', '<f8'%s)", series.Name, shape))
	}
	dictionary := fmt.Sprintf("{'descr': [%s], 'fortran_order': False, 'shape': (%d,)}", strings.Join(fields, ", "), countRows(&seriesList[0]))
	dictionary += strings.Repeat(" ", alignment-1-(len(magic)+2+len(dictionary))%alignment) + "\n"
	return string(binary.LittleEndian.AppendUint16([]byte(magic), uint16(len(dictionary)))) + dictionary
}

func (e *resultEncoder) writeRecords(out *textBuffer, seriesList []models.Series, columnCount, from, to int) {
	columnOffset := len(out.Bytes)
	records := slices.Grow(out.Bytes, 8*columnCount*(to-from))[:columnOffset+8*columnCount*(to-from)]
	for i := range seriesList {
		for _, column := range seriesList[i].Values {
			for line, offset := from, columnOffset; line < to; line, offset = line+1, offset+8*columnCount {
				binary.LittleEndian.PutUint64(records[offset:offset+8], math.Float64bits(column[e.getRowIndex(&seriesList[i], line)]))
			}
			columnOffset += 8
		}
	}
	out.Bytes = records
}
