package console

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/console/plots"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/models"
	"latentd/internal/store"
)

type scorePage struct {
	pageLayout
	Version string
	Dataset store.Dataset
	// Options holds the options of score and of the plot, and RowRange the zoom of the timeline.
	Options, InputOptions, RowRange []option
	Upload                          upload
	UploadQuery                     string

	ClientError   *apierror.Error
	Headline      string
	LogLikelihood string
	Notes         []string
	Timeline      image
	ZoomButtons   []zoomButton
	// EmptyMessage explains why there are no Anomalies.
	EmptyMessage string
	// SequenceHeading is the name of the sequence column, or empty if the data has no sequences.
	SequenceHeading string
	// Incidents and Anomalies are in the order of their rows. Sequences lists the least likely sequences.
	Incidents                          []listedIncident
	Anomalies                          []anomaly
	OmittedIncidentCount, OmittedCount int
	Sequences                          *dataTable
	Score, Download                    call
}

// bindScoreInputOptions returns the options that select a model's data from a stored dataset.
func (r PageRequest) bindScoreInputOptions(document *catalog.Document, stored store.Dataset) []option {
	unusedColumns := slices.DeleteFunc(slices.Clone(listColumnNames(stored)), func(name string) bool { return slices.Contains(document.Input().Columns, name) })
	return r.bindOptions(unusedColumns, append([]option{sequenceColumnOption, columnOrderOption}, inputOptions...)...)
}

// getSequenceHeading returns the name of the column that splits data into sequences, or else a generic heading.
func getSequenceHeading(data *dataset.Data) string {
	var name string
	if data.Schema != nil {
		for _, described := range data.Schema.Columns {
			if described.Role == dataset.SequenceRole {
				name = described.Name
			}
		}
	}
	return cmp.Or(name, "Sequence")
}

func (r PageRequest) buildScorePage(ctx context.Context) (*scorePage, error) {
	document, version, err := r.Store.Lookup(r.Query.Get("model"))
	if err != nil {
		return nil, err
	}
	stored, err := r.Store.Dataset(ctx, r.Query.Get("dataset"))
	if err != nil {
		return nil, err
	}
	page := &scorePage{pageLayout: pageLayout{stored.Name + " scored by " + version, "models"}, Version: version, Dataset: stored,
		InputOptions: r.bindScoreInputOptions(document, stored), RowRange: r.bindOptions(nil, rowRangeOptions...), UploadQuery: r.Query.Get("upload")}
	if document.IsCalibrated() {
		page.Options = r.bindOptions(nil, detectionOptions...)
	}
	requestOptions := slices.Concat(page.InputOptions, page.Options)
	if names := plots.ColumnNames(document); len(names) > 1 {
		page.Options = append(page.Options, r.newQueryOption("y", "Column to draw", "automatic", names))
	}
	settings := listQueryPairs(slices.Concat(page.InputOptions, page.Options)...)
	page.Upload = r.newScoreUpload(version, document, settings...)
	page.Upload.Call = *cmp.Or(r.getCompletedUpload(stored.Name), &page.Upload.Call)
	page.Timeline = r.newImage("/v1/models/"+version, stored.Name, "The rows in order, with their expected band, anomalies and incidents",
		slices.Concat([]string{"view", "timeline", "dataset", stored.Name}, settings, listQueryPairs(page.RowRange...))...)

	var body object
	body.addText("dataset", stored.Name)
	body.addOptions(requestOptions...)
	r.addScoreCalls(page, document, body)
	data, result, err := r.scoreDataset(ctx, document, body)
	if err != nil {
		page.ClientError, err = splitClientError(err)
		return page, err
	}
	page.addResult(document, data, result)
	return page, nil
}

// addScoreCalls sets the calls that return the page's result as JSON and as CSV.
func (r PageRequest) addScoreCalls(page *scorePage, document *catalog.Document, options object) {
	var body object
	body.addText("model", page.Version)
	body = append(body, options...)
	body.add("record", "false") // a backtest must not count in the metrics
	// These omit stream_state, which for many sequences is too long for the header of a CSV reply.
	resultFields := []string{"log_density", "row_labels", "sequences"}
	if document.IsCalibrated() {
		resultFields = append(resultFields, "p_value", "anomaly")
	}
	if document.IsCalibrated() && document.CanExplain() {
		resultFields = append(resultFields, "explanations")
	}
	newCall := func(fieldNames []string) call {
		selection := slices.Clone(body)
		selection.add("fields", encodeJSON(fieldNames))
		return call{Method: http.MethodPost, Path: "/v1/score", Body: selection.String()}
	}
	download := newCall(resultFields)
	download.Accept, download.SaveAs = "text/csv", page.Dataset.Name+"-scores.csv"
	if document.IsCalibrated() {
		resultFields = append(resultFields, "incidents")
	}
	page.Score, page.Download = r.withCurl(newCall(resultFields)), r.withCurl(download)
}

// scoreDataset scores the dataset that body names, with its input and detection options.
func (r PageRequest) scoreDataset(ctx context.Context, document *catalog.Document, body object) (*dataset.Data, detector.Result, error) {
	set, err := body.parseFields()
	if err != nil {
		return nil, detector.Result{}, err
	}
	options := document.ReadDetectionOptions(set)
	options.Fields, options.Incidents = models.FieldMask{"log_likelihood", "p_value", "anomaly"}, document.IsCalibrated()
	options.Explain = document.IsCalibrated() && document.CanExplain()
	data, err := r.Load(set, document.Input())
	if err != nil {
		return nil, detector.Result{}, err
	}
	result, err := plots.ScoreDataset(ctx, document, data, options)
	return data, result, err
}

func (page *scorePage) addResult(document *catalog.Document, data *dataset.Data, result detector.Result) {
	rowCount, pValues := plots.FormatCount(data.RowCount(), "row", "rows"), result.Rows.PValues
	page.Notes, page.ZoomButtons = slices.Concat(data.Notes, result.Notes, document.ListValidationNotes()), listZoomButtons(page.RowRange, data.RowCount())
	if data.SequenceOffsets != nil {
		page.SequenceHeading = getSequenceHeading(data)
	}
	if pValues == nil {
		page.Headline, page.EmptyMessage = rowCount+" scored", "The model gives no p-values, so no row was tested."
		page.LogLikelihood = formatNumber(result.LogLikelihood())
		return
	}
	names := plots.ColumnNames(document)
	page.addIncidents(names, data, result.Incidents)
	untestedCount := floats.Count(math.IsNaN, pValues)
	if untestedCount == len(pValues) {
		page.Headline, page.EmptyMessage = "None of the "+rowCount+" could be tested", "No row has a p-value: the readings are missing, or too few for the model."
		return
	}
	if untestedCount > 0 {
		page.Notes = append(page.Notes, plots.FormatCount(untestedCount, "row has", "rows have")+" no p-value, and could not be tested")
	}
	page.addAnomalies(names, data, result)
	page.addSequences(data, result.Sequences)
	page.Headline = plots.FormatCount(len(result.Incidents), "incident", "incidents") + " and " +
		plots.FormatCount(len(page.Anomalies)+page.OmittedCount, "anomaly", "anomalies") + " in " + rowCount
	page.LogLikelihood, page.EmptyMessage = formatNumber(result.LogLikelihood()), "No tested row is anomalous."
}
