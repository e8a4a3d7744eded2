package handlers

import (
	"context"
	"net/http"
	"strings"

	"github.com/munnerz/goautoneg"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/memory"
)

// runOperation serves a stateless inference operation.
func (s *server) runOperation(r *http.Request, operation catalog.Operation) (response, error) {
	request, err := s.readRequest(r)
	if err != nil {
		return response{}, err
	}
	defer request.table.Release()
	prepared, err := operation.Prepare(request.Set, s.lookup)
	if err != nil {
		return response{}, err
	}
	var data *dataset.Data
	var result *catalog.Result
	if prepared.Parts != nil {
		result, err = s.runParts(r, request, prepared)
	} else {
		result, data, err = s.runOnData(r, request, prepared)
	}
	if err != nil {
		return response{}, err
	}
	encoder := newResultEncoder(result, data, prepared.UsedModels, prepared.Fields)
	if err := memory.Reserve(r.Context(), estimateFormatBytes(encoder.countSeriesCells())); err != nil {
		return response{}, err
	}
	encoded, err := encodeResult(r, encoder)
	if err != nil {
		return response{}, err
	}
	s.Metrics.Scoring.Observe(result.Scored)
	return encoded, nil
}

// runOnData loads the data of an operation, which is nil if it takes none, and runs it.
func (s *server) runOnData(r *http.Request, request parsedRequest, prepared *catalog.PreparedOperation) (*catalog.Result, *dataset.Data, error) {
	data, err := s.readOperationData(r, request, prepared)
	if err != nil {
		return nil, nil, err
	}
	if err := memory.Reserve(r.Context(), prepared.EstimateMemory(data)); err != nil {
		return nil, nil, err
	}
	result, err := s.runLimited(r, func(ctx context.Context) (*catalog.Result, error) { return prepared.Run(ctx, data) })
	return result, data, err
}

// runParts selects the data of each part of an operation from one table, and runs them all within one timeout.
func (s *server) runParts(r *http.Request, request parsedRequest, prepared *catalog.PreparedOperation) (*catalog.Result, error) {
	source := request.readDataSource(*prepared.Parts[0].Input)
	source.selection.NoLabels = true
	err := request.Done()
	if err != nil {
		return nil, err
	}
	data := make([]*dataset.Data, len(prepared.Parts))
	for i, part := range prepared.Parts {
		source.input = *part.Input
		if data[i], err = s.loadData(r, &source); err != nil {
			return nil, err
		}
		if source.stored != nil {
			source.table = source.stored.Table // so that a concurrent PUT cannot give the parts different data
		}
		if err := memory.Reserve(r.Context(), part.EstimateMemory(data[i])); err != nil {
			return nil, err
		}
	}
	return s.runLimited(r, func(ctx context.Context) (*catalog.Result, error) { return prepared.RunParts(ctx, data) })
}

// encodeResult builds the response in the media type that the Accept header prefers.
func encodeResult(r *http.Request, encoder *resultEncoder) (response, error) {
	switch negotiateTableFormat(getHeader(r, "Accept")) {
	case "csv":
		return encoder.newCSVResponse()
	case "x-npy":
		return encoder.newNPYResponse()
	}
	return response{status: http.StatusOK, contentType: jsonType, body: encoder.writeJSON}, nil
}

// readOperationData validates the remaining fields and loads the data. It returns nil if the operation takes no data,
// or if its data is optional and absent.
func (s *server) readOperationData(r *http.Request, request parsedRequest, prepared *catalog.PreparedOperation) (*dataset.Data, error) {
	if prepared.Input == nil {
		return nil, request.finishWithoutData()
	}
	source := request.readDataSource(*prepared.Input)
	if err := request.Done(); err != nil || (prepared.DataOptional && source.table == nil && source.dataset == "") {
		return nil, err
	}
	return s.loadData(r, &source)
}

// negotiateTableFormat returns "csv" or "x-npy" if the Accept header prefers that media subtype to JSON, and otherwise
// "".
func negotiateTableFormat(accept string) string {
	if !strings.Contains(accept, "csv") && !strings.Contains(accept, "npy") {
		return ""
	}
	for _, choice := range goautoneg.ParseAccept(accept) { // in descending order of preference
		switch {
		case choice.Q == 0:
		case choice.SubType == "csv" || choice.SubType == "x-npy":
			return choice.SubType
		case choice.SubType == "json" || choice.SubType == "*":
			return ""
		}
	}
	return ""
}
