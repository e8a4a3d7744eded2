package monitor

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"latentd/internal/detector/statecodec"
	"latentd/internal/store"
)

const (
	// maxTailBytes is the size from which a head's rows move to a segment. Every write copies the head, and every segment
	// takes an index entry.
	maxTailBytes = 256
	// maxSegmentBytes bounds what a search for one timestamp reads.
	maxSegmentBytes = 32 << 10
	// snapshotInterval is the number of rows between snapshots, and so bounds the rows that a load replays.
	snapshotInterval = 128
)

// writer applies groups of tasks, each group in one transaction.
type writer struct {
	*Service
	changes store.EntityChanges
	// openedIncidents holds the monitor of each incident that the transaction opens.
	openedIncidents []string
	rows            rowBuffer
}

func (w *writer) run() {
	for tasks := w.queue.popGroup(); tasks != nil; tasks = w.queue.popGroup() {
		w.runGroup(slices.DeleteFunc(tasks, func(t *task) bool {
			err := t.ctx.Err()
			if err != nil {
				t.done <- err
			}
			return err != nil
		}))
		w.queue.finishGroup()
	}
}

// runGroup completes tasks. If one of them fails, the others run again without it.
func (w *writer) runGroup(tasks []*task) {
	for len(tasks) > 0 {
		failedIndex, err := w.write(tasks)
		if failedIndex >= 0 {
			tasks[failedIndex].done <- err
			tasks = slices.Delete(tasks, failedIndex, failedIndex+1)
			continue
		}
		for _, t := range tasks {
			t.done <- err
		}
		return
	}
}

// write applies and commits tasks. failedIndex is that of the task that caused err, or −1.
func (w *writer) write(tasks []*task) (failedIndex int, err error) {
	var entities []*entity
	for _, t := range tasks {
		entities = append(entities, t.entities...)
	}
	entities = w.cache.lock(entities)
	defer w.cache.unlock(entities)
	ids := make([]int64, len(entities))
	for i, e := range entities {
		ids[i] = e.id
	}

	failedIndex = -1
	err = w.Store.WriteEntities(ids, func(versions map[int64]int64) (_ *store.EntityChanges, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		if err := w.loadHeads(entities, versions); err != nil {
			return nil, err
		}
		for failedIndex = range tasks {
			if err := w.applyTask(tasks[failedIndex]); err != nil {
				return nil, err
			}
		}
		failedIndex = -1
		for _, e := range entities {
			if err := w.collectChanges(e); err != nil {
				return nil, err
			}
		}
		return &w.changes, nil
	})
	w.finishWrite(entities, err)
	return failedIndex, err
}

func (w *writer) applyTask(t *task) error {
	for i, e := range t.entities {
		if t.isAbsent[i] = e.pending.isRemoved; t.isAbsent[i] {
			continue
		}
		if err := t.apply(w, e, t.firstIndex+i); err != nil {
			return err
		}
	}
	return nil
}

// finishWrite publishes a committed transaction. After an error, the entities are loaded again at their next use.
func (w *writer) finishWrite(entities []*entity, err error) {
	for _, e := range entities {
		e.pending = pendingChanges{isRemoved: e.pending.isRemoved}
		if err != nil {
			e.entityState = entityState{}
		}
	}
	if err == nil {
		for _, monitor := range w.openedIncidents {
			w.Metrics.CountIncidents(monitor, 1)
		}
	}
	clear(w.changes.Heads)
	w.changes, w.openedIncidents = store.EntityChanges{Heads: w.changes.Heads[:0]}, nil
}

// loadHeads loads the entities that are not loaded or that another replica has written, and marks the removed ones.
func (w *writer) loadHeads(entities []*entity, versions map[int64]int64) error {
	var ids []int64
	outdated := map[int64]*entity{}
	for _, e := range entities {
		version, exists := versions[e.id]
		if e.head.EntityID == 0 || (versions != nil && (!exists || version != e.head.Version)) {
			ids, outdated[e.id], e.pending.isRemoved = append(ids, e.id), e, true
		}
	}
	if ids == nil {
		return nil
	}
	heads, err := w.Store.GetHeads(context.Background(), ids)
	if err != nil {
		return err
	}
	for _, head := range heads {
		e := outdated[head.EntityID]
		if e.progress, err = decodeProgress(&head); err != nil {
			return err
		}
		head.Content = nil
		e.head, e.pending.isRemoved, e.openIncidents = head, false, nil
		if e.openCount == 0 {
			continue
		}
		if e.openIncidents, err = w.readIncidents(e, store.IncidentQuery{Status: store.IncidentOpen, Limit: e.openCount}); err != nil {
			return err
		}
	}
	return nil
}

// collectChanges adds the pending changes of e to the transaction.
func (w *writer) collectChanges(e *entity) error {
	changes := &w.changes
	if e.pending.monitor == nil {
		return nil
	}
	for _, record := range e.pending.incidents {
		stored, err := record.encode(e.id)
		if err != nil {
			return err
		}
		changes.Incidents = append(changes.Incidents, stored)
	}
	if e.pending.isRemoved {
		changes.RemovedIDs = append(changes.RemovedIDs, e.id)
		return nil
	}
	if len(e.tail) >= maxTailBytes {
		w.flushTail(e)
	}
	if e.pending.model != nil {
		changes.Models = append(changes.Models, store.EntityBlob{EntityID: e.id, Content: e.pending.model})
	}
	if e.pending.needsSnapshot {
		if err := w.takeSnapshot(e); err != nil {
			return err
		}
	}

	const progressBytes = 64
	e.head.Version++
	e.openCount = len(e.openIncidents)
	head, c := e.head, statecodec.NewEncoder(make([]byte, 0, progressBytes+len(e.tail)))
	e.code(c)
	head.Content = c.Buffer()
	changes.Heads = append(changes.Heads, head)
	return nil
}

// flushTail moves the tail of e to segments.
func (w *writer) flushTail(e *entity) {
	start, endRow := 0, e.rowCount-int64(e.tailRowCount)
	for row := range iterateRows(e.tail) {
		endRow++
		if row.end-start >= maxSegmentBytes || row.end == len(e.tail) {
			w.changes.Segments = append(w.changes.Segments, store.Segment{EntityID: e.id, LastTime: row.time, EndRow: endRow, Content: e.tail[start:row.end]})
			start = row.end
		}
	}
	e.tail, e.tailRowCount = nil, 0
}

// takeSnapshot stores the stream of e, if it has one, and expires the rows that precede the history.
func (w *writer) takeSnapshot(e *entity) error {
	m := e.pending.monitor
	w.changes.Truncations = append(w.changes.Truncations,
		store.Segment{EntityID: e.id, LastTime: e.lastTime - int64(m.getHistory()), EndRow: e.rowCount - m.getMinHistoryRows()})
	if e.scoring == nil {
		return nil
	}
	content, err := e.scoring.encode()
	e.snapshotCount++
	e.scoring.snapshotCount = e.snapshotCount
	w.changes.Snapshots = append(w.changes.Snapshots, store.EntityBlob{EntityID: e.id, Content: content})
	return err
}
