package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"latentd/internal/memory"
)

// idleEvictionAge is the time without use after which an entity's memory is freed although the budget has enough.
const idleEvictionAge = 2 * time.Hour

// cache holds entities within the memory budget, and locks them for writers. An unlocked entity is equal to its stored
// form, so eviction writes nothing.
type cache struct {
	budget *memory.Budget
	// maxBytes leaves some of the budget to requests, so that most of them cause no eviction.
	maxBytes int64

	mutex    sync.Mutex
	unlocked *sync.Cond
	entities map[entityKey]*entity
	// usedBytes is the sum of the entities' chargedBytes, which is reserved in budget.
	usedBytes int64
}

func newCache(budget *memory.Budget) *cache {
	c := &cache{budget: budget, maxBytes: budget.Capacity() / 8 * 7, entities: map[entityKey]*entity{}}
	c.unlocked = sync.NewCond(&c.mutex)
	budget.SetEvictor(c.evict)
	return c
}

// pinCached sets each element of entities to the cached entity with the labels at its index, if there is one, and pins it.
func (c *cache) pinCached(entities []*entity, monitorID int64, labels []string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i := range entities {
		if entities[i] = c.entities[entityKey{monitorID, labels[i]}]; entities[i] != nil {
			entities[i].pinCount++
		}
	}
}

// pin returns the entity with the given key, which it adds unless it is cached with that id or a later one.
func (c *cache) pin(key entityKey, id int64) *entity {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e := c.entities[key]
	if e == nil || e.id < id { // an entity that expired and was created again has a higher id
		if e != nil && !e.isLocked {
			c.unload(e)
		}
		e = &entity{entityKey: key, id: id}
		c.entities[key] = e
	}
	e.pinCount++
	return e
}

// unpin releases entities, of which some may be nil.
func (c *cache) unpin(entities []*entity) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, e := range entities {
		if e == nil {
			continue
		}
		e.pinCount--
		if e.pinCount == 0 && e.chargedBytes == 0 {
			c.remove(e)
		}
	}
}

func (c *cache) remove(e *entity) {
	if c.entities[e.entityKey] == e {
		delete(c.entities, e.entityKey)
	}
}

// lock waits until no other writer has any of entities, which must be pinned and may repeat. It locks them all at once,
// which prevents deadlocks, and returns the distinct ones.
func (c *cache) lock(entities []*entity) []*entity {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for slices.ContainsFunc(entities, func(e *entity) bool { return e.isLocked }) {
		c.unlocked.Wait()
	}
	return slices.DeleteFunc(entities, func(e *entity) bool {
		isRepeated := e.isLocked
		e.isLocked = true
		return isRepeated
	})
}

// unlock releases the result of lock, and charges the budget for the state of each entity, which it drops if that fails.
func (c *cache) unlock(entities []*entity) {
	now, byteCounts := time.Now(), make([]int64, len(entities))
	var deltaBytes int64
	for i, e := range entities {
		if e.head.EntityID != 0 && !e.pending.isRemoved {
			byteCounts[i] = e.estimateBytes()
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	defer c.unlocked.Broadcast()
	for i, e := range entities {
		deltaBytes += byteCounts[i] - e.chargedBytes
	}
	c.evictLocked(max(c.usedBytes-c.maxBytes, c.budget.Reserved()-c.budget.Capacity()) + deltaBytes)
	isReserved := c.usedBytes+deltaBytes <= c.maxBytes && c.budget.ResizeCache(deltaBytes)
	if isReserved {
		c.usedBytes += deltaBytes
	}
	for i, e := range entities {
		e.isLocked, e.lastUsed = false, now
		if isReserved {
			e.chargedBytes = byteCounts[i]
		}
		if e.pending.isRemoved {
			c.remove(e)
		}
		if !isReserved || byteCounts[i] == 0 || c.entities[e.entityKey] != e {
			c.unload(e)
		}
	}
}

// unload drops the state of an unlocked entity.
func (c *cache) unload(e *entity) {
	c.budget.ResizeCache(-e.chargedBytes)
	c.usedBytes -= e.chargedBytes
	e.chargedBytes, e.entityState = 0, entityState{}
	if e.pinCount == 0 {
		c.remove(e)
	}
}

// evict frees byteCount bytes, or as many as it can.
func (c *cache) evict(byteCount int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.evictLocked(byteCount)
}

// evictLocked evicts entities in the random order of the map. Entities are typically observed in a cycle, for which
// evicting the least recently used would make every access a miss.
func (c *cache) evictLocked(byteCount int64) {
	targetBytes := c.usedBytes - byteCount
	for _, e := range c.entities {
		if c.usedBytes <= max(0, targetBytes) {
			return
		}
		if !e.isLocked {
			c.unload(e)
		}
	}
}

// runIdleEviction evicts idle entities until ctx is canceled.
func (c *cache) runIdleEviction(ctx context.Context) {
	for sleep(ctx, idleEvictionAge/4) {
		c.mutex.Lock()
		cutoff := time.Now().Add(-idleEvictionAge)
		for _, e := range c.entities {
			if !e.isLocked && e.lastUsed.Before(cutoff) {
				c.unload(e)
			}
		}
		c.mutex.Unlock()
	}
}

// sleep reports whether duration passed before ctx was canceled.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
