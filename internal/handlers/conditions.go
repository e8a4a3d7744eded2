package handlers

import (
	"net/http"
	"regexp"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/store"
)

// readConditions returns the preconditions of a request, without its idempotency key.
func readConditions(r *http.Request) (conditions store.Conditions, err error) {
	conditions.IfMatch, err = readEntityTags(r, "If-Match")
	if err != nil {
		return conditions, err
	}
	conditions.IfNoneMatch, err = readEntityTags(r, "If-None-Match")
	return conditions, err
}

// The grammar of RFC 9110, 8.8.3 and 5.6.1. A tag may contain commas, and a list may have empty elements.
const entityTagSyntax = `(?:W/)?"[^"\x00-\x20\x7f]*"`

var (
	entityTagPattern     = regexp.MustCompile(entityTagSyntax)
	entityTagListPattern = regexp.MustCompile(`^[ \t,]*(?:` + entityTagSyntax + `[ \t]*(?:,[ \t,]*|$))*$`)
)

// readEntityTags returns nil only if the header is absent.
func readEntityTags(r *http.Request, header string) ([]string, error) {
	lines := r.Header[header]
	if lines == nil {
		return nil, nil
	}
	list := strings.Join(lines, ",")
	if list == store.AnyTag {
		return []string{store.AnyTag}, nil
	}
	if !entityTagListPattern.MatchString(list) {
		return nil, apierror.Errorf(apierror.Malformed,
			"%s must be * or a list of entity tags, each with its quotes as in the ETag header, not %.80q", header, list)
	}
	return append([]string{}, entityTagPattern.FindAllString(list, -1)...), nil
}

// respondConditionally serves a GET of a resource that has etag. It calls respond unless the status is 304 or 412.
func respondConditionally(r *http.Request, etag string, respond func() (response, error)) (response, error) {
	conditions, err := readConditions(r)
	if err != nil {
		return response{}, err
	}
	state := store.ResourceState{Exists: true, ETag: etag}
	if err := conditions.CheckIfMatch(state); err != nil {
		return response{}, err
	}
	resp := response{status: http.StatusNotModified}
	if !conditions.MatchesIfNoneMatch(state) {
		resp, err = respond()
	}
	return resp.withHeader("ETag", etag), err
}
