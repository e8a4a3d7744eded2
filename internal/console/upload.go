package console

import (
	"net/http"
	"net/url"
	"slices"
)

// uploadOptions lists the options of an upload. The script turns "format" and "charset" into the Content-Type.
var uploadOptions = slices.Concat([]option{
	{Name: "format", Label: "Format", Default: "detected", Choices: []string{"csv", "tsv", "lines", "json", "ndjson", "npy", "parquet", "xlsx"}},
	{Name: "delimiter", Label: "Delimiter", Default: "detected", Choices: []string{"comma", "semicolon", "tab", "pipe", "space"}},
	{Name: "decimal", Label: "Decimal separator", Default: "detected", Choices: []string{"point", "comma"}},
	{Name: "header", Label: "Header line", Default: "detected", Choices: []string{"true", "false"}},
	{Name: "charset", Label: "Character set", Default: "utf-8"},
	{Name: "sheet", Label: "Sheet", Default: "the first"},
	{Name: "columns", Label: "Column names", Default: "from the header"},
	{Name: "sequence_column", Label: "Sequence column", Default: "inferred"},
}, layoutOptions)

// upload describes the drop zone for a file.
type upload struct {
	// Example is the example file of the button, or empty for no button.
	Example string
	// Next is the page to open with the uploaded dataset.
	Next    string
	Options []option
	Call    call
}

// newUpload returns a drop zone with the options of the previous upload, which the query parameter "upload" holds.
func (r PageRequest) newUpload(example, next string) upload {
	r.Query, _ = url.ParseQuery(r.Query.Get("upload")) // an invalid pair is left out
	return upload{example, next, r.bindOptions(nil, uploadOptions...), r.newUploadCall("/v1/datasets/readings", "readings.csv", "text/csv")}
}

func (r PageRequest) newUploadCall(path, file, fileType string) call {
	return r.withCurl(call{Method: http.MethodPut, Path: path, file: file, fileType: fileType})
}

// getCompletedUpload returns the call that stored dataset, or nil if the page does not follow an upload.
func (r PageRequest) getCompletedUpload(dataset string) *call {
	if !r.Query.Has("file") {
		return nil
	}
	path := "/v1/datasets/" + dataset
	if query := r.Query.Get("query"); query != "" {
		path += "?" + query
	}
	return new(r.newUploadCall(path, r.Query.Get("file"), r.Query.Get("type")))
}
