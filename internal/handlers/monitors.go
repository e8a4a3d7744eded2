package handlers

import (
	"net/http"
	"slices"

	"latentd/internal/fields"
	"latentd/internal/monitor"
	"latentd/internal/store"
)

const monitorsPath = "/v1/monitors/"

func (s *server) addMonitorRoutes() {
	s.addRoute("GET /v1/monitors", s.listMonitors)
	s.addRoute("GET /v1/monitors/{name}", s.getMonitor)
	s.addRoute("PUT /v1/monitors/{name}", s.putMonitor)
	s.addRoute("DELETE /v1/monitors/{name}", s.deleteMonitor)
	s.addRoute("POST /v1/monitors/{name}/observations", s.postObservations)
	s.addRoute("GET /v1/monitors/{name}/entities", s.listEntities)
	s.addRoute("POST /v1/monitors/{name}/rebaseline", s.rebaselineEntity)
	s.addRoute("GET /v1/monitors/{name}/silences", s.listSilences)
	s.addRoute("POST /v1/monitors/{name}/silences", s.postSilence)
	s.addRoute("DELETE /v1/monitors/{name}/silences/{id}", s.deleteSilence)

	s.addRoute("GET /v1/incidents", s.listIncidents)
	s.addRoute("GET /v1/incidents/{id}", s.getIncident)
	s.addRoute("POST /v1/incidents/{id}/feedback", s.postFeedback)
}

type monitorList struct {
	Monitors   []monitor.Description `json:"monitors"`
	NextCursor *string               `json:"next_cursor"`
}

func (s *server) listMonitors(r *http.Request) (response, error) {
	page, err := readNamePage(r)
	if err != nil {
		return response{}, err
	}
	list, next, err := s.Monitors.ListDescriptions(r.Context(), page)
	return newJSONResponse(http.StatusOK, monitorList{list, formatCursor(next)}), err
}

func (s *server) getMonitor(r *http.Request) (response, error) {
	name, err := readNameWithoutQuery(r)
	if err != nil {
		return response{}, err
	}
	// The tag covers the definition but not the counts, so it is for conditional writes, and a GET ignores If-None-Match.
	description, err := s.Monitors.Describe(r.Context(), name)
	return newJSONResponse(http.StatusOK, description).withHeader("ETag", description.ETag).withHeader("Cache-Control", "no-store"), err
}

func (s *server) putMonitor(r *http.Request) (response, error) {
	conditions, err := readConditions(r)
	if err != nil {
		return response{}, err
	}
	name, request, err := s.readNamedRequest(r)
	if err != nil {
		return response{}, err
	}
	if conditions.Idempotency, err = readIdempotency(r, monitorsPath+name, request); err != nil {
		return response{}, err
	}
	definition := monitor.ReadDefinition(request.Set)
	if err := request.finishWithoutData(); err != nil {
		return response{}, err
	}
	description, isNew, err := s.Monitors.Put(r.Context(), name, definition, conditions)
	if !isNew {
		return newJSONResponse(http.StatusOK, description).withHeader("ETag", description.ETag), err
	}
	return newJSONResponse(http.StatusCreated, description).withHeader("ETag", description.ETag).withHeader("Location", monitorsPath+name), err
}

func (s *server) deleteMonitor(r *http.Request) (response, error) {
	name, err := readNameWithoutQuery(r)
	if err != nil {
		return response{}, err
	}
	conditions, err := readConditions(r)
	if err != nil {
		return response{}, err
	}
	return noContentResponse, s.Monitors.Delete(r.Context(), name, conditions)
}

// lookupMonitor returns the monitor that the path names.
func (s *server) lookupMonitor(r *http.Request) (*monitor.Monitor, error) {
	name, err := readPathName(r)
	if err != nil {
		return nil, err
	}
	return s.Monitors.Lookup(r.Context(), name)
}

// readFields passes the fields of a request that takes no table to read, and rejects any that remain unread.
func (s *server) readFields(r *http.Request, read func(*fields.Set)) error {
	request, err := s.readRequest(r)
	if err != nil {
		return err
	}
	read(request.Set)
	return request.finishWithoutData()
}

type entityList struct {
	Entities   []monitor.Entity `json:"entities"`
	NextCursor *string          `json:"next_cursor"`
}

func (s *server) listEntities(r *http.Request) (response, error) {
	m, err := s.lookupMonitor(r)
	if err != nil {
		return response{}, err
	}
	query := store.EntityQuery{MonitorID: m.ID}
	err = parseQuery(r, func(set *fields.Set) {
		query.Limit, query.Cursor = set.Int("limit", defaultPageSize, 1, maxPageSize), readCursor(set)
		if index := slices.Index(monitor.StatusNames, set.Choice("status", "", monitor.StatusNames...)); index >= 0 {
			query.Status = new(store.EntityStatus(index))
		}
	})
	if err != nil {
		return response{}, err
	}
	list, next, err := s.Monitors.ListEntities(r.Context(), query)
	return newJSONResponse(http.StatusOK, entityList{list, formatCursor(next)}), err
}

func (s *server) rebaselineEntity(r *http.Request) (response, error) {
	m, err := s.lookupMonitor(r)
	if err != nil {
		return response{}, err
	}
	var labels map[string]string
	if err := s.readFields(r, func(set *fields.Set) { labels = monitor.ReadLabels(set, "entity") }); err != nil {
		return response{}, err
	}
	entity, err := s.Monitors.Rebaseline(r.Context(), m, labels)
	return newJSONResponse(http.StatusOK, entity), err
}

type silenceList struct {
	Silences []monitor.Silence `json:"silences"`
}

func (s *server) listSilences(r *http.Request) (response, error) {
	m, err := s.lookupMonitor(r)
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, silenceList{m.Silences}), parseQuery(r, nil)
}

func (s *server) postSilence(r *http.Request) (response, error) {
	name, err := readPathName(r)
	if err != nil {
		return response{}, err
	}
	var silence monitor.Silence
	if err := s.readFields(r, func(set *fields.Set) { silence = monitor.ReadSilence(set) }); err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusCreated, silence), s.Monitors.AddSilence(name, silence)
}

func (s *server) deleteSilence(r *http.Request) (response, error) {
	name, err := readNameWithoutQuery(r)
	if err != nil {
		return response{}, err
	}
	return noContentResponse, s.Monitors.DeleteSilence(name, getPathParameter(r, "id"))
}
