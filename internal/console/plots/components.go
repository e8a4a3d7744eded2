package plots

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/plot/vg"

	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/lagged"
)

// componentSet is a model as a list of distributions: a mixture's components, an HMM's states, or a single one.
type componentSet struct {
	// noun is "component" or "state", or empty for a single distribution.
	noun       string
	components []family.Components
	// weights holds the fraction of the training rows in each component or, if a chain's is unknown, its long-run fraction.
	weights []float64
	// transition is nil unless the components are states.
	transition [][]float64
}

// allComponents reports whether predicate holds for every one of components.
func allComponents(components []family.Components, predicate func(family.Components) bool) bool {
	return !slices.ContainsFunc(components, func(component family.Components) bool { return !predicate(component) })
}

func isSymbolic(component family.Components) bool {
	_, ok := component.(family.Symbolic)
	return ok
}

func isBinary(component family.Components) bool {
	counts, ok := component.(family.Counts)
	return ok && counts.MaxCount() == 1
}

func isGaussianMixture(component family.Components) bool {
	_, ok := component.(gaussian.Mixture)
	return ok
}

func hasEllipticalContours(component family.Components) bool {
	_, ok := component.(gaussian.Elliptical)
	return ok || isGaussianMixture(component)
}

func hasMarginalDensity(component family.Components) bool {
	_, ok := component.(family.MarginalDensity)
	return ok || isGaussianMixture(component)
}

// newComponentSet returns the components of model, or nil if it is not a family.Composite.
func newComponentSet(model models.Model) *componentSet {
	composite, ok := lagged.JointModel(model).(family.Composite)
	if !ok {
		return nil
	}
	composition := composite.Composition()
	weights := composition.Weights
	if composition.Occupancy != nil {
		weights = composition.Occupancy
	} else if composition.Transition != nil {
		weights = computeOccupancy(weights, composition.Transition)
	}
	return &componentSet{noun: composition.Noun, components: family.Unpack(composition.Components), weights: weights, transition: composition.Transition}
}

// ListComponents returns the components of model, their noun (empty for a single distribution) and their weights.
func ListComponents(model models.Model) (components []family.Components, noun string, frequencies []float64) {
	if g := newComponentSet(model); g != nil {
		return g.components, g.noun, g.weights
	}
	return nil, "", nil
}

// computeOccupancy returns the expected fraction of a chain's first steps in each state.
func computeOccupancy(initial []float64, transition [][]float64) []float64 {
	steps := min(5000, 50_000_000/(len(initial)*len(initial)))
	frequencies, now := make([]float64, len(initial)), initial
	for range steps {
		next := make([]float64, len(now))
		for i, probability := range now {
			frequencies[i] += probability / float64(steps)
			for j, move := range transition[i] {
				next[j] += probability * move
			}
		}
		now = next
	}
	return frequencies
}

// addComponentLegend adds a legend entry for each component that has a distinct colour.
func (d *drawing) addComponentLegend() {
	for k := 0; k < min(len(d.components), len(palette)) && d.noun != ""; k++ {
		label := fmt.Sprintf("%s %d", d.noun, k)
		if d.transition == nil {
			label += " (" + FormatPercent(d.weights[k]) + ")"
		}
		d.addLegendEntry(label, patch, getPaletteColor(k))
	}
	if len(d.components) > len(palette) {
		d.addNote("Colours repeat after %d %ss.", len(palette), d.noun)
	}
}

func (d *drawing) drawGroups() error {
	if d.Document.Lags > 0 {
		d.addNote("The Gaussians are marginals of the current row; its score also depends on its lags.")
	}
	var emissions *panel
	switch {
	case allComponents(d.components, isSymbolic):
		emissions = d.newCategoricalPanel(0, d.components)
	case allComponents(d.components, isBinary):
		emissions = d.newBernoulliPanel()
	case !allComponents(d.components, hasMarginalDensity):
		return d.drawSamples()
	default:
		emissions = d.newMarginalPanel()
	}
	if d.transition == nil {
		d.addRow(emissions)
		return nil
	}
	emissions.title, emissions.height = "Emissions", min(emissions.height, 360)
	d.addRow(d.newTransitionPanel(), emissions)
	return nil
}

// newMarginalPanel draws the components in two numeric columns if their contours are ellipses, and otherwise in one column.
func (d *drawing) newMarginalPanel() *panel {
	horizontal, vertical := 0, -1
	if allComponents(d.components, hasEllipticalContours) && d.hasNumericAxes() {
		horizontal, vertical = d.selectAxisColumns()
	} else {
		horizontal = d.selectColumn()
	}
	if d.isCategoryColumn(horizontal) {
		marginals := make([]family.Components, len(d.components))
		for k, component := range d.components {
			marginals[k] = family.GetCategoryDistributions(component)[horizontal]
		}
		return d.newCategoricalPanel(horizontal, marginals)
	}
	d.addComponentLegend()
	if vertical < 0 {
		return d.newDensityPanel(horizontal)
	}
	return d.newEllipsePanel(horizontal, vertical)
}

// maxLabeledComponents is the number of components that get an index label, and of states in a heatmap.
const maxLabeledComponents = 40

func (d *drawing) listStateNames() []string {
	names := make([]string, min(len(d.components), maxLabeledComponents))
	for k := range names {
		names[k] = strconv.Itoa(k)
	}
	if len(names) < len(d.components) {
		d.addNote("Tables show the first %d %ss.", len(names), d.noun)
	}
	return names
}

func (d *drawing) newTransitionPanel() *panel {
	names := d.listStateNames()
	p := newProbabilityHeatmap(newCategoryAxis("to state", names, false), newCategoryAxis("from state", names, true),
		func(row, column int) float64 { return d.transition[row][column] })
	p.title, p.height = "Transitions", 300
	return p
}

// labelComponent draws a component's index, unless there is only one component or more than maxLabeledComponents.
func (d *drawing) labelComponent(s surface, component int, point vg.Point) {
	if d.noun != "" && len(d.components) <= maxLabeledComponents {
		s.drawBadge(point, strconv.Itoa(component), getPaletteColor(component))
	}
}
