package table

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"latentd/internal/apierror"
	"latentd/internal/memory"
	"latentd/internal/parallel"
)

const (
	// maxWindowBytes is the maximum length of input parsed at once, and thus the maximum length of a line.
	maxWindowBytes = 2 << 20
	// batchBytes is the default length of input parsed at once.
	batchBytes = 512 << 10
	// minReadBytes is the minimum length requested from the reader, which amortizes system calls.
	minReadBytes = 64 << 10
	// maxEmptyReads is the number of consecutive reads of 0 bytes after which a reader has failed, as in bufio.
	maxEmptyReads = 100
)

// bufferSizes holds the buffer parameters of an inputBuffer, in bytes. Tests reduce them so that short inputs cross
// every buffer boundary.
type bufferSizes struct{ window, batch, minRead int }

var defaultBufferSizes = bufferSizes{window: maxWindowBytes, batch: batchBytes, minRead: minReadBytes}

// inputBuffer is a buffered reader whose buffer grows with the input, so that a small body needs only a small buffer. A
// failed read is treated as the end of the input, so the owner must check readError afterwards.
type inputBuffer struct {
	reader        io.Reader
	declaredSize  int64 // length declared by the client, or -1
	consumedBytes int64
	buffer        []byte
	start         int // offset of the first unread byte in buffer
	err           error
	sizes         bufferSizes
	pooledBuffer  *largeBuffer // the array behind buffer, or nil while buffer is small
	// ctx reserves the memory that a Meter cannot predict.
	ctx context.Context
}

// peek returns the next n bytes, or fewer if the input ends first. They are valid until the next peek.
// Each iteration adds input, frees buffer space or sets s.err, so the loop terminates even if n exceeds the buffer.
func (s *inputBuffer) peek(n int) []byte {
	for len(s.buffer)-s.start < n && s.err == nil {
		if len(s.buffer) == cap(s.buffer) {
			s.err = s.compactBuffer()
		} else {
			s.fillBuffer(min(cap(s.buffer), s.start+max(n, s.sizes.minRead)))
		}
	}
	return s.buffer[s.start:min(s.start+n, len(s.buffer))]
}

// largeBuffer is pooled across requests.
type largeBuffer [2 * maxWindowBytes]byte

var largeBufferPool = sync.Pool{New: func() any { return new(largeBuffer) }}

// compactBuffer moves the unread bytes to the start of the buffer, and replaces the buffer by a larger one if needed.
func (s *inputBuffer) compactBuffer() error {
	unread, capacity := s.buffer[s.start:], cap(s.buffer)
	isSmallInput := s.consumedBytes < int64(s.sizes.batch)
	switch {
	case s.pooledBuffer != nil && s.start == 0:
		return bufio.ErrBufferFull
	case s.pooledBuffer != nil || isSmallInput && len(unread) < capacity/2:
		s.buffer = append(s.buffer[:0], unread...)
	case isSmallInput && capacity < s.sizes.batch:
		s.buffer = append(make([]byte, 0, max(4*capacity, min(2048, s.sizes.batch))), unread...)
	default:
		if err := memory.Reserve(s.ctx, int64(len(largeBuffer{}))); err != nil {
			return err
		}
		s.pooledBuffer = largeBufferPool.Get().(*largeBuffer)
		s.buffer = s.pooledBuffer[: len(unread) : 2*s.sizes.window]
		copy(s.buffer, unread)
	}
	s.start = 0
	return nil
}

// release returns the buffer to its pool, which invalidates all slices returned by peek.
func (s *inputBuffer) release() {
	if s.pooledBuffer != nil {
		largeBufferPool.Put(s.pooledBuffer)
		s.buffer, s.pooledBuffer = nil, nil
	}
}

// fillBuffer extends the buffer by at least 1 byte, to at most length bytes, or else sets s.err.
func (s *inputBuffer) fillBuffer(length int) {
	for range maxEmptyReads {
		var byteCount int
		byteCount, s.err = s.reader.Read(s.buffer[len(s.buffer):length])
		s.buffer = s.buffer[:len(s.buffer)+byteCount]
		if byteCount > 0 || s.err != nil {
			return
		}
	}
	s.err = io.ErrNoProgress
}

// runWithReadAhead calls work(i) concurrently for each i < chunkCount, and meanwhile reads the next batch of input.
// Slices returned by peek stay valid.
func (s *inputBuffer) runWithReadAhead(chunkCount int, work func(chunkIndex int)) {
	if chunkCount == 1 {
		work(0)
		return
	}
	length := min(cap(s.buffer), s.start+2*s.sizes.batch)
	_ = parallel.For(context.Background(), 1+chunkCount, func(i int) error {
		if i > 0 {
			work(i - 1)
		}
		for i == 0 && len(s.buffer) < length && s.err == nil {
			s.fillBuffer(length)
		}
		return nil
	})
}

func (s *inputBuffer) discard(n int) {
	s.start += n
	s.consumedBytes += int64(n)
}

// consume is peek followed by discard.
func (s *inputBuffer) consume(n int) []byte {
	consumed := s.peek(n)
	s.discard(len(consumed))
	return consumed
}

// readError returns the reader's error, or nil if there is none or it is io.EOF.
func (s *inputBuffer) readError() error {
	if s.err == nil || errors.Is(s.err, io.EOF) {
		return nil
	}
	return fmt.Errorf("reading the data: %w", s.err)
}

// peekText returns the next batch of text, validated as UTF-8 and with each lone CR replaced by LF. Unless the input
// ends there, the text ends at the offset returned by findBoundary, where 0 means no boundary. line is the number of
// the first line, for errors.
func (s *inputBuffer) peekText(line int, findBoundary func([]byte) int) ([]byte, error) {
	text, err := s.peekTextUpTo(s.sizes.batch, line, findBoundary)
	if err != nil {
		return s.peekTextUpTo(s.sizes.window, line, findBoundary)
	}
	return text, nil
}

// peekTextUpTo is peekText for at most size bytes.
func (s *inputBuffer) peekTextUpTo(size, line int, findBoundary func([]byte) int) ([]byte, error) {
	text := s.peek(size)
	isLastBatch := len(text) < size
	for i := 0; ; i++ {
		next := bytes.IndexByte(text[i:], '\r')
		if next < 0 {
			break
		}
		i += next
		if i+1 < len(text) && text[i+1] != '\n' {
			text[i] = '\n'
		}
	}
	if !isLastBatch {
		end := findBoundary(text)
		if end == 0 && size == s.sizes.window { // unbalanced quote: any line end works, since parsing fails at the quote
			end = findLastLineEnd(text)
		}
		text = text[:end]
		if end == 0 {
			return nil, newLocatedError(apierror.TooLarge, apierror.Location{Line: line},
				"the line is longer than %d MiB: send one observation per line", s.sizes.window>>20)
		}
	}
	if !utf8.Valid(text) {
		for lineText := range bytes.Lines(text) {
			if !utf8.Valid(lineText) {
				return nil, newEncodingError(line)
			}
			line++
		}
	}
	return text, nil
}

func newEncodingError(line int) error {
	return newLineError(line, "the text is not valid UTF-8: save it as UTF-8, or declare its encoding in the "+
		"Content-Type, as in \"text/csv; charset=windows-1252\"")
}

// findLastLineEnd returns the offset after the last LF in text, or 0.
func findLastLineEnd(text []byte) int { return bytes.LastIndexByte(text, '\n') + 1 }

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
