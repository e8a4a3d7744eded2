package console

import (
	"fmt"
	"strconv"
	"strings"

	"latentd/internal/dataset"
)

// minZoomRowCount is the minimum number of rows that a zoom button shows.
const minZoomRowCount = 20

// rowRangeOptions lists the first and the last row of a timeline.
var rowRangeOptions = []option{{Name: "from_row", Label: "From row", Default: "first"}, {Name: "to_row", Label: "To row", Default: "last"}}

// A zoomButton sets rowRangeOptions to Fields, which is a query string.
type zoomButton struct {
	ID, Label, Fields string
	IsDisabled        bool
}

// centerSpan returns the span of length rows around center, moved and shortened to lie within rowCount rows.
func centerSpan(center, length, rowCount int) dataset.Span {
	length = min(max(length, minZoomRowCount), rowCount)
	from := min(max(center-length/2, 0), rowCount-length)
	return dataset.Span{From: from, To: from + length}
}

// encodeRowRange returns the values of rowRangeOptions for rows, which are empty if it is all rowCount rows.
func encodeRowRange(rows dataset.Span, rowCount int) string {
	if rows.To-rows.From == rowCount {
		return "from_row=&to_row="
	}
	return fmt.Sprintf("from_row=%d&to_row=%d", rows.From, rows.To-1)
}

// listZoomButtons returns the buttons for a timeline of rowCount rows that shows rowRange.
func listZoomButtons(rowRange []option, rowCount int) (buttons []zoomButton) {
	parseRow := func(o option, fallback int) int {
		row, err := strconv.Atoi(strings.TrimSpace(o.Value))
		if err != nil {
			return fallback // the plot reports an invalid value
		}
		return min(max(row, 0), rowCount-1)
	}
	visible := dataset.Span{From: parseRow(rowRange[0], 0), To: parseRow(rowRange[1], rowCount-1) + 1}
	center, length := (visible.From+visible.To)/2, visible.To-visible.From
	for _, step := range []struct {
		id, label      string
		center, length int
	}{
		{"zoom-in", "Zoom in", center, length / 2}, {"zoom-out", "Zoom out", center, 2 * length},
		{"earlier-rows", "Earlier", center - length/2, length}, {"later-rows", "Later", center + length/2, length}, {"all-rows", "All rows", center, rowCount},
	} {
		rows := centerSpan(step.center, step.length, rowCount)
		buttons = append(buttons, zoomButton{step.id, step.label, encodeRowRange(rows, rowCount), rows == visible})
	}
	return buttons
}
