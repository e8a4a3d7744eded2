package monitor

import (
	"context"
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/stream"
	"latentd/internal/numeric"
	"latentd/internal/store"
)

// sharedModel is the version of a monitor's model that a request uses.
type sharedModel struct {
	document *catalog.Document
	version  string
	// columnsHash is equal for the models that can continue each other's streams.
	columnsHash uint64
	options     detector.ScoreOptions
}

// resolveSharedModel returns the current model of m, or nil if its entities have their own.
func (s *Service) resolveSharedModel(m *Monitor) (*sharedModel, error) {
	if m.Model == "" {
		return nil, nil
	}
	document, version, err := s.lookupModel(&m.Definition)
	if isClientError(err, apierror.NotFound) {
		return nil, apierror.Errorf(apierror.Conflict, `the model %q of the monitor %q has been deleted: `+
			`store a model under that name, or change the monitor's "model"`, m.Model, m.Name)
	}
	if err != nil {
		return nil, err
	}
	input, hash := document.Input(), fnv.New64a()
	fmt.Fprintf(hash, "%d %d %q %v", input.Type, input.ColumnCount, input.Columns, input.IsCategory)
	return &sharedModel{document, version, hash.Sum64(), m.resolveOptions(&document.Detector)}, nil
}

// readLog returns the rows of e in logRange, whose MinRow is only a hint.
func (w *writer) readLog(e *entity, logRange store.LogRange) (rows []logRow, err error) {
	appendRows := func(log []byte) {
		for row := range iterateRows(log) {
			if row.time >= logRange.MinTime && row.time <= logRange.MaxTime {
				rows = append(rows, row)
			}
		}
	}
	needsSegments := logRange.MinRow < e.rowCount-int64(e.tailRowCount)
	for first := range iterateRows(e.tail) {
		needsSegments = needsSegments && logRange.MinTime < first.time
		break
	}
	if needsSegments {
		logRange.EntityID = e.id
		err = w.Store.ReadLog(context.Background(), logRange, func(content []byte) error {
			appendRows(slices.Clone(content))
			return nil
		})
	}
	appendRows(e.tail)
	return rows, err
}

// restoreStream brings e.scoring up to the end of the log and, if shared is not nil, moves it to that model. It leaves
// e.scoring nil for an entity that is warming up.
func (w *writer) restoreStream(m *Monitor, e *entity, shared *sharedModel) error {
	if e.snapshotCount > 0 && (e.scoring == nil || e.scoring.snapshotCount != e.snapshotCount) {
		if err := w.loadSnapshot(e); err != nil {
			return err
		}
	}
	if e.scoring != nil && e.scoring.rowCount < e.rowCount {
		if err := w.replay(m, e, shared); err != nil {
			return err
		}
	}
	if shared != nil && (e.scoring == nil || e.scoring.modelVersion != shared.version) {
		return w.adoptModel(m, e, shared)
	}
	return nil
}

func (w *writer) loadSnapshot(e *entity) error {
	snapshot, model, err := w.Store.GetSnapshot(context.Background(), e.id)
	if err != nil {
		return err
	}
	if e.scoring, err = decodeScoringState(snapshot); err != nil {
		return fmt.Errorf("the snapshot of entity %d is corrupt: %s", e.id, err.Error())
	}
	e.scoring.snapshotCount = e.snapshotCount
	if model == nil {
		return nil
	}
	document, err := catalog.Decode(model)
	if err != nil {
		return fmt.Errorf("the model of entity %d is corrupt: %s", e.id, err.Error())
	}
	e.scoring.setOwnModel(document, len(model))
	return nil
}

// setOwnModel makes document, whose JSON has textLength bytes, the entity's model, and returns its initial stream.
func (s *scoringState) setOwnModel(document *catalog.Document, textLength int) (initial *stream.Stream) {
	s.ownModel, initial = document.DetachState()
	s.ownModelBytes = textLength
	if initial.ModelState != nil { // the detached model lacks the state, which is base64 in the text
		const minBytes = 2 << 10
		s.ownModelBytes = max(minBytes, textLength-initial.ModelState.Size())
	}
	return initial
}

// replay advances the stream of e over the rows that it has not read. Their incidents are already stored.
func (w *writer) replay(m *Monitor, e *entity, shared *sharedModel) (err error) {
	s := e.scoring
	document := s.ownModel
	if shared != nil {
		document, _, err = w.Store.Lookup(s.modelVersion)
	}
	if isClientError(err, apierror.NotFound) { // the version that scored the rows has been deleted
		document, err = shared.document, w.adoptModel(m, e, shared)
		if e.scoring != s {
			return err
		}
	}
	if err != nil {
		return err
	}
	rows, err := w.readLog(e, store.LogRange{MinTime: s.lastTime + 1, MaxTime: math.MaxInt64, MinRow: s.rowCount})
	if err != nil {
		return err
	}
	if int64(len(rows)) != e.rowCount-s.rowCount {
		return errCorruptLog
	}
	columnCount := m.countOwnColumns()
	if shared != nil {
		columnCount = document.Input().ColumnCount
	}
	data, err := decodeRows(rows, columnCount)
	if err != nil {
		return err
	}
	_, err = s.score(document, data, m.resolveOptions(&document.Detector))
	s.lastTime = e.lastTime
	return err
}

// adoptModel moves the stream of e to shared. If the columns differ, it starts a new stream, and resolves the incidents.
func (w *writer) adoptModel(m *Monitor, e *entity, shared *sharedModel) error {
	e.pending.monitor, e.pending.needsSnapshot = m, true
	if e.scoring != nil && e.scoring.columnsHash == shared.columnsHash {
		shared.document.AdoptStream(e.scoring.stream)
		e.scoring.modelVersion = shared.version
		return nil
	}
	e.scoring = &scoringState{
		modelVersion: shared.version, columnsHash: shared.columnsHash, rowCount: e.rowCount, lastTime: e.lastTime,
		stream: new(stream.Stream), snapshotCount: e.snapshotCount,
	}
	if len(m.EntityColumns) == 1 { // the model may know the entity as a sequence of its training data
		e.scoring.stream.ID = decodeLabels(e.labels)[m.EntityColumns[0]]
	}
	return w.resolveIncidents(m, e, (*incidentRecord).isFromDetector)
}

// score advances the stream over data, which has the logged columns and which it modifies. The caller updates lastTime.
func (s *scoringState) score(document *catalog.Document, data *dataset.Data, options detector.ScoreOptions) (detector.Result, error) {
	data.Columns, data.Schema = document.Columns, document.Schema
	if len(s.columnIndices) > 0 {
		data.Values = numeric.Gather(data.Values, s.columnIndices)
	}
	s.rowCount += int64(data.RowCount())
	result, err := document.ScoreStreams(context.Background(), data, []*stream.Stream{s.stream}, options)
	s.streamBytes = s.stream.Size()
	return result, err
}
