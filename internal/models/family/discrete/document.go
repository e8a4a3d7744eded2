package discrete

import (
	"strconv"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/models/family"
)

// Decode implements family.Family.
func (Bernoulli) Decode(document *fields.Set) family.Components {
	p := readColumnParameters(document, "p", 1)
	if p == nil {
		return nil
	}
	return NewBernoullis([][]float64{p})
}

// Decode implements family.Family.
func (Categorical) Decode(document *fields.Set) family.Components {
	document.Require("probabilities")
	probabilities, symbols := document.Floats("probabilities"), document.Strings("symbols")
	unseen := document.Float("unseen_probability", 0, 0, 1)
	document.Check("probabilities", family.CheckProbabilities(probabilities))
	for i := 0; i < len(probabilities) && !document.Has("symbols"); i++ {
		symbols = append(symbols, strconv.Itoa(i))
	}
	if len(symbols) != len(probabilities) {
		document.Fail("symbols", "there are %d symbols for %d probabilities", len(symbols), len(probabilities))
	}
	vocabulary, err := family.NewVocabulary(symbols)
	document.Check("symbols", err)
	if document.Err() != nil {
		return nil
	}
	vocabulary.Named = document.Has("symbols")
	return NewCategoricals(vocabulary, [][]float64{probabilities}, []float64{unseen})
}

// readColumnParameters reads field as one number from 0 to maxValue for each column. It returns nil after an error.
func readColumnParameters(document *fields.Set, field string, maxValue float64) []float64 {
	document.Require(field)
	isList, values := document.Depth(field) > 0, document.Floats(field)
	document.Check(field, family.CheckColumnCount(len(values)))
	for j, value := range values {
		if value < 0 || value > maxValue {
			err := apierror.InvalidValue("%q must be from 0 to %v, not %v", field, maxValue, value)
			if isList {
				err = apierror.InItem(j, err)
			}
			document.Check(field, err)
		}
	}
	if document.Err() != nil {
		return nil
	}
	return values
}

// Decode implements family.Family.
func (Poisson) Decode(document *fields.Set) family.Components {
	rates := readColumnParameters(document, "rates", maxCount)
	if rates == nil {
		return nil
	}
	return NewPoissons([][]float64{rates})
}
