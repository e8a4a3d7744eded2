package monitor

import (
	"context"
	"fmt"

	"latentd/internal/apierror"
	"latentd/internal/detector"
	"latentd/internal/store"
)

// Rebaselined is the result of Rebaseline.
type Rebaselined struct {
	Entity `json:",embed"`
	Notes  []string `json:"notes"`
}

// Rebaseline accepts the present level of the entity with the given labels as normal, resolves its incidents other than
// that of staleness, and returns the entity.
func (s *Service) Rebaseline(ctx context.Context, m *Monitor, labels map[string]string) (described Rebaselined, err error) {
	if err := m.checkLabelNames(labels); err != nil {
		return described, err
	}
	if len(labels) < len(m.EntityColumns) {
		return described, apierror.InvalidField("entity", `"entity" must give a value for each of the monitor's "entity_columns", %q`, m.EntityColumns)
	}
	shared, err := s.resolveSharedModel(m)
	if err != nil {
		return described, err
	}
	if shared != nil {
		if _, isAdaptive := shared.document.Model.(detector.AdaptiveModel); !isAdaptive {
			described.Notes = []string{fmt.Sprintf(`the model %s has a fixed baseline, so only stuck and missing columns are accepted, `+
				`and a deviation opens a new incident: refit it, or use a time series model of the kind "auto"`, shared.version)}
		}
	}
	encoded := encodeLabelMap(labels)
	skippedCount, err := s.runByLabels(ctx, m, []string{encoded}, createNone, getUnitWeight, func(w *writer, e *entity, _ int) error {
		err := w.rebaseline(m, e, shared)
		described.Entity = newEntity(e.labels, &e.head, &e.progress)
		return err
	})
	if skippedCount > 0 {
		return described, apierror.Errorf(apierror.NotFound, "the monitor %q has no entity with the labels %s", m.Name, encoded)
	}
	return described, err
}

func (w *writer) rebaseline(m *Monitor, e *entity, shared *sharedModel) error {
	if err := w.restoreStream(m, e, shared); err != nil || e.scoring == nil {
		return err
	}
	document := e.scoring.ownModel
	if shared != nil {
		document = shared.document
	}
	if err := document.Rebaseline(e.scoring.stream); err != nil {
		return err
	}
	e.pending.monitor, e.pending.needsSnapshot = m, true
	for _, record := range e.openIncidents {
		if record.isFromDetector() {
			record.Incident.Feedback = Normal
		}
	}
	err := w.resolveIncidents(m, e, (*incidentRecord).isFromDetector)
	if e.head.Status != store.EntityStale {
		e.updateStatus()
	}
	return err
}
