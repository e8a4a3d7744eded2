// Package console renders the pages of the web console. Pages are read-only. Each mutation is a button that makes the
// browser call the API, and the curl command beside it is generated from the same call.
package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/url"
	"sync"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/jobs"
	"latentd/internal/monitor"
	"latentd/internal/store"
)

// ContentSecurityPolicy is the content security policy of every page. It forbids inline content and other origins.
const ContentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// PageRequest is one request for a page.
type PageRequest struct {
	Store    *store.Store
	Jobs     *jobs.Pool
	Monitors *monitor.Service
	Query    url.Values
	// Origin and NeedsKey are how a curl command reaches the service.
	Origin   string
	NeedsKey bool
	// Load selects data from the stored dataset that the unread fields name, as the API does.
	Load func(*fields.Set, dataset.InputSpec) (*dataset.Data, error)
}

//go:embed pages
var pageFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs).ParseFS(pageFiles, "pages/*.html"))
})

// RenderPage renders the named page.
func (r PageRequest) RenderPage(ctx context.Context, name string) ([]byte, error) {
	switch name {
	case "fit":
		return buildAndRender(ctx, name, r.buildFitPage)
	case "jobs":
		return buildAndRender(ctx, name, r.buildJobsPage)
	case "job":
		return buildAndRender(ctx, name, r.buildJobPage)
	case "models":
		return buildAndRender(ctx, name, r.buildModelsPage)
	case "model":
		return buildAndRender(ctx, name, r.buildModelPage)
	case "score":
		return buildAndRender(ctx, name, r.buildScorePage)
	case "compare":
		return buildAndRender(ctx, name, r.buildComparePage)
	case "monitors":
		return buildAndRender(ctx, name, r.buildMonitorsPage)
	case "monitor":
		return buildAndRender(ctx, name, r.buildMonitorPage)
	case "incidents":
		return buildAndRender(ctx, name, r.buildIncidentsPage)
	case "incident":
		return buildAndRender(ctx, name, r.buildIncidentPage)
	case "datasets":
		return buildAndRender(ctx, name, r.buildDatasetsPage)
	}
	return nil, apierror.Errorf(apierror.NotFound, "the console has no page called %.40q", name)
}

// RenderErrorPage renders the page for a failed request.
func (r PageRequest) RenderErrorPage(title, detail string) ([]byte, error) {
	return render("error", struct {
		pageLayout
		Detail string
	}{pageLayout{Title: title}, detail})
}

// splitClientError returns err as a client error to show within the page, or else as an error that replaces the page.
func splitClientError(err error) (*apierror.Error, error) {
	if clientError, ok := errors.AsType[*apierror.Error](err); ok {
		return clientError, nil
	}
	return nil, err
}

// pageLayout holds the fields common to all pages. Section is the active navigation item.
type pageLayout struct{ Title, Section string }

func buildAndRender[Page any](ctx context.Context, name string, build func(context.Context) (Page, error)) ([]byte, error) {
	page, err := build(ctx)
	if err != nil {
		return nil, err
	}
	return render(name, page)
}

func render[Page any](name string, page Page) ([]byte, error) {
	var html bytes.Buffer
	err := templates().ExecuteTemplate(&html, name+".html", page)
	return html.Bytes(), err
}
