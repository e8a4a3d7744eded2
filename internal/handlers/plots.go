package handlers

import (
	"context"
	"encoding/json/v2"
	"net/http"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/console/plots"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/store"
)

// plotPolicy is the Content-Security-Policy of an SVG that is opened directly. Its shapes use inline styles.
const plotPolicy = "default-src 'none'; style-src 'unsafe-inline'; sandbox"

func (s *server) addPlotRoutes() {
	for _, format := range []plots.Format{plots.SVG, plots.PNG} {
		s.addRoute("GET /v1/models/{name}/plot."+format.Extension, s.newPlotEndpoint(format, false, s.loadModelSubject))
		s.addRoute("GET /v1/jobs/{id}/plot."+format.Extension, s.newPlotEndpoint(format, true, s.loadJobSubject))
	}
}

func (s *server) newPlotEndpoint(format plots.Format, isJob bool, loadSubject func(*http.Request, plots.View) (plots.Subject, error)) endpoint {
	return func(r *http.Request) (response, error) {
		set, err := readQuery(r)
		if err != nil {
			return response{}, err
		}
		options := plots.ReadOptions(set, isJob)
		if set.Err() != nil {
			return response{}, set.Err()
		}
		subject, err := loadSubject(r, options.View)
		if err != nil {
			return response{}, err
		}
		if set.Has("dataset") {
			options.Detection = subject.Document.ReadDetectionOptions(set)
			subject.Data, err = s.loadDataset(r, set, subject.Document.Input())
		} else {
			err = set.Done()
		}
		if err != nil {
			return response{}, err
		}
		subject.Dataset = set.String("dataset", "")
		file, err := s.runLimited(r, func(ctx context.Context) ([]byte, error) { return plots.Draw(ctx, subject, options, format) })
		return newBytesResponse(http.StatusOK, format.MediaType, file).
			withHeader("Content-Security-Policy", plotPolicy).withHeader("Cache-Control", "no-cache"), err
	}
}

// loadDataset reads the remaining fields of set, which name a dataset and select its columns, and loads that data.
func (s *server) loadDataset(r *http.Request, set *fields.Set, input dataset.InputSpec) (*dataset.Data, error) {
	source := parsedRequest{Set: set}.readDataSource(input)
	if err := set.Done(); err != nil {
		return nil, err
	}
	return s.loadData(r, &source)
}

func (s *server) loadModelSubject(r *http.Request, _ plots.View) (plots.Subject, error) {
	document, version, err := s.Store.Lookup(getPathParameter(r, "name"))
	return plots.Subject{Name: version, Document: document}, err
}

func (s *server) loadJobSubject(r *http.Request, view plots.View) (plots.Subject, error) {
	job, err := s.Jobs.Job(r.Context(), getPathParameter(r, "id"))
	if err != nil {
		return plots.Subject{}, err
	}
	subject := plots.Subject{Name: "job " + job.ID}
	if job.Status != store.Succeeded {
		return subject, apierror.Errorf(apierror.Conflict,
			"a plot requires the job status \"succeeded\", not %q: /events streams the progress of a running fit", job.Status)
	}
	var result store.Result
	if err := json.Unmarshal(job.Result, &result); err != nil {
		return subject, err
	}
	if result.StoredVersion != nil {
		subject.Name = result.StoredAs
	}
	subject.Report = result.Report
	if view == plots.Fit {
		subject.Name += ": " + job.Kind + ", " + plots.DescribeStop(result.Report)
		return subject, nil
	}
	if result.Model == nil {
		return subject, apierror.Errorf(apierror.NotFound, "the model of job %s has been deleted: only view=fit is available", job.ID)
	}
	if err := memory.Reserve(r.Context(), catalog.EstimateModelMemory(result.Model)); err != nil {
		return subject, err
	}
	subject.Document, err = catalog.Decode(result.Model)
	return subject, err
}
