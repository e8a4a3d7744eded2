package monitor

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math"
	"time"

	"latentd/internal/detector/incident"
	"latentd/internal/numeric"
	"latentd/internal/store"
)

// Feedback is a user's label for an incident.
type Feedback string

// The labels.
const (
	Fault  Feedback = "fault"
	Normal Feedback = "normal"
)

// Incident is an incident of an entity. Its JSON is that of the API. Rows count the entity's observations from 0.
type Incident struct {
	ID      string            `json:"id"`
	Monitor string            `json:"monitor"`
	Entity  map[string]string `json:"entity"`
	// Labels holds the monitor's labels when the incident opened.
	Labels map[string]string `json:"labels"`

	StartRow   int64     `json:"start_row"`
	StartTime  time.Time `json:"start_time"`
	OpenedRow  int64     `json:"opened_row"`
	OpenedTime time.Time `json:"opened_time"`
	EndRow     int64     `json:"end_row"`
	EndTime    time.Time `json:"end_time"`

	Status store.IncidentStatus `json:"status"`
	Cause  incident.Cause       `json:"cause"`
	// MinPValue is nil for a stale entity.
	MinPValue *float64         `json:"min_p_value"`
	Columns   []IncidentColumn `json:"columns"`
	// IsMuted is set while a silence or a backfill has suppressed the incident's notifications.
	IsMuted  bool     `json:"muted"`
	Feedback Feedback `json:"feedback,omitzero"`

	// OpeningColumn is the name of the first of Columns when the incident opened, or empty.
	OpeningColumn string `json:"-"`
}

// IncidentColumn is a responsible column.
type IncidentColumn struct {
	// Name is empty for an unnamed column, which goes by Index.
	Name  string
	Index int
	// Value and Expected are NaN if they are unknown, or if Symbol and ExpectedSymbol replace them.
	Contribution, Value, Expected float64
	Symbol, ExpectedSymbol        string
}

// cell is a JSON string, or else a number, or null for one that is not finite.
type cell struct {
	text   string
	number float64
}

// MarshalJSONTo implements json.MarshalerTo.
func (c cell) MarshalJSONTo(encoder *jsontext.Encoder) error {
	switch {
	case c.text != "":
		return encoder.WriteToken(jsontext.String(c.text))
	case numeric.IsFinite(c.number):
		return encoder.WriteToken(jsontext.Float(c.number))
	}
	return encoder.WriteToken(jsontext.Null)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *cell) UnmarshalJSON(text []byte) error {
	c.number = math.NaN()
	switch jsontext.Value(text).Kind() {
	case '"':
		return json.Unmarshal(text, &c.text)
	case '0':
		return json.Unmarshal(text, &c.number)
	}
	return nil
}

type columnDocument struct {
	Column       cell    `json:"column"`
	Contribution float64 `json:"contribution"`
	Value        cell    `json:"value"`
	Expected     cell    `json:"expected"`
}

// MarshalJSONTo implements json.MarshalerTo.
func (c IncidentColumn) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, columnDocument{cell{c.Name, float64(c.Index)}, c.Contribution, cell{c.Symbol, c.Value}, cell{c.ExpectedSymbol, c.Expected}})
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *IncidentColumn) UnmarshalJSON(text []byte) error {
	var d columnDocument
	err := json.Unmarshal(text, &d)
	*c = IncidentColumn{d.Column.text, 0, d.Contribution, d.Value.number, d.Expected.number, d.Value.text, d.Expected.text}
	if c.Name == "" {
		c.Index = int(d.Column.number)
	}
	return err
}

// staleOrdinal is the Ordinal of the incident of a stale entity.
const staleOrdinal = -1

// incidentRecord is the stored form of an incident.
type incidentRecord struct {
	Incident Incident `json:"incident"`
	// Ordinal is that of incident.Incident, or staleOrdinal.
	Ordinal       int    `json:"ordinal"`
	OpeningColumn string `json:"opening_column,omitzero"`
}

func (r *incidentRecord) isFromDetector() bool { return r.Ordinal != staleOrdinal }

// getIncident returns a copy of the incident. Its maps and slices are replaced rather than modified, so they can be shared.
func (r *incidentRecord) getIncident() Incident {
	result := r.Incident
	result.OpeningColumn = r.OpeningColumn
	return result
}

// storedText lets JSON hold a client's symbols, which may not be UTF-8.
var storedText = jsontext.AllowInvalidUTF8(true)

func (r *incidentRecord) encode(entityID int64) (store.Incident, error) {
	content, err := json.Marshal(r, storedText)
	i := &r.Incident
	return store.Incident{EntityID: entityID, ID: i.ID, Monitor: i.Monitor, Status: i.Status, EndTime: i.EndTime, Content: string(content)}, err
}

func decodeIncident(stored *store.Incident) (*incidentRecord, error) {
	record := new(incidentRecord)
	err := json.Unmarshal([]byte(stored.Content), record)
	if stored.Feedback != "" {
		record.Incident.Feedback = Feedback(stored.Feedback)
	}
	return record, err
}
