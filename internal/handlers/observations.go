package handlers

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/monitor"
)

var (
	bandFields = []string{"expected", "lower", "upper"}
	// observationFields are those that "fields" may select. The counts are always sent.
	observationFields = slices.Concat([]string{
		"accepted", "duplicates", "late", "log_density", "p_value", "anomaly", "anomaly_score", "incidents", "row_labels",
	}, bandFields)
)

func (s *server) postObservations(r *http.Request) (response, error) {
	m, err := s.lookupMonitor(r)
	if err != nil {
		return response{}, err
	}
	request, err := s.readRequest(r)
	if err != nil {
		return response{}, err
	}
	var options monitor.ObserveOptions
	if options.Idempotency, err = readIdempotency(r, monitorsPath+m.Name, request); err != nil {
		return response{}, err
	}
	fieldMask := models.FieldMask(request.Strings("fields"))
	for _, name := range fieldMask {
		if !slices.Contains(observationFields, name) {
			request.Fail("fields", "observations returns no field %.40q; it has %q", name, observationFields)
		}
		options.Band = options.Band || slices.Contains(bandFields, name)
	}
	source := request.readDataSource(dataset.InputSpec{})
	if err := request.Done(); err != nil {
		return response{}, err
	}
	content, err := s.loadTable(r, &source)
	if err != nil {
		return response{}, err
	}
	options.Selection = source.selection
	options.Selection.Reserver, options.Selection.NoLabels = getReserver(r), !fieldMask.Has("row_labels")
	observations, err := s.Monitors.Observe(r.Context(), m, content, options)
	if err != nil {
		return response{}, err
	}
	encoder, err := newObservationsEncoder(observations, fieldMask)
	if err != nil {
		return response{}, err
	}
	// The rows are stored, so an error for lack of memory would misreport the request.
	_ = memory.Reserve(r.Context(), estimateFormatBytes(encoder.countSeriesCells()))
	resp, err := encodeResult(r, encoder)
	if resp.contentType != jsonType {
		resp = resp.withHeader("Latentd-Accepted", strconv.Itoa(observations.Accepted)).
			withHeader("Latentd-Duplicates", strconv.Itoa(observations.Duplicates)).withHeader("Latentd-Late", strconv.Itoa(observations.Late))
	}
	return resp, err
}

// newObservationsEncoder returns an encoder of the fields of observations that score also has, and of the counts.
func newObservationsEncoder(o *monitor.Observations, fieldMask models.FieldMask) (_ *resultEncoder, err error) {
	result := &catalog.Result{
		Totals: []catalog.Total{{Name: "accepted", Value: float64(o.Accepted)}, {Name: "duplicates", Value: float64(o.Duplicates)}, {Name: "late", Value: float64(o.Late)}},
		Series: []models.Series{
			models.NewSeries("log_density", o.LogDensities), models.NewSeries("p_value", o.PValues),
			{Name: "anomaly", Values: [][]float64{o.Flags}, IsBoolean: true}, models.NewSeries("anomaly_score", o.AnomalyScores),
		},
		Notes: o.Data.Notes,
	}
	if o.Band != nil {
		result.AppendBand(o.Band, o.Data.Columns)
	}
	result.Series = slices.DeleteFunc(result.Series, func(series models.Series) bool { return !fieldMask.Has(series.Name) })
	if o.WarmingUpCount > 0 && len(result.Series) > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf(`rows that have no result because their entity has fewer than "warmup" observations: %d`, o.WarmingUpCount))
	}
	if o.Late > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("rows that were not stored because they precede their entity's last observation: %d", o.Late))
	}
	var usedModels []catalog.UsedModel
	if o.ModelVersion != "" {
		usedModels = []catalog.UsedModel{{Field: "model", Version: o.ModelVersion}}
	}
	data := *o.Data
	data.SequenceOffsets, data.SequenceIDs = nil, nil
	encoder := newResultEncoder(result, &data, usedModels, fieldMask)
	if fieldMask.Has("incidents") {
		encoder.encodedIncidents, err = json.Marshal(o.Incidents, jsontext.AllowInvalidUTF8(true))
	}
	return encoder, err
}
