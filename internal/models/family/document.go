package family

import "latentd/internal/fields"

// Decoder reads the model documents of a family.
type Decoder interface {
	// Decode reads the model document of one distribution. It records any error in document and then returns nil.
	Decode(document *fields.Set) Components
}
