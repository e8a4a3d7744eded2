package regression

import (
	"fmt"
	"strings"

	"latentd/internal/dataset"
)

func (f *fitState) addNote(format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

// addSolutionNotes adds notes on constant and pruned inputs, rank deficiency and unreliable noise estimates.
func (f *fitState) addSolutionNotes(s *normalEquations, fitted solution, data *dataset.Data) {
	if s.inverseScales[s.targetIndex()] == 0 {
		f.addNote("the target is constant, so the noise variance is set to its lower bound and any other target value has a very low density")
		return
	}
	if f.Basis != basisGaussian {
		isVarying := f.markInputs(s.varyingTerms)
		f.addInputNote(data, "constant, so their coefficients are 0", func(j int) bool { return !isVarying[j] })
		active := f.markInputs(fitted.terms)
		f.addInputNote(data, "dropped as not relevant", func(j int) bool { return isVarying[j] && !active[j] })
	} else if len(fitted.terms) == 0 {
		f.addNote("no kernel was kept, so the prediction is the target's mean")
	}
	if f.Method == methodLeastSquares && len(fitted.covarianceRoot) < len(fitted.terms) {
		f.addNote("the %d terms have a rank of only %d, so the solution is not unique; the coefficients are the minimum-norm solution in standardized units", len(fitted.terms), len(fitted.covarianceRoot))
	}
	residualDegrees := s.degreesOfFreedom() - fitted.effectiveParameters
	switch {
	case f.Method == methodLeastSquares && residualDegrees <= 0:
		f.addNote("there are no residual degrees of freedom, so the noise variance is set to the target's variance: add rows, or use another \"method\"")
	case residualDegrees < 1:
		f.addNote("the fit nearly interpolates the rows, so the noise estimate is unreliable and \"sd\" may be too small: add rows")
	case fitted.beta >= s.maxBeta:
		f.addNote("the noise variance is at its floor: decrease \"variance_floor\" to allow a smaller value")
	}
}

// markInputs reports, for each input, whether terms contains a power of it.
func (f *fitState) markInputs(terms []int) []bool {
	marked := make([]bool, len(f.inputs))
	for _, term := range terms {
		marked[term/max(1, f.Degree)] = true
	}
	return marked
}

func (f *fitState) addInputNote(data *dataset.Data, prefix string, applies func(input int) bool) {
	const maxListed = 12
	var names []string
	for j := range f.inputs {
		if applies(j) {
			names = append(names, data.ColumnName(f.columnIndex(j)))
		}
	}
	if len(names) > maxListed {
		names = append(names[:maxListed], fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	if len(names) > 0 {
		f.addNote("%s: %s", prefix, strings.Join(names, ", "))
	}
}
