package handlers

import (
	"context"
	"net/http"
	"sync"
	"time"

	"latentd/internal/floattext"
	"latentd/internal/parallel"
)

// textBuffer accumulates part of a response body.
type textBuffer struct {
	floattext.Text
	// cells is scratch space for a batch of rows of a series.
	cells []float64
}

var bufferPool = sync.Pool{New: func() any { return new(textBuffer) }}

func (buffer *textBuffer) writeString(s string) { buffer.Bytes = append(buffer.Bytes, s...) }
func (buffer *textBuffer) writeByte(c byte)     { buffer.Bytes = append(buffer.Bytes, c) }

// drain empties the buffer and returns its content, which is valid until the next write.
func (buffer *textBuffer) drain() []byte {
	bytes := buffer.Finish()
	buffer.Bytes = bytes[:0]
	return bytes
}

// release returns the buffer to the pool, unless its capacity exceeds maxPooledBytes.
func (buffer *textBuffer) release() {
	const maxPooledBytes = 2 << 20
	if cap(buffer.drain()) <= maxPooledBytes {
		bufferPool.Put(buffer)
	}
}

// rangeWriter writes the items [from, to) of a list to buffer.
type rangeWriter func(buffer *textBuffer, from, to int)

// newItemWriter returns a rangeWriter that calls write for each item and appends separator to it.
func newItemWriter(separator byte, write func(buffer *textBuffer, item int)) rangeWriter {
	return func(buffer *textBuffer, from, to int) {
		for item := from; item < to; item++ {
			write(buffer, item)
			buffer.writeByte(separator)
		}
	}
}

// bodyWriter streams a response body. After a write has failed, every later write and flush returns the same error.
type bodyWriter struct {
	*textBuffer
	writer  http.ResponseWriter
	timeout time.Duration
	err     error
}

// Write appends bytes to the body. It buffers small writes and sends large ones directly.
func (out *bodyWriter) Write(bytes []byte) (int, error) {
	const maxBufferedBytes = 64 << 10
	if len(out.Bytes)+len(bytes) < maxBufferedBytes {
		out.Bytes = append(out.Bytes, bytes...)
	} else if out.flush() == nil {
		_, out.err = out.writer.Write(bytes)
	}
	return len(bytes), out.err
}

func (out *bodyWriter) flush() error {
	if bytes := out.drain(); out.err == nil && len(bytes) > 0 {
		_, out.err = out.writer.Write(bytes)
	}
	return out.err
}

// renewDeadline sets the write deadline to timeout from now. http.Server.WriteTimeout is not used because it would
// include the time spent waiting for a job.
func (out *bodyWriter) renewDeadline() {
	_ = http.NewResponseController(out.writer).SetWriteDeadline(time.Now().Add(out.timeout))
}

// flushToNetwork flushes both this buffer and that of net/http.
func (out *bodyWriter) flushToNetwork() error {
	if err := out.flush(); err != nil {
		return err
	}
	return http.NewResponseController(out.writer).Flush()
}

// writeList is writeItems for items that each end in a one-byte separator. It removes the last separator.
func (out *bodyWriter) writeList(itemCount, cellsPerItem int, write rangeWriter) {
	out.writeItems(itemCount, cellsPerItem, func(buffer *textBuffer, from, to int) {
		write(buffer, from, to)
		if to == itemCount {
			buffer.Bytes = buffer.Bytes[:len(buffer.Bytes)-1]
		}
	})
}

// A long list is formatted in parallel, in rounds of chunks. At most two rounds are in memory at once.
const (
	cellBytes      = 32   // upper bound for a formatted number or a short string
	cellsPerChunk  = 6000 // under 200 KB of text, enough to amortize dispatching a task
	chunksPerRound = 12   // bounds the buffered text to under 5 MB
)

// estimateFormatBytes returns the peak memory for formatting cellCount cells, or 0 if they fit in one chunk.
func estimateFormatBytes(cellCount int) int64 {
	if cellCount <= cellsPerChunk {
		return 0
	}
	return cellBytes * int64(min(cellCount, 2*chunksPerRound*cellsPerChunk))
}

// countStringCells returns the length of the longest of values, in cells of cellBytes.
func countStringCells(values ...string) int {
	maxLength := 0
	for _, value := range values {
		maxLength = max(maxLength, len(value))
	}
	return 1 + maxLength/cellBytes
}

// writeItems writes itemCount items of about cellsPerItem cells each, in parallel if they exceed one chunk.
func (out *bodyWriter) writeItems(itemCount, cellsPerItem int, write rangeWriter) {
	itemsPerChunk := max(1, cellsPerChunk/cellsPerItem)
	if itemCount > itemsPerChunk {
		out.writeChunks((itemCount+itemsPerChunk-1)/itemsPerChunk, func(buffer *textBuffer, chunk int) {
			write(buffer, chunk*itemsPerChunk, min(itemCount, (chunk+1)*itemsPerChunk))
		})
	} else if itemCount > 0 {
		write(out.textBuffer, 0, itemCount)
	}
}

// writeChunks formats each round of chunks in parallel, while one task sends the previous round.
func (out *bodyWriter) writeChunks(chunkCount int, write func(buffer *textBuffer, chunk int)) {
	var previousRound []*textBuffer
	for firstChunk := 0; firstChunk < chunkCount+chunksPerRound && out.err == nil; firstChunk += chunksPerRound {
		currentRound := make([]*textBuffer, min(chunksPerRound, max(0, chunkCount-firstChunk)))
		_ = parallel.For(context.Background(), 1+len(currentRound), func(task int) error {
			if task > 0 {
				currentRound[task-1] = bufferPool.Get().(*textBuffer)
				write(currentRound[task-1], firstChunk+task-1)
				currentRound[task-1].Finish()
				return nil
			}
			for _, buffer := range previousRound {
				_, _ = out.Write(buffer.drain()) // out keeps the error
				buffer.release()
			}
			return nil
		})
		previousRound = currentRound
	}
}
