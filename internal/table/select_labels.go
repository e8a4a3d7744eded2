package table

import (
	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// readLabels sets Data.Labels from the label column, if there is one. Call it once the rows are in their final order.
func (s *selector) readLabels() error {
	if s.stateLabelColumn == noIndex {
		return nil
	}
	indices, names, err := s.readSymbols(s.stateLabelColumn)
	if err != nil {
		return err
	}
	if len(names) == 0 || len(names) > models.MaxComponents {
		return apierror.InvalidField("label_column", `"label_column" must have 1 to %d distinct values, and column %s has %d`,
			models.MaxComponents, s.formatName(s.stateLabelColumn), len(names))
	}
	if s.data.InputPositions != nil {
		indices = numeric.Gather(indices, s.data.InputPositions)
	}
	s.data.Labels = &dataset.Labels{Names: names, Indices: indices}
	return nil
}

// checksumBytes is the length of the checksum that ends a blob.
const checksumBytes = 8

// transferLabels defines the optional section of a stored dataset.Data that precedes the checksum.
func transferLabels(c codec, data *dataset.Data, hasLabels bool) {
	if !hasLabels {
		return
	}
	if data.Labels == nil {
		data.Labels = new(dataset.Labels)
	}
	transferList(c, &data.Labels.Names, transferString)
	c.transferFloats(&data.Labels.Indices)
}
