package incident

import (
	"math"
	"slices"
	"unsafe"

	"latentd/internal/detector/statecodec"
	"latentd/internal/models"
)

// maxCount bounds the counters of a decoded Tracker, so that sums of them cannot overflow.
const maxCount = math.MaxInt64 / 16

// Code writes or reads t.
func (t *Tracker) Code(c *statecodec.Codec) {
	const minRunBytes, minGroupBytes = 22, 39
	c.Count(&t.rowCount, maxCount)
	c.Count(&t.incidentCount, maxCount)
	if c.Optional(&t.deviation) {
		t.deviation.code(c)
	}
	c.List(&t.runGroups, minGroupBytes, func(g **group) {
		if c.IsDecoding() {
			*g = new(group)
		}
		(*g).code(c)
	})
	c.List(&t.runs, minRunBytes, func(r *run) {
		c.Float64(&r.value)
		r.start.code(c)
		c.Count(&r.length, maxCount)
		c.Count(&r.longest, maxCount)
		c.Count(&r.recoveryRowCount, maxRecoveryRows)
		c.Bool(&r.isFaulty)
		c.Bool(&r.isAccepted)
	})
	c.Bool(&t.followsFilteredDeviation)
	c.Bool(&t.followsStuckRun)
	c.Require(len(t.runGroups) <= 2*len(t.runs))
}

func (p *Position) code(c *statecodec.Codec) {
	c.Count(&p.Row, maxCount)
	c.Int64(&p.Time)
}

func (g *group) code(c *statecodec.Codec) {
	const minColumnBytes, totalBytes = 27, 16
	c.Count(&g.Ordinal, maxCount)
	g.Start.code(c)
	g.Opened.code(c)
	g.End.code(c)
	c.Bool(&g.IsOpen)
	cause := slices.Index(causes, g.Cause)
	c.Count(&cause, len(causes)-1)
	g.Cause = causes[cause]
	c.Float64(&g.MaxScore)
	c.List(&g.Columns, minColumnBytes, func(column *Column) {
		c.Count(&column.Index, models.MaxColumns)
		c.Float64(&column.Contribution, &column.Value, &column.Expected)
		c.String(&column.Symbol)
		c.String(&column.ExpectedSymbol)
	})
	c.List(&g.totals, totalBytes, func(total *columnTotal) {
		c.Float64(&total.contribution, &total.sign)
		c.Require(total.contribution >= 0 && total.contribution <= math.MaxFloat64)
	})
	c.Require(len(g.totals) == len(g.Columns) && g.MaxScore >= 0)
}

// HasColumnsBelow reports whether every column that t refers to has an index below columnCount.
func (t *Tracker) HasColumnsBelow(columnCount int) bool {
	isOutside := func(g *group) bool {
		return g != nil && slices.ContainsFunc(g.Columns, func(c Column) bool { return c.Index >= columnCount })
	}
	return !isOutside(t.deviation) && !slices.ContainsFunc(t.runGroups, isOutside)
}

// Size returns the bytes that t retains.
func (t *Tracker) Size() int {
	size := int(unsafe.Sizeof(*t)) + len(t.runs)*int(unsafe.Sizeof(run{}))
	for _, g := range append(slices.Clip(t.runGroups), t.deviation) {
		if g != nil {
			size += int(unsafe.Sizeof(*g)) + cap(g.Columns)*int(unsafe.Sizeof(Column{})+unsafe.Sizeof(columnTotal{}))
		}
	}
	return size
}
