package store

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
)

const maxCachedModels = 10_000

type cachedModel struct {
	// reference is the cache key: "name" or "name@version".
	reference   string
	document    *catalog.Document
	version     string
	memoryBytes int
	// changeSequenceNumber is that of the last change to the model's name when it was loaded.
	changeSequenceNumber int64
	isRecentlyUsed       atomic.Bool
}

// pendingLoad is a load in progress, shared by concurrent requests for one reference.
type pendingLoad struct{ result func() (*cachedModel, error) }

// modelCache caches decoded models with second-chance (CLOCK) eviction. A hit takes no lock, and writes only if the
// model's isRecentlyUsed flag is clear.
type modelCache struct {
	byReference sync.Map

	mutex sync.Mutex
	// evictionQueue holds the values of byReference. Its front is the next eviction candidate.
	evictionQueue       list.List
	usedBytes, maxBytes int
	// pendingLoads holds the loads in progress. invalidate removes those that may be stale, so that they are not cached.
	pendingLoads map[string]*pendingLoad
	// loadSlots limits concurrent document reads, and decodeMemory the total size of the models being decoded.
	loadSlots    chan struct{}
	decodeMemory *semaphore.Weighted
	// datasets may use the part of maxBytes that models do not.
	datasets datasetCache
}

func newModelCache(maxBytes int) *modelCache {
	return &modelCache{maxBytes: maxBytes, pendingLoads: map[string]*pendingLoad{}, datasets: datasetCache{maxBytes: int64(maxBytes)},
		loadSlots: make(chan struct{}, maxReadConnections), decodeMemory: semaphore.NewWeighted(int64(maxBytes))}
}

func (c *modelCache) get(reference string) *cachedModel {
	value, _ := c.byReference.Load(reference)
	model, _ := value.(*cachedModel)
	if model != nil && !model.isRecentlyUsed.Load() {
		model.isRecentlyUsed.Store(true)
	}
	return model
}

func (c *modelCache) getOrLoad(reference string, load func(reference string) (*cachedModel, error)) (*cachedModel, error) {
	c.mutex.Lock()
	if model := c.get(reference); model != nil {
		c.mutex.Unlock()
		return model, nil
	}
	pending := c.pendingLoads[reference]
	if pending == nil {
		pending = &pendingLoad{sync.OnceValues(func() (*cachedModel, error) {
			c.loadSlots <- struct{}{}
			defer func() { <-c.loadSlots }()
			return load(reference)
		})}
		c.pendingLoads[reference] = pending
	}
	c.mutex.Unlock()

	model, err := pending.result()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.pendingLoads[reference] == pending {
		delete(c.pendingLoads, reference)
		if err == nil {
			c.add(model)
		}
	}
	return model, err
}

func (c *modelCache) add(model *cachedModel) {
	for remainingSkips := c.evictionQueue.Len(); c.evictionQueue.Len() >= maxCachedModels || c.usedBytes+model.memoryBytes > c.maxBytes; remainingSkips-- {
		oldest := c.evictionQueue.Front()
		if oldest.Value.(*cachedModel).isRecentlyUsed.Swap(false) && remainingSkips > 0 {
			c.evictionQueue.MoveToBack(oldest)
		} else {
			c.evict(oldest)
		}
	}
	c.evictionQueue.PushBack(model)
	c.byReference.Store(model.reference, model)
	c.addBytes(model.memoryBytes)
}

func (c *modelCache) evict(element *list.Element) {
	model := c.evictionQueue.Remove(element).(*cachedModel)
	c.byReference.Delete(model.reference)
	c.addBytes(-model.memoryBytes)
}

func (c *modelCache) addBytes(deltaBytes int) {
	c.usedBytes += deltaBytes
	c.datasets.setMaxBytes(int64(c.maxBytes - c.usedBytes))
}

// maxSequenceNumber, as the number of a change, invalidates every cached model of a name.
const maxSequenceNumber = math.MaxInt64

// invalidate evicts the models that were loaded before the last change to their name, and returns their references.
// lastChange returns the sequence number of that change, or 0 if there is none. Call it after the change has committed.
func (c *modelCache) invalidate(lastChange func(name string) int64) (evicted []string) {
	lastChangeOfReference := func(reference string) int64 {
		name, _, _ := strings.Cut(reference, "@")
		return lastChange(name)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.DeleteFunc(c.pendingLoads, func(reference string, _ *pendingLoad) bool {
		isStale := lastChangeOfReference(reference) > 0
		if isStale {
			evicted = append(evicted, reference)
		}
		return isStale
	})
	for element := c.evictionQueue.Front(); element != nil; {
		model, next := element.Value.(*cachedModel), element.Next()
		if model.changeSequenceNumber < lastChangeOfReference(model.reference) {
			c.evict(element)
			evicted = append(evicted, model.reference)
		}
		element = next
	}
	return evicted
}

// invalidateModels evicts stale models. With PostgreSQL it reloads them in the background, so that they stay available
// during a database outage.
func (s *Store) invalidateModels(lastChange func(name string) int64) {
	evicted := s.cache.invalidate(lastChange)
	if s.IsShared() && len(evicted) > 0 {
		s.backgroundTasks.Go(func() {
			for _, reference := range evicted {
				if _, _, err := s.Lookup(reference); errors.Is(err, ErrUnreachable) {
					return
				}
			}
		})
	}
}

// Lookup implements catalog.Lookup. It makes no query if the model is cached.
func (s *Store) Lookup(reference string) (*catalog.Document, string, error) {
	if model := s.cache.get(reference); model != nil {
		return model.document, model.version, nil
	}
	model, err := s.cache.getOrLoad(strings.Clone(reference), s.loadModel) // a substring would retain the entire request body
	if err != nil {
		return nil, "", err
	}
	return model.document, model.version, nil
}

func (s *Store) loadModel(text string) (*cachedModel, error) {
	reference, err := ParseReference(text)
	if err != nil {
		return nil, err
	}
	// Concurrent requests share this load, so it uses none of their contexts.
	stored, err := s.readStoredDocument(context.Background(), reference)
	if err != nil {
		return nil, err
	}
	document, memoryBytes, err := s.cache.decodeDocument(stored.text, "the model "+stored.version.String())
	if memoryBytes > int64(s.cache.maxBytes) {
		return nil, err
	}
	if err != nil {
		// err is not wrapped, because it would then be reported as a client error.
		return nil, fmt.Errorf("the stored model %s cannot be read: %s", stored.version, err.Error())
	}
	return &cachedModel{reference: text, document: document, version: stored.version.String(), memoryBytes: int(memoryBytes), changeSequenceNumber: stored.changeSequenceNumber}, nil
}

// decodeDocument returns the model in text and its estimated size in memory. It returns a TooLarge error, which calls
// the model subject, if that size exceeds maxBytes.
func (c *modelCache) decodeDocument(text []byte, subject string) (document *catalog.Document, memoryBytes int64, err error) {
	memoryBytes = catalog.EstimateModelMemory(text)
	if memoryBytes > int64(c.maxBytes) {
		return nil, memoryBytes, apierror.Errorf(apierror.TooLarge, "%s needs about %d MiB of memory, and loaded models may have %d: "+
			"use a smaller model, or raise LATENTD_MEMORY_BYTES", subject, memoryBytes>>20+1, c.maxBytes>>20)
	}
	_ = c.decodeMemory.Acquire(context.Background(), memoryBytes)
	defer c.decodeMemory.Release(memoryBytes)
	document, err = catalog.Decode(text)
	return document, memoryBytes, err
}
