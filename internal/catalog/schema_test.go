package catalog

import (
	"errors"
	"strings"
	"testing"
	"time"

	"latentd/internal/apierror"
)

func decodeWithSchema(schema string) (*Document, error) {
	return Decode([]byte(`{"kind": "gaussian", "mean": [0], "covariance": [[1]], "columns": ["inlet"], "schema": ` + schema + `}`))
}

func TestDocumentPassesSchemaToRequests(t *testing.T) {
	const schema = `{"columns":[{"name":"inlet","type":"number","role":"feature","unit":"°C"}],"time_format":"dmy","sampling_interval":0.1}`
	document, err := decodeWithSchema(schema)
	if err != nil {
		t.Fatal(err)
	}
	if got := document.Input().Schema; got.Columns[0].Unit != "°C" || got.SamplingInterval != 100*time.Millisecond {
		t.Errorf("got %+v", got)
	}
	if encoded, err := document.MarshalJSON(); err != nil || !strings.Contains(string(encoded), schema) {
		t.Errorf("got %s and %v", encoded, err)
	}
}

func TestDecodeRejectsInvalidSchema(t *testing.T) {
	for pointer, schema := range map[string]string{
		"/schema/columns/0/type":    `{"columns": [{"type": "text", "role": "feature"}]}`,
		"/schema/columns/0/role":    `{"columns": [{"type": "number"}]}`,
		"/schema/sampling_interval": `{"sampling_interval": -1}`,
		"/schema/zone":              `{"zone": "UTC"}`,
	} {
		t.Run(pointer, func(t *testing.T) {
			_, err := decodeWithSchema(schema)
			if apiError, ok := errors.AsType[*apierror.Error](err); !ok || apiError.Pointer != pointer {
				t.Errorf("got %+v", err)
			}
		})
	}
}
