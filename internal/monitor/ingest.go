package monitor

import (
	"cmp"
	"math"
	"slices"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/numeric"
	"latentd/internal/store"
	"latentd/internal/timestamp"
)

const (
	// staleIntervalCount is the default of "stale_after" in sampling intervals.
	staleIntervalCount = 10
	// minStaleAfter keeps the default above the delays of a network and of a busy server. minUntimedStaleAfter applies
	// to rows without times, whose arrival in a burst looks like a very short interval.
	minStaleAfter, minUntimedStaleAfter = 10 * time.Second, time.Minute
	// minStepCount is the number of steps from which an entity's own sampling interval is trusted.
	minStepCount = 8
	// maxRequestHashes bounds the idempotency keys that an entity retains, because every write copies them.
	maxRequestHashes = 16
)

// rowBuffer holds the accepted rows of one entity. A writer reuses it.
type rowBuffer struct {
	// indices are those in the batch's data.
	indices              []int
	logTimes, modelTimes []int64
	// earlierTimes are those of the rows that precede the entity's last.
	earlierTimes []int64
	data         dataset.Data
}

// observeEntity is the operation that ingests one sequence of b.
func (b *batch) observeEntity(w *writer, e *entity, sequence int) error {
	m, span, outcome, rows := b.monitor, b.Data.SequenceSpan(sequence), &b.outcomes[sequence], &w.rows
	*outcome = entityOutcome{}
	b.clearResults(span)
	if slices.Contains(e.requestHashes, b.requestHash) {
		outcome.Duplicates = span.To - span.From
		return nil
	}
	if err := b.classifyRows(w, e, span, &outcome.Counts); err != nil || outcome.Accepted == 0 {
		return err
	}
	if err := w.restoreStream(m, e, b.shared); err != nil {
		return err
	}
	e.pending.monitor = m
	if b.requestHash != 0 {
		e.requestHashes = append(e.requestHashes[max(0, len(e.requestHashes)+1-maxRequestHashes):], b.requestHash)
	}
	if err := w.resolveStaleness(m, e, rows.logTimes[0], outcome); err != nil {
		return err
	}

	// The entity's id staggers the snapshots of entities that are observed together.
	snapshotPhase := (e.rowCount + e.id) / snapshotInterval
	for from, canFit := 0, b.shared == nil; from < len(rows.indices); {
		to := len(rows.indices)
		if canFit {
			to = from + m.countRowsUntilFit(e, rows.logTimes[from:])
		}
		if err := b.appendRows(w, e, dataset.Span{From: from, To: to}, outcome); err != nil {
			return err
		}
		if canFit && m.isFitDue(e, e.rowCount, e.lastTime) {
			var err error
			if canFit, err = w.fitModel(m, e); err != nil {
				return err
			}
		}
		from = to
	}
	e.pending.needsSnapshot = e.pending.needsSnapshot || (e.rowCount+e.id)/snapshotInterval != snapshotPhase
	b.updateHead(e, rows.indices[len(rows.indices)-1])
	return nil
}

// classifyRows counts the rows of span, which are in time order, and sets w.rows to the accepted ones.
func (b *batch) classifyRows(w *writer, e *entity, span dataset.Span, counts *Counts) error {
	rows := &w.rows
	rows.indices, rows.logTimes, rows.modelTimes, rows.earlierTimes = rows.indices[:0], rows.logTimes[:0], rows.modelTimes[:0], rows.earlierTimes[:0]
	lastTime, storedTime := e.lastTime, e.lastTime
	if e.rowCount == 0 {
		lastTime, storedTime = timestamp.Missing, timestamp.Missing
	}
	for row := span.From; row < span.To; row++ {
		logTime := b.getTime(row)
		modelTime := logTime
		switch {
		case logTime != timestamp.Missing:
		case span.To-span.From == 1:
			logTime = max(b.receivedAt, lastTime+1)
			modelTime = logTime
		case b.Data.Times != nil && lastTime != timestamp.Missing: // the server's time would make the rows after it late
			logTime = lastTime + 1
		default: // the rows were not sampled at one instant, so the model takes them as consecutive steps
			logTime = max(b.findFirstTime(dataset.Span{From: row, To: span.To}), lastTime+1)
		}
		switch {
		case logTime > lastTime:
			rows.indices, rows.logTimes, rows.modelTimes = append(rows.indices, row), append(rows.logTimes, logTime), append(rows.modelTimes, modelTime)
			lastTime = logTime
		case logTime >= storedTime:
			counts.Duplicates++
		default:
			rows.earlierTimes = append(rows.earlierTimes, logTime)
		}
	}
	counts.Accepted = len(rows.indices)
	if len(rows.earlierTimes) == 0 {
		return nil
	}
	stored, err := w.readLog(e, store.LogRange{MinTime: slices.Min(rows.earlierTimes), MaxTime: slices.Max(rows.earlierTimes)})
	for _, rowTime := range rows.earlierTimes {
		_, isStored := slices.BinarySearchFunc(stored, rowTime, func(row logRow, target int64) int { return cmp.Compare(row.time, target) })
		if isStored {
			counts.Duplicates++
		} else {
			counts.Late++
		}
	}
	return err
}

// findFirstTime returns the time for the first row of span, which has none: the server's or, if a later row has one, just
// before that.
func (b *batch) findFirstTime(span dataset.Span) int64 {
	for row := span.From; row < span.To && b.Data.Times != nil; row++ {
		if b.Data.Times[row] != timestamp.Missing {
			return b.Data.Times[row] - int64(row-span.From)
		}
	}
	return b.receivedAt
}

// appendRows scores the given span of w.rows if e has a model, and appends it to the log.
func (b *batch) appendRows(w *writer, e *entity, span dataset.Span, outcome *entityOutcome) error {
	rows := &w.rows
	indices, logTimes, modelTimes := rows.indices[span.From:span.To], rows.logTimes[span.From:span.To], rows.modelTimes[span.From:span.To]
	if e.scoring == nil {
		outcome.warmingUpCount += len(indices)
	} else {
		document, options := b.selectModel(e)
		result, err := e.scoring.score(document, rows.gatherData(b.Data, indices, modelTimes), options)
		if err != nil {
			return err
		}
		b.copyResults(&result, indices, e.scoring.columnIndices)
		if err := w.trackIncidents(b.monitor, e, document, result.Incidents, logTimes, outcome); err != nil {
			return err
		}
		e.scoring.lastTime = logTimes[len(logTimes)-1]
	}

	rowBytes := rowHeaderBytes + 1 + 8*b.Data.ColumnCount()
	e.tail = slices.Grow(e.tail, max(len(indices)*rowBytes, maxTailBytes+rowBytes-len(e.tail)))
	for i, index := range indices {
		row := logRow{time: logTimes[i], logDensity: float32(math.NaN())}
		if !math.IsNaN(b.PValues[index]) {
			row.logDensity = float32(b.LogDensities[index])
		}
		if b.PValues[index] <= validationRate {
			row.flags |= isRare
		}
		if modelTimes[i] == timestamp.Missing {
			row.flags |= isUntimed
		} else if e.rowCount > 0 {
			e.recordStep(row.time - e.lastTime)
		}
		e.tail = appendRow(e.tail, row, b.Data, index)
		e.rowCount, e.tailRowCount, e.lastTime = e.rowCount+1, e.tailRowCount+1, row.time
	}
	return nil
}

// selectModel returns the model of e, which has one, with its options.
func (b *batch) selectModel(e *entity) (document *catalog.Document, options detector.ScoreOptions) {
	if b.shared != nil {
		document, options = b.shared.document, b.shared.options
	} else {
		document, options = e.scoring.ownModel, b.monitor.resolveOptions(&e.scoring.ownModel.Detector)
	}
	options.Band = b.Band != nil && document.HasExpectedValues()
	return document, options
}

// gatherData returns the given rows of data with times. The result is valid until the next call.
func (r *rowBuffer) gatherData(data *dataset.Data, indices []int, times []int64) *dataset.Data {
	values := slices.Grow(r.data.Values[:0], data.ColumnCount())[:data.ColumnCount()]
	first, last := indices[0], indices[len(indices)-1]
	for j, column := range data.Values {
		if last-first == len(indices)-1 {
			values[j] = column[first : last+1]
		} else {
			values[j] = numeric.Gather(column, indices)
		}
	}
	r.data = dataset.Data{Values: values, Symbols: data.Symbols, Categories: data.Categories, Times: times}
	if data.Locate != nil {
		r.data.Locate = func(row, column int) apierror.Location { return data.Locate(indices[row], column) }
	}
	return &r.data
}

// copyResults stores result at the given rows of b. columnIndices is that of scoringState.
func (b *batch) copyResults(result *detector.Result, indices, columnIndices []int) {
	scatter := func(target, source []float64) {
		for i, value := range source {
			target[indices[i]] = value
		}
	}
	scatter(b.LogDensities, result.LogDensities)
	scatter(b.PValues, result.Rows.PValues)
	scatter(b.Flags, result.Rows.Flags)
	scatter(b.AnomalyScores, result.AnomalyScores)
	for j := 0; result.Band != nil && j < min(len(result.Band.Expected), len(b.Band.Expected)); j++ {
		column := j
		if len(columnIndices) > 0 {
			column = columnIndices[j]
		}
		scatter(b.Band.Expected[column], result.Band.Expected[j])
		scatter(b.Band.Lower[column], result.Band.Lower[j])
		scatter(b.Band.Upper[column], result.Band.Upper[j])
	}
}

// recordStep moves the estimate of the sampling interval toward step by a bounded factor, so that it tracks the median.
func (p *progress) recordStep(step int64) {
	const maxFactor = 1.25
	p.stepCount = min(p.stepCount+1, minStepCount)
	factor := max(maxFactor, minStepCount*maxFactor/float64(p.stepCount)) // the first step may have been a gap
	if p.stepCount > 1 {
		step = int64(max(float64(p.interval)/factor, min(float64(step), float64(p.interval)*factor)))
	}
	p.interval = max(1, min(step, int64(maxDuration)))
}

// updateHead sets the head of e after lastRow, its last accepted row of b.
func (b *batch) updateHead(e *entity, lastRow int) {
	e.updateStatus()
	e.head.SeenAt, e.head.Score = b.receivedAt/int64(time.Microsecond), b.AnomalyScores[lastRow]
	if b.monitor.Source != nil { // its clock is the cursor
		e.head.SeenAt = e.lastTime / int64(time.Microsecond)
	}
	if !(e.head.Score >= 0) {
		e.head.Score = -1
	}

	var interval time.Duration
	switch {
	case b.Data.Symbols != nil: // events have no sampling interval
	case e.stepCount >= minStepCount:
		interval = time.Duration(e.interval)
	case b.shared != nil:
		interval = b.shared.document.GetSamplingInterval()
	}
	minimum := minStaleAfter
	if b.getTime(lastRow) == timestamp.Missing {
		minimum = minUntimedStaleAfter
	}
	e.head.StaleAfter = 0
	if interval > 0 {
		e.head.StaleAfter = max(minimum, staleIntervalCount*min(interval, maxDuration/staleIntervalCount))
	}
}
