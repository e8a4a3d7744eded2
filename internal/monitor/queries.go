package monitor

import (
	"context"
	"slices"
	"strings"
	"time"

	"latentd/internal/metrics"
	"latentd/internal/store"
)

// StatusNames holds the name of each store.EntityStatus.
var StatusNames = []string{"warming_up", "normal", "incident", "stale"}

// Description is a monitor as the API returns it.
type Description struct {
	Name       string `json:"name"`
	Definition `json:",embed"`
	CreatedAt  time.Time `json:"created_at"`
	// ModelledColumns is Layout.Columns.
	ModelledColumns []string `json:"modelled_columns,omitempty"`
	EntityCount     int      `json:"entity_count"`
	// StatusCounts is nil in a list.
	StatusCounts map[string]int `json:"status_counts,omitzero"`
	SourceCursor time.Time      `json:"source_cursor,omitzero"`
	SourceError  string         `json:"source_error,omitzero"`
	ETag         string         `json:"-"`
}

func newDescription(stored *store.Monitor) (Description, error) {
	m, err := decodeMonitor(stored)
	d := Description{
		Name: m.Name, Definition: m.Definition, CreatedAt: m.CreatedAt, EntityCount: stored.EntityCount,
		SourceCursor: stored.SourceCursor, SourceError: stored.SourceError, ETag: stored.ETag(),
	}
	if m.Layout != nil {
		d.ModelledColumns = m.Layout.Columns
	}
	return d, err
}

func newStatusCounts() map[string]int {
	counts := map[string]int{}
	for _, name := range StatusNames {
		counts[name] = 0
	}
	return counts
}

func (s *Service) describe(ctx context.Context, stored *store.Monitor) (Description, error) {
	d, err := newDescription(stored)
	if err != nil {
		return d, err
	}
	counts, err := s.Store.CountEntities(ctx, stored.ID)
	d.StatusCounts = newStatusCounts()
	for _, count := range counts {
		d.StatusCounts[StatusNames[count.Status]] = count.Count
	}
	return d, err
}

// Describe returns the named monitor.
func (s *Service) Describe(ctx context.Context, name string) (Description, error) {
	stored, err := s.Store.GetMonitor(ctx, name)
	if err != nil {
		return Description{}, err
	}
	return s.describe(ctx, &stored)
}

// ListDescriptions returns a page of monitors in the order of their names, and the cursor of the next page or "".
func (s *Service) ListDescriptions(ctx context.Context, page store.NamePage) (list []Description, next string, err error) {
	stored, err := s.Store.ListMonitors(ctx)
	stored = slices.DeleteFunc(stored, func(row store.Monitor) bool { return row.Name <= page.Cursor })
	slices.SortFunc(stored, func(a, b store.Monitor) int { return strings.Compare(a.Name, b.Name) })
	if len(stored) > page.Limit {
		stored, next = stored[:page.Limit], stored[page.Limit-1].Name
	}
	list = make([]Description, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		list[i], err = newDescription(&stored[i])
	}
	return list, next, err
}

// Entity is an entity as the API returns it.
type Entity struct {
	Labels           map[string]string `json:"entity"`
	Status           string            `json:"status"`
	ObservationCount int64             `json:"observation_count"`
	// LastTimestamp is nil without an observation, and AnomalyScore is nil unless the last one was scored.
	LastTimestamp *time.Time `json:"last_timestamp"`
	AnomalyScore  *float64   `json:"anomaly_score"`
}

func newEntity(labels string, head *store.Head, p *progress) Entity {
	described := Entity{Labels: decodeLabels(labels), Status: StatusNames[head.Status], ObservationCount: p.rowCount}
	if p.rowCount > 0 {
		described.LastTimestamp = new(toTime(p.lastTime))
	}
	if head.Score >= 0 {
		described.AnomalyScore = new(head.Score)
	}
	return described
}

// ListEntities returns a page of entities, and the cursor of the next page or 0.
func (s *Service) ListEntities(ctx context.Context, query store.EntityQuery) (list []Entity, next int64, err error) {
	stored, hasMore, err := s.Store.ListEntities(ctx, query)
	if err != nil {
		return nil, 0, err
	}
	for _, row := range stored {
		p, err := decodeProgress(&row.Head)
		if err != nil {
			return nil, 0, err
		}
		list = append(list, newEntity(row.Labels, &row.Head, &p))
	}
	if hasMore {
		next = stored[len(stored)-1].EntityID
	}
	return list, next, nil
}

// ListIncidents returns a page of incidents, and the cursor of the next page or 0.
func (s *Service) ListIncidents(ctx context.Context, query store.IncidentQuery) (list []Incident, next int64, err error) {
	stored, hasMore, err := s.Store.ListIncidents(ctx, query)
	if err != nil {
		return nil, 0, err
	}
	for _, row := range stored {
		record, err := decodeIncident(&row)
		if err != nil {
			return nil, 0, err
		}
		list = append(list, record.getIncident())
	}
	if hasMore {
		next = stored[len(stored)-1].Sequence
	}
	return list, next, nil
}

// GetIncident returns the incident with the given id.
func (s *Service) GetIncident(ctx context.Context, id string) (Incident, error) {
	stored, err := s.Store.GetIncident(ctx, id)
	if err != nil {
		return Incident{}, err
	}
	record, err := decodeIncident(&stored)
	return record.getIncident(), err
}

// SetFeedback labels an incident, and returns it. The next fit of its entity's model takes the label into account.
func (s *Service) SetFeedback(ctx context.Context, id string, label Feedback) (Incident, error) {
	found, err := s.GetIncident(ctx, id)
	if err != nil {
		return found, err
	}
	found.Feedback = label
	return found, s.Store.SetIncidentFeedback(id, string(label))
}

// ReadState implements metrics.MonitorStateReader.
func (s *Service) ReadState(ctx context.Context) (state metrics.MonitorState, err error) {
	monitors, err := s.Store.ListMonitors(ctx)
	if err != nil || len(monitors) == 0 {
		return state, err
	}
	names := map[int64]string{}
	state.EntityCounts = map[string]map[string]int{}
	for _, m := range slices.DeleteFunc(monitors, func(m store.Monitor) bool { return m.Name == "" }) {
		names[m.ID], state.EntityCounts[m.Name] = m.Name, newStatusCounts()
	}
	counts, err := s.Store.CountEntities(ctx, 0)
	if err != nil {
		return state, err
	}
	for _, count := range counts {
		if name, exists := names[count.MonitorID]; exists {
			state.EntityCounts[name][StatusNames[count.Status]] = count.Count
		}
	}
	open, _, err := s.ListIncidents(ctx, store.IncidentQuery{Status: store.IncidentOpen, Limit: metrics.MaxEntitySeries})
	if err != nil {
		return state, err
	}
	for _, i := range open {
		state.OpenIncidents = append(state.OpenIncidents, metrics.EntityValue{Monitor: i.Monitor, Entity: i.Entity, Value: 1})
	}
	highest, err := s.Store.ListHighestScores(ctx, metrics.MaxEntitySeries)
	for _, row := range highest {
		if name, exists := names[row.MonitorID]; exists {
			state.AnomalyScores = append(state.AnomalyScores, metrics.EntityValue{Monitor: name, Entity: decodeLabels(row.Labels), Value: row.Score})
		}
	}
	return state, err
}
