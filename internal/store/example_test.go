package store_test

import (
	"fmt"

	"latentd/internal/store"
)

func ExampleParseReference() {
	reference, err := store.ParseReference("pump@3")
	fmt.Println(reference.Name, reference.Version, reference.ETag(), err)
	// Output: pump 3 "pump@3" <nil>
}
