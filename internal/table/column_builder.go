package table

import (
	"context"
	"slices"

	"latentd/internal/parallel"
)

// builder is a table, or a chunk of one, under construction.
type builder struct {
	Table
	rowCapacity int // number of rows allocated by reserveRows
	// pooledColumns is an empty slice with the capacity of a released table, or nil.
	pooledColumns []column
}

// planCapacity returns the capacity to allocate for requiredCount items, given the unverified total claimedCount. The
// result is claimedCount/16^k: at most about 16 times what has arrived, and equal to claimedCount at the last step,
// which minimizes copying and unused capacity.
func planCapacity(requiredCount, claimedCount int) int {
	for claimedCount/16 > requiredCount {
		claimedCount /= 16
	}
	return max(requiredCount, claimedCount)
}

// reserveRows allocates capacity for addedRows more rows. It extrapolates the final row count from the fraction of
// input that has been consumed.
func (b *builder) reserveRows(addedRows int, input *inputBuffer) {
	requiredCount := b.rowCount + addedRows
	if requiredCount <= b.rowCapacity {
		return
	}
	b.rowCapacity = 2 * requiredCount
	// The estimate needs a minimum sample. It includes a 5% margin, and its factor is capped to prevent overflow.
	const minSampleBytes, margin, maxFactor = 64 << 10, 1.05, 1 << 20
	if input.consumedBytes > minSampleBytes && input.declaredSize >= input.consumedBytes {
		estimatedCount := margin * float64(requiredCount) * min(float64(input.declaredSize)/float64(input.consumedBytes), maxFactor)
		b.rowCapacity = max(planCapacity(requiredCount, int(estimatedCount)), requiredCount+requiredCount/8)
	}
	for i := range b.columns {
		c := &b.columns[i]
		c.cells = ensureCapacity(c.cells, b.rowCapacity)
		// Dividing by requiredCount, not b.rowCount, keeps one long token from inflating the estimate for every later
		// row.
		c.text = ensureCapacity(c.text, int(float64(len(c.text))/float64(requiredCount)*float64(b.rowCapacity)))
	}
}

// appendChunks appends the rows of chunks, which have the same columns as b and were just consumed from input.
func (b *builder) appendChunks(chunks []*chunk, input *inputBuffer) {
	const cyclesPerCell = 8 // dominated by memory latency
	addedRows := 0
	for _, c := range chunks {
		for i, row := range c.lines.rows {
			b.lines.addRow(b.rowCount+addedRows+row, c.lines.lines[i])
		}
		addedRows += c.rowCount
	}
	b.reserveRows(addedRows, input)
	b.rowCount += addedRows
	_ = parallel.ForEachRange(context.Background(), len(b.columns), cyclesPerCell*float64(addedRows), func(from, to int) error {
		for j := from; j < to; j++ {
			for _, c := range chunks {
				b.columns[j].appendColumn(&c.columns[j])
			}
		}
		return nil
	})
}

// A chunk is a run of complete input rows. Chunks are parsed concurrently, and then appended to the table in order.
type chunk struct {
	builder
	text []byte

	firstLine          int // line number at the start of text
	firstEmptyLine     int // line number of the first empty row, or 0
	repeatedHeaderLine int // line number of the first repetition of a header line, or 0
	parsedBytes        int // length of the parsed prefix of text
	err                error
}

// reset discards the parsed rows, and retains the allocated memory.
func (p *chunk) reset() {
	for i := range p.columns {
		c := &p.columns[i]
		c.cells, c.text, c.decimals = c.cells[:0], c.text[:0], c.decimals[:0]
	}
	p.lines = lineIndex{p.lines.rows[:0], p.lines.lines[:0]}
	p.rowCount, p.firstEmptyLine, p.repeatedHeaderLine, p.parsedBytes, p.err = 0, 0, 0, 0, nil
}

// splitter divides text into chunks for parallel parsing. It reuses the chunks between calls.
type splitter struct {
	chunks []*chunk
}

// splitText divides text into unparsed chunks with the columns of table. findBoundary returns the end of the last
// complete row in its argument, or 0.
func (s *splitter) splitText(text []byte, table *builder, findBoundary func([]byte) int) []*chunk {
	const minChunkBytes = 64 << 10 // amortizes the cost of waking a thread
	chunkCount := 0
	// Each chunk allocates every column, so a wide table gets fewer chunks.
	for remainingChunks := min(4*parallel.ThreadCount(), len(text)/minChunkBytes, maxColumnCount/len(table.columns)); len(text) > 0; remainingChunks-- {
		end := len(text)
		if remainingChunks > 1 {
			end = findBoundary(text[:len(text)/remainingChunks])
			if end == 0 {
				continue
			}
		}
		if chunkCount == len(s.chunks) {
			s.chunks = append(s.chunks, new(chunk))
		}
		current := s.chunks[chunkCount]
		current.columns = slices.Grow(current.columns, len(table.columns)-len(current.columns))
		for _, template := range table.columns[len(current.columns):] {
			current.columns = append(current.columns, column{preserveText: template.preserveText})
		}
		current.reset()
		current.text, text = text[:end], text[end:]
		chunkCount++
	}
	return s.chunks[:chunkCount]
}

// assignLineNumbers sets firstLine in each chunk, starting at line, and returns the line number after the last chunk.
func assignLineNumbers(chunks []*chunk, line int) int {
	for _, c := range chunks {
		c.firstLine = line
		line += countLines(c.text)
	}
	return line
}
