package handlers

import (
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/memory"
	"latentd/internal/table"
)

// requestBody reads a request body, decompressed and size-limited. Its errors are client errors. It retains the first
// one, so that a failed upload is not reported as invalid data.
type requestBody struct {
	content io.Reader
	// size is the length of content in bytes, and limit is its maximum.
	size, limit int64
	firstErr    error

	// reservation grows as bytes arrive, so a client that only declares a large Content-Length reserves nothing.
	reservation *memory.Reservation
	meter       table.Meter
	// isBuffered is set if the content is in memory, and so is already reserved.
	isBuffered bool
}

// openBody validates the headers that describe the body of r and returns a reader of its decoded content.
func (s *server) openBody(r *http.Request, contentType string) (*requestBody, error) {
	// A partial body would be mistaken for the complete one (RFC 9110, 14.5).
	if r.Header["Content-Range"] != nil {
		return nil, apierror.Errorf(apierror.Malformed, "Content-Range is not supported: send the complete body in one request, without that header")
	}
	b := &requestBody{content: r.Body, size: r.ContentLength, limit: s.MaxBodyBytes,
		reservation: getReservation(r), meter: table.NewMeter(contentType)}
	if b.size > b.limit {
		return nil, b.toClientError(&http.MaxBytesError{})
	}
	if b.size < 0 {
		b.content = http.MaxBytesReader(nil, r.Body, b.limit)
	}
	switch encoding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ", ")); encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		inflated, err := gzip.NewReader(b.content)
		if err != nil {
			return nil, b.toClientError(err)
		}
		b.content, b.size = http.MaxBytesReader(nil, inflated, b.limit), -1
	default:
		return nil, apierror.Errorf(apierror.Unsupported, "the Content-Encoding %.40q is not supported: use gzip or identity", encoding)
	}
	if b.size >= 0 {
		return b, nil
	}
	return b, b.bufferContent()
}

// bufferContent reads content of unknown length into memory, and sets b.size. A parsed table can take 12 times the
// memory of its text, so the limit is enforced before parsing. Each chunk can be collected once it has been parsed.
func (b *requestBody) bufferContent() error {
	// Chunks double in size, so that a short body reserves little memory and a long one needs few allocations.
	const minChunkBytes, maxChunkBytes = 4 << 10, 1 << 20
	var chunks net.Buffers
	b.size = 0
	for chunkBytes := minChunkBytes; ; chunkBytes = min(2*chunkBytes, maxChunkBytes) {
		if err := b.reservation.Grow(int64(chunkBytes)); err != nil {
			return err
		}
		chunk, err := readChunk(b.content, chunkBytes)
		chunks = append(chunks, chunk)
		b.size += int64(len(chunk))
		if errors.Is(err, io.EOF) {
			b.content, b.isBuffered = &chunks, true
			return nil
		}
		if err != nil {
			return b.toClientError(err)
		}
	}
}

// readChunk reads byteCount bytes, or fewer with the reader's error. io.ReadFull would return io.ErrUnexpectedEOF both
// for a short last chunk and for a truncated body.
func readChunk(reader io.Reader, byteCount int) ([]byte, error) {
	chunk := make([]byte, byteCount)
	for length := 0; length < byteCount; {
		n, err := reader.Read(chunk[length:])
		length += n
		if err != nil {
			return chunk[:length], err
		}
	}
	return chunk, nil
}

func (b *requestBody) Read(p []byte) (int, error) {
	if b.firstErr != nil {
		return 0, b.firstErr
	}
	n, err := b.content.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.firstErr = b.toClientError(err)
		return n, b.firstErr
	}
	parsedBytes := b.meter.Add(p[:n])
	if b.isBuffered {
		parsedBytes = max(0, parsedBytes-int64(n)) // the cells take over the reservation of the buffered text
	}
	if b.firstErr = b.reservation.Grow(parsedBytes); b.firstErr != nil {
		return 0, b.firstErr
	}
	return n, err
}

// finishRead returns the final error of a parse that returned err. After a success it reads to EOF, which verifies the
// gzip checksum and lets net/http detect a client disconnect.
func (b *requestBody) finishRead(err error) error {
	if err == nil {
		_, err = io.Copy(io.Discard, b)
	}
	return cmp.Or(b.firstErr, err)
}

// drainBody discards the request body for up to drainTimeout before an error response is sent. Many clients write the
// entire request before reading, and would see only a connection reset. net/http drains a body under minDrainBytes
// itself.
func drainBody(w http.ResponseWriter, r *http.Request) {
	const minDrainBytes, drainTimeout = 256 << 10, 2 * time.Second
	if (r.ContentLength < 0 || r.ContentLength >= minDrainBytes) && r.Header.Get("Expect") == "" {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(drainTimeout))
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

func (b *requestBody) toClientError(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return apierror.Errorf(apierror.TooLarge,
			"the uncompressed body exceeds the limit of %d bytes: send less data, or raise LATENTD_MAX_BODY_BYTES", b.limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return apierror.Errorf(codeTransferTimeout, "reading the body timed out: send it faster, or raise LATENTD_TRANSFER_TIMEOUT")
	}
	return apierror.Errorf(apierror.Malformed, "the body is truncated or does not match its Content-Encoding (%v): send it again", err)
}

// CheckDecompressedSize implements table.SizeLimiter.
func (b *requestBody) CheckDecompressedSize(byteCount int64) error {
	if byteCount > b.limit {
		return b.toClientError(&http.MaxBytesError{})
	}
	return nil
}
