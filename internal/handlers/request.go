package handlers

import (
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/store"
	"latentd/internal/table"
)

// getPathParameter returns the percent-decoded path parameter called name.
func getPathParameter(r *http.Request, name string) string {
	value := chi.URLParam(r, name)
	// chi matches the raw path when there is one, as when a client writes pump@3 as pump%403.
	if decoded, err := url.PathUnescape(value); err == nil && r.URL.RawPath != "" {
		return decoded
	}
	return value
}

// getHeader is Header.Get for a name that is already in canonical form.
func getHeader(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// readPathName returns the name of the model or dataset in the path.
func readPathName(r *http.Request) (string, error) {
	name := getPathParameter(r, "name")
	return name, store.CheckName(name)
}

// readQuery returns the query parameters. Unlike url.ParseQuery it keeps their order and accepts "delimiter=;".
func readQuery(r *http.Request) (*fields.Set, error) {
	set := new(fields.Set)
	for parameter := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if parameter == "" {
			continue
		}
		rawName, rawText, _ := strings.Cut(parameter, "=")
		name, nameErr := url.QueryUnescape(rawName)
		text, textErr := url.QueryUnescape(rawText)
		if nameErr != nil || textErr != nil || !utf8.ValidString(name) || !utf8.ValidString(text) {
			return nil, apierror.Errorf(apierror.Malformed,
				"the query parameter %.80q is not percent-encoded UTF-8: write a %% sign as %%25", parameter)
		}
		if err := set.AddText(name, text); err != nil {
			return nil, err
		}
	}
	return set, nil
}

// parseQuery passes the query parameters to read, which may be nil, and rejects any that remain unread.
func parseQuery(r *http.Request, read func(*fields.Set)) error {
	set, err := readQuery(r)
	if err != nil {
		return err
	}
	if read != nil {
		read(set)
	}
	return set.Done()
}

// dataFields are the fields that become the table, and so never reach the set from a body.
var dataFields = []string{"data", "sequences"}

// parsedRequest holds the fields of the query and the body, and the table in the body, which may be nil.
type parsedRequest struct {
	*fields.Set
	table *table.Table
}

func (s *server) readRequest(r *http.Request) (parsedRequest, error) {
	set, err := readQuery(r)
	if err != nil {
		return parsedRequest{}, err
	}
	for _, name := range dataFields {
		set.RejectIfSet(name, "in the query: send it in the body")
	}
	contentType := getHeader(r, "Content-Type")
	content, err := s.openBody(r, contentType)
	if err != nil {
		return parsedRequest{}, err
	}
	bodyTable, err := table.ReadBody(r.Context(), content, content.size, contentType, set)
	err = content.finishRead(err)
	if err == nil {
		err = resizeReservation(r, bodyTable, set)
	}
	return parsedRequest{set, bodyTable}, err
}

// finishWithoutData is Done for a request that takes no table.
func (request parsedRequest) finishWithoutData() error {
	if request.table != nil {
		request.Fail("data", "data does not apply to this request: omit it")
	}
	return request.Done()
}

// dataSource is the location of a request's data (inline table or dataset name) and the selection from it.
type dataSource struct {
	table     *table.Table
	dataset   string
	input     dataset.InputSpec
	selection table.Selection
	// stored is the dataset's content, once loadData has read it.
	stored *store.DatasetContent
}

// readDataSource reads the fields that describe data. Errors are recorded in the field set.
func (request parsedRequest) readDataSource(input dataset.InputSpec) dataSource {
	source := dataSource{table: request.table, dataset: request.String("dataset", ""), input: input}
	if request.table != nil {
		request.RejectIfSet("dataset", "when the body holds data: give one or the other")
	} else {
		for _, name := range dataFields {
			request.JSON(name) // registers the name as a suggestion for unknown fields
		}
	}
	source.selection = table.ReadSelection(request.Set, input)
	return source
}

var errNoData = apierror.InvalidAt("/data",
	`there is no data: give "data", "sequences" or "dataset", or send a table with its Content-Type, such as text/csv`)

// loadTable returns the table in the body, or else the stored dataset.
func (s *server) loadTable(r *http.Request, source *dataSource) (_ *table.Table, err error) {
	if source.table != nil {
		return source.table, nil
	}
	if source.dataset == "" {
		return nil, errNoData
	}
	source.stored, err = s.Store.ReadDataset(r.Context(), source.dataset)
	if err != nil {
		return nil, apierror.WithPointerPrefix("/dataset", err)
	}
	return source.stored.Table, nil
}

func (s *server) loadData(r *http.Request, source *dataSource) (*dataset.Data, error) {
	content, err := s.loadTable(r, source)
	if err != nil {
		return nil, err
	}
	if err := getReservation(r).Grow(content.SelectionBytes(source.selection, source.input)); err != nil {
		return nil, err
	}
	source.selection.Reserver = getReserver(r)
	return content.Select(source.selection, source.input)
}

// readWaitTimeout reads how long the caller will wait for a job.
func readWaitTimeout(set *fields.Set) time.Duration {
	return time.Duration(set.Float("wait", 0, 0, models.MaxSeconds) * float64(time.Second))
}

// readNameWithoutQuery returns the name in the path, and rejects any query parameter.
func readNameWithoutQuery(r *http.Request) (string, error) {
	if err := parseQuery(r, nil); err != nil {
		return "", err
	}
	return readPathName(r)
}

// readNamedRequest is readRequest for a route with a name in its path.
func (s *server) readNamedRequest(r *http.Request) (name string, request parsedRequest, err error) {
	name, err = readPathName(r)
	if err != nil {
		return "", request, err
	}
	request, err = s.readRequest(r)
	return name, request, err
}
