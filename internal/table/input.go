package table

import (
	"bufio"
	"context"
	"io"
	"mime"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"latentd/internal/apierror"
	"latentd/internal/fields"
)

const (
	jsonMediaType = "application/json"
	formMediaType = "application/x-www-form-urlencoded" // the default Content-Type of curl -d
)

// ReadBody parses body according to contentType. size is the length of body in bytes, or -1; it is only a hint.
//
// set holds the query parameters. The members of a JSON object, other than "data" and "sequences", are added to it, and
// "delimiter", "decimal" and "header" are read from it for CSV, and "sheet" for xlsx. The table is nil if the body has no data. An I/O error
// from body is returned wrapped, not as an *apierror.Error.
//
// Memory that a Meter cannot predict (a large buffer, the columns of a wide table) is reserved through ctx.
func ReadBody(ctx context.Context, body io.Reader, size int64, contentType string, set *fields.Set) (*Table, error) {
	return parseBody(inputBuffer{reader: body, declaredSize: size, sizes: defaultBufferSizes, ctx: ctx}, contentType, set)
}

// parseBody dispatches an unread input to the parser for contentType.
func parseBody(input inputBuffer, contentType string, set *fields.Set) (*Table, error) {
	if contentType == "" || contentType == jsonMediaType || contentType == formMediaType {
		return readJSON(input, set)
	}
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil {
		return nil, newMediaTypeError(contentType)
	}
	charset := parameters["charset"]
	var parse func(*inputBuffer) (*Table, error)
	switch mediaType {
	case jsonMediaType, formMediaType:
		if charset != "" && !strings.EqualFold(charset, "utf-8") {
			if input.reader, err = decodeText(input.reader, charset); err != nil {
				return nil, err
			}
		}
		return readJSON(input, set)
	case "application/x-npy":
		return runParser(new(input), readNPY)
	case parquetMediaType, "application/x-parquet":
		return readContainer(input, "Parquet", readParquet)
	case xlsxMediaType:
		options, sheet := readCSVOptions(set, ""), set.String("sheet", "")
		if set.Err() != nil {
			return nil, set.Err()
		}
		return readContainer(input, "xlsx", func(file *container) (*Table, error) { return options.readXLSX(file, sheet) })
	case "text/csv", "application/csv", "text/tab-separated-values":
		options := readCSVOptions(set, parameters["header"])
		if set.Err() != nil {
			return nil, set.Err()
		}
		options.isTSV = mediaType == "text/tab-separated-values"
		parse = options.readCSV
	case "application/x-ndjson", "application/ndjson", "application/jsonl":
		parse = readJSONLines
	case "text/plain":
		parse = readTextLines
	default:
		return nil, newMediaTypeError(contentType)
	}
	if input.declaredSize < 0 || input.declaredSize > minReadBytes {
		input.reader = bufio.NewReaderSize(input.reader, minReadBytes) // the charset decoder reads only 4 KiB at a time
	}
	if input.reader, err = decodeText(input.reader, charset); err != nil {
		return nil, err
	}
	return runParser(new(input), func(input *inputBuffer) (*Table, error) {
		if err := checkBinaryContent(input.peek(min(maxSniffedBytes, input.sizes.batch))); err != nil {
			return nil, err
		}
		return parse(input)
	})
}

// runParser calls parse on input, unless input is empty. An I/O error takes precedence over the result of parsing the
// truncated input.
func runParser(input *inputBuffer, parse func(*inputBuffer) (*Table, error)) (*Table, error) {
	defer input.release()
	if len(input.peek(1)) == 0 {
		return nil, input.readError()
	}
	table, err := parse(input)
	if readErr := input.readError(); readErr != nil {
		return nil, readErr
	}
	return table, err
}

// decodeText returns a reader that transcodes body from charset to UTF-8. A byte-order mark overrides charset.
func decodeText(body io.Reader, charset string) (io.Reader, error) {
	var decoder transform.Transformer = transform.Nop // the UTF-8 decoder would replace invalid bytes, which must be reported
	if charset != "" {
		encoding, err := htmlindex.Get(charset)
		if err != nil {
			return nil, apierror.Errorf(apierror.Unsupported,
				"the charset %.40q is not supported: use a name such as utf-8, utf-16le, windows-1252 or shift_jis", charset)
		}
		if encoding != unicode.UTF8 {
			decoder = encoding.NewDecoder()
		}
	}
	return transform.NewReader(body, unicode.BOMOverride(decoder)), nil
}

func newMediaTypeError(contentType string) error {
	return apierror.Errorf(apierror.Unsupported, "the Content-Type %.80q is not supported: send application/json, text/csv, "+
		"text/tab-separated-values, application/x-ndjson, application/x-npy, text/plain, %s or %s", contentType, parquetMediaType, xlsxMediaType)
}
