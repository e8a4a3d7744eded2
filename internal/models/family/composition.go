package family

// Composition describes a model as a set of distributions: a single one, a mixture's components or an HMM's emissions.
// Its slices belong to the model, and must not be modified.
type Composition struct {
	Components Components
	// Weights holds the mixing proportions, or the initial distribution of a Markov chain.
	Weights []float64
	// Transition is nil unless the components are the states of a Markov chain.
	Transition [][]float64
	// Occupancy holds the fraction of the training rows in each state of a Markov chain, or is nil if that is unknown.
	Occupancy []float64
	// Noun is "component" or "state", or empty for a single distribution.
	Noun string
}

// Composite is implemented by models that have a Composition.
type Composite interface {
	Composition() Composition
}

// MarginalDensity is implemented by Components whose one-column marginals have a closed form.
type MarginalDensity interface {
	// MarginalDensity returns the density or probability mass of component k at the value x of a column.
	MarginalDensity(k, column int, x float64) float64
}
