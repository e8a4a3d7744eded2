package store

import (
	"slices"
	"sync"
	"time"
)

// datasetCacheTTL covers the pauses between consecutive fits or scores. It is shorter than the delay after which the
// memory budget returns idle memory to the operating system.
const datasetCacheTTL = 3 * time.Second

// datasetCache caches recently read large datasets by blob ID, because reading one can take longer than fitting it.
type datasetCache struct {
	mutex               sync.Mutex
	entries             []cachedDataset // in insertion order
	usedBytes, maxBytes int64
}

type cachedDataset struct {
	*DatasetContent
	expiryTimer *time.Timer
}

func (c *datasetCache) findIndex(blobID string) int {
	return slices.IndexFunc(c.entries, func(entry cachedDataset) bool { return entry.blobID == blobID })
}

// get returns the cached content of blobID and restarts its TTL, or returns nil.
func (c *datasetCache) get(blobID string) *DatasetContent {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	i := c.findIndex(blobID)
	if i < 0 {
		return nil
	}
	c.entries[i].expiryTimer.Reset(datasetCacheTTL)
	return c.entries[i].DatasetContent
}

func (c *datasetCache) add(content *DatasetContent) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	blobID := content.blobID // the runtime may retain a stopped timer, so its closure must not capture content
	if content.blobBytes <= maxInlineBytes || content.estimateMemory() > c.maxBytes || c.findIndex(blobID) >= 0 {
		return
	}
	c.entries = append(c.entries, cachedDataset{content, time.AfterFunc(datasetCacheTTL, func() { c.expire(blobID) })})
	c.usedBytes += content.estimateMemory()
	c.evictExcess()
}

func (c *datasetCache) expire(blobID string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if i := c.findIndex(blobID); i >= 0 {
		c.evict(i)
	}
}

func (c *datasetCache) setMaxBytes(maxBytes int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.maxBytes = maxBytes
	c.evictExcess()
}

func (c *datasetCache) evictExcess() {
	for c.usedBytes > c.maxBytes {
		c.evict(0)
	}
}

func (c *datasetCache) evict(i int) {
	c.entries[i].expiryTimer.Stop()
	c.usedBytes -= c.entries[i].estimateMemory()
	c.entries = slices.Delete(c.entries, i, i+1)
}
