package handlers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
)

// An operation on inline parameters needs neither the store nor the job pool.
func Example() {
	body := strings.NewReader(`{"p": [0.5, 0.5], "base": 2}`)
	recorder := httptest.NewRecorder()
	newRouterWithoutStore().ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "http://localhost/v1/entropy", body))
	fmt.Println(recorder.Code, recorder.Body)
	// Output: 200 {"entropy":1,"unit":"bits","notes":[]}
}
