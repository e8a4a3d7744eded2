package console

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"net/http"
	"slices"

	"latentd/internal/catalog"
	"latentd/internal/console/plots"
	"latentd/internal/models"
)

// An image holds the URLs of a plot for a wide and a narrow viewport.
type image struct {
	Wide, Narrow, Alt string
	Download          call
}

// newImage takes the path of a job or a model, and the names and values of the plot's query.
func (r PageRequest) newImage(path, name, alt string, query ...string) image {
	buildPlotURL := func(width string) string {
		return buildURL(path+"/plot.svg", slices.Concat(query, []string{"width", width})...)
	}
	return image{buildPlotURL("920"), buildPlotURL("360"), alt, r.withCurl(call{Method: http.MethodGet, Path: buildURL(path+"/plot.png", query...), SaveAs: name + ".png"})}
}

// newQueryOption returns a form control for one of the page's query parameters.
func (r PageRequest) newQueryOption(name, label, fallback string, choices []string) option {
	return option{Name: name, Label: label, Default: fallback, Choices: choices, Value: r.Query.Get(name)}
}

// modelView is the section that the job page and the model page share.
type modelView struct {
	// QueryParameters holds the page's query parameters, which the plot form must resend.
	QueryParameters []keyValue
	Controls        []option
	Plot            image
	// DeletedDataset is the requested dataset if it is no longer stored. The plot then has no rows.
	DeletedDataset string
	// Anomalies is the URL of the score page for the plotted dataset, or empty.
	Anomalies string

	// Pipeline is nil unless the fit chose its own features and models, and its job is still stored.
	Pipeline   []models.PipelineStep
	Validation *models.Validation
	Properties []keyValue
	Parameters *dataTable
	// Download and Score are nil for a model that is not stored.
	Download *call
	Score    *upload
}

// A modelSource identifies the model of a page.
type modelSource struct {
	// path is the API path of the job or the model. version is empty unless the model is stored.
	path, version string
	// defaultDataset is plotted until the user chooses another. It may be empty.
	defaultDataset string
	// pageParameter is the query parameter that identifies the page.
	pageParameter keyValue
}

// selectPlotRows sets the dataset control of view, and returns the query pair of the plot's dataset, or nil.
func (r PageRequest) selectPlotRows(ctx context.Context, view *modelView, defaultDataset string) ([]string, error) {
	names, err := r.listDatasetNames(ctx)
	if err != nil {
		return nil, err
	}
	control := r.newQueryOption("dataset", "Rows", "none", names)
	if !r.Query.Has("picked") {
		control.Value = cmp.Or(control.Value, defaultDataset)
	}
	view.Controls = append(view.Controls, control)
	if !slices.Contains(names, control.Value) {
		view.DeletedDataset = control.Value
		return nil, nil
	}
	return []string{"dataset", control.Value}, nil
}

func (r PageRequest) buildModelView(ctx context.Context, source modelSource, document *catalog.Document, encoded jsontext.Value) (*modelView, error) {
	path, version, settings := source.path, source.version, r.bindOptions(nil, append([]option{sequenceColumnOption}, inputOptions...)...)
	view := &modelView{QueryParameters: []keyValue{source.pageParameter, {"picked", "yes"}, {"upload", r.Query.Get("upload")}}}
	for _, o := range settings {
		view.QueryParameters = append(view.QueryParameters, keyValue{o.Name, o.Value})
	}
	rows, err := r.selectPlotRows(ctx, view, source.defaultDataset)
	if err != nil {
		return nil, err
	}
	if names := plots.ColumnNames(document); len(names) > 1 {
		view.Controls = append(view.Controls, r.newQueryOption("x", "X axis", "automatic", names), r.newQueryOption("y", "Y axis", "automatic", names))
	}
	query := []string{"view", "model"}
	if rows != nil { // the default view is then the model, with any timeline
		rows = append(rows, listQueryPairs(settings...)...)
		query = slices.Clone(rows)
	}
	query = append(query, "x", r.Query.Get("x"), "y", r.Query.Get("y"))
	view.Plot = r.newImage(path, "model", "A plot of the "+document.Kind+" model", query...)

	if version != "" {
		view.Download = new(r.withCurl(call{Method: http.MethodGet, Path: "/v1/models/" + version, SaveAs: version + ".json"}))
	}
	if plots.CanScore(document) && version != "" {
		view.Score = new(r.newScoreUpload(version, document, listQueryPairs(settings...)...))
		if rows != nil {
			view.Anomalies = buildURL("/console/score", append(rows, "model", version)...)
		}
	}
	view.Validation = document.Validation
	view.Parameters = newParameterTable(document)
	view.Properties, err = listScalarFields(encoded)
	return view, err
}

// newScoreUpload offers the faulty example only to a model that can read it. settings holds the query pairs of the next page.
func (r PageRequest) newScoreUpload(version string, document *catalog.Document, settings ...string) upload {
	columns, example := document.Input().Columns, "pump-faulty.csv"
	if columns == nil || slices.ContainsFunc(columns, func(name string) bool { return name != "pressure" && name != "temperature" && name != "vibration" }) {
		example = ""
	}
	return r.newUpload(example, buildURL("/console/score", slices.Concat([]string{"model", version}, settings)...))
}
