package kernel

// Scratch holds the temporary buffers of the functions that take one. The zero value is ready to use and grows on
// demand. It is not safe for concurrent use.
type Scratch struct {
	centered, weighted, gathered, vectors Buffer
	views                                 [3]Panel
	denseSets                             []int
	rowIndices                            [BlockRows + cacheLineFloats]uint8
}

// Buffer is reusable aligned memory. The zero value is ready to use and grows on demand.
type Buffer struct{ values []float64 }

// Panel returns a rows × columns panel backed by b. It is not zeroed, and may alias the results of earlier calls.
func (b *Buffer) Panel(rows, columns int) Panel {
	stride := rows | cacheLineFloats // an odd number of cache lines, to avoid cache set conflicts
	return Panel{b.Slice(stride * columns), rows, columns, stride}
}

// Slice returns a slice of length n backed by b. It is not zeroed, and may alias the results of earlier calls.
func (b *Buffer) Slice(n int) []float64 {
	if len(b.values) < n {
		b.values = AllocAligned(n)
	}
	return b.values[:n]
}
