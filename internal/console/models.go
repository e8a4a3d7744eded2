package console

import (
	"context"
	"encoding/json/v2"
	"net/http"
	"strconv"

	"latentd/internal/detector"
	"latentd/internal/models"
	"latentd/internal/store"
)

type modelsPage struct {
	pageLayout
	Models []store.Model
	// NextPage is empty on the last page.
	NextPage     string
	List, Import call
}

func (r PageRequest) buildModelsPage(ctx context.Context) (*modelsPage, error) {
	stored, next, err := r.Store.ListModels(ctx, r.readNamePage())
	return &modelsPage{pageLayout{"Models", "models"}, stored, linkNextPage("/console/models", next), r.newGetCall("/v1/models"),
		r.newUploadCall("/v1/models/pump", "pump.json", "application/json")}, err
}

type modelPage struct {
	pageLayout
	Name            string
	SelectedVersion store.Version
	// Versions is one page of VersionCount. OlderVersions links to the next page, or is empty.
	Versions      []version
	VersionCount  int
	OlderVersions string
	List, Delete  call
	IsCalibrated  bool
	Model         *modelView
	Notes         []string
}

type version struct {
	store.Version
	Reference string
	// Older is set if promoting the version is a rollback.
	Older           bool
	Promote, Delete call
}

func (r PageRequest) buildModelPage(ctx context.Context) (*modelPage, error) {
	requested, err := store.ParseReference(r.Query.Get("name"))
	if err != nil {
		return nil, err
	}
	info, err := r.Store.FindDocument(ctx, requested)
	if err != nil {
		return nil, err
	}
	encoded, err := r.Store.ReadDocument(ctx, info)
	if err != nil {
		return nil, err
	}
	found := info.Version
	document, _, err := r.Store.Lookup(found.String())
	if err != nil {
		return nil, err
	}
	shown, _, err := r.Store.ListVersions(ctx, found.Name, store.VersionPage{Limit: 1, Cursor: found.Version - 1})
	if err != nil {
		return nil, err
	}
	page := &modelPage{pageLayout: pageLayout{found.String(), "models"}, Name: found.Name, List: r.newGetCall("/v1/models/" + found.Name + "/versions"),
		Delete: r.newDeleteCall("/v1/models/" + found.Name)}
	if len(shown) > 0 { // it may have just been deleted
		page.SelectedVersion = shown[0]
	}
	if err := r.addVersions(ctx, page); err != nil {
		return nil, err
	}
	page.Notes = document.ListValidationNotes()
	report, datasetName := new(models.Report), ""
	if _, isCalibratedModel := document.Model.(detector.CalibratedModel); isCalibratedModel {
		if datasetName, err = r.loadFitReport(ctx, page.SelectedVersion.Job, report); err != nil {
			return nil, err
		}
	}
	source := modelSource{"/v1/models/" + found.String(), found.String(), datasetName, keyValue{"name", requested.String()}}
	if page.Model, err = r.buildModelView(ctx, source, document, encoded); err != nil {
		return nil, err
	}
	page.Model.Pipeline, page.IsCalibrated = report.Pipeline, document.IsCalibrated()
	return page, nil
}

// loadFitReport sets report and returns the name of the training dataset, unless the job is no longer stored.
func (r PageRequest) loadFitReport(ctx context.Context, jobID string, report *models.Report) (datasetName string, _ error) {
	job, err := r.Jobs.Job(ctx, jobID)
	if err != nil || job.Result == nil {
		_, err = splitClientError(err)
		return "", err
	}
	return job.Used["dataset"], json.Unmarshal(job.Result, report)
}

// addVersions fills in the page of versions that "cursor" selects, newest first.
func (r PageRequest) addVersions(ctx context.Context, page *modelPage) error {
	model, err := r.Store.Model(ctx, page.Name)
	if err != nil {
		return err
	}
	history, next, err := r.Store.ListVersions(ctx, page.Name, store.VersionPage{Limit: listPageSize, Cursor: r.readNumericCursor(), NewestFirst: true})
	for _, item := range history {
		promote := call{Method: http.MethodPut, Path: "/v1/models/" + page.Name + "/current", Body: `{"version": ` + strconv.FormatInt(item.Version, 10) + "}"}
		reference := store.Reference{Name: page.Name, Version: item.Version}
		page.Versions = append(page.Versions, version{item, reference.String(), item.Version < model.Current, r.withCurl(promote),
			r.newDeleteCall("/v1/models/" + reference.String())})
	}
	page.VersionCount = model.Versions
	if next != 0 {
		page.OlderVersions = buildURL("/console/model", "name", r.Query.Get("name"), "cursor", strconv.FormatInt(next, 10)) + "#versions"
	}
	return err
}
