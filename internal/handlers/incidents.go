package handlers

import (
	"net/http"
	"time"

	"latentd/internal/fields"
	"latentd/internal/monitor"
	"latentd/internal/store"
)

type incidentList struct {
	Incidents  []monitor.Incident `json:"incidents"`
	NextCursor *string            `json:"next_cursor"`
}

func (s *server) listIncidents(r *http.Request) (response, error) {
	var query store.IncidentQuery
	err := parseQuery(r, func(set *fields.Set) {
		query = store.IncidentQuery{
			Monitor: set.String("monitor", ""), Status: set.Choice("status", "", store.IncidentOpen, store.IncidentResolved),
			Since: monitor.ReadTime(set, "since", time.Time{}), Limit: set.Int("limit", defaultPageSize, 1, maxPageSize), Cursor: readCursor(set),
		}
		if set.Has("monitor") {
			set.Check("monitor", store.CheckName(query.Monitor))
		}
	})
	if err != nil {
		return response{}, err
	}
	list, next, err := s.Monitors.ListIncidents(r.Context(), query)
	return newJSONResponse(http.StatusOK, incidentList{list, formatCursor(next)}), err
}

func (s *server) getIncident(r *http.Request) (response, error) {
	if err := parseQuery(r, nil); err != nil {
		return response{}, err
	}
	incident, err := s.Monitors.GetIncident(r.Context(), getPathParameter(r, "id"))
	return newJSONResponse(http.StatusOK, incident), err
}

func (s *server) postFeedback(r *http.Request) (response, error) {
	var label monitor.Feedback
	err := s.readFields(r, func(set *fields.Set) {
		set.Require("label")
		label = set.Choice("label", "", monitor.Fault, monitor.Normal)
	})
	if err != nil {
		return response{}, err
	}
	incident, err := s.Monitors.SetFeedback(r.Context(), getPathParameter(r, "id"), label)
	return newJSONResponse(http.StatusOK, incident), err
}
