package independent

import (
	"fmt"
	"strconv"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

// pipeline lists the choices of a fit.
type pipeline []models.PipelineStep

func (p *pipeline) add(step, choice, reasonFormat string, args ...any) {
	*p = append(*p, models.PipelineStep{Step: step, Choice: choice, Reason: fmt.Sprintf(reasonFormat, args...)})
}

func (p *pipeline) addCopies(count int) {
	if count > 0 {
		p.add("duplicates", "excluded", "%d rows repeat other rows more regularly than independent rows can", count)
	}
}

func (p *pipeline) addMaskedCells(data *dataset.Data, column, count int) {
	if count == 0 {
		return
	}
	p.add("outliers", "excluded", "a wide gap separates %d of the sampled values from the others", count)
	(*p)[len(*p)-1].Column = strconv.Itoa(column)
	if data.Columns != nil {
		(*p)[len(*p)-1].Column = data.Columns[column]
	}
}

func (p *pipeline) addModel(m *Model, heldOutCount, outlierCount int) {
	if outlierCount > 0 {
		p.add("outliers", "excluded", "%d held-out rows are far more distant from their neighbors than the others are", outlierCount)
	}
	p.add("view", views[rangeView].Name, "the mean distance to the nearest row in each of %d groups of the %d reference rows, with each column scaled by its range, "+
		"finds rows outside every cluster", m.index.ranged.groupCount, len(m.references[0]))
	p.add("view", views[whitenedView].Name, "the same distance after compressing skew and removing correlations finds broken relations between columns")
	p.add("view", views[extremeView].Name, "the most extreme cell finds one deviating column among many")
	p.add("explanation", "gmm", "a Gaussian mixture with components=%d, chosen by BIC, gives the expected values and the bands", len(m.mixture.Weights))
	p.add("calibration", "held-out", "each view, and then their smallest p-value, is calibrated on %d held-out rows", heldOutCount)
}
