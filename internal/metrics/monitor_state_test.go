package metrics

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
)

func TestEntityLabelsAreEscapedAndUnique(t *testing.T) {
	readState := MonitorStateReader(func(context.Context) (MonitorState, error) {
		return MonitorState{OpenIncidents: []EntityValue{
			{"a", map[string]string{"__name__": "load", "monitor": "\"}\n", "__x": "\xff"}, 1},
			{"b", map[string]string{"line no.": "1", "empty": ""}, 1},
			{"b", map[string]string{"line_no_": "1"}, 1},
		}}, nil
	})
	const want = `# HELP latentd_incident_open 1 for an entity that has an open incident.
# TYPE latentd_incident_open gauge
latentd_incident_open{exported__x="�",exported_monitor="\"}\n",metric="load",monitor="a"} 1
latentd_incident_open{line_no_="1",monitor="b"} 1
`
	if err := testutil.CollectAndCompare(readState, strings.NewReader(want)); err != nil {
		t.Error(err)
	}
}

func TestEntitySeriesAreCapped(t *testing.T) {
	var state MonitorState
	for i := range 2 * MaxEntitySeries {
		state.AnomalyScores = append(state.AnomalyScores, EntityValue{"a", map[string]string{"id": fmt.Sprint(i)}, 1})
	}
	readState := MonitorStateReader(func(context.Context) (MonitorState, error) { return state, nil })
	if got := testutil.CollectAndCount(readState); got != MaxEntitySeries {
		t.Errorf("there are %d series, want %d", got, MaxEntitySeries)
	}
}
