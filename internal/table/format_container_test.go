package table

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/memory"
)

func readTestFile(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

var containerFiles = map[string]string{"readings.parquet": parquetMediaType, "readings-spark.parquet": parquetMediaType, "readings.xlsx": xlsxMediaType}

func TestContainerFormatsMatchCSV(t *testing.T) {
	input := dataset.InputSpec{Type: dataset.Mixed, AllowsMissing: true, Ordered: true}
	expected := request{csvMediaType, "", readTestFile(t, "readings.csv"), input}.mustRead(t)
	if len(expected.Columns) != 8 || expected.Times == nil {
		t.Fatalf("the CSV file gave the columns %q and the times %v, expected 8 columns with times", expected.Columns, expected.Times)
	}
	for name, mediaType := range containerFiles {
		t.Run(name, func(t *testing.T) {
			data := request{mediaType, "", readTestFile(t, name), input}.mustRead(t)
			if !slices.Equal(data.Columns, expected.Columns) || !slices.Equal(data.Times, expected.Times) || !slices.EqualFunc(data.Categories, expected.Categories, slices.Equal) {
				t.Fatalf("got %q, %q and %v, expected %q, %q and %v", data.Columns, data.Categories, data.Times, expected.Columns, expected.Categories, expected.Times)
			}
			for j, column := range data.Values {
				if !floats.Same(column, expected.Values[j]) {
					t.Errorf("column %q is %v, expected %v", data.Columns[j], column, expected.Values[j])
				}
			}
		})
	}
}

func TestXLSXSelectsSheet(t *testing.T) {
	workbook := readTestFile(t, "readings.xlsx")
	if data := (request{xlsxMediaType, "sheet=Other", workbook, numericInput}).mustRead(t); !slices.Equal(data.Values[0], []float64{1, 2}) {
		t.Errorf("the sheet Other is %v, expected [[1 2]]", data.Values)
	}
	if _, err := (request{xlsxMediaType, "sheet=Absent", workbook, numericInput}).readData(); err == nil || !strings.Contains(err.Error(), `"Pump"`) {
		t.Errorf("the error for an absent sheet is %v, expected the list of sheets", err)
	}
}

// limitedBody is a body with a limit on its decompressed size.
type limitedBody struct {
	*strings.Reader
	limit int64
}

var errTooLarge = apierror.Errorf(apierror.TooLarge, "too large")

func (b limitedBody) CheckDecompressedSize(byteCount int64) error {
	if byteCount > b.limit {
		return errTooLarge
	}
	return nil
}

func TestDecompressedSizeIsLimitedAndReserved(t *testing.T) {
	for name, mediaType := range map[string]string{"zeros.parquet": parquetMediaType, "readings.xlsx": xlsxMediaType} {
		t.Run(name, func(t *testing.T) {
			content := readTestFile(t, name)
			size := int64(len(content))
			if _, err := ReadBody(t.Context(), limitedBody{strings.NewReader(content), 2 * size}, size, mediaType, new(fields.Set)); !errors.Is(err, errTooLarge) {
				t.Errorf("the error above the size limit is %v, expected %v", err, errTooLarge)
			}
			ctx := memory.WithReserver(t.Context(), &countingReserver{limit: 2 * size})
			if _, err := ReadBody(ctx, strings.NewReader(content), size, mediaType, new(fields.Set)); !errors.Is(err, errOutOfMemory) {
				t.Errorf("the error above the memory budget is %v, expected %v", err, errOutOfMemory)
			}
		})
	}
}

// FuzzContainerFormats checks that a corrupt file gives a client error or a rectangular table.
func FuzzContainerFormats(f *testing.F) {
	for name, mediaType := range containerFiles {
		content := readTestFile(f, name)
		for offset := 0; offset < len(content); offset += 97 {
			f.Add(content[:offset]+"\xff"+content[offset+1:], mediaType == xlsxMediaType)
		}
		f.Add(content[:len(content)/2], mediaType == xlsxMediaType)
	}
	f.Fuzz(func(t *testing.T, content string, isXLSX bool) {
		mediaType := parquetMediaType
		if isXLSX {
			mediaType = xlsxMediaType
		}
		table, err := ReadBody(context.Background(), limitedBody{strings.NewReader(content), 1 << 20}, -1, mediaType, new(fields.Set))
		if _, isClientError := errors.AsType[*apierror.Error](err); err != nil && !isClientError {
			t.Fatalf("the error %v is not a client error", err)
		}
		if err == nil && table != nil && slices.ContainsFunc(table.columns, func(c column) bool { return len(c.cells) != table.rowCount }) {
			t.Errorf("a column does not have %d rows", table.rowCount)
		}
	})
}
