package monitor

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/memory"
	"latentd/internal/numeric"
	"latentd/internal/store"
	"latentd/internal/table"
	"latentd/internal/timestamp"
)

// maxTimeAhead bounds how far a timestamp may be in the future. It would make the entity's rows late until then.
const maxTimeAhead = 180 * day

// ObserveOptions holds the options of Observe.
type ObserveOptions struct {
	Selection table.Selection
	// Band requests Observations.Band.
	Band bool
	// Idempotency, if it has a key, makes the rows of an entity duplicates if one of its recent requests had the same value.
	Idempotency store.Idempotency
}

// Counts classifies the rows of a request.
type Counts struct{ Accepted, Duplicates, Late int }

// Observations is the result of Observe.
type Observations struct {
	Counts
	// Data has one sequence for each entity. The slices below have an element for each of its rows, which is NaN
	// unless the row was scored.
	Data                                        *dataset.Data
	LogDensities, PValues, Flags, AnomalyScores []float64
	Band                                        *detector.Band
	// Incidents lists those that were open at any accepted row.
	Incidents []Incident
	// ModelVersion is empty if the entities have their own models.
	ModelVersion string
	// WarmingUpCount is the number of accepted rows whose entity had no model yet.
	WarmingUpCount int
}

// batch is the rows of one request. Writers fill in the results of different entities concurrently.
type batch struct {
	*Observations
	monitor     *Monitor
	shared      *sharedModel
	receivedAt  int64
	requestHash uint64
	outcomes    []entityOutcome
}

// entityOutcome is the result for one entity of a batch.
type entityOutcome struct {
	Counts
	warmingUpCount int
	incidents      []Incident
}

// Observe stores and scores the rows of content. It returns once the accepted ones are durable. After an error, the
// rows of some entities may have been accepted.
func (s *Service) Observe(ctx context.Context, m *Monitor, content *table.Table, options ObserveOptions) (*Observations, error) {
	if m.Source != nil {
		return nil, apierror.Errorf(apierror.Conflict, `the monitor %q reads its observations from its "source": send these to another monitor`, m.Name)
	}
	shared, err := s.resolveSharedModel(m)
	if err != nil {
		return nil, err
	}
	data, labels, err := selectEntities(m, shared, content, options.Selection)
	if err == nil && shared == nil && m.Layout == nil {
		if m, err = s.setLayout(m, data); err != nil {
			return nil, err
		}
		data, labels, err = selectEntities(m, nil, content, options.Selection) // a concurrent request may have set it
	}
	if err != nil {
		return nil, err
	}
	if names := m.listUnmodelledColumns(content); names != nil {
		data.Notes = append(slices.Clip(data.Notes), fmt.Sprintf(`columns that are not monitored because they were empty, absent or excluded in the monitor's first table: %.40q. `+
			`To choose the columns, create the monitor with "columns"`, names))
	}
	b, err := newBatch(ctx, m, shared, data)
	if err != nil {
		return nil, err
	}
	if options.Band {
		if b.Band, err = detector.NewBand(ctx, data.RowCount(), data.ColumnCount()); err != nil {
			return nil, err
		}
	}
	if options.Idempotency.Key != "" {
		hash := fnv.New64a()
		hash.Write([]byte(options.Idempotency.Key + options.Idempotency.Fingerprint))
		b.requestHash = hash.Sum64()
	}
	_, err = s.runBatch(ctx, b, labels, createAll)
	return b.Observations, err
}

// getInput describes the data that the entities of m read.
func (m *Monitor) getInput(shared *sharedModel) (input dataset.InputSpec) {
	switch layout := m.Layout; {
	case shared != nil:
		input = shared.document.Input()
	case layout == nil:
		input = dataset.InputSpec{Type: dataset.NumbersOrSymbols, Columns: m.Columns, ColumnCount: len(m.Columns), IsTraining: true, AllowsMissing: true}
	default:
		input = dataset.InputSpec{Columns: layout.Columns, ColumnCount: layout.ColumnCount, MissingTokens: layout.MissingTokens, Schema: layout.Schema, AllowsMissing: true}
		if layout.IsSymbolic {
			input.Type = dataset.Symbols
		}
	}
	input.Ordered, input.AllowsWeights = true, false
	return input
}

// countOwnColumns returns the number of logged columns of a monitor without a model.
func (m *Monitor) countOwnColumns() int {
	if m.Layout == nil {
		return 1
	}
	return m.Layout.ColumnCount
}

// selectEntities returns the data of content, with one sequence for each entity, and the labels of each.
func selectEntities(m *Monitor, shared *sharedModel, content *table.Table, selection table.Selection) (data *dataset.Data, labels []string, err error) {
	input, values := m.getInput(shared), [][]string{nil}
	selection.RequireValidTimes() // the server's time in place of an invalid one could make the next rows late
	if len(m.EntityColumns) > 0 {
		data, values, err = content.SelectEntities(selection, input, m.EntityColumns)
	} else if err = selection.Reserver.Reserve(content.SelectionBytes(selection, input)); err == nil {
		data, err = content.Select(selection, input)
	}
	if err != nil {
		return nil, nil, err
	}
	if len(data.SequenceOffsets) > len(values) {
		return nil, nil, apierror.InvalidAt("/data", `the data has %d sequences, and the monitor has one entity: `+
			`name the column that tells them apart in the monitor's "entity_columns"`, len(data.SequenceOffsets))
	}
	encoder := newLabelEncoder(m.EntityColumns)
	labels = make([]string, len(values))
	for i := range labels {
		labels[i] = encoder.encode(values[i])
		if err := checkLabelLength(labels[i]); err != nil {
			return nil, nil, apierror.WithPointerPrefix("/data", err)
		}
	}
	maxTime := time.Now().Add(maxTimeAhead).UnixNano()
	if row := slices.IndexFunc(data.Times, func(rowTime int64) bool { return rowTime > maxTime }); row >= 0 {
		return nil, nil, data.InvalidCell(row, 0, "the time of this row, %s, is over %d days ahead of the server's, and would make "+
			`the entity's next rows late: check it, and "time_format"`, toTime(data.Times[row]).Format(time.RFC3339), maxTimeAhead/day)
	}
	return data, labels, nil
}

// setLayout stores the layout of data in m, unless it has one, and returns the new revision.
func (s *Service) setLayout(m *Monitor, data *dataset.Data) (*Monitor, error) {
	if err := cmp.Or(m.checkColumnNames(data.Columns, data.ColumnCount()), checkInterleavedSeries(data)); err != nil {
		return nil, err
	}
	layout := &Layout{data.Columns, data.ColumnCount(), data.Symbols != nil, data.MissingTokens, data.Schema}
	if layout.Schema != nil {
		layout.Schema.SamplingInterval = 0 // each entity has its own
	}
	return s.updateExisting(m.Name, func(current *Monitor) error {
		if current.ID != m.ID || current.checkReplacement(&m.Definition) != nil {
			return apierror.Errorf(apierror.Unavailable, "the monitor %q was replaced during the request: retry", m.Name)
		}
		if current.Layout == nil {
			current.Layout = layout
		}
		return nil
	})
}

// newBatch reserves the memory for the results of data, and for its rows in the log.
func newBatch(ctx context.Context, m *Monitor, shared *sharedModel, data *dataset.Data) (*batch, error) {
	const resultCount, bytesPerEntity, logCopyCount = 4, 512, 3
	entityCount := len(data.SequenceEnds())
	rowBytes := 8*resultCount + logCopyCount*(rowHeaderBytes+8*(1+data.ColumnCount()))
	if err := memory.Reserve(ctx, int64(data.RowCount()*rowBytes+entityCount*bytesPerEntity)+catalog.EstimateInferenceMemory(data, 0)); err != nil {
		return nil, err
	}
	results := numeric.NewColumns(resultCount, data.RowCount())
	b := &batch{
		Observations: &Observations{Data: data, LogDensities: results[0], PValues: results[1], Flags: results[2], AnomalyScores: results[3]},
		monitor:      m, shared: shared, receivedAt: time.Now().UnixNano(), outcomes: make([]entityOutcome, entityCount),
	}
	if shared != nil {
		b.ModelVersion = shared.version
	}
	return b, nil
}

// runBatch applies b, whose sequences have the given labels, and returns the number of entities that policy skipped.
func (s *Service) runBatch(ctx context.Context, b *batch, labels []string, policy creationPolicy) (skippedCount int, err error) {
	getWeight := func(sequence int) int {
		const columnsPerWeight, cellsPerWeight = 4, 32
		span := b.Data.SequenceSpan(sequence)
		return 1 + b.Data.ColumnCount()/columnsPerWeight + (span.To-span.From)*b.Data.ColumnCount()/cellsPerWeight
	}
	if skippedCount, err = s.runByLabels(ctx, b.monitor, labels, policy, getWeight, b.observeEntity); err != nil {
		return 0, err
	}
	b.Incidents = []Incident{}
	for _, outcome := range b.outcomes {
		b.Counts = Counts{b.Accepted + outcome.Accepted, b.Duplicates + outcome.Duplicates, b.Late + outcome.Late}
		b.WarmingUpCount, b.Incidents = b.WarmingUpCount+outcome.warmingUpCount, append(b.Incidents, outcome.incidents...)
	}
	s.Metrics.CountObservations(b.monitor.Name, "accepted", b.Accepted)
	s.Metrics.CountObservations(b.monitor.Name, "duplicate", b.Duplicates)
	s.Metrics.CountObservations(b.monitor.Name, "late", b.Late)
	return skippedCount, nil
}

// clearResults sets the results of the rows in span to NaN.
func (b *batch) clearResults(span dataset.Span) {
	for row := span.From; row < span.To; row++ {
		b.LogDensities[row], b.PValues[row], b.Flags[row], b.AnomalyScores[row] = math.NaN(), math.NaN(), math.NaN(), math.NaN()
	}
}

func (b *batch) getTime(row int) int64 {
	if b.Data.Times == nil {
		return timestamp.Missing
	}
	return b.Data.Times[row]
}

func toTime(nanoseconds int64) time.Time { return time.Unix(0, nanoseconds).UTC() }
