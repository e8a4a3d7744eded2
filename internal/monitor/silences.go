package monitor

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/fields"
)

const (
	maxSilences     = 1000
	maxCommentBytes = 500
)

// Silence mutes the incidents of some entities for a period, and excludes that period from their training.
type Silence struct {
	ID string `json:"id"`
	// Entity holds the labels that an entity must have. If it is empty, the silence applies to all.
	Entity map[string]string `json:"entity"`
	// The period includes Start and End.
	Start     time.Time `json:"start"`
	End       time.Time `json:"end"`
	Comment   string    `json:"comment,omitzero"`
	CreatedAt time.Time `json:"created_at"`
}

// ReadSilence reads a new silence, and records any error in set.
func ReadSilence(set *fields.Set) Silence {
	now := time.Now().UTC().Truncate(time.Microsecond)
	s := Silence{ID: strings.ToLower(rand.Text()), Entity: ReadLabels(set, "entity"), Start: ReadTime(set, "start", now), Comment: set.String("comment", ""), CreatedAt: now}
	s.End = ReadTime(set, "end", s.Start.Add(time.Duration(readDuration(set, "duration", 0, time.Millisecond))))
	switch {
	case set.Has("end") == set.Has("duration"):
		set.Fail("end", `a silence needs exactly one of "end" and "duration"`)
	case !s.End.After(s.Start):
		set.Fail("end", `"end" must be after "start", which is %s`, s.Start.Format(time.RFC3339))
	case len(s.Comment) > maxCommentBytes:
		set.Fail("comment", `"comment" has %d bytes, and the limit is %d`, len(s.Comment), maxCommentBytes)
	}
	return s
}

// ReadTime reads an RFC 3339 timestamp, and records any error in set.
func ReadTime(set *fields.Set, name string, fallback time.Time) time.Time {
	const minYear, maxYear = 1700, 2200 // within the range of an int64 of nanoseconds
	text := set.String(name, "")
	if !set.Has(name) {
		return fallback
	}
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil || parsed.Year() < minYear || parsed.Year() > maxYear {
		set.Fail(name, `%q must be an RFC 3339 timestamp such as "2025-03-01T12:00:00Z", from the year %d to %d, not %.40q`, name, minYear, maxYear, text)
	}
	return parsed.UTC()
}

func (s *Silence) matches(entity map[string]string) bool {
	for name, value := range s.Entity {
		if entity[name] != value {
			return false
		}
	}
	return true
}

func (s *Silence) covers(t time.Time) bool { return !t.Before(s.Start) && !t.After(s.End) }

func (m *Monitor) isSilenced(entity map[string]string, t time.Time) bool {
	return slices.ContainsFunc(m.Silences, func(s Silence) bool { return s.covers(t) && s.matches(entity) })
}

// isMuted reports whether an incident whose last anomalous row has rowTime must not be notified now.
func (m *Monitor) isMuted(entity map[string]string, rowTime time.Time) bool {
	return m.isBackfill(rowTime) || m.isSilenced(entity, rowTime) || m.isSilenced(entity, time.Now())
}

// checkLabelNames returns a client error if no entity of m can have one of labels.
func (m *Monitor) checkLabelNames(labels map[string]string) error {
	for name := range labels {
		if m.Source == nil && !slices.Contains(m.EntityColumns, name) {
			return apierror.InvalidField("entity", `"entity" has the label %.80q, and the monitor's "entity_columns" are %q`, name, m.EntityColumns)
		}
	}
	return nil
}

// AddSilence stores a silence in the named monitor, and drops those that no longer affect its history.
func (s *Service) AddSilence(name string, silence Silence) error {
	_, err := s.updateExisting(name, func(m *Monitor) error {
		cutoff := time.Now().Add(-m.getHistory())
		m.Silences = slices.DeleteFunc(m.Silences, func(old Silence) bool { return old.End.Before(cutoff) && old.CreatedAt.Before(cutoff) })
		if len(m.Silences) >= maxSilences {
			return apierror.Errorf(apierror.TooLarge, "the monitor already has %d silences, which is the limit: delete one", maxSilences)
		}
		m.Silences = append(m.Silences, silence)
		return m.checkLabelNames(silence.Entity)
	})
	return err
}

// DeleteSilence removes a silence from the named monitor.
func (s *Service) DeleteSilence(name, id string) error {
	_, err := s.updateExisting(name, func(m *Monitor) error {
		index := slices.IndexFunc(m.Silences, func(silence Silence) bool { return silence.ID == id })
		if index < 0 {
			return apierror.Errorf(apierror.NotFound, "the monitor %q has no silence with the id %.80q", name, id)
		}
		m.Silences = slices.Delete(m.Silences, index, index+1)
		return nil
	})
	return err
}
