package plots

import (
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// drawSummary lists the properties of a model that has neither distributions nor samples to draw.
func (d *drawing) drawSummary() {
	var lines []string
	if names := d.Document.Input().Columns; names != nil {
		lines = append(lines, FormatCount(len(names), "column", "columns")+": "+strings.Join(names, ", "))
	}
	if rowCount := d.Document.TrainingRows; rowCount > 0 {
		lines = append(lines, "Fitted to "+FormatCount(rowCount, "row", "rows"))
	}
	if samplingInterval := d.Document.GetSamplingInterval(); samplingInterval > 0 {
		lines = append(lines, "Sampling interval: "+samplingInterval.String())
	}
	if validation := d.Document.Validation; validation != nil {
		lines = append(lines, "Validation: "+FormatPercent(validation.FalseAlarmRate)+" false alarms at a nominal 1%")
	}
	unit := axis{interval: interval{0, 1}}
	p := &panel{unframed: true, height: vg.Length(len(lines)+1) * lineHeight, x: unit, y: unit}
	p.add(func(s surface) {
		style := s.textHandler.newStyle(textSize, ink, text.XLeft, text.YTop)
		for i, line := range lines {
			s.FillText(style, vg.Point{X: s.Min.X, Y: s.Max.Y - vg.Length(i)*lineHeight}, truncateMiddle(line, style, s.Size().X))
		}
	})
	d.addRow(p)
	if d.Data == nil {
		d.addNote("Set dataset to draw a timeline of rows under this model.")
	}
}
