package monitor

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"slices"
	"sync"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/store"
)

// Monitor is one revision of a monitor. It is immutable. Its JSON is the stored form.
type Monitor struct {
	ID         int64  `json:"-"`
	Name       string `json:"-"`
	Definition `json:"definition"`
	CreatedAt  time.Time `json:"created_at"`
	// SourceStartTime is when the source's query and step were set. Earlier samples are the backfill.
	SourceStartTime time.Time `json:"source_start_time,omitzero"`
	// Layout is nil unless entities have their own models and the monitor has received a table.
	Layout   *Layout   `json:"layout,omitzero"`
	Silences []Silence `json:"silences,omitempty"`

	revision int64
}

// Layout is how a monitor's first table was read, and how later ones are.
type Layout struct {
	// Columns is nil if the columns are unnamed.
	Columns       []string        `json:"columns,omitempty"`
	ColumnCount   int             `json:"column_count"`
	IsSymbolic    bool            `json:"is_symbolic,omitzero"`
	MissingTokens []string        `json:"missing,omitempty"`
	Schema        *dataset.Schema `json:"schema,omitzero"`
}

func decodeMonitor(stored *store.Monitor) (*Monitor, error) {
	m := &Monitor{ID: stored.ID, Name: stored.Name, revision: stored.Revision}
	return m, json.Unmarshal([]byte(stored.Content), m)
}

// registryTTL is the time after which a replica sees another's change to a monitor.
const registryTTL = 100 * time.Millisecond

// registry caches monitors by name.
type registry struct {
	mutex   sync.Mutex
	entries map[string]registryEntry
	// generation counts invalidations, so that a read that one overlaps is not cached.
	generation int
}

type registryEntry struct {
	monitor  *Monitor
	readTime time.Time
}

func (r *registry) invalidate(name string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.entries, name)
	r.generation++
}

// Lookup returns the named monitor.
func (s *Service) Lookup(ctx context.Context, name string) (*Monitor, error) {
	r, now := &s.registry, time.Now()
	r.mutex.Lock()
	entry, generation := r.entries[name], r.generation
	r.mutex.Unlock()
	if entry.monitor != nil && (!s.Store.IsShared() || now.Sub(entry.readTime) < registryTTL) {
		return entry.monitor, nil
	}
	stored, err := s.Store.GetMonitor(ctx, name)
	if err != nil {
		if isClientError(err, apierror.NotFound) && entry.monitor != nil {
			r.invalidate(name)
		}
		return nil, err
	}
	if entry.monitor == nil || entry.monitor.revision != stored.Revision {
		if entry.monitor, err = decodeMonitor(&stored); err != nil {
			return nil, err
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.generation == generation {
		r.entries[stored.Name] = registryEntry{entry.monitor, now}
	}
	return entry.monitor, nil
}

func isClientError(err error, code apierror.Code) bool {
	clientError, ok := errors.AsType[*apierror.Error](err)
	return ok && clientError.Code == code
}

// ListMonitors returns every monitor.
func (s *Service) ListMonitors(ctx context.Context) (monitors []*Monitor, err error) {
	stored, err := s.Store.ListMonitors(ctx)
	if err != nil {
		return nil, err
	}
	for _, row := range slices.DeleteFunc(stored, func(row store.Monitor) bool { return row.Name == "" }) {
		m, err := decodeMonitor(&row)
		if err != nil {
			return nil, err
		}
		monitors = append(monitors, m)
	}
	return monitors, nil
}

// update stores the changes that change makes to the named monitor, whose ID is 0 if it does not exist.
func (s *Service) update(name string, conditions store.Conditions, change func(*Monitor, *store.Monitor) error) (store.Monitor, error) {
	defer s.registry.invalidate(name)
	return s.Store.UpdateMonitor(name, conditions, func(stored *store.Monitor) (err error) {
		m := &Monitor{Name: name}
		if stored.ID != 0 {
			if m, err = decodeMonitor(stored); err != nil {
				return err
			}
		}
		if err := change(m, stored); err != nil {
			return err
		}
		content, err := json.Marshal(m, json.Deterministic(true))
		stored.Content = string(content)
		return err
	})
}

// updateExisting is update for a monitor that must exist. It returns the new revision.
func (s *Service) updateExisting(name string, change func(*Monitor) error) (*Monitor, error) {
	stored, err := s.update(name, store.Conditions{}, func(m *Monitor, _ *store.Monitor) error {
		if m.ID == 0 {
			return store.NewMonitorNotFoundError(name)
		}
		return change(m)
	})
	if err != nil {
		return nil, err
	}
	return decodeMonitor(&stored)
}

// Put creates a monitor or replaces its definition, and reports whether it is new.
func (s *Service) Put(ctx context.Context, name string, definition Definition, conditions store.Conditions) (_ Description, isNew bool, err error) {
	if err := s.checkDefinition(ctx, &definition); err != nil {
		return Description{}, false, err
	}
	isReplay := true
	stored, err := s.update(name, conditions, func(m *Monitor, stored *store.Monitor) error {
		now, previous := time.Now().UTC().Truncate(time.Microsecond), m.Definition
		isNew, isReplay, m.Definition = m.ID == 0, false, definition
		if isNew {
			m.CreatedAt = now
		}
		if err := definition.checkReplacement(&previous); err != nil {
			if stored.EntityCount > 0 {
				return err
			}
			m.Layout = nil
		}
		if source := definition.Source; source != nil && (previous.Source == nil || source.Query != previous.Source.Query || source.Step != previous.Source.Step) {
			m.SourceStartTime, stored.SourceCursor = now, time.Time{}
		}
		if m.Layout != nil {
			return definition.checkColumnNames(m.Layout.Columns, m.Layout.ColumnCount)
		}
		return nil
	})
	if err != nil {
		return Description{}, false, err
	}
	s.Metrics.CountIncidents(name, 0)
	description, err := s.describe(ctx, &stored)
	return description, isNew || (isReplay && stored.ID == stored.Revision), err
}

// checkDefinition validates what depends on the model and on Prometheus.
func (s *Service) checkDefinition(ctx context.Context, d *Definition) error {
	if d.Model != "" {
		document, _, err := s.lookupModel(d)
		if err != nil {
			return apierror.InField("model", err)
		}
		if err := cmp.Or(checkOptions(d, document), d.checkEntityColumns(document.Columns)); err != nil {
			return err
		}
	}
	switch {
	case d.Columns != nil:
		return cmp.Or(d.checkColumnNames(d.Columns, len(d.Columns)), d.checkEntityColumns(d.Columns))
	case d.Source == nil:
		return nil
	case s.CheckSource == nil:
		return apierror.InvalidField("source", `"source" needs a Prometheus server: set LATENTD_PROMETHEUS_URL`)
	}
	return s.CheckSource(ctx, *d.Source)
}

// checkOptions validates the detection options of d as score does.
func checkOptions(d *Definition, document *catalog.Document) error {
	encoded, err := json.Marshal(d)
	if err != nil {
		return err
	}
	set, err := fields.Parse(encoded)
	if err != nil {
		return err
	}
	document.ReadDetectionOptions(set)
	return set.Err()
}

// lookupModel returns the current version of the model of d, or a client error if a monitor cannot use it.
func (s *Service) lookupModel(d *Definition) (document *catalog.Document, version string, err error) {
	if document, version, err = s.Store.Lookup(d.Model); err != nil {
		return nil, "", err
	}
	if err := document.CheckCalibrated("a monitor"); err != nil {
		return nil, "", err
	}
	if input := document.Input(); d.Source != nil && (input.ColumnCount != 1 || input.Type != dataset.Numbers) {
		return nil, "", apierror.InvalidValue(`with "source", the model must read one column of numbers, and %s does not`, version)
	}
	return document, version, nil
}

// Delete removes a monitor, and resolves its open incidents. The sweep removes the entities that remain after a few seconds.
func (s *Service) Delete(ctx context.Context, name string, conditions store.Conditions) error {
	const purgeTimeout = 3 * time.Second
	stored, err := s.Store.DeleteMonitor(name, conditions)
	s.registry.invalidate(name)
	if err != nil {
		return err
	}
	s.Metrics.DeleteMonitor(name)
	ctx, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	if err := s.purge(ctx, stored.ID); err != nil && ctx.Err() == nil {
		s.Log.Warn("removing the entities of a deleted monitor failed, and will be retried", "monitor", name, "error", err)
	}
	return nil
}
