package plots

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/numeric"
)

// maxBandCells bounds the cells for which a timeline computes the expected band, which has three values per cell.
const maxBandCells = 4_000_000

var bandColor = tintColor(getPaletteColor(0), 0.22)

// canDrawBand reports whether the model gives expected values for the data.
func (d *drawing) canDrawBand() bool {
	if !d.Document.IsCalibrated() || !d.Document.CanExplain() || d.Data.Symbols != nil {
		return false
	}
	if d.Data.RowCount()*d.Data.ColumnCount() > maxBandCells {
		d.addNote("The expected band is omitted for more than %s.", FormatCount(maxBandCells, "value", "values"))
		return false
	}
	return true
}

// addBand draws the normal range of a column, and extends the axis of p by at most its own length to show that range.
func (d *drawing) addBand(p *panel, column int) {
	if d.band == nil || column >= len(d.band.Lower) {
		return
	}
	lower, upper := d.sliceVisibleRows(d.band.Lower[column]), d.sliceVisibleRows(d.band.Upper[column])
	if floats.Count(numeric.IsFinite, lower) == 0 {
		return
	}
	limits, extent := interval{p.y.interpolate(-0.5), p.y.interpolate(1.5)}, p.y.extend(lower...).extend(upper...)
	p.y.interval = interval{limits.clamp(extent.low), limits.clamp(extent.high)}.pad()
	d.addLegendEntry("expected band", patch, bandColor)
	p.add(func(s surface) { s.fillEnvelope(d.visibleRows.From, lower, upper) })
}

// fillEnvelope fills the area between two series that start at firstRow, with one step per pixel at most. It breaks
// where the series are NaN.
func (s surface) fillEnvelope(firstRow int, lower, upper []float64) {
	var xs, lows, highs []float64
	flush := func() {
		for i := len(lows) - 1; i >= 0; i-- {
			xs, highs = append(xs, xs[i]), append(highs, lows[i])
		}
		if xs != nil {
			s.fillArea(xs, highs, bandColor)
		}
		xs, lows, highs = nil, nil, nil
	}
	bucketCount := min(len(lower), int(s.Size().X))
	for bucket := range bucketCount {
		from, to := bucket*len(lower)/bucketCount, (bucket+1)*len(lower)/bucketCount
		extent := emptySpan.extend(lower[from:to]...).extend(upper[from:to]...)
		if math.IsInf(extent.low, 0) {
			flush()
			continue
		}
		xs = append(xs, float64(firstRow+from)-0.5, float64(firstRow+to)-0.5)
		lows, highs = append(lows, extent.low, extent.low), append(highs, extent.high, extent.high)
	}
	flush()
}
