package detector

import "latentd/internal/detector/stream"

// An AdaptiveModel is a CalibratedModel whose streams start from its state at the end of the training data.
type AdaptiveModel interface {
	CalibratedModel
	// GetClusterWindow returns the length of the moving average whose high values cluster as the model's scores do.
	GetClusterWindow() int
	// Rebaseline accepts the recent level of s as normal.
	Rebaseline(s *stream.Stream) error
	// DetachState returns a model that can only continue streams, and the state from which they start.
	DetachState() (CalibratedModel, stream.ModelState)
}

// AdoptStream prepares s, which another model of the same columns has scored, for d. It keeps its history and incidents.
func (d *Detector) AdoptStream(s *stream.Stream) { s.Adopt() }

// Rebaseline forgets the open incidents of s without reporting them. An adaptive model also accepts its recent level.
func (d *Detector) Rebaseline(s *stream.Stream) error {
	if s.Tracker != nil {
		s.Tracker.Reset()
	}
	if model, isAdaptive := d.Model.(AdaptiveModel); isAdaptive {
		return model.Rebaseline(s)
	}
	return nil
}
