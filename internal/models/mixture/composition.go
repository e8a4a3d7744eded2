package mixture

import "latentd/internal/models/family"

// Composition implements family.Composite.
func (s Single) Composition() family.Composition {
	return family.Composition{Components: s.Components, Weights: []float64{1}}
}

// Composition implements family.Composite.
func (m *Mixture) Composition() family.Composition {
	return family.Composition{Components: m.Components, Weights: m.Weights, Noun: "component"}
}

// Composition implements family.Composite with the posterior expectations of the parameters.
func (b *Bayesian) Composition() family.Composition { return b.Expected.Composition() }
