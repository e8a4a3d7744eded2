package monitor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

// Series is the samples of one Prometheus series, in time order.
type Series struct {
	Labels map[string]string
	Times  []time.Time
	// Values are finite.
	Values []float64
}

// isBackfill reports whether a sample at rowTime precedes the monitoring of its source. The two steps allow for the
// newest sample at that time.
func (m *Monitor) isBackfill(rowTime time.Time) bool {
	return m.Source != nil && rowTime.Before(m.SourceStartTime.Add(-2*time.Duration(m.Source.Step)))
}

// getSeriesColumn returns the column name of the series that has labels.
func (m *Monitor) getSeriesColumn(labels string) string {
	return cmp.Or(decodeLabels(labels)[model.MetricNameLabel], m.Source.Query)
}

// refreshSource returns the current revision of m, or a client error if its source has been replaced.
func (s *Service) refreshSource(ctx context.Context, m *Monitor) (*Monitor, error) {
	current, err := s.Lookup(ctx, m.Name)
	if err == nil && (current.ID != m.ID || current.Source == nil || !current.SourceStartTime.Equal(m.SourceStartTime)) {
		err = apierror.Errorf(apierror.Conflict, "the source of the monitor %q has been replaced", m.Name)
	}
	return current, err
}

// LoadSourceCursor returns the last cursor that ObserveSeries stored for m, or the zero time.
func (s *Service) LoadSourceCursor(ctx context.Context, m *Monitor) (time.Time, error) {
	stored, err := s.Store.GetMonitor(ctx, m.Name)
	return stored.SourceCursor, err
}

// ObserveSeries ingests series, and then stores cursor and warning. It skips the series that exceed a limit, and adds
// that to the warning.
func (s *Service) ObserveSeries(ctx context.Context, m *Monitor, series []Series, cursor time.Time, warning string) error {
	m, err := s.refreshSource(ctx, m)
	if err != nil {
		return err
	}
	shared, err := s.resolveSharedModel(m)
	if err != nil {
		return err
	}
	data, labels, sampleCount, warnings := &dataset.Data{Values: make([][]float64, 1)}, []string{}, 0, []string{warning}
	isListed := map[string]bool{}
	for _, one := range series {
		encoded := encodeLabelMap(one.Labels)
		sampleCount += len(one.Values)
		if err := checkLabelLength(encoded); err != nil {
			warnings = append(warnings[:1], "a series is skipped: "+err.Error())
			continue
		}
		if len(one.Values) == 0 || isListed[encoded] {
			continue
		}
		for _, sampleTime := range one.Times {
			data.Times = append(data.Times, sampleTime.UnixNano())
		}
		data.Values[0], labels, isListed[encoded] = append(data.Values[0], one.Values...), append(labels, encoded), true
		data.SequenceOffsets = append(data.SequenceOffsets, len(data.Times))
	}
	if len(labels) > 0 {
		b, err := newBatch(ctx, m, shared, data)
		if err != nil {
			return err
		}
		skippedCount, err := s.runBatch(ctx, b, labels, createUpToLimit)
		if err != nil {
			return err
		}
		if skippedCount > 0 {
			warnings = append(warnings, fmt.Sprintf("%d series are skipped, because the monitor has its limit of %d entities: "+
				"aggregate the query, or raise LATENTD_MAX_ENTITIES", skippedCount, s.MaxEntities))
		}
		sampleCount -= b.Accepted + b.Duplicates + b.Late
	}
	s.Metrics.CountObservations(m.Name, "rejected", sampleCount)
	return s.setSourceState(ctx, m, cursor, strings.TrimPrefix(strings.Join(warnings, "; "), "; "))
}

// ReportSourceError stores the reason why the cursor of m does not advance.
func (s *Service) ReportSourceError(ctx context.Context, m *Monitor, message string) error {
	return s.setSourceState(ctx, m, time.Time{}, message)
}

func (s *Service) setSourceState(ctx context.Context, m *Monitor, cursor time.Time, message string) error {
	for {
		current, err := s.refreshSource(ctx, m)
		if err != nil {
			return err
		}
		isCurrent, err := s.Store.SetSourceState(m.ID, current.revision, cursor, message)
		if err != nil || isCurrent {
			return err
		}
		s.registry.invalidate(m.Name)
	}
}
