package monitor

import (
	"cmp"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/numeric"
	"latentd/internal/store"
	"latentd/internal/timestamp"
)

const (
	// maxTrainingRows and maxTrainingCells bound the time for which a fit delays the entity's observations.
	maxTrainingRows  = 1 << 16
	maxTrainingCells = 1 << 19
	// Resolved incidents without feedback stay in the history if there are minRecurrenceCount of them, and they cover over
	// maxIncidentFraction of it. They then show a pattern that the model has not learned, and would otherwise never learn.
	minRecurrenceCount  = 3
	maxIncidentFraction = 0.1
	maxHistoryIncidents = 1000
)

// history is the recent rows of an entity, in the columns that have values.
type history struct {
	*dataset.Data
	rows []logRow
	// columnIndices is as in scoringState.
	columnIndices []int
	// isExcluded is set for the rows of incidents and silences.
	isExcluded []bool
}

// countHistoryRows returns an upper bound on the rows that readHistory returns.
func (m *Monitor) countHistoryRows(e *entity) int64 {
	return min(e.rowCount, max(m.getMinHistoryRows(), int64(min(maxTrainingRows, maxTrainingCells/m.countOwnColumns()))))
}

// readHistory returns the rows of e within "retrain.history" of its last, or more if those are few.
func (w *writer) readHistory(m *Monitor, e *entity) (*history, error) {
	maxRowCount := m.countHistoryRows(e)
	rows, err := w.readLog(e, store.LogRange{MinTime: math.MinInt64, MaxTime: math.MaxInt64, MinRow: e.rowCount - maxRowCount})
	if err != nil {
		return nil, err
	}
	rows = rows[max(0, len(rows)-int(maxRowCount)):]
	firstRecent := slices.IndexFunc(rows, func(row logRow) bool { return row.time >= e.lastTime-int64(m.getHistory()) })
	h := &history{rows: rows[max(0, min(firstRecent, len(rows)-int(m.getMinHistoryRows()))):]}
	if h.Data, err = decodeRows(h.rows, m.countOwnColumns()); err != nil {
		return nil, err
	}
	h.Schema = new(dataset.Schema)
	if m.Layout != nil {
		h.Columns = m.Layout.Columns
	}
	if m.Layout != nil && m.Layout.Schema != nil {
		h.Schema.Timezone = m.Layout.Schema.Timezone
	}
	h.describeTimes()
	records, err := w.listIncidents(e, h)
	if err != nil {
		return nil, err
	}
	h.isExcluded = make([]bool, len(h.rows))
	h.excludeIncidents(records, e.rowCount-int64(len(h.rows)))
	h.excludeSilences(m.Silences, e.labels)
	h.dropEmptyColumns()
	return h, nil
}

// describeTimes sets the sampling interval, or drops the times if most rows have none.
func (h *history) describeTimes() {
	untimedCount := 0
	for _, rowTime := range h.Times {
		if rowTime == timestamp.Missing {
			untimedCount++
		}
	}
	if 2*untimedCount > len(h.Times) {
		h.Times = nil
		return
	}
	h.Schema.SamplingInterval = timestamp.EstimateInterval(h.Times)
}

// listIncidents returns the incidents of e that may overlap h, with the changes of this transaction.
func (w *writer) listIncidents(e *entity, h *history) (records []*incidentRecord, err error) {
	if e.incidentCount > 0 {
		records, err = w.readIncidents(e, store.IncidentQuery{Since: toTime(h.rows[0].time), Limit: maxHistoryIncidents})
	}
	for _, pending := range e.pending.incidents {
		latest := *pending
		index := slices.IndexFunc(records, func(r *incidentRecord) bool { return r.Incident.ID == latest.Incident.ID })
		if index < 0 {
			records = append(records, &latest)
			continue
		}
		latest.Incident.Feedback = cmp.Or(records[index].Incident.Feedback, latest.Incident.Feedback)
		records[index] = &latest
	}
	return records, err
}

// excludeIncidents marks the rows of records in h, whose first row has the index firstRow in the log.
func (h *history) excludeIncidents(records []*incidentRecord, firstRow int64) {
	getRows := func(r *incidentRecord) []bool {
		return h.isExcluded[max(0, r.Incident.StartRow-firstRow):max(0, r.Incident.EndRow+1-firstRow)]
	}
	records = slices.DeleteFunc(records, func(r *incidentRecord) bool {
		return !r.isFromDetector() || r.Incident.Feedback == Normal || r.Incident.EndRow < firstRow
	})
	isUnconfirmed := func(r *incidentRecord) bool {
		return r.Incident.Feedback == "" && r.Incident.Status == store.IncidentResolved
	}
	incidentCount, rowCount := 0, 0
	for _, record := range records {
		if isUnconfirmed(record) {
			incidentCount, rowCount = incidentCount+1, rowCount+len(getRows(record))
		}
	}
	if incidentCount >= minRecurrenceCount && float64(rowCount) > maxIncidentFraction*float64(len(h.rows)) {
		records = slices.DeleteFunc(records, isUnconfirmed)
	}
	for _, record := range records {
		rows := getRows(record)
		for i := range rows {
			rows[i] = true
		}
	}
}

func (h *history) excludeSilences(silences []Silence, labels string) {
	if len(silences) == 0 {
		return
	}
	entity := decodeLabels(labels)
	for _, silence := range silences {
		if !silence.matches(entity) {
			continue
		}
		row, _ := slices.BinarySearchFunc(h.rows, silence.Start.UnixNano(), func(row logRow, start int64) int { return cmp.Compare(row.time, start) })
		for ; row < len(h.rows) && silence.covers(toTime(h.rows[row].time)); row++ {
			h.isExcluded[row] = true
		}
	}
}

// dropEmptyColumns removes the columns that the entity does not report, unless that is all of them.
func (h *history) dropEmptyColumns() {
	var indices []int
	for j, column := range h.Values {
		valueCount := 0
		for row, value := range column {
			if !math.IsNaN(value) && !h.isExcluded[row] {
				valueCount++
			}
		}
		if valueCount >= minWarmup {
			indices = append(indices, j)
		}
	}
	if len(indices) == 0 || len(indices) == h.ColumnCount() {
		return
	}
	h.columnIndices, h.Values = indices, numeric.Gather(h.Values, indices)
	if h.Columns != nil {
		h.Columns = numeric.Gather(h.Columns, indices)
	}
}

// selectTrainingData returns the first rowCount rows without the excluded ones, or nil if none remains. Rows without
// times keep their positions, as missing values, because seasons are then counted in rows.
func (h *history) selectTrainingData(rowCount int) *dataset.Data {
	var rows []int
	for row := range rowCount {
		if !h.isExcluded[row] || h.Times == nil {
			rows = append(rows, row)
		}
	}
	if !slices.Contains(h.isExcluded[:rowCount], false) {
		return nil
	}
	data := h.Gather(rows, false)
	for i, row := range rows {
		for j := 0; h.isExcluded[row] && j < data.ColumnCount(); j++ {
			data.Values[j][i] = math.NaN()
		}
	}
	return data
}
