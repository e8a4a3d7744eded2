package table_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/table"
)

// The delimiter, the decimal separator and the header are detected. Select turns the time column into row labels.
func Example() {
	const body = "time;temperature;rpm\n10:00;61,5;1200\n10:01;NA;1180\n"
	parsed, err := table.ReadBody(context.Background(), strings.NewReader(body), int64(len(body)), "text/csv", new(fields.Set))
	if err != nil {
		log.Fatal(err)
	}
	data, err := parsed.Select(table.Selection{}, dataset.InputSpec{AllowsMissing: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(data.Columns, data.Values, data.RowLabels)
	// Output: [temperature rpm] [[61.5 NaN] [1200 1180]] [10:00 10:01]
}
