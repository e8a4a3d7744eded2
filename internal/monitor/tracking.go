package monitor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/detector/incident"
	"latentd/internal/store"
	"latentd/internal/timestamp"
)

// readIncidents returns the stored incidents of e that match query, oldest first.
func (w *writer) readIncidents(e *entity, query store.IncidentQuery) ([]*incidentRecord, error) {
	query.EntityID = e.id
	stored, _, err := w.Store.ListIncidents(context.Background(), query)
	records := make([]*incidentRecord, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		records[len(stored)-1-i], err = decodeIncident(&stored[i])
	}
	return records, err
}

// trackIncidents updates the incidents of e from those that document reported for its next rows, which have logTimes.
func (w *writer) trackIncidents(m *Monitor, e *entity, document *catalog.Document, reported []incident.Incident, logTimes []int64, outcome *entityOutcome) error {
	// The stream lacks an open incident only if its rows were replayed with other options, or by another release.
	err := w.resolveIncidents(m, e, func(r *incidentRecord) bool {
		return !slices.ContainsFunc(reported, func(found incident.Incident) bool { return found.Ordinal == r.Ordinal })
	})
	if err != nil {
		return err
	}
	locate := func(position incident.Position, knownTime time.Time) (int64, time.Time) {
		switch {
		case position.Row >= 0:
			knownTime = toTime(logTimes[position.Row])
		case position.Time != timestamp.Missing:
			knownTime = toTime(position.Time)
		case knownTime.IsZero():
			knownTime = toTime(e.lastTime)
		}
		return e.rowCount + int64(position.Row), knownTime
	}
	for _, found := range reported {
		columns := convertColumns(m, e, document, found.Columns)
		index := slices.IndexFunc(e.openIncidents, func(r *incidentRecord) bool { return r.Ordinal == found.Ordinal })
		if index < 0 {
			index = len(e.openIncidents)
			w.openIncident(m, e, found.Ordinal, columns)
		}
		record := e.openIncidents[index]
		i := &record.Incident
		i.StartRow, i.StartTime = locate(found.Start, i.StartTime)
		i.OpenedRow, i.OpenedTime = locate(found.Opened, i.OpenedTime)
		i.EndRow, i.EndTime = locate(found.End, i.EndTime)
		i.Cause, i.MinPValue, i.Columns = found.Cause, new(found.MinPValue()), columns
		if err := w.updateIncident(m, e, record, !found.IsOpen); err != nil {
			return err
		}
		outcome.addIncident(record)
	}
	return nil
}

// addIncident adds the present state of record to the outcome, in place of an earlier one.
func (o *entityOutcome) addIncident(record *incidentRecord) {
	o.incidents = append(slices.DeleteFunc(o.incidents, func(i Incident) bool { return i.ID == record.Incident.ID }), record.getIncident())
}

func convertColumns(m *Monitor, e *entity, document *catalog.Document, columns []incident.Column) []IncidentColumn {
	input, converted := document.Input(), make([]IncidentColumn, len(columns))
	for i, c := range columns {
		converted[i] = IncidentColumn{"", c.Index, c.Contribution, c.Value, c.Expected, c.Symbol, c.ExpectedSymbol}
		switch {
		case m.Source != nil:
			converted[i].Name = m.getSeriesColumn(e.labels)
		case c.Index >= input.ColumnCount:
			converted[i].Name = "target"
		case input.Columns != nil:
			converted[i].Name = input.Columns[c.Index]
		case len(e.scoring.columnIndices) > 0:
			converted[i].Index = e.scoring.columnIndices[c.Index]
		}
	}
	return converted
}

// openIncident appends a muted incident to those of e. The caller completes it and calls updateIncident.
func (w *writer) openIncident(m *Monitor, e *entity, ordinal int, columns []IncidentColumn) *incidentRecord {
	// The creation time keeps ids distinct between databases, for a receiver that has seen several.
	const idBytes = 12
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %d %d", m.CreatedAt.UnixMicro(), e.id, e.incidentCount))
	record := &incidentRecord{Ordinal: ordinal, Incident: Incident{
		ID: hex.EncodeToString(digest[:idBytes]), Monitor: m.Name, Entity: decodeLabels(e.labels), Labels: m.Labels,
		Status: store.IncidentOpen, Columns: columns, IsMuted: true,
	}}
	if len(columns) > 0 {
		record.OpeningColumn = columns[0].Name
	}
	e.incidentCount++
	e.openIncidents, w.openedIncidents = append(e.openIncidents, record), append(w.openedIncidents, m.Name)
	// With a snapshot at each opening and resolution, a replay decides neither, whatever the options are by then.
	e.pending.needsSnapshot = e.pending.needsSnapshot || record.isFromDetector()
	return record
}

// updateIncident stores an open incident of e, and notifies its opening once it is not muted. It then resolves it if
// resolves is set.
func (w *writer) updateIncident(m *Monitor, e *entity, record *incidentRecord, resolves bool) error {
	i := &record.Incident
	if i.IsMuted && !m.isMuted(i.Entity, i.EndTime) {
		i.IsMuted = false
		if err := w.notify(incidentOpened, record); err != nil {
			return err
		}
	}
	if resolves {
		e.pending.needsSnapshot = e.pending.needsSnapshot || record.isFromDetector()
		return w.resolveIncidents(m, e, func(r *incidentRecord) bool { return r == record })
	}
	e.markChanged(m, record)
	return nil
}

func (e *entity) markChanged(m *Monitor, record *incidentRecord) {
	e.pending.monitor = m
	if !slices.Contains(e.pending.incidents, record) {
		e.pending.incidents = append(e.pending.incidents, record)
	}
}

// resolveIncidents resolves the open incidents of e that satisfy isSelected.
func (w *writer) resolveIncidents(m *Monitor, e *entity, isSelected func(*incidentRecord) bool) (err error) {
	e.openIncidents = slices.DeleteFunc(e.openIncidents, func(record *incidentRecord) bool {
		if err != nil || !isSelected(record) {
			return false
		}
		record.Incident.Status = store.IncidentResolved
		e.markChanged(m, record)
		if !record.Incident.IsMuted {
			err = w.notifyResolution(record)
		}
		return true
	})
	return err
}

// notifyResolution notifies that record is resolved. It first reads the feedback, which is stored without the entity's lock.
func (w *writer) notifyResolution(record *incidentRecord) error {
	if len(w.Destinations) == 0 {
		return nil
	}
	stored, err := w.Store.GetIncident(context.Background(), record.Incident.ID)
	if err != nil && !isClientError(err, apierror.NotFound) { // it is absent if this transaction opened it
		return err
	}
	record.Incident.Feedback = cmp.Or(Feedback(stored.Feedback), record.Incident.Feedback)
	return w.notify(incidentResolved, record)
}

// markStale opens the incident of an entity that has had no observation until now.
func (w *writer) markStale(m *Monitor, e *entity, now time.Time) error {
	e.pending.monitor, e.head.Status = m, store.EntityStale
	if m.isBackfill(toTime(e.lastTime)) { // the series ended before it was monitored
		return w.resolveIncidents(m, e, func(r *incidentRecord) bool { return r.Incident.IsMuted })
	}
	record := w.openIncident(m, e, staleOrdinal, nil)
	i := &record.Incident
	i.Cause, i.StartRow, i.OpenedRow, i.EndRow = incident.Missing, e.rowCount, e.rowCount, e.rowCount
	i.StartTime, i.OpenedTime, i.EndTime = toTime(e.lastTime), now.UTC(), now.UTC()
	return w.updateIncident(m, e, record, false)
}

// resolveStaleness resolves the incident of a stale entity, whose next row has rowTime.
func (w *writer) resolveStaleness(m *Monitor, e *entity, rowTime int64, outcome *entityOutcome) error {
	index := slices.IndexFunc(e.openIncidents, func(r *incidentRecord) bool { return !r.isFromDetector() })
	if index < 0 {
		return nil
	}
	record := e.openIncidents[index]
	record.Incident.EndTime = toTime(max(rowTime, record.Incident.EndTime.UnixNano()))
	err := w.resolveIncidents(m, e, func(r *incidentRecord) bool { return r == record })
	outcome.addIncident(record)
	return err
}
