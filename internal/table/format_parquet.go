package table

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"latentd/internal/apierror"
	"latentd/internal/parallel"
)

func newMalformedParquetError(err error) error {
	return apierror.Errorf(apierror.Malformed, "invalid Parquet file: %.200v", err)
}

// readParquet reads a flat Parquet file, with one task for each column.
func readParquet(input *container) (*Table, error) {
	file, err := parquet.OpenFile(bytes.NewReader(input.content), int64(len(input.content)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, newMalformedParquetError(err)
	}
	sources := file.Root().Columns()
	switch {
	case len(sources) > maxColumnCount:
		return nil, newColumnLimitError(apierror.Location{})
	case len(sources) == 0 || file.NumRows() <= 0:
		return nil, apierror.InvalidValue("the Parquet file is empty: send at least one row and one column")
	}
	t := &Table{format: formatRecords, isNamed: true, rowCount: int(file.NumRows()), numberFormat: numberFormat{decimalSeparator: '.'}}
	for _, source := range sources {
		if !source.Leaf() || source.Repeated() {
			return nil, apierror.InvalidValue("the Parquet column %.60q is a list or a struct: flatten it or drop it", source.Name())
		}
		name := source.Name()
		if strings.HasPrefix(name, "__index_level_") { // pandas' unnamed index, which it writes to CSV with an empty name
			name = ""
		}
		t.columns = append(t.columns, newNamedColumn(name))
	}
	if err := reserveParquet(input, file); err != nil {
		return nil, err
	}
	return t, parallel.For(input.ctx, len(sources), func(j int) (err error) {
		defer recoverMalformed("Parquet", &err)
		return t.columns[j].readParquetColumn(input, sources[j], t.rowCount)
	})
}

// reserveParquet charges the decompressed size of file before any page is decoded. It reads the page headers, because the
// library allocates what they declare, whatever the footer says.
func reserveParquet(input *container, file *parquet.File) error {
	const maxByteCount, bytesPerColumn = 1 << 50, 1 << 10
	var pageBytes, valueCount int64
	for _, group := range file.Metadata().RowGroups {
		for _, chunk := range group.Columns {
			offset := chunk.MetaData.DataPageOffset
			if chunk.MetaData.DictionaryPageOffset > 0 {
				offset = chunk.MetaData.DictionaryPageOffset
			}
			pages := bytes.NewReader(input.content[offset:][:chunk.MetaData.TotalCompressedSize])
			for decoder := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(pages)); pages.Len() > 0; {
				var header format.PageHeader
				if err := decoder.Decode(&header); err != nil {
					return newMalformedParquetError(err)
				}
				if header.CompressedPageSize < 0 || int(header.CompressedPageSize) > pages.Len() {
					return newMalformedParquetError(io.ErrUnexpectedEOF)
				}
				_, _ = pages.Seek(int64(header.CompressedPageSize), io.SeekCurrent) // cannot fail for a positive offset
				pageBytes += max(0, int64(header.UncompressedPageSize))
				valueCount += int64(max(0, header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues))
			}
		}
	}
	columnCount := int64(len(file.Root().Columns()))
	if valueCount%columnCount != 0 || valueCount/columnCount != file.NumRows() {
		return newMalformedParquetError(errors.New("its pages do not hold the number of rows that its footer declares"))
	}
	cellBytes := 8 * min(valueCount, maxByteCount)
	return input.addDecompressed(max(cellBytes, pageBytes), cellBytes+pageBytes+columnCount*bytesPerColumn)
}

// readParquetColumn fills c with the rowCount values of source.
func (c *column) readParquetColumn(input *container, source *parquet.Column, rowCount int) error {
	pages, appendValue := source.Pages(), newValueAppender(source.Type())
	defer pages.Close()
	c.cells = make([]float64, 0, rowCount)
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) && len(c.cells) == rowCount {
			return nil
		} else if err != nil {
			return newMalformedParquetError(err)
		}
		if source.Type().Kind() == parquet.Double && page.NumNulls() == 0 {
			c.appendDoubles(page)
		} else {
			err = c.appendParquetValues(input, page.Values(), appendValue)
		}
		parquet.Release(page)
		if err != nil {
			return err
		}
	}
}

// appendDoubles appends a page of float64 values that has no nulls.
func (c *column) appendDoubles(page parquet.Page) {
	values := page.Data()
	if page.Dictionary() == nil {
		c.cells = append(c.cells, values.Double()...)
		return
	}
	dictionary := page.Dictionary().Page().Data()
	entries := dictionary.Double()
	for _, index := range values.Int32() {
		c.cells = append(c.cells, entries[index])
	}
}

// appendParquetValues appends the values of a page. It charges text as it grows, because a dictionary can repeat a long
// string any number of times.
func (c *column) appendParquetValues(input *container, reader parquet.ValueReader, appendValue valueAppender) error {
	const chargeStepBytes = 64 << 10
	var values [256]parquet.Value
	var scratch []byte
	chargedBytes := len(c.text) / chargeStepBytes * chargeStepBytes
	for {
		count, readErr := reader.ReadValues(values[:])
		for _, value := range values[:count] {
			if value.IsNull() {
				c.addEmpty()
				continue
			}
			scratch = appendValue(c, value, scratch[:0])
			addedBytes := (len(c.text) - chargedBytes) / chargeStepBytes * chargeStepBytes
			if addedBytes > 0 {
				chargedBytes += addedBytes
				if err := input.addDecompressed(int64(addedBytes), 2*int64(addedBytes)); err != nil {
					return err
				}
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return newMalformedParquetError(readErr)
		}
	}
}
