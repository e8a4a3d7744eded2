package catalog_test

import (
	"fmt"
	"log"

	"latentd/internal/catalog"
)

func ExampleDecode() {
	document, err := catalog.Decode([]byte(`{"kind": "poisson", "columns": ["errors"], "rates": [2]}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(document.Kind, document.Input().Columns)
	// Output: poisson [errors]
}
