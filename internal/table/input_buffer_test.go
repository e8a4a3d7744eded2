package table

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"latentd/internal/fields"
	"latentd/internal/memory"
)

func TestReadBodyReadsValuesLargerThanBuffer(t *testing.T) {
	const byteCount = 13 << 20
	longString := `"` + strings.Repeat("a", byteCount) + `"`
	for name, value := range map[string]string{
		"string":         longString,
		"escaped string": `"` + strings.Repeat(`\n`, byteCount/2) + `"`,
		"number":         "0." + strings.Repeat("1", byteCount),
		"object":         `{"mean": [` + strings.Repeat("0.125, ", byteCount/7) + `1]}`,
		"string in list": `[1, ` + longString + `, 2]`,
		"whitespace":     `[` + strings.Repeat(" ", byteCount) + `]`,
	} {
		t.Run(name, func(t *testing.T) {
			table, set, err := newJSONRequest("", `{"field": `+value+`, "data": [1, 2, 3]}`).readTable()
			if err != nil {
				t.Fatal(err)
			}
			if got := set.JSON("field"); string(got) != value || table.RowCount() != 3 {
				t.Errorf("got %d bytes and %d rows, want the %d bytes sent and 3 rows", len(got), table.RowCount(), len(value))
			}
		})
	}
}

func TestReadBodyReservesDecoderBuffer(t *testing.T) {
	const byteCount = 13 << 20
	body, reserved := `{"field": "`+strings.Repeat("a", byteCount)+`"}`, new(countingReserver)
	if _, err := ReadBody(memory.WithReserver(t.Context(), reserved), strings.NewReader(body), -1, jsonMediaType, new(fields.Set)); err != nil || reserved.reservedBytes < byteCount {
		t.Errorf("reserved %d bytes with error %v, want at least %d", reserved.reservedBytes, err, byteCount)
	}
	if _, err := ReadBody(memory.WithReserver(t.Context(), &countingReserver{limit: byteCount}), strings.NewReader(body), -1, jsonMediaType, new(fields.Set)); !errors.Is(err, errOutOfMemory) {
		t.Errorf("got %v, want %v", err, errOutOfMemory)
	}
}

// shortReader returns at most maxBytes bytes from each read.
type shortReader struct {
	reader   io.Reader
	maxBytes int
}

func (r shortReader) Read(p []byte) (int, error) { return r.reader.Read(p[:min(len(p), r.maxBytes)]) }

func TestPeekFailsWithoutProgress(t *testing.T) {
	for _, test := range []struct {
		name         string
		maxReadBytes int
		want         error
	}{
		{"peek exceeds buffer", 100, bufio.ErrBufferFull},
		{"reader returns 0 bytes", 0, io.ErrNoProgress},
	} {
		t.Run(test.name, func(t *testing.T) {
			input := inputBuffer{
				reader: shortReader{bytes.NewReader(make([]byte, 1000)), test.maxReadBytes},
				sizes:  bufferSizes{window: 16, batch: 8, minRead: 1}, ctx: context.Background(),
			}
			input.peek(100)
			if err := input.readError(); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

// readSerialized returns the table and the fields of a body, serialized for comparison.
func readSerialized(t *testing.T, reader io.Reader, size int64, contentType string, sizes bufferSizes) ([]byte, error) {
	set := new(fields.Set)
	table, err := parseBody(inputBuffer{reader: reader, declaredSize: size, sizes: sizes, ctx: context.Background()}, contentType, set)
	if err != nil {
		return nil, err
	}
	var serialized []byte
	for name, text := range set.Texts {
		serialized = append(append(serialized, name...), text...)
	}
	if table != nil {
		serialized = append(serialized, encodeTable(t, table)...)
	}
	return serialized, nil
}

// FuzzBufferSizes requires that small buffers and short reads give the same result as the default buffers.
func FuzzBufferSizes(f *testing.F) {
	seeds := []request{
		newNPYRequest("'>i2'", "True", "(40, 2)", strings.Repeat("1234", 40)),
		newCSVRequest("", "a,b\r\n"+strings.Repeat("1.50,\"x\r\ny\"\r\n\r\n", 20)),
		newCSVRequest("", strings.Repeat("up down  1.5\r\nup\r", 20)).withContentType(textMediaType),
		newJSONRequest("", strings.Repeat("{\"a\": 1, \"b\": \"é\"}\n\n", 20)).withContentType(ndjsonMediaType),
		newJSONRequest("", `{"s": "`+strings.Repeat("a", 300)+`", "m": [`+strings.Repeat("[1, 2.5],", 40)+`[3]], "data": [`+strings.Repeat("[1,2],", 40)+`[3,4]]}`),
	}
	for _, r := range slices.Concat(validCSVCases, validJSONCases) {
		seeds = append(seeds, r.request)
	}
	for _, r := range slices.Concat(invalidCSVCases, invalidJSONCases) {
		seeds = append(seeds, r.request)
	}
	for i, r := range seeds {
		for _, batchSize := range []uint8{0, 7, 40} {
			f.Add(uint8(max(slices.Index(contentTypes, r.contentType), 0)), batchSize, uint8(i%9), r.body)
		}
	}
	f.Fuzz(func(t *testing.T, typeIndex, batchSize, readBytes uint8, body string) {
		contentType := contentTypes[int(typeIndex)%len(contentTypes)]
		sizes := bufferSizes{window: 4 + int(batchSize), batch: 1 + int(batchSize), minRead: 1}
		if contentType != jsonMediaType {
			// window is also the limit on a line, and the sample for a CSV layout. UTF-16 grows by half when decoded.
			sizes.window = min(maxWindowBytes, sizes.window+2*len(body))
		}
		want, wantErr := readSerialized(t, strings.NewReader(body), int64(len(body)), contentType, defaultBufferSizes)
		got, err := readSerialized(t, shortReader{strings.NewReader(body), 1 + int(readBytes)}, -1, contentType, sizes)
		if (err == nil) != (wantErr == nil) || errors.Is(err, bufio.ErrBufferFull) || !bytes.Equal(got, want) {
			t.Fatalf("%s with %+v: got %q and error %v, want %q and error %v", contentType, sizes, got, err, want, wantErr)
		}
	})
}
