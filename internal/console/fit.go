package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/store"
)

// defaultKind needs no option for any type of data.
const defaultKind = "auto"

// fitPage is the form that selects a dataset, and then a kind and its options.
type fitPage struct {
	pageLayout
	Upload   upload
	Datasets []store.Dataset
	// MoreDatasets links to the datasets after these, or is empty.
	MoreDatasets string

	Dataset               *store.Dataset
	Uploaded              *call
	Kinds                 []catalog.Kind
	Options, InputOptions []option
	Kind, Name, More      string
	// HasColumnSelection is set if the user has overridden the default column selection.
	HasColumnSelection bool

	Columns     []column
	Notes       []string
	ClientError *apierror.Error
	// Replaces is the stored model that the fit would become the current version of, or nil.
	Replaces *store.Model
	Fit      call
	// UploadQuery holds the options of the dataset's upload, and Next is the URL of the job's page without its id.
	UploadQuery, Next string
}

func (r PageRequest) buildFitPage(ctx context.Context) (*fitPage, error) {
	page := &fitPage{pageLayout: pageLayout{"Fit a model", "fit"}, Upload: r.newUpload("pump.csv", "/"), UploadQuery: r.Query.Get("upload")}
	if !r.Query.Has("dataset") {
		datasets, next, err := r.Store.ListDatasetsWithoutColumns(ctx, store.NamePage{Limit: listPageSize})
		page.Datasets, page.MoreDatasets = datasets, linkNextPage("/console/datasets", next)
		return page, err
	}
	selected, err := r.Store.DatasetWithSchema(ctx, r.Query.Get("dataset"))
	if err != nil {
		return nil, err
	}
	page.Dataset, page.Uploaded, page.Kinds = &selected, r.getCompletedUpload(selected.Name), catalog.DescribeKinds()
	page.Kind, page.Name = r.Query.Get("kind"), strings.TrimSpace(r.Query.Get("name"))
	page.More, page.HasColumnSelection = r.Query.Get("more"), r.Query.Get("picked") != ""
	if page.Kind == "" {
		page.Kind, page.Name = defaultKind, selected.Name
	}
	r.bindFitOptions(page)
	body, err := r.encodeFitBody(page)
	page.Fit = r.withCurl(call{Method: http.MethodPost, Path: "/v1/fit/" + url.PathEscape(page.Kind), Body: body.String()})
	var data *dataset.Data
	if err == nil {
		data, err = r.validateFit(page.Kind, body)
	}
	if page.ClientError, err = splitClientError(err); err != nil {
		return nil, err
	}
	page.describeColumns(data, r.Query["use"])

	stored, err := r.Store.Model(ctx, page.Name)
	if err == nil {
		page.Replaces = &stored
	}
	_, err = splitClientError(err) // an invalid or unused name replaces nothing
	return page, err
}

// bindFitOptions sets the page's options, and passes those that select data on to the job's page.
func (r PageRequest) bindFitOptions(page *fitPage) {
	page.Options, page.InputOptions = r.bindOptions(listColumnNames(*page.Dataset), fitOptions...), r.bindOptions(nil, inputOptions...)
	for i, o := range page.Options {
		page.Options[i].IsHidden = o.Kinds != "" && !slices.Contains(strings.Fields(o.Kinds), page.Kind)
	}
	if !page.hasHeader() { // the checkboxes set "ignore"
		page.InputOptions = slices.DeleteFunc(page.InputOptions, func(o option) bool { return o.Name == "ignore" })
	}
	page.Next = buildURL("/console/job", append(listQueryPairs(page.InputOptions...), "upload", page.UploadQuery)...)
}

// encodeFitBody encodes the form as a request body, which is incomplete if there is an error.
func (r PageRequest) encodeFitBody(page *fitPage) (body object, err error) {
	body.addText("dataset", page.Dataset.Name)
	body.addText("name", page.Name)
	body.addOptions(slices.Concat(page.Options, page.InputOptions)...)
	if page.HasColumnSelection {
		page.addColumnSelection(&body, r.Query["use"])
	}
	err = body.addMembers(page.More)
	return body, err
}

// validateFit applies the checks of a submission, and returns the selected data if the options are valid.
func (r PageRequest) validateFit(kindName string, body object) (*dataset.Data, error) {
	set, err := body.parseFields()
	if err != nil {
		return nil, err
	}
	// The handler reads these fields itself.
	set.Float("wait", 0, 0, models.MaxSeconds)
	set.Bool("promote", true)
	if set.Has("name") {
		set.Check("name", store.CheckName(set.String("name", "")))
	}
	fit, err := catalog.PrepareFit(kindName, set, r.Store.Lookup)
	if err != nil {
		return nil, err
	}
	data, err := r.Load(set, fit.Input())
	if err != nil {
		return nil, err
	}
	return data, fit.Check(data)
}

func (page *fitPage) hasHeader() bool { return len(page.Dataset.Columns) > 0 }
