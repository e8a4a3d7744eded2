package catalog

import (
	"fmt"
	"testing"

	"latentd/internal/models/modeltest"
)

func TestInlineCacheHandlesCollisions(t *testing.T) {
	for i := range 10 * len(inlineCache) {
		want := fmt.Sprintf(`{"kind":"poisson","rates":[%d]}`, 1+i%(3*len(inlineCache)))
		text := []byte(want)
		first := modeltest.Must(decodeInline(text))
		clear(text) // simulates reuse of the request's buffer
		if second := modeltest.Must(decodeInline([]byte(want))); second != first {
			t.Errorf("%s was not cached", want)
		}
		if got := modeltest.Must(first.Model.MarshalJSON()); string(got) != want {
			t.Errorf("%s was decoded as %s", want, got)
		}
	}
}
