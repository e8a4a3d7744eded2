package monitor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"latentd/internal/apierror"
)

func TestFirstTableWithInterleavedSeriesIsRejected(t *testing.T) {
	formatTags := func(formatValue func(row int) float64) string {
		text := "time,machine,tag,value\n"
		for row := range 6 {
			text += fmt.Sprintf("2026-03-01T00:0%d:00Z,north,%s,%v\n", row/2, []string{"flow", "level"}[row%2], formatValue(row))
		}
		return text
	}
	interleaved := formatTags(func(row int) float64 { return getNoise(1, row) })
	for _, test := range []struct {
		name, entityColumns, text string
		isRejected                bool
	}{
		{"long format", `["machine"]`, interleaved, true},
		{"tag as an entity column", `["machine", "tag"]`, interleaved, false},
		{"equal values", `["machine"]`, formatTags(func(row int) float64 { return getNoise(1, row/2) }), false},
		{"no text column", `[]`, "time,value\n2026-03-01T00:00:00Z,1.5\n2026-03-01T00:00:00Z,2.5\n", false},
		{"omitted entity column", `[]`, "time,host,x,y\n2026-03-01T00:00:00Z,a,1.5,1.5\n2026-03-01T00:00:00Z,b,2.5,3.5\n", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			f.put(`{"entity_columns": ` + test.entityColumns + `}`)
			_, err := f.tryObserve(test.text, ObserveOptions{})
			if !test.isRejected {
				requireNoError(t, err)
			} else if !isClientError(err, apierror.Invalid) || f.getMonitor().Layout != nil {
				t.Errorf("got the error %v and the layout %+v, want a client error and no layout", err, f.getMonitor().Layout)
			}
		})
	}
}

func TestObserveNamesUnmodelledColumns(t *testing.T) {
	for _, test := range []struct{ name, definition, want string }{
		{"columns of the first table", `{"entity_columns": ["machine"]}`, `["y" "z"]`},
		{"explicit columns", `{"entity_columns": ["machine"], "columns": ["x"]}`, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			f.put(test.definition)
			f.observe(formatRows("machine,x,y", 0, 1, func(int) string { return "north,1.5," }))
			notes := f.observe(formatRows("machine,x,y,z", 1, 2, func(int) string { return "north,1.5,2.5,3.5" })).Data.Notes
			hasNote := slices.ContainsFunc(notes, func(note string) bool {
				return strings.Contains(note, "not monitored") && strings.Contains(note, test.want)
			})
			if hasNote != (test.want != "") {
				t.Errorf("the notes are %q, want the unmodelled columns %q", notes, test.want)
			}
		})
	}
}
