package catalog

import (
	"bytes"
	"encoding/json/jsontext"
	"hash/maphash"
	"strings"
	"sync/atomic"

	"latentd/internal/fields"
)

// Lookup returns the stored model for the reference "name" or "name@version", and its version as "name@version".
type Lookup func(reference string) (document *Document, version string, err error)

// UsedModel is the stored version that a request field resolved to.
type UsedModel struct{ Field, Version string }

// resolver reads the request fields that hold an inline document or a reference to a stored model.
type resolver struct {
	*fields.Set
	lookup     Lookup
	usedModels []UsedModel
}

// resolveDocument returns the model in field. It returns nil if the field is absent, or after recording an error.
func (r *resolver) resolveDocument(field string) *Document {
	if reference, isReference := r.ScalarString(field); isReference {
		document, version, err := r.lookup(reference)
		r.Check(field, err)
		if err != nil {
			return nil
		}
		r.usedModels = append(r.usedModels, UsedModel{field, version})
		return document
	}
	value := r.JSON(field)
	if value == nil {
		return nil
	}
	if value.Kind() != '{' {
		r.Fail(field, "%q must be a model document, or the name of a stored model", field)
		return nil
	}
	document, err := decodeInline(value)
	if err != nil {
		r.Check(field, err)
		return nil
	}
	return document
}

// firstModelName returns the name, without a version, of the first stored model that was resolved, or "".
func (r *resolver) firstModelName() (name string) {
	if len(r.usedModels) > 0 {
		name, _, _ = strings.Cut(r.usedModels[0].Version, "@")
	}
	return name
}

// inlineCache is a direct-mapped cache of small inline documents, which a client typically repeats in every request.
var (
	inlineCache     [32]atomic.Pointer[inlineDocument]
	inlineCacheSeed = maphash.MakeSeed()
)

type inlineDocument struct {
	text     jsontext.Value
	document *Document
}

// decodeInline is Decode with inlineCache. It does not retain text.
func decodeInline(text jsontext.Value) (*Document, error) {
	const maxTextBytes, maxModelBytes = 64 << 10, 128 << 10 // these bound the cache to 6 MiB
	if len(text) > maxTextBytes {
		return Decode(text)
	}
	slot := &inlineCache[maphash.Bytes(inlineCacheSeed, text)%uint64(len(inlineCache))]
	if cached := slot.Load(); cached != nil && bytes.Equal(cached.text, text) {
		return cached.document, nil
	}
	text = text.Clone() // avoids retaining the request's buffer
	document, err := Decode(text)
	if err == nil && EstimateModelMemory(text) <= maxModelBytes {
		slot.Store(&inlineDocument{text, document})
	}
	return document, err
}
