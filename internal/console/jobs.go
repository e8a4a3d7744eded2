package console

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"net/http"
	"slices"
	"strconv"

	"latentd/internal/catalog"
	"latentd/internal/console/plots"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/store"
)

type jobsPage struct {
	pageLayout
	Statuses []store.Status
	Status   store.Status
	Jobs     []store.Job
	// Older is the next page, or empty.
	Older string
	List  call
}

func (r PageRequest) buildJobsPage(ctx context.Context) (*jobsPage, error) {
	const pageSize = 50
	page, requested := &jobsPage{pageLayout: pageLayout{"Jobs", "jobs"}, Statuses: store.Statuses}, store.JobPage{Limit: pageSize}
	if status := store.Status(r.Query.Get("status")); slices.Contains(store.Statuses, status) {
		page.Status, requested.Status = status, status
	}
	cursor := r.Query.Get("cursor")
	requested.Cursor = r.readNumericCursor()
	found, next, err := r.Jobs.ListJobs(ctx, requested)
	page.Jobs = found
	if next != 0 {
		page.Older = buildURL("/console/jobs", "status", string(page.Status), "cursor", strconv.FormatInt(next, 10))
	}
	page.List = r.newGetCall(buildURL("/v1/jobs", "limit", strconv.Itoa(pageSize), "status", string(page.Status), "cursor", cursor))
	return page, err
}

type jobPage struct {
	pageLayout
	Job                *store.Job
	Get, Watch, Cancel call

	// The rest is for a job that has succeeded.
	Result      *store.Result
	Outcome     string
	Properties  []keyValue
	Convergence image
	Model       *modelView
}

func (r PageRequest) buildJobPage(ctx context.Context) (*jobPage, error) {
	job, err := r.Jobs.Job(ctx, r.Query.Get("id"))
	if err != nil {
		return nil, err
	}
	path := "/v1/jobs/" + job.ID
	page := &jobPage{pageLayout: pageLayout{cmp.Or(job.Name, "Fit of "+job.Kind), "jobs"}, Job: job,
		Get: r.newGetCall(path), Watch: r.withCurl(call{Method: http.MethodGet, Path: path + "/events", isStreaming: true}),
		Cancel: r.withCurl(call{Method: http.MethodPost, Path: path + "/cancel"})}
	if job.Status != store.Succeeded {
		return page, nil
	}
	if err := json.Unmarshal(job.Result, &page.Result); err != nil {
		return nil, err
	}
	result := page.Result
	page.Get = r.withCurl(call{Method: http.MethodGet, Path: path, SaveAs: job.ID + ".json"})
	page.Outcome, page.Properties = plots.DescribeStop(result.Report), listResultStatistics(result)
	page.Convergence = r.newImage(path, "convergence", "The objective at each iteration")
	if result.Model == nil { // the version has been deleted
		return page, nil
	}
	if err := memory.Reserve(ctx, catalog.EstimateModelMemory(result.Model)); err != nil {
		return nil, err
	}
	document, err := catalog.Decode(result.Model)
	if err != nil {
		return nil, err
	}
	version := ""
	if result.StoredVersion != nil {
		version, page.Title = result.StoredAs, result.StoredAs
	}
	page.Model, err = r.buildModelView(ctx, modelSource{path, version, job.Used["dataset"], keyValue{"id", job.ID}}, document, result.Model)
	if err != nil {
		return nil, err
	}
	page.Model.Pipeline = result.Pipeline
	return page, nil
}

func listResultStatistics(result *store.Result) (properties []keyValue) {
	for _, figure := range []struct {
		name  string
		value *float64
	}{{"log-likelihood", result.LogLikelihood}, {"BIC", result.BIC}, {"AIC", result.AIC}, {"KL divergence", result.KL}} {
		if figure.value != nil {
			properties = append(properties, keyValue{figure.name, formatNumber(*figure.value)})
		}
	}
	if len(result.Trace) > 0 && (result.LogLikelihood == nil || result.Objective != models.LogLikelihood) {
		properties = append(properties, keyValue{plots.FormatObjective(result.Objective) + " at the last iteration", formatNumber(result.Trace[len(result.Trace)-1])})
	}
	return append(properties, keyValue{"seconds", strconv.FormatFloat(result.Seconds, 'f', 3, 64)})
}
