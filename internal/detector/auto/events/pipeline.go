package events

import (
	"fmt"

	"latentd/internal/models"
)

// describePipeline lists the choices of a fit. sequences is empty for a model of streams.
func (m *Model) describePipeline(events, sequences *heldOutSample) (steps []models.PipelineStep) {
	add := func(step, choice, reason string) {
		steps = append(steps, models.PipelineStep{Step: step, Choice: choice, Reason: reason})
	}
	addTest := func(unit string, t test, sample *heldOutSample) {
		choice, itemCount := "calibrated", len(sample.statistics[0])
		if t.flagsUnseen {
			choice = "flagged"
		}
		add("unseen_events", choice, fmt.Sprintf("a symbol that occurs in no other fold appears %d times in %d held-out %s", sample.unseenCount, itemCount, unit))
		add("calibration", "held-out", fmt.Sprintf("each view, and then their smallest p-value, is calibrated on %d held-out %s", itemCount, unit))
	}
	add("view", "transition", fmt.Sprintf("the probability of an event after the previous two finds a wrong order among the %d symbols", len(m.symbols)))
	add("view", "burst", fmt.Sprintf("the repetitions of an event among the previous %d find loops and changes of rate", windowLength))
	addTest("events", m.events, events)
	if m.sequences == nil {
		add("sequences", "streams", fmt.Sprintf("there are fewer than %d sequences, so their ends and event counts are not modeled", foldCount))
		return steps
	}
	add("view", "event_counts", fmt.Sprintf("the distance to the nearest of %d count vectors finds missing and extra events in a sequence", len(m.sequences.counts.references)))
	add("view", "worst_transition", "the least probable step of a sequence, including its end, finds a wrong order or an early end")
	add("view", "mean_transition", "the mean log probability of the steps finds a sequence that is unusual throughout")
	addTest("sequences", m.sequences.test, sequences)
	return steps
}
