package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/monitor"
	"latentd/internal/store"
)

// monitorOptions lists the fields of the form that creates a monitor, after "model".
var monitorOptions = slices.Concat([]option{
	{Name: "entity_columns", Label: "Entity columns", Default: "such as machine", Type: listOption},
}, detectionOptions, []option{
	{Name: "warmup", Label: "Warm-up observations", Default: "300"},
	{Name: "stale_after", Label: "Stale after", Default: "10 intervals", Type: textOption},
})

type monitorsPage struct {
	pageLayout
	Monitors []monitor.Description
	// NextPage is empty on the last page.
	NextPage     string
	List, Create call

	Name, Query, More string
	Options           []option
	ClientError       *apierror.Error
	// IsReplacement is set if a monitor called Name exists.
	IsReplacement bool
}

func (r PageRequest) buildMonitorsPage(ctx context.Context) (*monitorsPage, error) {
	list, next, err := r.Monitors.ListDescriptions(ctx, r.readNamePage())
	if err != nil {
		return nil, err
	}
	page := &monitorsPage{pageLayout: pageLayout{"Monitors", "monitors"}, Monitors: list, NextPage: linkNextPage("/console/monitors", next), List: r.newGetCall("/v1/monitors"),
		Name: strings.TrimSpace(r.Query.Get("name")), Query: strings.TrimSpace(r.Query.Get("query")), More: r.Query.Get("more")}
	storedModels, _, err := r.Store.ListModels(ctx, store.NamePage{Limit: store.MaxListItems})
	if err != nil {
		return nil, err
	}
	model := option{Name: "model", Label: "Model", Default: "its own for each entity", Type: textOption}
	for _, stored := range storedModels {
		model.Choices = append(model.Choices, stored.Name)
	}
	page.Options = r.bindOptions(nil, append([]option{model}, monitorOptions...)...)

	body, err := page.encodeDefinition()
	page.Create = r.withCurl(call{Method: http.MethodPut, Path: "/v1/monitors/" + url.PathEscape(cmp.Or(page.Name, "NAME")), Body: body.String()})
	if err == nil && page.Name != "" {
		err = store.CheckName(page.Name)
	}
	if page.ClientError, err = splitClientError(err); err != nil {
		return nil, err
	}
	_, err = r.Monitors.Describe(ctx, page.Name)
	page.IsReplacement = err == nil
	_, err = splitClientError(err) // an invalid or unused name replaces nothing
	return page, err
}

// encodeDefinition encodes the form as a request body, and validates it.
func (page *monitorsPage) encodeDefinition() (body object, _ error) {
	body.addOptions(page.Options...)
	if page.Query != "" {
		var source object
		source.addText("query", page.Query)
		body.add("source", source.String())
	}
	if err := body.addMembers(page.More); err != nil {
		return body, err
	}
	set, err := body.parseFields()
	if err != nil {
		return body, err
	}
	monitor.ReadDefinition(set)
	return body, set.Done()
}

type monitorPage struct {
	pageLayout
	Monitor  monitor.Description
	Statuses []string
	// Status filters Entities, unless it is empty. MoreEntities links to their next page, or is empty.
	Status, MoreEntities string
	Entities             []monitor.Entity
	OpenIncidents        []monitor.Incident
	Silences             []listedSilence

	Get, Observe, Delete call
}

type listedSilence struct {
	monitor.Silence
	Delete call
}

func (r PageRequest) buildMonitorPage(ctx context.Context) (*monitorPage, error) {
	const maxOpenIncidents = 20 // the incidents page has the rest
	m, err := r.Monitors.Lookup(ctx, r.Query.Get("name"))
	if err != nil {
		return nil, err
	}
	path := "/v1/monitors/" + m.Name
	page := &monitorPage{pageLayout: pageLayout{m.Name, "monitors"}, Statuses: monitor.StatusNames, Get: r.newGetCall(path), Delete: r.newDeleteCall(path),
		Observe: r.withCurl(call{Method: http.MethodPost, Path: path + "/observations", file: "readings.csv", fileType: "text/csv"})}
	if page.Monitor, err = r.Monitors.Describe(ctx, m.Name); err != nil {
		return nil, err
	}
	query := store.EntityQuery{MonitorID: m.ID, Limit: listPageSize, Cursor: r.readNumericCursor()}
	if index := slices.Index(monitor.StatusNames, r.Query.Get("status")); index >= 0 {
		page.Status, query.Status = monitor.StatusNames[index], new(store.EntityStatus(index))
	}
	entities, next, err := r.Monitors.ListEntities(ctx, query)
	if err != nil {
		return nil, err
	}
	page.Entities = entities
	if next != 0 {
		page.MoreEntities = buildURL("/console/monitor", "name", m.Name, "status", page.Status, "cursor", strconv.FormatInt(next, 10))
	}
	for _, silence := range m.Silences {
		page.Silences = append(page.Silences, listedSilence{silence, r.newDeleteCall(path + "/silences/" + silence.ID)})
	}
	page.OpenIncidents, _, err = r.Monitors.ListIncidents(ctx, store.IncidentQuery{Monitor: m.Name, Status: store.IncidentOpen, Limit: maxOpenIncidents})
	return page, err
}

// encodeLabels returns an entity's labels as a JSON object.
func encodeLabels(labels map[string]string) string {
	var encoded object
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		encoded.add(name, encodeJSON(labels[name]))
	}
	return encoded.String()
}
