package handlers

import (
	"net/http"

	"latentd/internal/apierror"
	"latentd/internal/store"
	"latentd/internal/table"
)

const datasetsPath = "/v1/datasets/"

type datasetList struct {
	Datasets   []store.Dataset `json:"datasets"`
	NextCursor *string         `json:"next_cursor"`
}

func (s *server) listDatasets(r *http.Request) (response, error) {
	page, err := readNamePage(r)
	if err != nil {
		return response{}, err
	}
	list, next, err := s.Store.ListDatasets(r.Context(), page)
	return newJSONResponse(http.StatusOK, datasetList{list, formatCursor(next)}), err
}

func (s *server) getDataset(r *http.Request) (response, error) {
	name, err := readNameWithoutQuery(r)
	if err != nil {
		return response{}, err
	}
	dataset, err := s.Store.DatasetWithSchema(r.Context(), name)
	if err != nil {
		return response{}, err
	}
	return respondConditionally(r, dataset.ETag(), func() (response, error) { return newJSONResponse(http.StatusOK, dataset), nil })
}

func (s *server) putDataset(r *http.Request) (response, error) {
	conditions, err := readConditions(r)
	if err != nil {
		return response{}, err
	}
	name, request, err := s.readNamedRequest(r)
	if err != nil {
		return response{}, err
	}
	conditions.Idempotency, err = readIdempotency(r, datasetsPath+name, request)
	if err != nil {
		return response{}, err
	}
	if request.table == nil {
		request.Check("data", apierror.Errorf(apierror.Invalid,
			`there is no data: give "data" or "sequences", or send a table with its Content-Type, such as text/csv`))
	}
	names, layout := request.Strings("columns"), table.ReadLayoutOptions(request.Set)
	if err := request.Done(); err != nil {
		return response{}, err
	}
	if names != nil {
		request.table, err = request.table.WithColumns(names)
		if err != nil {
			return response{}, err
		}
	}
	layout.Reserver = getReserver(r)
	request.table, err = request.table.WithSchema(layout)
	if err != nil {
		return response{}, err
	}
	upload, err := s.Store.PutDataset(name, request.table, conditions)
	if upload.Replaced {
		return newJSONResponse(http.StatusOK, upload.Dataset).withHeader("ETag", upload.ETag), err
	}
	return newJSONResponse(http.StatusCreated, upload.Dataset).withHeader("ETag", upload.ETag).withHeader("Location", datasetsPath+name), err
}

func (s *server) deleteDataset(r *http.Request) (response, error) {
	name, err := readNameWithoutQuery(r)
	if err != nil {
		return response{}, err
	}
	conditions, err := readConditions(r)
	if err != nil {
		return response{}, err
	}
	return noContentResponse, s.Store.DeleteDataset(name, conditions)
}
