package handlers

import (
	"cmp"
	"context"
	"net/http"

	"latentd/internal/console"
	"latentd/internal/dataset"
	"latentd/internal/fields"
)

const htmlType = "text/html; charset=utf-8"

func (s *server) addConsoleRoutes() {
	s.addRoute("GET /", s.getPage)
	s.addRoute("GET /console/{page}", s.getPage)
	s.addRoute("GET /console/files/{file}", serveFile)
	s.addRoute("GET /docs", newStaticEndpoint(newPageResponse(http.StatusOK, console.Reference).withHeader("Content-Security-Policy", console.ReferencePolicy)))
}

func newPageResponse(status int, page []byte) response {
	return newBytesResponse(status, htmlType, page).withHeader("Cache-Control", "no-store").withHeader("Referrer-Policy", "same-origin")
}

// getPage renders a console page. It renders errors as HTML too, since the client is a browser.
func (s *server) getPage(r *http.Request) (response, error) {
	scheme := "http://"
	if r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https://"
	}
	pageRequest := console.PageRequest{
		Store: s.Store, Jobs: s.Jobs, Monitors: s.Monitors, Query: r.URL.Query(), Origin: scheme + r.Host, NeedsKey: len(s.keys) > 0,
		Load: func(set *fields.Set, input dataset.InputSpec) (*dataset.Data, error) {
			return s.loadDataset(r, set, input)
		},
	}
	status := http.StatusOK
	page, err := s.runLimited(r, func(ctx context.Context) ([]byte, error) {
		return pageRequest.RenderPage(ctx, cmp.Or(getPathParameter(r, "page"), "fit"))
	})
	if err != nil {
		details := s.toProblem(r, err)
		status = details.Status
		page, err = pageRequest.RenderErrorPage(details.Title, details.Detail)
	}
	return newPageResponse(status, page).withHeader("Content-Security-Policy", console.ContentSecurityPolicy), err
}

func serveFile(r *http.Request) (response, error) {
	file, err := console.FindFile(getPathParameter(r, "file"))
	if err != nil {
		return response{}, err
	}
	resp := newBytesResponse(http.StatusOK, file.MediaType, file.Content)
	if r.Header.Get("If-None-Match") == file.ETag {
		resp = response{status: http.StatusNotModified}
	}
	return resp.withHeader("ETag", file.ETag).withHeader("Cache-Control", "no-cache"), nil
}
