package table

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
)

const (
	csvMediaType    = "text/csv"
	ndjsonMediaType = "application/x-ndjson"
	npyMediaType    = "application/x-npy"
	textMediaType   = "text/plain"
)

var (
	numericInput   = dataset.InputSpec{AllowsMissing: true, AllowsWeights: true}
	symbolicInput  = dataset.InputSpec{Type: dataset.Symbols, AllowsMissing: true}
	pumpInput      = dataset.InputSpec{ColumnCount: 2, Columns: []string{"temp", "rpm"}, AllowsMissing: true}
	twoColumnInput = dataset.InputSpec{ColumnCount: 2, AllowsMissing: true}
)

// countingReserver sums the reserved bytes, and fails above limit unless limit is 0.
type countingReserver struct{ reservedBytes, limit int64 }

var errOutOfMemory = apierror.Errorf(apierror.Busy, "out of memory")

func (r *countingReserver) Reserve(bytes int64) error {
	r.reservedBytes += bytes
	if r.limit > 0 && r.reservedBytes > r.limit {
		return errOutOfMemory
	}
	return nil
}

// request is a request body with the input spec of the model that reads it.
type request struct {
	contentType, query, body string
	input                    dataset.InputSpec
}

func (r request) readTable() (*Table, *fields.Set, error) {
	set := new(fields.Set)
	query, err := url.ParseQuery(r.query)
	for name, values := range query {
		err = errors.Join(err, set.AddText(name, values[0]))
	}
	if err != nil {
		return nil, nil, err
	}
	table, err := ReadBody(context.Background(), strings.NewReader(r.body), int64(len(r.body)), r.contentType, set)
	return table, set, err
}

func (r request) readData() (*dataset.Data, error) {
	table, set, err := r.readTable()
	if table == nil {
		return nil, err
	}
	selection := ReadSelection(set, r.input)
	if err := set.Done(); err != nil {
		return nil, err
	}
	return table.Select(selection, r.input)
}

func (r request) mustRead(t testing.TB) *dataset.Data {
	t.Helper()
	data, err := r.readData()
	if data == nil {
		t.Fatalf("no data: %v", err)
	}
	return data
}

// summarizeData formats the non-empty fields of data, except for its notes.
func summarizeData(data *dataset.Data) string {
	text := fmt.Sprint(data.Values)
	for _, field := range []struct{ name, value string }{
		{"columns", fmt.Sprintf("%q", data.Columns)}, {"symbols", fmt.Sprintf("%q", data.Symbols)},
		{"missing", fmt.Sprint(data.MissingTokens)}, {"weights", fmt.Sprint(data.Weights)}, {"ends", fmt.Sprint(data.SequenceOffsets)},
		{"ids", fmt.Sprint(data.SequenceIDs)}, {"order", fmt.Sprint(data.InputPositions)}, {"labels", fmt.Sprint(data.RowLabels)},
	} {
		if field.value != "[]" {
			text += " " + field.name + strings.ReplaceAll(field.value, `"`, "")
		}
	}
	return text
}

// validCase is a request, the expected summary of its data, and a substring of an expected note.
type validCase struct {
	name string
	request
	want, note string
}

func runValidCases(t *testing.T, cases []validCase) {
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			data := test.mustRead(t)
			if got := summarizeData(data); got != test.want {
				t.Errorf("got  %s\nwant %s\nnotes %q", got, test.want, data.Notes)
			}
			if !strings.Contains(strings.Join(data.Notes, "\n"), test.note) {
				t.Errorf("got the notes %q, want one that contains %q", data.Notes, test.note)
			}
		})
	}
}

// errorCase is a request, its expected error as "code pointer" or "code line:column", and a substring of the error's
// detail.
type errorCase struct {
	name string
	request
	want, detail string
}

func runErrorCases(t *testing.T, cases []errorCase) {
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			data, err := test.readData()
			apiError, ok := errors.AsType[*apierror.Error](err)
			if !ok {
				t.Fatalf("got %.200v and the error %v", fmt.Sprint(data), err)
			}
			got := string(apiError.Code) + " " + apiError.Pointer
			if apiError.Line > 0 {
				got += fmt.Sprintf("%d:%d", apiError.Line, apiError.Column)
			}
			if strings.TrimSpace(got) != test.want || !strings.Contains(apiError.Detail, test.detail) {
				t.Errorf("got %s (%s), want %s (%s)", got, apiError.Detail, test.want, test.detail)
			}
		})
	}
}

func newCSVRequest(query, body string) request {
	return request{csvMediaType, query, body, numericInput}
}
func newJSONRequest(query, body string) request { return request{"", query, body, numericInput} }

func (r request) withInput(input dataset.InputSpec) request {
	r.input = input
	return r
}

func (r request) withContentType(contentType string) request {
	r.contentType = contentType
	return r
}
