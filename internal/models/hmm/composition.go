package hmm

import "latentd/internal/models/family"

// Composition implements family.Composite.
func (m *Model) Composition() family.Composition {
	return family.Composition{Components: m.Emissions, Weights: m.Initial, Transition: m.Transition, Occupancy: m.getOccupancy(), Noun: "state"}
}
