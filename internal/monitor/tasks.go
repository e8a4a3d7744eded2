package monitor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/memory"
	"latentd/internal/numeric"
	"latentd/internal/store"
)

// An operation changes one entity, whose head is loaded. index identifies the entity to the operation's caller. If the
// transaction is rolled back, the operation may be called again for the same index.
type operation func(w *writer, e *entity, index int) error

// task applies an operation to some entities atomically.
type task struct {
	// ctx is checked only before the task starts.
	ctx      context.Context
	apply    operation
	entities []*entity
	// firstIndex is the index of entities[0], and weight is the sum of their weights.
	firstIndex, weight int
	// isAbsent is set for each entity that has been removed, and is parallel to entities.
	isAbsent []bool
	done     chan error
}

// While one writer is busy, another starts only for a group of minConcurrentWeight, or after maxGroupDelay. Small groups
// would otherwise each pay for a commit, and on SQLite wait for those of the others.
const (
	minConcurrentWeight = 128
	maxGroupDelay       = 20 * time.Millisecond
)

// taskQueue hands the queued tasks to writers in groups.
type taskQueue struct {
	// maxWeight bounds a group, unless it has one entity. An entity with few columns and rows weighs 1.
	maxWeight int

	mutex        sync.Mutex
	changed      *sync.Cond
	tasks        []*task
	queuedWeight int
	isClosed     bool
	// busyCount counts the groups in progress. delayTimer fires at delayEnd, which is maxGroupDelay after the last began.
	busyCount  int
	delayEnd   time.Time
	delayTimer *time.Timer
}

func newTaskQueue(budget *memory.Budget) *taskQueue {
	// The groups in progress fit in the eighth of the budget that the cache leaves, with a state and a snapshot each.
	const bytesPerWeight, minWeight, maxWeight = 32 << 10, 16, 2048
	q := &taskQueue{maxWeight: int(max(minWeight, min(maxWeight, budget.Capacity()/8/store.EntityWriterCount/bytesPerWeight)))}
	q.changed = sync.NewCond(&q.mutex)
	q.delayTimer = time.AfterFunc(0, func() {
		q.mutex.Lock()
		defer q.mutex.Unlock()
		q.signalIfReady()
	})
	return q
}

var errStopping = apierror.Errorf(apierror.Unavailable, "the server is shutting down: retry shortly")

func (q *taskQueue) push(t *task) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.isClosed {
		t.done <- errStopping
		return
	}
	q.tasks, q.queuedWeight = append(q.tasks, t), q.queuedWeight+t.weight
	q.signalIfReady()
}

func (q *taskQueue) isReady() bool {
	return len(q.tasks) > 0 && (q.busyCount == 0 || q.queuedWeight >= minConcurrentWeight || !time.Now().Before(q.delayEnd))
}

func (q *taskQueue) signalIfReady() {
	if q.isReady() {
		q.changed.Signal()
	}
}

// finishGroup ends a group from popGroup. Its writer then calls popGroup again, so no other needs a signal.
func (q *taskQueue) finishGroup() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.busyCount--
}

// popGroup waits for tasks and removes the oldest. It returns nil after close.
func (q *taskQueue) popGroup() []*task {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for !q.isReady() && !q.isClosed {
		q.changed.Wait()
	}
	if q.isClosed {
		return nil
	}
	taskCount, weight := 1, q.tasks[0].weight
	for taskCount < len(q.tasks) && weight+q.tasks[taskCount].weight <= q.maxWeight {
		weight += q.tasks[taskCount].weight
		taskCount++
	}
	group := slices.Clone(q.tasks[:taskCount])
	q.tasks = slices.Delete(q.tasks, 0, taskCount)
	q.queuedWeight, q.busyCount, q.delayEnd = q.queuedWeight-weight, q.busyCount+1, time.Now().Add(maxGroupDelay)
	q.delayTimer.Reset(maxGroupDelay)
	q.signalIfReady()
	return group
}

func (q *taskQueue) close() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, t := range q.tasks {
		t.done <- errStopping
	}
	q.tasks, q.isClosed = nil, true
	q.changed.Broadcast()
}

// runTasks applies an operation to pinned entities, in as many tasks as their weights need, and returns which entities
// have been removed. At most one task for each writer is queued at a time, so that a large request
// does not delay a small one for long.
func (s *Service) runTasks(ctx context.Context, entities []*entity, getWeight func(index int) int, apply operation) (isAbsent []bool, err error) {
	isAbsent = make([]bool, len(entities))
	done, runningCount := make(chan error, store.EntityWriterCount), 0
	for from := 0; from < len(entities) && err == nil; {
		to, weight := from, 0
		for ; to < len(entities) && weight < s.queue.maxWeight; to++ {
			weight += getWeight(to)
		}
		s.queue.push(&task{ctx, apply, entities[from:to], from, weight, isAbsent[from:to], done})
		from, runningCount = to, runningCount+1
		if runningCount == cap(done) {
			err, runningCount = <-done, runningCount-1
		}
	}
	for range runningCount {
		err = cmp.Or(err, <-done)
	}
	return isAbsent, err
}

func getUnitWeight(int) int { return 1 }

// creationPolicy is what happens to the labels for which a monitor has no entity.
type creationPolicy int

const (
	createNone creationPolicy = iota
	// createAll fails if the monitor would exceed its limit, and createUpToLimit skips the excess.
	createAll
	createUpToLimit
)

// runByLabels applies an operation to the entities that have the given distinct labels, and returns how many it skipped.
func (s *Service) runByLabels(ctx context.Context, m *Monitor, labels []string, policy creationPolicy, getWeight func(index int) int, apply operation) (skippedCount int, err error) {
	entities := make([]*entity, len(labels))
	defer s.cache.unpin(entities)
	if err := s.pinEntities(ctx, entities, m, labels, policy); err != nil {
		return 0, err
	}
	present := make([]int, 0, len(entities))
	for i, e := range entities {
		if e != nil {
			present = append(present, i)
		}
	}
	selectIndices := func(indices []int) (func(int) int, operation) {
		return func(i int) int { return getWeight(indices[i]) }, func(w *writer, e *entity, i int) error { return apply(w, e, indices[i]) }
	}
	getPresentWeight, applyToPresent := selectIndices(present)
	isAbsent, err := s.runTasks(ctx, numeric.Gather(entities, present), getPresentWeight, applyToPresent)
	var removed []int
	for i, index := range present {
		if isAbsent[i] {
			removed = append(removed, index)
		}
	}
	if err == nil && removed != nil { // they expired after they were cached, so they are looked up again
		getRemovedWeight, applyToRemoved := selectIndices(removed)
		skippedCount, err = s.runByLabels(ctx, m, numeric.Gather(labels, removed), policy, getRemovedWeight, applyToRemoved)
	}
	return skippedCount + len(entities) - len(present), err
}

// pinEntities sets each of entities to the pinned entity with the labels at its index, or leaves it nil if it is skipped.
func (s *Service) pinEntities(ctx context.Context, entities []*entity, m *Monitor, labels []string, policy creationPolicy) error {
	s.cache.pinCached(entities, m.ID, labels)
	pinMissing := func(findIDs func(missing []string) (map[string]int64, error)) error {
		var missing []string
		for i, e := range entities {
			if e == nil {
				missing = append(missing, labels[i])
			}
		}
		if missing == nil {
			return nil
		}
		ids, err := findIDs(missing)
		for i, e := range entities {
			if e == nil && err == nil && ids[labels[i]] != 0 {
				entities[i] = s.cache.pin(entityKey{m.ID, labels[i]}, ids[labels[i]])
			}
		}
		return err
	}
	err := pinMissing(func(missing []string) (map[string]int64, error) { return s.Store.FindEntities(ctx, m.ID, missing) })
	if err != nil || policy == createNone {
		return err
	}
	err = pinMissing(func(missing []string) (map[string]int64, error) {
		return s.Store.CreateEntities(m.ID, missing, s.MaxEntities, policy == createUpToLimit)
	})
	switch {
	case errors.Is(err, store.ErrMonitorDeleted):
		s.registry.invalidate(m.Name)
		_, err = s.Lookup(ctx, m.Name)
		return cmp.Or(err, apierror.Errorf(apierror.Unavailable, "the monitor %q was deleted and created again during the request: retry", m.Name))
	case err == nil && policy == createAll && slices.Contains(entities, nil):
		return apierror.Errorf(apierror.TooLarge, "the request would take the monitor %q past its limit of %d entities, so none of its rows was stored: "+
			`check that "entity_columns" has no column of unique values, lower "entity_ttl", or raise LATENTD_MAX_ENTITIES`, m.Name, s.MaxEntities)
	}
	return err
}
