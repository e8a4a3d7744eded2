package catalog

import (
	"testing"
	"time"

	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
)

func TestReduceTimeLimit(t *testing.T) {
	for _, test := range []struct {
		name, timeLimit string
		want            time.Duration
	}{
		{"default", "", time.Hour - time.Minute},
		{"given", "90", 30 * time.Second},
		{"exhausted", "10", time.Nanosecond},
	} {
		t.Run(test.name, func(t *testing.T) {
			set := new(fields.Set)
			if test.timeLimit != "" {
				set.Check("time_limit", set.AddText("time_limit", test.timeLimit))
			}
			options := modeltest.Must(ReduceTimeLimit(modeltest.Must(set.Save()), time.Minute))
			reduced := modeltest.Must(fields.Restore(options))
			var common models.FitOptions
			reduced.Decode(&common)
			if got := common.TimeLimit; got != test.want || reduced.Err() != nil {
				t.Errorf("got %v (%v), want %v", got, reduced.Err(), test.want)
			}
		})
	}
}
