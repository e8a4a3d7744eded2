package monitor

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/fields"
	"latentd/internal/models"
)

const (
	defaultWarmup       = 300
	defaultRetrainEvery = 7 * day
	defaultHistory      = 28 * day
	defaultEntityTTL    = 30 * day
	defaultStep         = time.Minute
	defaultBackfill     = 14 * day

	// minWarmup is the minimum row count of an "auto" fit.
	minWarmup        = 10
	maxEntityColumns = 16
	maxQueryBytes    = 16 << 10
)

// Definition is the body of PUT /v1/monitors/{name}, with its defaults.
type Definition struct {
	// Model is the reference to the model of all entities, or empty if each has its own.
	Model         string   `json:"model,omitzero"`
	EntityColumns []string `json:"entity_columns"`
	// Columns selects the columns of the entities' own models. If it is nil, the first observations decide.
	Columns []string          `json:"columns,omitempty"`
	Labels  map[string]string `json:"labels"`

	FalseAlarmRate        float64                       `json:"false_alarm_rate"`
	FalseIncidentInterval extent                        `json:"false_incident_interval,omitzero"`
	Direction             perColumn[detector.Direction] `json:"direction,omitzero"`
	MinDeviation          perColumn[float64]            `json:"min_deviation,omitzero"`

	// Warmup and Retrain are zero if Model is set.
	Warmup  int     `json:"warmup,omitzero"`
	Retrain Retrain `json:"retrain,omitzero"`
	// StaleAfter is 0 for staleIntervalCount sampling intervals.
	StaleAfter Duration `json:"stale_after,omitzero"`
	EntityTTL  Duration `json:"entity_ttl"`
	Source     *Source  `json:"source,omitzero"`
}

// Retrain is the schedule of an entity's own model, in the time of its observations.
type Retrain struct {
	Every   Duration `json:"every"`
	History Duration `json:"history"`
}

// Source is a range query to Prometheus.
type Source struct {
	Query    string   `json:"query"`
	Step     Duration `json:"step"`
	Backfill Duration `json:"backfill"`
}

// ReadDefinition reads a definition, and records any error in set.
func ReadDefinition(set *fields.Set) Definition {
	d := Definition{
		Model: set.String("model", ""), EntityColumns: readNames(set, "entity_columns", maxEntityColumns), Labels: ReadLabels(set, "labels"),
		FalseAlarmRate: set.Float("false_alarm_rate", detector.DefaultFalseAlarmRate, 0, 1), FalseIncidentInterval: extent(set.Extent("false_incident_interval")),
		StaleAfter: readDuration(set, "stale_after", 0, time.Millisecond), EntityTTL: readDuration(set, "entity_ttl", defaultEntityTTL, time.Second),
	}
	if d.FalseAlarmRate == 0 || d.FalseAlarmRate == 1 {
		set.Fail("false_alarm_rate", `"false_alarm_rate" must be above 0 and below 1, not %v: 0.01 flags 1%% of normal rows`, d.FalseAlarmRate)
	}
	d.Direction = readPerColumn(set, "direction", func(set *fields.Set, name string) detector.Direction {
		return set.Choice(name, "", detector.Both, detector.Up, detector.Down)
	})
	d.MinDeviation = readPerColumn(set, "min_deviation", func(set *fields.Set, name string) float64 { return set.Float(name, 0, 0, math.MaxFloat64) })
	set.Object("source", func(object *fields.Set) { d.Source = readSource(object) })
	if d.Source != nil && len(d.EntityColumns) > 0 {
		set.Fail("entity_columns", `"entity_columns" does not apply with "source", whose entities are the series of its query`)
	}
	if d.Source != nil {
		set.RejectIfSet("columns", `with "source", whose series have one column each`)
		for _, name := range []string{"direction", "min_deviation"} {
			if set.IsObject(name) {
				set.Fail(name, `with "source", %q must be one value, because each series has one column`, name)
			}
		}
	}
	if set.Has("model") {
		if d.Model == "" {
			set.Fail("model", `"model" is empty: name a stored model, or omit the field to fit one for each entity`)
		}
		for _, name := range []string{"columns", "warmup", "retrain"} {
			set.RejectIfSet(name, `with "model": it is for a monitor whose entities have their own models`)
		}
		return d
	}
	d.Columns, d.Warmup = readNames(set, "columns", models.MaxColumns), set.Int("warmup", defaultWarmup, minWarmup, maxTrainingRows)
	d.Retrain = Retrain{Duration(defaultRetrainEvery), Duration(defaultHistory)}
	set.Object("retrain", func(object *fields.Set) {
		d.Retrain = Retrain{readDuration(object, "every", defaultRetrainEvery, time.Second), readDuration(object, "history", defaultHistory, time.Second)}
	})
	return d
}

func readSource(set *fields.Set) *Source {
	set.Require("query")
	source := &Source{set.String("query", ""), readDuration(set, "step", defaultStep, time.Millisecond), readDuration(set, "backfill", defaultBackfill, 0)}
	if strings.TrimSpace(source.Query) == "" || len(source.Query) > maxQueryBytes {
		set.Fail("query", `"query" must be a PromQL expression of at most %d bytes`, maxQueryBytes)
	}
	return source
}

// readNames reads a list of distinct column names, and returns nil if it is empty.
func readNames(set *fields.Set, field string, maxCount int) (names []string) {
	for _, text := range set.Strings(field) {
		name := dataset.CleanName(text)
		if name == "" || len(name) > MaxLabelBytes || len(names) == maxCount || dataset.FindName(names, name) >= 0 {
			set.Fail(field, "%q must list at most %d distinct names, each of 1 to %d bytes", field, maxCount, MaxLabelBytes)
			return nil
		}
		names = append(names, name)
	}
	return names
}

// getHistory returns how long observations are kept.
func (d *Definition) getHistory() time.Duration {
	if d.Model != "" {
		return defaultHistory
	}
	return time.Duration(d.Retrain.History)
}

// checkReplacement returns a client error if the entities of previous cannot continue under d.
func (d *Definition) checkReplacement(previous *Definition) error {
	var change string
	switch {
	case !slices.Equal(slices.Sorted(slices.Values(d.EntityColumns)), slices.Sorted(slices.Values(previous.EntityColumns))):
		change = `change "entity_columns"`
	case !slices.Equal(d.Columns, previous.Columns):
		change = `change "columns"`
	case (d.Model == "") != (previous.Model == ""):
		change = `add or remove "model"`
	case (d.Source == nil) != (previous.Source == nil):
		change = `add or remove "source"`
	default:
		return nil
	}
	return apierror.Errorf(apierror.Conflict, "the monitor has entities, whose state would be lost: to %s, delete the monitor first", change)
}

// checkColumnNames returns a client error if a filter names a column that is not one of columnCount columns.
func (d *Definition) checkColumnNames(columns []string, columnCount int) error {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(d.Direction.byName)), slices.Sorted(maps.Keys(d.MinDeviation.byName))) {
		if dataset.FindColumn(columns, columnCount, name) < 0 {
			return apierror.InvalidValue(`the monitor's "direction" or "min_deviation" names the column %.40q, which is not among those modelled`, name)
		}
	}
	return nil
}

// checkEntityColumns returns a client error if one of modelledColumns is an entity column.
func (d *Definition) checkEntityColumns(modelledColumns []string) error {
	for _, name := range d.EntityColumns {
		if dataset.FindName(modelledColumns, name) >= 0 {
			return apierror.InvalidField("entity_columns", `the column %.40q cannot both be modelled and be in "entity_columns"`, name)
		}
	}
	return nil
}

// resolveOptions returns the options with which scorer scores the monitor's observations.
func (d *Definition) resolveOptions(scorer *detector.Detector) detector.ScoreOptions {
	options := detector.ScoreOptions{
		FalseAlarmRate: d.FalseAlarmRate, FalseIncidentInterval: dataset.Extent(d.FalseIncidentInterval), AnomalyScores: true, Incidents: true,
	}
	if d.Direction.isZero() && d.MinDeviation.isZero() {
		return options
	}
	input := scorer.Input()
	if scorer.CanExplain() && input.Type != dataset.Symbols {
		options.Directions, options.MinDeviations = d.Direction.resolve(&input, detector.Both), d.MinDeviation.resolve(&input, 0)
	}
	return options
}

// extent is a dataset.Extent whose JSON is a number of rows or a duration.
type extent dataset.Extent

// MarshalJSON implements json.Marshaler.
func (e extent) MarshalJSON() ([]byte, error) {
	if e.Rows > 0 {
		return json.Marshal(e.Rows)
	}
	return json.Marshal(Duration(e.Duration))
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *extent) UnmarshalJSON(text []byte) (err error) {
	if jsontext.Value(text).Kind() == '"' {
		return json.Unmarshal(text, (*Duration)(&e.Duration))
	}
	e.Rows, err = strconv.ParseFloat(string(text), 64)
	return err
}

// perColumn is one value for all columns, or values by column name. Unlike those of score, the names are resolved later,
// because an entity may have no model yet, and a promotion may drop a column.
type perColumn[Value comparable] struct {
	all    Value
	byName map[string]Value
}

func readPerColumn[Value comparable](set *fields.Set, field string, read func(*fields.Set, string) Value) (p perColumn[Value]) {
	if !set.IsObject(field) {
		return perColumn[Value]{all: read(set, field)}
	}
	p.byName = map[string]Value{}
	set.Object(field, func(object *fields.Set) {
		for name := range object.Texts {
			p.byName[name] = read(object, name)
		}
		if len(p.byName) > models.MaxColumns {
			set.Fail(field, "%q names %d columns, and the limit is %d", field, len(p.byName), models.MaxColumns)
		}
	})
	return p
}

func (p perColumn[Value]) isZero() bool {
	var zero Value
	return p.all == zero && len(p.byName) == 0
}

// MarshalJSON implements json.Marshaler.
func (p perColumn[Value]) MarshalJSON() ([]byte, error) {
	if p.byName != nil {
		return json.Marshal(p.byName, json.Deterministic(true))
	}
	return json.Marshal(p.all)
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *perColumn[Value]) UnmarshalJSON(text []byte) error {
	if jsontext.Value(text).Kind() == '{' {
		return json.Unmarshal(text, &p.byName)
	}
	return json.Unmarshal(text, &p.all)
}

// resolve returns the value of each column of input and of a regression's separate target, or nil if all are fallback.
func (p perColumn[Value]) resolve(input *dataset.InputSpec, fallback Value) (values []Value) {
	var zero Value
	if p.all != zero && p.all != fallback {
		return slices.Repeat([]Value{p.all}, input.ColumnCount+1)
	}
	for name, value := range p.byName {
		column := dataset.FindColumn(input.Columns, input.ColumnCount, name)
		if column < 0 || value == zero || value == fallback {
			continue
		}
		if values == nil {
			values = slices.Repeat([]Value{fallback}, input.ColumnCount+1)
		}
		values[column] = value
	}
	return values
}
