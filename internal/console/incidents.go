package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"latentd/internal/detector/incident"
	"latentd/internal/monitor"
	"latentd/internal/store"
)

// defaultSilenceDuration covers a short repair.
const defaultSilenceDuration = "1h"

var silenceOptions = []option{
	{Name: "duration", Label: "Duration", Default: defaultSilenceDuration, Type: textOption},
	{Name: "comment", Label: "Comment", Default: "none", Type: textOption},
}

type incidentsPage struct {
	pageLayout
	Statuses []store.IncidentStatus
	// Monitor and Status filter Incidents, unless they are empty. NextPage is empty on the last page.
	Monitor, NextPage string
	Status            store.IncidentStatus
	Incidents         []monitor.Incident
	List              call
}

func (r PageRequest) buildIncidentsPage(ctx context.Context) (*incidentsPage, error) {
	page := &incidentsPage{pageLayout: pageLayout{"Incidents", "incidents"}, Statuses: []store.IncidentStatus{store.IncidentOpen, store.IncidentResolved}, Monitor: r.Query.Get("monitor")}
	if status := store.IncidentStatus(r.Query.Get("status")); slices.Contains(page.Statuses, status) {
		page.Status = status
	}
	if page.Monitor != "" {
		if err := store.CheckName(page.Monitor); err != nil {
			return nil, err
		}
	}
	filters := []string{"monitor", page.Monitor, "status", string(page.Status)}
	list, next, err := r.Monitors.ListIncidents(ctx, store.IncidentQuery{Monitor: page.Monitor, Status: page.Status, Limit: listPageSize, Cursor: r.readNumericCursor()})
	page.Incidents, page.List = list, r.newGetCall(buildURL("/v1/incidents", filters...))
	if next != 0 {
		page.NextPage = buildURL("/console/incidents", append(filters, "cursor", strconv.FormatInt(next, 10))...)
	}
	return page, err
}

type incidentPage struct {
	pageLayout
	Incident       monitor.Incident
	SilenceOptions []option

	Get, MarkFault, MarkNormal, Silence, Rebaseline call
}

func (r PageRequest) buildIncidentPage(ctx context.Context) (*incidentPage, error) {
	found, err := r.Monitors.GetIncident(ctx, r.Query.Get("id"))
	if err != nil {
		return nil, err
	}
	path, monitorPath := "/v1/incidents/"+found.ID, "/v1/monitors/"+found.Monitor
	newPostCall := func(path, body string) call { return r.withCurl(call{Method: http.MethodPost, Path: path, Body: body}) }
	page := &incidentPage{pageLayout: pageLayout{"Incident of " + found.Monitor, "incidents"}, Incident: found, SilenceOptions: r.bindOptions(nil, silenceOptions...),
		Get: r.newGetCall(path), MarkFault: newPostCall(path+"/feedback", `{"label": "fault"}`), MarkNormal: newPostCall(path+"/feedback", `{"label": "normal"}`)}
	var body object
	body.add("entity", encodeLabels(found.Entity))
	page.Rebaseline = newPostCall(monitorPath+"/rebaseline", body.String())
	body.addOptions(page.SilenceOptions...)
	if !body.has("duration") {
		body.addText("duration", defaultSilenceDuration)
	}
	page.Silence = newPostCall(monitorPath+"/silences", body.String())
	return page, nil
}

// listIncidentReasons describes the responsible columns of a monitor's incident.
func listIncidentReasons(columns []monitor.IncidentColumn) (reasons []reason) {
	for _, c := range columns {
		reasons = append(reasons, newIncidentReason(cmp.Or(c.Name, "column "+strconv.Itoa(c.Index)),
			incident.Column{Contribution: c.Contribution, Value: c.Value, Expected: c.Expected, Symbol: c.Symbol, ExpectedSymbol: c.ExpectedSymbol}))
	}
	return reasons
}
