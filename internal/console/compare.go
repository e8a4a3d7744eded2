package console

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strconv"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/store"
)

// maxOfferedVersions is the number of recent versions that the page offers, and the most that evaluate accepts.
const maxOfferedVersions = 20

var otherModelsOption = option{Name: "others", Label: "Other models", Default: "such as old@3", Type: listOption}

// comparePage compares versions of a model with the labels in a dataset.
type comparePage struct {
	pageLayout
	Name     string
	Versions []offeredVersion
	// DatasetOptions depends on the chosen dataset.
	Dataset                               option
	DatasetOptions, Options, InputOptions []option
	Upload                                upload

	ClientError *apierror.Error
	// Metrics and Evaluate are nil until a dataset and its label column are chosen.
	Metrics  *dataTable
	Evaluate *call
	Notes    []string
}

type offeredVersion struct {
	store.Version
	Reference  string
	IsSelected bool
}

// listOfferedVersions selects the versions in the query or, by default, the current and the latest two.
func (r PageRequest) listOfferedVersions(ctx context.Context, name string) (offered []offeredVersion, err error) {
	versions, _, err := r.Store.ListVersions(ctx, name, store.VersionPage{Limit: maxOfferedVersions, NewestFirst: true})
	for i, item := range versions {
		reference, isSelected := store.Reference{Name: name, Version: item.Version}.String(), i < 2 || item.Current
		if r.Query.Has("picked") {
			isSelected = slices.Contains(r.Query["use"], reference)
		}
		offered = append(offered, offeredVersion{item, reference, isSelected})
	}
	return offered, err
}

func (r PageRequest) buildComparePage(ctx context.Context) (*comparePage, error) {
	name := r.Query.Get("name")
	page := &comparePage{pageLayout: pageLayout{"Compare versions of " + name, "models"}, Name: name, Upload: r.newUpload("", buildURL("/console/compare", "name", name)),
		Options: r.bindOptions(nil, append([]option{otherModelsOption}, detectionOptions...)...), InputOptions: r.bindOptions(nil, append([]option{columnOrderOption}, inputOptions...)...)}
	datasetNames, err := r.listDatasetNames(ctx)
	if err != nil {
		return nil, err
	}
	page.Dataset = r.newQueryOption("dataset", "Labelled dataset", "choose one", datasetNames)
	if page.Versions, err = r.listOfferedVersions(ctx, name); err != nil || page.Dataset.Value == "" {
		return page, err
	}
	stored, err := r.Store.Dataset(ctx, page.Dataset.Value)
	if err != nil {
		return nil, err
	}
	columnNames := listColumnNames(stored)
	page.DatasetOptions = r.bindOptions(columnNames, option{Name: "label_column", Label: "Label column", Default: "choose one", Type: columnOption}, sequenceColumnOption)
	for i, o := range page.DatasetOptions {
		if !slices.Contains(columnNames, o.Value) { // it is of the previous dataset
			page.DatasetOptions[i].Value = ""
		}
	}
	if page.DatasetOptions[0].Value == "" {
		return page, nil
	}
	body := page.encodeBody()
	page.Evaluate = new(r.withCurl(call{Method: http.MethodPost, Path: "/v1/evaluate", Body: body.String()}))
	result, err := r.evaluateModels(ctx, body)
	if err == nil {
		page.Metrics, page.Notes = newMetricsTable(result.Records), result.Notes
	}
	page.ClientError, err = splitClientError(err)
	return page, err
}

func (page *comparePage) encodeBody() (body object) {
	references := []string{}
	for _, offered := range slices.Backward(page.Versions) {
		if offered.IsSelected {
			references = append(references, offered.Reference)
		}
	}
	if others := page.Options[0]; others.Value != "" {
		references = append(references, others.splitList()...)
	}
	body.add("models", encodeJSON(references))
	body.addText("dataset", page.Dataset.Value)
	body.addOptions(slices.Concat(page.DatasetOptions, page.Options[1:], page.InputOptions)...)
	return body
}

// evaluateModels returns the result of POST /v1/evaluate with body.
func (r PageRequest) evaluateModels(ctx context.Context, body object) (*catalog.Result, error) {
	set, err := body.parseFields()
	if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(catalog.Operations, func(operation catalog.Operation) bool { return operation.Name == "evaluate" })
	prepared, err := catalog.Operations[index].Prepare(set, r.Store.Lookup)
	if err != nil {
		return nil, err
	}
	data := make([]*dataset.Data, len(prepared.Parts))
	for i, part := range prepared.Parts {
		if data[i], err = r.Load(set, *part.Input); err != nil {
			return nil, err
		}
		if err := memory.Reserve(ctx, part.EstimateMemory(data[i])); err != nil {
			return nil, err
		}
	}
	return prepared.RunParts(ctx, data)
}

// newMetricsTable returns a row for each metric and a column for each model. The first of records names the models.
func newMetricsTable(records []models.Series) *dataTable {
	table := &dataTable{Caption: "Results against the labels, without point adjustment", Headings: records[0].Symbols}
	for _, series := range records[1:] {
		row := []string{formatIdentifier(series.Name)}
		for _, value := range series.Values[0] {
			switch {
			case series.Symbols != nil:
				row = append(row, series.Symbols[int(value)])
			case math.IsNaN(value):
				row = append(row, "undefined")
			case value == math.Trunc(value):
				row = append(row, formatNumber(value))
			default:
				row = append(row, strconv.FormatFloat(value, 'f', 3, 64))
			}
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}
