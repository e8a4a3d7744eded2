package table

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/memory"
)

// The media types of the container formats, which are compressed and need random access.
const (
	parquetMediaType = "application/vnd.apache.parquet"
	xlsxMediaType    = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
)

// A SizeLimiter is a body that limits the size to which a container format may decompress.
type SizeLimiter interface {
	// CheckDecompressedSize returns a client error if byteCount exceeds the limit.
	CheckDecompressedSize(byteCount int64) error
}

// A container is a file in memory, with a count of the bytes that it has been decompressed to.
type container struct {
	content []byte
	ctx     context.Context
	limiter SizeLimiter // may be nil

	mutex             sync.Mutex
	decompressedBytes int64
}

// cachedBuffer saves clearing a new buffer for each body, which no other thread can overlap. A Table never aliases it.
// A sync.Pool would mostly miss, because it keeps a lone item for one P.
var (
	cachedBuffer      atomic.Pointer[bytes.Buffer]
	cachedBufferTimer = time.AfterFunc(0, func() { cachedBuffer.Store(nil) })
)

func releaseContainerBuffer(buffer *bytes.Buffer) {
	const maxCachedBytes, retention = 32 << 20, time.Second // the cached buffer is outside the memory budget
	if buffer.Cap() <= maxCachedBytes {
		buffer.Reset()
		cachedBuffer.Store(buffer)
		cachedBufferTimer.Reset(retention)
	}
}

// readContainer reads all of input, whose Meter covers that memory, and parses it.
func readContainer(input inputBuffer, formatName string, parse func(*container) (*Table, error)) (table *Table, err error) {
	const maxPreallocatedBytes = 64 << 20 // because the declared size is not verified
	buffer := cmp.Or(cachedBuffer.Swap(nil), new(bytes.Buffer))
	defer releaseContainerBuffer(buffer)
	buffer.Grow(bytes.MinRead + int(min(max(input.declaredSize, 0), maxPreallocatedBytes)))
	if _, err := io.Copy(buffer, input.reader); err != nil || buffer.Len() == 0 {
		return nil, err
	}
	limiter, _ := input.reader.(SizeLimiter)
	defer recoverMalformed(formatName, &err)
	return parse(&container{content: buffer.Bytes(), ctx: input.ctx, limiter: limiter})
}

// recoverMalformed, when deferred, converts a library's panic on a corrupt file to a client error.
func recoverMalformed(formatName string, err *error) {
	if recover() != nil {
		*err = apierror.Errorf(apierror.Malformed, "invalid %s file: it is corrupt", formatName)
	}
}

// addDecompressed counts byteCount against the size limit, and reserves memoryBytes. It is safe for concurrent use.
func (c *container) addDecompressed(byteCount, memoryBytes int64) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.decompressedBytes += byteCount
	if c.limiter != nil {
		if err := c.limiter.CheckDecompressedSize(c.decompressedBytes); err != nil {
			return err
		}
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	return memory.Reserve(c.ctx, memoryBytes)
}
