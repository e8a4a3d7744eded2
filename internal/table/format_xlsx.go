package table

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"

	"github.com/xuri/excelize/v2"

	"latentd/internal/apierror"
)

func newMalformedXLSXError(err error) error {
	return apierror.Errorf(apierror.Malformed, "invalid xlsx file: %.200v; save the workbook as .xlsx without a password", err)
}

// readXLSX reads the named sheet, or else the first visible one. It converts the sheet to CSV, so that titles, headers
// and units follow the same rules, and a line number is a row number of the sheet.
func (o csvOptions) readXLSX(input *container, requestedSheet string) (*Table, error) {
	workbook, err := openWorkbook(input)
	if err != nil {
		return nil, err
	}
	defer workbook.Close()
	visibleSheets := slices.DeleteFunc(workbook.GetSheetList(), func(name string) bool {
		isVisible, _ := workbook.GetSheetVisible(name) // cannot fail for a listed name
		return !isVisible
	})
	sheet := cmp.Or(append([]string{requestedSheet}, visibleSheets...)...)
	if index, _ := workbook.GetSheetIndex(sheet); index < 0 {
		return nil, apierror.InvalidAt("/sheet", "the workbook has no sheet %.40q: set \"sheet\" to one of %.40q", sheet, workbook.GetSheetList())
	}
	text, err := convertSheetToCSV(input, workbook, sheet)
	if err != nil {
		return nil, err
	}
	o.delimiter, o.decimalSeparator = ',', cmp.Or(o.decimalSeparator, '.')
	table, err := runParser(&inputBuffer{reader: text, declaredSize: int64(text.Len()), sizes: defaultBufferSizes, ctx: input.ctx}, o.readCSV)
	switch {
	case err == nil && table == nil:
		return nil, apierror.InvalidAt("/sheet", "the sheet %.40q is empty: set \"sheet\" to one of %.40q", sheet, workbook.GetSheetList())
	case err == nil && requestedSheet == "" && len(visibleSheets) > 1:
		table.notes = append(table.notes, fmt.Sprintf("read %.40q, the first of %d sheets; set \"sheet\" to read another", sheet, len(visibleSheets)))
	}
	return table, err
}

// openWorkbook charges the declared size of the archive, which archive/zip enforces, and decompresses it in memory.
func openWorkbook(input *container) (*excelize.File, error) {
	const maxEntryBytes, memoryPerByte = 1 << 40, 4 // the XML, and the decoded shared strings
	archive, err := zip.NewReader(bytes.NewReader(input.content), int64(len(input.content)))
	if err != nil {
		return nil, newMalformedXLSXError(err)
	}
	totalBytes := int64(1)
	for _, entry := range archive.File {
		totalBytes = min(totalBytes+int64(min(entry.UncompressedSize64, maxEntryBytes)), maxEntryBytes)
	}
	if err := input.addDecompressed(totalBytes, memoryPerByte*totalBytes); err != nil {
		return nil, err
	}
	workbook, err := excelize.OpenReader(bytes.NewReader(input.content), excelize.Options{UnzipSizeLimit: totalBytes, UnzipXMLSizeLimit: totalBytes})
	if err == nil {
		err = normalizeNumberFormats(workbook)
	}
	if err != nil {
		return nil, newMalformedXLSXError(err)
	}
	return workbook, nil
}

// convertSheetToCSV returns the rows of sheet, padded to one length.
func convertSheetToCSV(input *container, workbook *excelize.File, sheet string) (*bytes.Buffer, error) {
	const memoryPerCell, memoryPerTextByte = 48, 4 // a string header and a table cell; the CSV text and the tokens, while they grow
	rows, err := workbook.Rows(sheet)
	if err != nil {
		return nil, newMalformedXLSXError(err)
	}
	defer rows.Close()
	epoch := getDateEpoch(workbook)
	var records [][]string
	width, textBytes := 0, 0
	chargedCells, chargedTextBytes := 0, 0
	for rows.Next() {
		record, err := rows.Columns()
		if err != nil {
			return nil, newMalformedXLSXError(err)
		}
		records, width = append(records, record), max(width, len(record))
		for j, cell := range record {
			record[j] = formatSerialDate(cell, epoch)
			textBytes += len(record[j])
		}
		// Padding and shared strings can make the table larger than its XML.
		addedCells, addedTextBytes := width*len(records)-chargedCells, textBytes-chargedTextBytes
		if err := input.addDecompressed(int64(addedCells+addedTextBytes), int64(memoryPerCell*addedCells+memoryPerTextByte*addedTextBytes)); err != nil {
			return nil, err
		}
		chargedCells, chargedTextBytes = width*len(records), textBytes
	}
	if err := rows.Error(); err != nil {
		return nil, newMalformedXLSXError(err)
	}
	text := new(bytes.Buffer)
	writer := csv.NewWriter(text)
	for _, record := range records {
		_ = writer.Write(append(record, make([]string, width-len(record))...)) // cannot fail on a buffer
	}
	writer.Flush()
	return text, nil
}
