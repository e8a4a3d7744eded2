package catalog

import (
	"encoding/json/v2"
	"errors"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
)

// readSchema reads and validates the "schema" of a model document. It returns nil if there is none.
func readSchema(document *fields.Set) *dataset.Schema {
	value := document.JSON("schema")
	if value == nil {
		return nil
	}
	schema := new(dataset.Schema)
	if err := json.Unmarshal(value, schema, json.RejectUnknownMembers(true)); err != nil {
		pointer := "/schema"
		if semanticError, ok := errors.AsType[*json.SemanticError](err); ok {
			pointer += string(semanticError.JSONPointer)
		}
		document.Record(apierror.InvalidAt(pointer, `"schema" has an unknown field or an invalid value at %.200s: correct it, or remove "schema"`, pointer))
		return nil
	}
	document.Check("schema", schema.Validate())
	return schema
}
