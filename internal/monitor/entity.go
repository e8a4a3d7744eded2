package monitor

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unsafe"

	"latentd/internal/catalog"
	"latentd/internal/detector/statecodec"
	"latentd/internal/detector/stream"
	"latentd/internal/models"
	"latentd/internal/store"
)

// stateFormat begins the content of a head and of a snapshot.
const stateFormat = 1

// entityKey identifies an entity. labels is the result of labelEncoder.encode.
type entityKey struct {
	monitorID int64
	labels    string
}

// entity is a cached entity.
type entity struct {
	entityKey
	id int64

	// The cache's mutex guards these fields. An entity stays in the cache while it is pinned.
	pinCount     int
	isLocked     bool
	chargedBytes int64
	lastUsed     time.Time

	// Only the writer that has locked the entity uses its state, which is zero until it is loaded.
	entityState
}

type entityState struct {
	// head has no Content, which is decoded in progress. Its EntityID is 0 unless it is loaded.
	head store.Head
	progress
	// openIncidents has progress.openCount elements.
	openIncidents []*incidentRecord
	// scoring is nil until the stream is needed, and while the entity has no model.
	scoring *scoringState
	pending pendingChanges
}

// progress is the content of a head.
type progress struct {
	// rowCount counts the accepted observations, and lastTime is that of the last.
	rowCount, lastTime int64
	// snapshotCount counts the snapshots, and is 0 while the entity has no model.
	snapshotCount            int
	incidentCount, openCount int
	// interval estimates the sampling interval in nanoseconds from stepCount steps.
	interval  int64
	stepCount int
	// fitRowCount and fitTime are rowCount and lastTime at the last attempt to fit a model, which read trainingRowCount rows.
	fitRowCount, fitTime, trainingRowCount int64
	// requestHashes identifies the last maxRequestHashes accepted requests that had an Idempotency-Key, oldest first.
	requestHashes []uint64
	// tail is the end of the log, which is not in a segment yet. It has tailRowCount rows.
	tail         []byte
	tailRowCount int
}

// scoringState is the content of a snapshot, advanced by later rows.
type scoringState struct {
	// modelVersion is that of the monitor's model, or empty for the entity's own.
	modelVersion string
	// columnsHash identifies the columns of that version.
	columnsHash uint64
	// columnIndices lists the logged columns that the entity's own model reads, or is empty for all.
	columnIndices []int
	// rowCount and lastTime describe the part of the log that stream has read.
	rowCount, lastTime int64
	stream             *stream.Stream

	// ownModel is nil if the monitor has a model. It retains ownModelBytes.
	ownModel      *catalog.Document
	ownModelBytes int
	// streamBytes is stream.Size(), which is measured while the stream is in the processor's cache.
	streamBytes int
	// snapshotCount is that of progress when the state was last read from or written to a snapshot.
	snapshotCount int
}

// pendingChanges is what the tasks of a transaction have changed besides the head.
type pendingChanges struct {
	// monitor is nil if they changed nothing.
	monitor       *Monitor
	needsSnapshot bool
	isRemoved     bool
	// model is the entity's new model as a JSON document, or nil.
	model     []byte
	incidents []*incidentRecord
}

func codeFormat(c *statecodec.Codec) {
	format := stateFormat
	c.Count(&format, stateFormat)
	c.Require(format == stateFormat)
}

func codeCounts(c *statecodec.Codec, counts ...*int64) {
	for _, count := range counts {
		value := uint64(*count)
		c.Uint(&value)
		*count = int64(value)
	}
}

func (p *progress) code(c *statecodec.Codec) {
	codeFormat(c)
	codeCounts(c, &p.rowCount, &p.interval, &p.fitRowCount, &p.trainingRowCount)
	c.Int64(&p.lastTime)
	c.Int64(&p.fitTime)
	for _, count := range [...]*int{&p.snapshotCount, &p.incidentCount, &p.openCount, &p.stepCount, &p.tailRowCount} {
		c.Count(count, math.MaxInt)
	}
	c.List(&p.requestHashes, 1, c.Uint)
	c.Bytes(&p.tail)
}

// decodeProgress reads the content of head, which it retains. The content of a new entity is empty.
func decodeProgress(head *store.Head) (p progress, err error) {
	if len(head.Content) == 0 {
		return p, nil
	}
	c := statecodec.NewDecoder(head.Content)
	p.code(c)
	if c.Close() != nil {
		return p, fmt.Errorf("the head of entity %d is corrupt", head.EntityID)
	}
	return p, nil
}

// code writes or reads the fields that precede the stream.
func (s *scoringState) code(c *statecodec.Codec) {
	codeFormat(c)
	c.String(&s.modelVersion)
	c.Uint(&s.columnsHash)
	c.List(&s.columnIndices, 1, func(index *int) { c.Count(index, models.MaxColumns) })
	codeCounts(c, &s.rowCount)
	c.Int64(&s.lastTime)
}

func (s *scoringState) encode() ([]byte, error) {
	c := statecodec.NewEncoder(make([]byte, 0, s.stream.Size()))
	s.code(c)
	return s.stream.AppendBinary(c.Buffer())
}

func decodeScoringState(content []byte) (*scoringState, error) {
	s, c := &scoringState{stream: new(stream.Stream)}, statecodec.NewDecoder(content)
	s.code(c)
	s.modelVersion = strings.Clone(s.modelVersion) // it aliases content
	if err := c.Err(); err != nil {
		return nil, err
	}
	s.streamBytes = len(content)
	return s, s.stream.UnmarshalBinary(c.Buffer())
}

// estimateBytes returns the memory that the cache retains for e.
func (e *entity) estimateBytes() int64 {
	const mapEntryBytes, incidentBytes = 64, 2 << 10
	byteCount := int(unsafe.Sizeof(*e)) + mapEntryBytes + len(e.labels) + cap(e.tail) + 8*cap(e.requestHashes) + len(e.openIncidents)*(incidentBytes+len(e.labels))
	if e.scoring != nil {
		byteCount += int(unsafe.Sizeof(*e.scoring)) + e.scoring.streamBytes + e.scoring.ownModelBytes
	}
	return int64(byteCount)
}

// updateStatus derives the status of an entity that is not stale.
func (e *entity) updateStatus() {
	switch {
	case len(e.openIncidents) > 0:
		e.head.Status = store.EntityInIncident
	case e.snapshotCount == 0 && e.scoring == nil:
		e.head.Status = store.EntityWarmingUp
	default:
		e.head.Status = store.EntityNormal
	}
}
