package product

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/family/gaussian"
)

const kind = "mixed"

// Decode implements family.Family. The numeric columns have the fields of a "gaussian" document. Each item of
// "categories" has those of a "categorical" document, and the index of its "column".
func (Family) Decode(document *fields.Set) family.Components {
	c, items := new(Components), document.Values("categories")
	columnCount := len(items)
	if len(items) == 0 || document.Has("mean") {
		c.gaussians, _ = gaussian.Family{}.Decode(document).(*gaussian.Components)
	}
	if c.gaussians != nil {
		columnCount += c.gaussians.Dim()
	}
	document.Check("categories", family.CheckColumnCount(columnCount))
	isCategory, previousColumn := make([]bool, columnCount), -1
	for i := 0; i < len(items) && document.Err() == nil; i++ {
		categoricals, column, err := decodeCategory(items[i], previousColumn+1, columnCount-len(items)+i)
		if err != nil {
			document.Check("categories", apierror.InItem(i, err))
			break
		}
		c.categoricals, isCategory[column], previousColumn = append(c.categoricals, categoricals), true, column
	}
	if document.Err() != nil {
		return nil
	}
	c.columnSplit = newColumnSplit(isCategory)
	return c
}

// decodeCategory reads an item of "categories", whose "column" must be from minColumn to maxColumn.
func decodeCategory(item jsontext.Value, minColumn, maxColumn int) (_ *discrete.Categoricals, column int, err error) {
	set, err := fields.Parse(item)
	if err != nil {
		return nil, 0, err
	}
	set.Require("column", "symbols")
	column = set.Int("column", minColumn, minColumn, maxColumn)
	categoricals, _ := discrete.Categorical{}.Decode(set).(*discrete.Categoricals)
	return categoricals, column, set.Done()
}

// MarshalComponent implements family.Components.
func (c *Components) MarshalComponent(k int) ([]byte, error) {
	type category struct {
		Column        int       `json:"column"`
		Symbols       []string  `json:"symbols"`
		Probabilities []float64 `json:"probabilities"`
		Unseen        float64   `json:"unseen_probability,omitzero"`
	}
	document := struct {
		Kind string `json:"kind"`
		gaussian.Parameters
		Categories []category `json:"categories"`
	}{Kind: kind}
	if c.gaussians != nil {
		document.Parameters = c.gaussians.Distributions[k].ToParameters()
	}
	for i, categoricals := range c.categoricals {
		document.Categories = append(document.Categories, category{c.categoryColumns[i], categoricals.Symbols, categoricals.Probabilities[k], categoricals.Unseen[k]})
	}
	return json.Marshal(document)
}
