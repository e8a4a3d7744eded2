package plots

import (
	"image/color"
	"math"
	"slices"
	"unicode/utf8"

	"gonum.org/v1/plot/vg"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/numeric"
)

const (
	maxTracks = 4
	// maxRotatedLabelLength is the number of characters that fit beside a track. A longer name goes above it.
	maxRotatedLabelLength = 14
	// minExponent is the power of ten at which the axis of p-values ends.
	minExponent = -12
)

// drawTimeline draws some columns against the order of the rows, and under them each row's score.
func (d *drawing) drawTimeline() error {
	d.visibleRows = dataset.Span{From: d.rowRange.From, To: min(d.rowRange.To, d.Data.RowCount())}
	if d.visibleRows.From >= d.visibleRows.To {
		return apierror.InvalidAt("/from_row", `"from_row" must be below the number of rows, %d, not %d`, d.Data.RowCount(), d.rowRange.From)
	}
	var tracks []*panel
	for _, column := range d.selectTrackColumns() {
		if d.Data.GetStrings(column) != nil {
			tracks = append(tracks, d.newSymbolTrack(column))
		} else {
			values := d.Data.Values[column]
			tracks = append(tracks, d.newTrackPanel(d.newAxis(d.getColumnLabel(column), emptySpan, d.sliceVisibleRows(values)), column, values))
		}
	}
	if score := d.newScoreTrack(); score != nil {
		tracks = append(tracks, score)
	}
	timeAxis := d.newTimeAxis()
	for i, track := range tracks {
		track.x = timeAxis
		if utf8.RuneCountInString(track.y.label) > maxRotatedLabelLength {
			track.title, track.y.label, track.height = track.y.label, " ", track.height+lineHeight
		}
		if i < len(tracks)-1 {
			track.x.label, track.x.unlabelled = "", true
		} else {
			track.height += 36
		}
		d.addRow(track)
	}
	return nil
}

func (d *drawing) isRowVisible(row int) bool {
	return row >= d.visibleRows.From && row < d.visibleRows.To
}

func (d *drawing) sliceVisibleRows(values []float64) []float64 {
	return values[d.visibleRows.From:d.visibleRows.To]
}

// selectTrackColumns prefers, of many columns, those that are responsible for the incidents and the anomalies. If the
// model names none, it prefers those in which the anomalies lie furthest from the median, in interquartile ranges.
func (d *drawing) selectTrackColumns() []int {
	if d.selectedColumns != nil || len(d.names) <= maxTracks || (d.anomalies == nil && len(d.incidents) == 0) {
		return d.selectColumns(maxTracks)
	}
	if responsibility := d.computeResponsibility(); slices.Max(responsibility) > 0 {
		d.addNote("The timeline has the %d of %d columns that contribute most to the anomalies; x and y choose others.", maxTracks, len(d.names))
		return slices.Sorted(slices.Values(TopIndices(responsibility, maxTracks)))
	}
	distances := make([]float64, len(d.names))
	for j, column := range d.Data.Values {
		sample := sampleSorted(column)
		for i := 0; i < len(d.anomalies) && sample != nil; i += 1 + len(d.anomalies)/500 {
			const maxDistance = 100 // so that a column that is nearly constant does not always win
			n := len(sample)
			if distance := math.Abs(column[d.anomalies[i]]-sample[n/2]) / (sample[3*n/4] - sample[n/4]); distance > 0 {
				distances[j] += min(distance, maxDistance)
			}
		}
	}
	d.addNote("The timeline has the %d of %d columns in which the anomalies deviate most from the median; x and y choose others.", maxTracks, len(d.names))
	return slices.Sorted(slices.Values(TopIndices(distances, maxTracks)))
}

// newTrackBackground returns a panel shaded by each row's group, with the sequences ruled off.
func (d *drawing) newTrackBackground(y axis, height vg.Length) *panel {
	p := &panel{y: y, height: height, gridless: true}
	if d.assignments != nil {
		d.addComponentLegend()
		p.add(d.shadeStates)
	}
	d.markGaps(p)
	if ends := d.Data.SequenceOffsets; len(ends) > 1 && len(ends) <= 60 {
		d.addNote("Vertical lines separate the %d sequences.", len(ends))
		p.add(func(s surface) {
			for _, end := range ends[:len(ends)-1] {
				s.drawVerticalLine(float64(end)-0.5, newSolidStyle(grey, 0.5))
			}
		})
	}
	return p
}

// shadeStates fills each segment of rows with the mean of their groups' colours.
func (d *drawing) shadeStates(s surface) {
	from, rowCount := d.visibleRows.From, d.visibleRows.To-d.visibleRows.From
	bucketCount := min(rowCount, int(s.Size().X))
	var pending color.NRGBA
	flush := func(to int) {
		s.fillBox(interval{float64(from) - 0.5, float64(to) - 0.5}, s.y, tintColor(pending, 0.22))
	}
	for bucket := range bucketCount {
		start, end := d.visibleRows.From+bucket*rowCount/bucketCount, d.visibleRows.From+(bucket+1)*rowCount/bucketCount
		var red, green, blue int
		for _, group := range d.assignments[start:end] {
			c := getPaletteColor(int(group))
			red, green, blue = red+int(c.R), green+int(c.G), blue+int(c.B)
		}
		mean := color.NRGBA{uint8(red / (end - start)), uint8(green / (end - start)), uint8(blue / (end - start)), 255}
		if mean != pending && bucket > 0 {
			flush(start)
			from = start
		}
		pending = mean
	}
	flush(d.visibleRows.To)
}

// newTrackPanel draws the values of a column, or the scores of the rows if column is anyColumn.
func (d *drawing) newTrackPanel(y axis, column int, values []float64) *panel {
	p, visibleValues := d.newTrackBackground(y, 112), d.sliceVisibleRows(values)
	if column != anyColumn {
		d.addBand(p, column)
	}
	d.shadeIncidents(p, column)
	p.add(func(s surface) {
		if vg.Length(len(visibleValues)) > 2*s.Size().X { // the line fills an area
			s.drawSeries(d.visibleRows.From, visibleValues, interpolateColor(slate, ink, 0.25), 0.8)
		} else {
			s.drawSeries(d.visibleRows.From, visibleValues, ink, 0.8)
		}
	})
	d.addTrackAnomalies(p, column, func(row int) (x, y float64) { return float64(row), values[row] })
	return p
}

// newSymbolTrack gives each common symbol a line of its own, and the rest one together.
func (d *drawing) newSymbolTrack(column int) *panel {
	values, symbols := d.Data.Values[column], d.Data.GetStrings(column)
	selected := TopIndices(computeFrequencies(values, len(symbols)), maxAxisNames-1)
	names, lines := numeric.Gather(symbols, selected), make([]float64, len(symbols))
	if len(selected) < len(lines) {
		names = append(names, "(others)")
	}
	if names == nil {
		names = []string{"(missing)"}
	}
	for symbol := range lines {
		lines[symbol] = -float64(len(selected))
	}
	for line, symbol := range selected {
		lines[symbol] = -float64(line)
	}
	position := func(row int) (x, y float64) {
		if math.IsNaN(values[row]) {
			return 0, math.NaN()
		}
		return float64(row), lines[int(values[row])]
	}
	p := d.newTrackBackground(newCategoryAxis(d.getSymbolAxisLabel(column), names, true), vg.Length(max(90, 20+17*len(names))))
	d.shadeIncidents(p, column)
	p.add(func(s surface) {
		selected, half := s.newOccupancyGrid(1), min(max(0.25, s.x.length()/float64(s.Size().X)/2), s.x.length()/300)
		bars := make([][]interval, len(names))
		for row := d.visibleRows.From; row < d.visibleRows.To; row++ {
			if x, y := position(row); !math.IsNaN(y) && selected.tryOccupy(x, y) {
				line := bars[int(-y)]
				if last := len(line) - 1; last >= 0 && line[last].high >= x-2*half {
					line[last].high = x + half
				} else {
					bars[int(-y)] = append(line, interval{x - half, x + half})
				}
			}
		}
		for line, spans := range bars {
			for _, bar := range spans {
				s.fillBox(bar, interval{-float64(line) - 0.25, -float64(line) + 0.25}, ink)
			}
		}
	})
	d.addTrackAnomalies(p, column, position)
	return p
}

// newScoreTrack draws p-values on a scale of powers, or else log densities. It returns nil if there are neither.
func (d *drawing) newScoreTrack() *panel {
	if d.pValues == nil && d.logDensities == nil {
		return nil
	}
	if d.pValues == nil {
		extent, _ := emptySpan.extendToInliers(d.sliceVisibleRows(d.logDensities))
		return d.newTrackPanel(axis{label: "log density", interval: extent.pad()}, anyColumn, d.logDensities)
	}
	powers := make([]float64, len(d.pValues))
	for row, p := range d.pValues {
		powers[row] = max(math.Log10(p), minExponent)
	}
	threshold := max(math.Log10(d.Detection.FalseAlarmRate), minExponent)
	p := d.newTrackPanel(axis{label: "p-value", interval: interval{threshold - 0.5, 0}.extend(d.sliceVisibleRows(powers)...).pad(), isInteger: true, name: formatPowerOfTen}, anyColumn, powers)
	d.addLegendEntry("false alarm rate", dashes, alarm)
	p.add(func(s surface) {
		s.drawLine([]float64{s.x.low, s.x.high}, []float64{threshold, threshold}, newDashedStyle(alarm, 1))
	})
	if p.y.low < minExponent {
		d.addNote("Lower p-values are drawn at %s.", formatPowerOfTen(minExponent))
	}
	return p
}
