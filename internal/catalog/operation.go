package catalog

import (
	"context"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// maxExactInteger is the largest count that a JSON number represents exactly.
const maxExactInteger = 1 << 53

// Operation is a stateless computation, served at POST /v1/{Name}.
type Operation struct {
	Name string
	// resultFields lists the result fields that "fields" may select.
	resultFields []string
	prepare      func(request *resolver, fieldMask models.FieldMask) *PreparedOperation
}

// Operations lists every Operation.
var Operations = slices.Concat(modelOperations, informationOperations, diffusionOperations, evaluationOperations)

// PreparedOperation is an Operation with validated options.
type PreparedOperation struct {
	// Input describes the data that Run needs, or is nil if it takes none.
	Input *dataset.InputSpec
	// Parts, unless nil, replaces Input and Run. Each part selects its own data from the request's table, for RunParts.
	Parts []*PreparedOperation
	// DataOptional is set if Run also accepts nil data.
	DataOptional bool
	// UsedModels lists the stored models that the request named.
	UsedModels []UsedModel
	// Fields is the request's field mask, which Run applies. The encoder applies it to "row_labels" and "sequences",
	// which come from the data.
	Fields models.FieldMask

	run func(ctx context.Context, data *dataset.Data) (*Result, error)
}

// Prepare decodes and validates the operation's options. The caller then reads the data fields and calls set.Done.
func (o Operation) Prepare(set *fields.Set, lookup Lookup) (*PreparedOperation, error) {
	fieldMask := set.Strings("fields")
	for _, name := range fieldMask {
		if !slices.Contains(o.resultFields, name) && name != "row_labels" && name != "sequences" {
			set.Fail("fields", "%s returns no field %.40q; it has %q", o.Name, name, o.resultFields)
		}
	}
	request := &resolver{Set: set, lookup: lookup}
	operation := o.prepare(request, fieldMask)
	if set.Err() != nil {
		return nil, set.Err()
	}
	operation.UsedModels, operation.Fields = request.usedModels, fieldMask
	return operation, nil
}

// Run computes the result for data, which is nil if the request has none.
func (p *PreparedOperation) Run(ctx context.Context, data *dataset.Data) (*Result, error) {
	result, err := p.run(ctx, data)
	if err != nil {
		return nil, err
	}
	result.Totals = slices.DeleteFunc(result.Totals, func(total Total) bool { return !p.Fields.Has(total.Name) })
	result.Series = slices.DeleteFunc(result.Series, func(series models.Series) bool { return !p.Fields.Has(series.Name) })
	if data != nil {
		result.Notes = slices.Concat(data.Notes, result.Notes)
	}
	return result, nil
}

// RunParts runs each of p.Parts on its element of data. Each gives one record, which the result lists with their distinct notes.
func (p *PreparedOperation) RunParts(ctx context.Context, data []*dataset.Data) (*Result, error) {
	joined := new(Result)
	for i, part := range p.Parts {
		result, err := part.Run(ctx, data[i])
		if err != nil {
			return nil, err
		}
		for _, note := range result.Notes {
			if !slices.Contains(joined.Notes, note) {
				joined.Notes = append(joined.Notes, note)
			}
		}
		if i == 0 {
			joined.Records, joined.RecordsName = result.Records, result.RecordsName
			continue
		}
		for j, series := range result.Records {
			column := &joined.Records[j]
			column.Values[0] = append(column.Values[0], series.Values[0][0]+float64(len(column.Symbols))) // the index of a string follows the earlier ones
			column.Symbols = append(column.Symbols, series.Symbols...)
		}
	}
	return joined, nil
}
