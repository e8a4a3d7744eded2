package mixture

import (
	"context"

	"latentd/internal/dataset"
	"latentd/internal/models/family"
)

// StateCount implements models.StateCounter.
func (m *Mixture) StateCount() int { return len(m.Weights) }

// forLabels returns a copy of t whose component counts allow for the labels of data.
func (t trainer) forLabels(data *dataset.Data) *trainer {
	t.selection = t.selection.ForLabels(t.Options, data.Labels)
	return &t
}

// forLabels returns a copy of t whose component counts allow for the labels of data.
func (t genericTrainer) forLabels(data *dataset.Data) *genericTrainer {
	t.selection = t.selection.ForLabels(t.options.Options, data.Labels)
	return &t
}

// labelCount returns the number of leading components that labels refer to.
func (p *problem) labelCount() int { return p.blocks.Data.Labels.Count() }

// computeLabelLogLikelihood returns log p(labels | rows) under joint, given log p(labels, rows).
func (p *problem) computeLabelLogLikelihood(ctx context.Context, joint family.Components, jointLogLikelihood float64) (float64, error) {
	if p.labelCount() == 0 {
		return 0, nil
	}
	logLikelihood, err := family.LogLikelihood(ctx, p.blocks, joint)
	return jointLogLikelihood - logLikelihood, err
}
