package table

import "sync"

// builderPool holds the tables of small JSON requests, which are otherwise a quarter of the bytes that a one-row score allocates.
var builderPool = sync.Pool{New: func() any { return new(builder) }}

// maxPooledColumnCount bounds the memory that a pooled table keeps.
const maxPooledColumnCount = 64

// newPooledBuilder returns an empty builder, whose table Release returns to the pool.
func newPooledBuilder(pointer string) *builder {
	b := builderPool.Get().(*builder)
	b.pointer, b.pooled = pointer, b
	return b
}

// Release lets a later request reuse the memory of t, which is nil or from ReadBody. Calling it is optional. Neither t, nor
// a table derived from it, nor the Locate function of its data may be used afterwards. The rest of that data stays valid.
func (t *Table) Release() {
	if t == nil || t.pooled == nil || t != &t.pooled.Table || cap(t.columns) > maxPooledColumnCount {
		return
	}
	b := t.pooled
	clear(t.columns[:cap(t.columns)])
	*b = builder{pooledColumns: t.columns[:0]}
	builderPool.Put(b)
}
