package stream

import (
	"context"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/models"
)

// ModelSpec describes the model that continues the streams.
type ModelSpec struct {
	dataset.InputSpec
	// Fingerprint returns a hash that differs between models that would infer or score differently.
	Fingerprint func() uint64
	// IsStateful is set if the call produces a state. Otherwise a state is still accepted, so that a client keeps
	// working when its model is replaced by a stateless one.
	IsStateful bool
}

// Session holds the streams during one call. Streams that have no rows in the call are unchanged.
type Session struct {
	// Streams holds the stream of each sequence of the data or, without data, every stream. It is empty for a plain
	// table and a stateless model.
	Streams []*Stream
	// Notes reports the parts of the state that were discarded.
	Notes []string

	spec      ModelSpec
	data      *dataset.Data
	state     state
	isResumed bool

	// sameModel and sameColumns report whether the state was written by this model, and by one with the same columns.
	sameModel, sameColumns bool
	// storedCount is the number of streams in the state.
	storedCount int
	// indexByID holds the index in Streams of each of the data's sequences.
	indexByID map[string]int
}

// Open finds the streams of data, which may be nil, in the "stream_state" text, which may be empty.
func Open(ctx context.Context, text string, spec ModelSpec, data *dataset.Data) (*Session, error) {
	s := &Session{spec: spec, data: data, isResumed: text != ""}
	var err error
	if s.isResumed {
		err = s.loadState(text)
	}
	switch {
	case err != nil && !spec.IsStateful:
		return nil, apierror.InvalidAt("/stream_state", "\"stream_state\" does not apply to a model that scores rows independently")
	case err != nil:
		return nil, err
	case data == nil:
		return s, s.loadAllStreams(ctx)
	case data.SequenceOffsets != nil || spec.IsStateful:
		s.matchSequences()
		s.resetStreamsAtGaps()
	}
	return s, nil
}

// Continue returns a session for streams that the caller keeps in memory, one for each sequence of data.
func Continue(streams []*Stream, spec ModelSpec, data *dataset.Data) *Session {
	s := &Session{Streams: streams, spec: spec, data: data, isResumed: true}
	for _, stream := range streams {
		stream.Rows = models.TakeLast(stream.Rows, spec.HistoryLength*spec.ColumnCount)
		stream.Symbols = models.TakeLast(stream.Symbols, spec.HistoryLength)
	}
	s.resetStreamsAtGaps()
	return s
}

// loadState decodes text, compares its header with the model, and validates and counts its streams.
func (s *Session) loadState(text string) (err error) {
	if s.state, err = decodeState(text); err != nil {
		return err
	}
	columnCount, columns := s.spec.ColumnCount, hashColumns(s.spec.Columns)
	s.sameModel = s.state.fingerprint == s.spec.Fingerprint()
	s.sameColumns = s.state.columnCount == uint64(columnCount) && (s.state.columnsHash == columns || s.state.columnsHash == 0 || columns == 0)
	for stream, err := range s.state.decodeStreams(s.spec.HistoryLength) {
		if err != nil {
			return err
		}
		stream = s.dropUnusableFields(stream)
		if len(stream.Rows)%columnCount != 0 || slices.ContainsFunc(stream.Rows, s.isInvalidValue) || floats.HasNaN(stream.WindowScores) || floats.HasNaN(stream.MinScore) {
			return models.ErrCorruptState
		}
		if stream.Tracker != nil && !stream.Tracker.HasColumnsBelow(columnCount+1) { // a regression's target may follow the columns
			return models.ErrCorruptState
		}
		s.storedCount++
	}
	switch {
	case !s.sameColumns:
		s.Notes = []string{"\"stream_state\" came from a model of other columns, so its streams are reset"}
	case !s.sameModel:
		s.Notes = []string{"\"stream_state\" came from another model or version: its history rows and incidents are kept, and the rest is reset"}
	}
	return nil
}

// dropUnusableFields returns stream without the fields that do not apply to the model.
func (s *Session) dropUnusableFields(stream Stream) Stream {
	if !s.sameModel {
		stream.Adopt()
	}
	if !s.sameColumns {
		stream.Tracker, stream.ModelState = nil, nil
	}
	if !s.sameColumns || s.spec.Type == dataset.Symbols {
		stream.Rows = nil
	}
	if !s.sameColumns || s.spec.Type != dataset.Symbols {
		stream.Symbols = nil
	}
	return stream
}

// iterateStored yields the usable part of each stream of the state, which loadState has validated. The next iteration
// overwrites the slices of a yielded stream.
func (s *Session) iterateStored(yield func(Stream) bool) {
	for stream := range s.state.decodeStreams(s.spec.HistoryLength) { //nolint:errcheck // loadState has validated every record
		stream = s.dropUnusableFields(stream)
		stream.Rows = models.TakeLast(stream.Rows, s.spec.HistoryLength*s.spec.ColumnCount)
		if !yield(stream) {
			return
		}
	}
}

// iterateUpdated yields the streams of the next state: the stored ones in order, then the new ones.
func (s *Session) iterateUpdated(yield func(*Stream) bool) {
	isYielded := make([]bool, len(s.Streams))
	var stored Stream
	for stored = range s.iterateStored {
		stream := &stored
		if i, ok := s.indexByID[stored.ID]; ok && !isYielded[i] {
			stream, isYielded[i] = s.Streams[i], true
		}
		if !yield(stream) {
			return
		}
	}
	for i, stream := range s.Streams {
		if !isYielded[i] && !yield(stream) {
			return
		}
	}
}

// loadAllStreams reserves memory for every stream of the state and decodes them. An empty state gives one new stream.
func (s *Session) loadAllStreams(ctx context.Context) error {
	if s.storedCount == 0 {
		s.Streams = []*Stream{{}}
		return nil
	}
	// In units of 8 bytes: a Stream (25), its pointer (1), its models.StreamHistory (9), and its id in the reply as that grows (5).
	const numbersPerStream, numbersPerSymbol = 40, 2
	numberCount := s.storedCount * numbersPerStream
	for stream := range s.iterateStored {
		numberCount += numbersPerSymbol * len(stream.Symbols)
	}
	if err := memory.Reserve(ctx, memory.Float64Bytes(numberCount)); err != nil {
		return err
	}
	s.Streams = make([]*Stream, 0, s.storedCount)
	for stream := range s.iterateStored {
		s.Streams = append(s.Streams, cloneStream(stream))
	}
	return nil
}

func (s *Session) isInvalidValue(value float64) bool {
	return s.spec.HistoryLength > 0 && math.IsInf(value, 0)
}

// hashColumns hashes column names, ignoring case and surrounding space as column matching does. It returns 0 for nil.
func hashColumns(columns []string) uint64 {
	if columns == nil {
		return 0
	}
	hash := fnv.New32a()
	for _, name := range columns {
		hash.Write(append([]byte(strings.ToLower(strings.TrimSpace(name))), 0))
	}
	return uint64(hash.Sum32()) + 1
}

// matchSequences finds or creates the stream of each sequence, by its ID or else its index.
func (s *Session) matchSequences() {
	s.Streams = make([]*Stream, len(s.data.SequenceEnds()))
	s.indexByID = make(map[string]int, len(s.Streams))
	for i := range s.Streams {
		s.indexByID[s.sequenceID(i)] = i
	}
	for stream := range s.iterateStored {
		if i, ok := s.indexByID[stream.ID]; ok && s.Streams[i] == nil {
			s.Streams[i] = cloneStream(stream)
		}
	}
	for i, stream := range s.Streams {
		if stream == nil {
			s.Streams[i] = &Stream{ID: s.sequenceID(i)}
		}
	}
}

func (s *Session) sequenceID(index int) string {
	if s.data.SequenceIDs != nil {
		return s.data.SequenceIDs[index]
	}
	return strconv.Itoa(index)
}

// Histories returns the value of models.InferenceOptions.Histories for the session's data.
func (s *Session) Histories() []models.StreamHistory {
	if !s.isResumed && s.data != nil {
		return nil
	}
	histories := make([]models.StreamHistory, len(s.Streams))
	for i, stream := range s.Streams {
		histories[i] = stream.StreamHistory
	}
	return histories
}

// Advance appends the data to the streams. logFilterStates has one element per sequence, or is nil.
func (s *Session) Advance(logFilterStates [][]float64) {
	for i, stream := range s.Streams {
		s.appendRows(stream, s.data.SequenceSpan(i))
		s.recordLastTime(stream, s.data.SequenceSpan(i))
		if logFilterStates != nil {
			stream.LogFilterState = logFilterStates[i]
		}
	}
}

// EncodeNextState calls Advance and returns the new "stream_state", which is empty without data or for a stateless model.
func (s *Session) EncodeNextState(logFilterStates [][]float64) string {
	if s.data == nil || !s.spec.IsStateful {
		return ""
	}
	s.Advance(logFilterStates)
	s.state.fingerprint, s.state.columnCount, s.state.columnsHash = s.spec.Fingerprint(), uint64(s.spec.ColumnCount), hashColumns(s.spec.Columns)
	return s.state.encode(s.iterateUpdated)
}

// appendRows appends the given rows of the data to the history of stream.
func (s *Session) appendRows(stream *Stream, rows dataset.Span) {
	if s.data.Symbols == nil {
		stream.Rows = models.AppendHistory(stream.Rows, s.data, rows, s.spec.HistoryLength)
		return
	}
	for _, index := range models.AppendHistory(nil, s.data, rows, s.spec.HistoryLength) {
		if !math.IsNaN(index) {
			stream.Symbols = append(stream.Symbols, s.data.Symbols[int(index)])
		}
	}
	stream.Symbols = models.TakeLast(stream.Symbols, s.spec.HistoryLength)
}
