package handlers

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/store"
)

const modelsPath = "/v1/models/"

type modelList struct {
	Models     []store.Model `json:"models"`
	NextCursor *string       `json:"next_cursor"`
}

func (s *server) listModels(r *http.Request) (response, error) {
	page, err := readNamePage(r)
	if err != nil {
		return response{}, err
	}
	list, next, err := s.Store.ListModels(r.Context(), page)
	return newJSONResponse(http.StatusOK, modelList{list, formatCursor(next)}), err
}

func readPathReference(r *http.Request) (store.Reference, error) {
	if err := parseQuery(r, nil); err != nil {
		return store.Reference{}, err
	}
	return store.ParseReference(getPathParameter(r, "name"))
}

func (s *server) getModel(r *http.Request) (response, error) {
	reference, err := readPathReference(r)
	if err != nil {
		return response{}, err
	}
	info, err := s.Store.FindDocument(r.Context(), reference)
	if err != nil {
		return response{}, err
	}
	resp, err := respondConditionally(r, info.Version.ETag(), func() (response, error) {
		document, err := s.Store.ReadDocument(r.Context(), info)
		if err != nil {
			return response{}, err
		}
		// The body is the document alone, so that it can be stored or sent again as it is.
		document = append(document, '\n')
		getReservation(r).Release() // the other copies that the store reserved are garbage now
		// A slow client can keep it in memory for minutes, so it stays reserved.
		return newBytesResponse(http.StatusOK, jsonType, document), memory.Reserve(r.Context(), int64(len(document)))
	})
	return resp.withHeader("Content-Location", modelsPath+info.Version.String()), err
}

func (s *server) deleteModel(r *http.Request) (response, error) {
	conditions, err := readConditions(r)
	if err != nil {
		return response{}, err
	}
	reference, err := readPathReference(r)
	switch {
	case err != nil:
		return response{}, err
	case reference.Version != 0:
		return noContentResponse, s.Store.DeleteVersion(reference, conditions)
	}
	err = s.Jobs.DeleteModel(reference.Name, conditions)
	if err == nil {
		s.Metrics.Scoring.DeleteModel(reference.Name)
	}
	return noContentResponse, err
}

type versionList struct {
	Name       string          `json:"name"`
	Versions   []store.Version `json:"versions"`
	NextCursor *string         `json:"next_cursor"`
}

func (s *server) listVersions(r *http.Request) (response, error) {
	var page store.VersionPage
	err := parseQuery(r, func(set *fields.Set) { page = store.VersionPage{Limit: readListLimit(set), Cursor: readCursor(set)} })
	if err != nil {
		return response{}, err
	}
	name, err := readPathName(r)
	if err != nil {
		return response{}, err
	}
	versions, next, err := s.Store.ListVersions(r.Context(), name, page)
	return newJSONResponse(http.StatusOK, versionList{name, versions, formatCursor(next)}), err
}

type promotion struct {
	Name    string `json:"name"`
	Current int64  `json:"current"`
}

func (s *server) promoteVersion(r *http.Request) (response, error) {
	conditions, err := readConditions(r)
	if err != nil {
		return response{}, err
	}
	name, request, err := s.readNamedRequest(r)
	if err != nil {
		return response{}, err
	}
	conditions.Idempotency, err = readIdempotency(r, modelsPath+name+"/current", request)
	if err != nil {
		return response{}, err
	}
	request.Require("version")
	version := store.Reference{Name: name, Version: int64(request.Int("version", 1, 1, 1<<53))}
	if err := request.finishWithoutData(); err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, promotion{name, version.Version}).withHeader("ETag", version.ETag()), s.Store.Promote(version, conditions)
}

func (s *server) putModel(r *http.Request) (response, error) {
	name, err := readPathName(r)
	if err != nil {
		return response{}, err
	}
	conditions, err := readConditions(r)
	if err != nil {
		return response{}, err
	}
	set, err := readQuery(r)
	if err != nil {
		return response{}, err
	}
	document, err := s.readDocument(r, set)
	if err != nil {
		return response{}, err
	}
	destination := readPromotion(set, name)
	if err := set.Done(); err != nil {
		return response{}, err
	}
	conditions.Idempotency, err = readUploadIdempotency(r, destination, document)
	if err != nil {
		return response{}, err
	}
	document, err = s.runLimited(r, func(ctx context.Context) (*catalog.Document, error) {
		return document.Calibrate(memory.WithoutReservation(ctx))
	})
	if err != nil {
		return response{}, err
	}
	encoded, err := document.MarshalJSON()
	if err != nil {
		return response{}, err
	}
	storedVersion, err := s.Store.PutModel(destination, document.Kind, encoded, conditions)
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusCreated, storedVersion).withHeader("ETag", storedVersion.ETag()).withHeader("Location", modelsPath+storedVersion.StoredAs), nil
}

// readDocument reads a body that is a model document. It moves a top-level "promote" field to set.
func (s *server) readDocument(r *http.Request, set *fields.Set) (*catalog.Document, error) {
	contentType := r.Header.Get("Content-Type")
	if mediaType, _, _ := mime.ParseMediaType(contentType); contentType != "" &&
		mediaType != jsonType && mediaType != "application/x-www-form-urlencoded" && !strings.HasSuffix(mediaType, "+json") {
		return nil, apierror.Errorf(apierror.Unsupported, "a model document is sent as application/json, not %.80q", contentType)
	}
	content, err := s.openBody(r, jsonType)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(content) // with a streaming decoder, an error's JSON pointer can have the wrong names
	if err != nil {
		return nil, err
	}
	var envelope struct {
		Promote  jsontext.Value `json:"promote"`
		Document jsontext.Value `json:",embed"`
	}
	err = json.Unmarshal(text, &envelope)
	if _, isValidJSON := errors.AsType[*json.SemanticError](err); isValidJSON || (err == nil && envelope.Document == nil) {
		err = apierror.Errorf(apierror.Invalid, `the body must be a model document: a JSON object with "kind" and its parameters`)
	} else if err != nil {
		err = apierror.Errorf(apierror.Malformed, "the body is not valid JSON: %.200v", err)
	}
	if err == nil && envelope.Promote != nil {
		err = set.AddJSON("promote", envelope.Promote)
	}
	if err != nil {
		return nil, err
	}
	byteCount, err := catalog.EstimateValueMemory(envelope.Document)
	if err == nil {
		err = getReservation(r).Resize(byteCount)
	}
	if err != nil {
		return nil, err
	}
	document, err := catalog.Decode(envelope.Document)
	if err != nil {
		return nil, err
	}
	return document, memory.Reserve(r.Context(), document.EstimateStoreMemory(len(envelope.Document)))
}
