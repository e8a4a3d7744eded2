package memory

// SetEvictor registers the owner of the memory that ResizeCache has reserved. evict is called, with no lock held, when a
// request or a fit needs byteCount bytes more than are available.
func (b *Budget) SetEvictor(evict func(byteCount int64)) { b.evict.Store(&evict) }

// ResizeCache reserves deltaBytes more for evictable state, or releases memory if that is negative. It reports whether
// the memory was available.
func (b *Budget) ResizeCache(deltaBytes int64) bool {
	if deltaBytes < 0 {
		b.release(-deltaBytes)
	} else if !tryReserve(&b.largeReserved, deltaBytes, b.capacity) {
		return false
	}
	b.cachedBytes.Add(deltaBytes)
	return true
}

// evictFor tries to make byteCount bytes available.
func (b *Budget) evictFor(byteCount int64) {
	evict, excessBytes := b.evict.Load(), b.largeReserved.Load()+byteCount-b.capacity
	if evict != nil && excessBytes > 0 {
		(*evict)(excessBytes)
	}
}
