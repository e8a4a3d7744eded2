package table

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
	"sync"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/memory"
)

// jsonReader parses a JSON body. It is pooled, because most bodies are a single record.
type jsonReader struct {
	input   inputBuffer
	decoder jsontext.Decoder
	table   *builder
	// decoderBytes is the memory reserved for the decoder's buffer.
	decoderBytes int

	keyIndex        map[string]int // column index by key, built on demand for wide tables
	absentCellCount int            // number of cells that records have omitted
	firstRowCells   []float64      // shared backing array for the first row of several columns
	cachedColumns   []column       // empty columns of the previous table, whose keys usually recur
	unquoteBuffer   []byte
	// allowsNestedValue is true while readObject reads a record that may turn out to be another kind of object.
	allowsNestedValue bool

	fastParser    fastRowParser
	splitter      splitter
	line          int   // number of the next NDJSON line
	bypassedBytes int64 // input consumed by the fast paths, which the decoder's offsets exclude

	listChunks [][]byte // text read so far by readLongList, or nil outside it
}

var (
	jsonReaderPool = sync.Pool{New: func() any { return new(jsonReader) }}
	// Duplicate names are detected while filling columns and fields, so the decoder need not track them.
	decoderOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}
	byteOrderMark  = []byte("\ufeff")
)

func readJSON(input inputBuffer, set *fields.Set) (*Table, error) {
	r := jsonReaderPool.Get().(*jsonReader)
	defer r.release()
	input.buffer = r.input.buffer[:0]
	r.input = input
	return runParser(&r.input, func(input *inputBuffer) (*Table, error) {
		if bytes.Equal(input.peek(len(byteOrderMark)), byteOrderMark) {
			input.discard(len(byteOrderMark))
		}
		if prefix := input.peek(1); len(prefix) > 0 && prefix[0] != '{' && prefix[0] != '[' {
			if err := checkBinaryContent(input.peek(min(maxSniffedBytes, input.sizes.batch))); err != nil {
				return nil, err
			}
		}
		r.decoder.Reset(r, decoderOptions...)
		if err := r.readDocument(set); err != nil || r.table == nil {
			return nil, r.toClientError(err)
		}
		return &r.table.Table, nil
	})
}

// release returns r to the pool, unless a large body has grown its buffers.
func (r *jsonReader) release() {
	const maxPooledBodyBytes = 32 << 10
	if r.input.consumedBytes > maxPooledBodyBytes {
		return
	}
	r.input, r.table, r.keyIndex, r.firstRowCells = inputBuffer{buffer: r.input.buffer}, nil, nil, nil
	r.absentCellCount, r.bypassedBytes, r.fastParser, r.splitter = 0, 0, fastRowParser{}, splitter{}
	jsonReaderPool.Put(r)
}

// Read supplies input to the decoder. It stops at a row boundary if possible, so that readRowsFast can continue there.
func (r *jsonReader) Read(buffer []byte) (int, error) {
	if err := r.reserveDecoderBuffer(len(buffer)); err != nil {
		r.input.err = err
		return 0, err
	}
	// The decoder's buffer grows to hold an entire value, so it can exceed the buffer of the input.
	buffer = buffer[:min(len(buffer), r.input.sizes.batch)]
	text := r.input.peek(len(buffer))
	if len(text) == 0 {
		return 0, io.EOF
	}
	if r.listChunks != nil {
		text = r.recordListChunk(text)
	} else if r.table != nil && len(text) == len(buffer) {
		if end := r.findLastRowEnd(text); end > 0 {
			text = text[:end]
		}
	}
	r.input.discard(len(text))
	return copy(buffer, text), nil
}

// reserveDecoderBuffer reserves memory for the decoder's buffer, of which freeBytes are unused. The buffer grows by
// doubling, which leaves at least half of it unused. A Meter covers a buffer of up to batchBytes.
func (r *jsonReader) reserveDecoderBuffer(freeBytes int) error {
	growth := 2*freeBytes - batchBytes - r.decoderBytes
	if growth <= 0 {
		return nil
	}
	r.decoderBytes += growth
	return memory.Reserve(r.input.ctx, int64(growth))
}

func (r *jsonReader) readDocument(set *fields.Set) (err error) {
	switch r.decoder.PeekKind() {
	case '{':
		err = r.readMembers(set)
	case '[':
		r.table = new(builder)
		err = r.readData()
	default:
		if _, err = r.decoder.ReadValue(); err == nil {
			return apierror.Errorf(apierror.Malformed, "the body must be a JSON object or list; %s", contentTypeHint)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	if _, err = r.decoder.ReadToken(); errors.Is(err, io.EOF) {
		return nil
	}
	return apierror.Errorf(apierror.Malformed,
		"unexpected input after the JSON value: send one value, or one per line as application/x-ndjson; "+lineBreakHint)
}

const contentTypeHint = "if it is a table, declare its format, as in \"Content-Type: text/csv\"; " + lineBreakHint

// readMembers parses the top-level object. It reads "data" or "sequences" as the table, and adds the other members to
// set.
func (r *jsonReader) readMembers(set *fields.Set) error {
	var orient orientDetector
	var envelope []envelopeMember
	err := r.forEachItem('}', func(int) error {
		key, err := r.readKey()
		if err != nil {
			return err
		}
		switch string(key) {
		case "data":
			return r.readTable("/data", r.readData)
		case "sequences":
			return r.readTable("/sequences", r.readSequences)
		}
		name := string(key)
		value, err := r.readField(name)
		if err != nil {
			return err
		}
		if err := orient.addMember(name, value); err != nil {
			return err
		}
		if len(envelope) < len(envelopeFields) && slices.Contains(envelopeFields, name) {
			envelope = append(envelope, envelopeMember{name, value})
			return nil
		}
		return set.AddJSON(name, value)
	})
	if err != nil {
		return err
	}
	if err := r.resolveEnvelope(envelope, set); err != nil {
		return err
	}
	return orient.check(r.table != nil, set)
}

func (r *jsonReader) readTable(pointer string, read func() error) error {
	if r.decoder.PeekKind() == 'n' {
		return r.decoder.SkipValue()
	}
	if r.table != nil {
		return apierror.InvalidAt(pointer, "the data is given twice: send either \"data\" or \"sequences\", once")
	}
	r.table = newPooledBuilder(pointer)
	return r.locateError(pointer, read())
}

func (r *jsonReader) readSequences() error {
	if r.decoder.PeekKind() != '[' {
		return r.rejectNextValue("\"sequences\" must be a list, with the data of one sequence in each item")
	}
	err := r.forEachItem(']', func(i int) error {
		if err := r.readData(); err != nil {
			return r.locateError(apierror.IndexPointer(i), err)
		}
		r.table.sequenceEnds = append(r.table.sequenceEnds, r.table.rowCount)
		return nil
	})
	if err == nil && r.table.rowCount == 0 {
		return apierror.InvalidValue("there are no sequences: send at least one")
	}
	return err
}

// readData reads a list of rows, or an object.
func (r *jsonReader) readData() error {
	firstRow := r.table.rowCount
	switch r.decoder.PeekKind() {
	case '{':
		return r.readObject()
	case '[':
	default:
		return r.rejectNextValue("expected a list of values, of rows or of records, or one record")
	}
	err := r.forEachItem(']', func(int) error {
		if err := r.readRow(); err != nil {
			return r.locateError(apierror.IndexPointer(r.table.rowCount-firstRow), err)
		}
		r.continueFast()
		return nil
	})
	if err == nil && r.table.rowCount == firstRow {
		return apierror.InvalidValue("the list is empty: send at least one row")
	}
	return err
}

// continueFast reads the next rows of a list on the fast path, if the decoder has buffered only the comma before them.
func (r *jsonReader) continueFast() {
	if unread := r.decoder.UnreadBuffer(); len(unread) == 1 && unread[0] == ',' {
		r.bypassedBytes += int64(r.readRowsFast(&r.input, ',', r.findLastRowEnd))
	}
}

// forEachItem consumes the next list or object up to closing, and calls read with the index of each item or member.
func (r *jsonReader) forEachItem(closing jsontext.Kind, read func(i int) error) error {
	_, err := r.decoder.ReadToken()
	for i := 0; err == nil && r.decoder.PeekKind() != closing; i++ {
		err = read(i)
	}
	if err == nil {
		_, err = r.decoder.ReadToken()
	}
	return err
}

// readKey returns the name of an object's member, which is valid until the next read.
func (r *jsonReader) readKey() ([]byte, error) {
	quoted, err := r.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	return r.unquoteString(quoted), nil
}

// unquoteString returns the content of a validated JSON string. The result aliases quoted or r.unquoteBuffer.
func (r *jsonReader) unquoteString(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	r.unquoteBuffer, _ = jsontext.AppendUnquote(r.unquoteBuffer[:0], quoted)
	return r.unquoteBuffer
}

// rejectNextValue returns a validation error for the next value, or the syntax error if its first token is malformed.
func (r *jsonReader) rejectNextValue(format string, args ...any) error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	return apierror.InvalidValue(format, args...)
}

// locateError converts err to a client error under pointer. It discards the decoder's pointer, whose indices exclude
// the rows read by the fast path.
func (r *jsonReader) locateError(pointer string, err error) error {
	if syntaxError, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		syntaxError.JSONPointer = ""
	}
	return apierror.WithPointerPrefix(pointer, r.toClientError(err))
}

// toClientError converts a JSON syntax error to an *apierror.Error. It returns other errors, and nil, unchanged.
func (r *jsonReader) toClientError(err error) error {
	syntaxError, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	hint := "JSON has no comments, trailing commas or NaN (write null)"
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		hint = "the input appears to be truncated"
	case r.decoder.StackDepth() == 0 && r.table == nil:
		hint = contentTypeHint
	}
	apiError := apierror.Errorf(apierror.Malformed, "not valid JSON at byte %d: %v; %s", syntaxError.ByteOffset+r.bypassedBytes, syntaxError.Err, hint)
	return apierror.WithPointerPrefix(string(syntaxError.JSONPointer), apiError)
}
