package jobs

import (
	"sync"

	"latentd/internal/models"
	"latentd/internal/numeric"
)

// progressCapacity is the number of iterations by which a watcher may lag before it misses some.
const progressCapacity = 4096

// progressBuffer is a ring buffer of a fit's latest progress updates. Watchers poll it and hold its lock only to copy,
// so that a slow client cannot block the fit.
type progressBuffer struct {
	mutex      sync.Mutex
	updates    []models.Progress // update i is at index i % progressCapacity
	totalCount int
	last       models.Progress
	hasLast    bool
}

// isEncodable reports whether update.Value is finite. JSON cannot encode other values, so the job could not be stored.
func isEncodable(update models.Progress) bool { return numeric.IsFinite(update.Value) }

func (b *progressBuffer) add(update models.Progress) {
	if !isEncodable(update) {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.totalCount < progressCapacity {
		b.updates = append(b.updates, update)
	} else {
		b.updates[b.totalCount%progressCapacity] = update
	}
	b.totalCount++
	b.last, b.hasLast = update, true
}

// setFinal sets the latest progress without adding an iteration.
func (b *progressBuffer) setFinal(final models.Progress) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if isEncodable(final) {
		b.last, b.hasLast = final, true
	}
}

// getLatest returns nil before the first iteration.
func (b *progressBuffer) getLatest() *models.Progress {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !b.hasLast {
		return nil
	}
	return new(b.last)
}

// appendSince appends the buffered updates with an index of at least seenCount to updates. It returns the result and
// the total number of updates added.
func (b *progressBuffer) appendSince(seenCount int, updates []models.Progress) ([]models.Progress, int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for i := max(seenCount, b.totalCount-progressCapacity); i < b.totalCount; i++ {
		updates = append(updates, b.updates[i%progressCapacity])
	}
	return updates, b.totalCount
}
