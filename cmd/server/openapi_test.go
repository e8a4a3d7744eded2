package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"latentd/api"
)

var loadSpec = sync.OnceValues(func() (*openapi3.T, error) {
	spec, err := openapi3.NewLoader().LoadFromData(api.Spec)
	if err != nil {
		return nil, err
	}
	return spec, spec.Validate(context.Background())
})

// validatorCache holds the compiled schemas. Compiling one takes far longer than most requests.
var validatorCache openapi3.JSONSchema2020Cache

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// findSpecResponse returns nil for a status that is neither listed nor an error.
func findSpecResponse(spec *openapi3.T, request *http.Request, status int) *openapi3.ResponseRef {
	if status >= 400 {
		return spec.Components.Responses["Problem"]
	}
	for template, item := range spec.Paths.Map() {
		operation := item.GetOperation(strings.Replace(request.Method, http.MethodHead, http.MethodGet, 1))
		isMatch, _ := path.Match(pathParameter.ReplaceAllString(template, "?*"), request.URL.Path) // a template has no metacharacters
		if operation != nil && isMatch {
			return operation.Responses.Status(status)
		}
	}
	return nil
}

// validateResponse checks the status, headers, media type and body of got against the OpenAPI specification.
func validateResponse(request *http.Request, got testResponse) error {
	spec, err := loadSpec()
	if err != nil {
		return err
	}
	response := findSpecResponse(spec, request, got.status)
	if response == nil {
		return fmt.Errorf("the status %d is not in the specification", got.status)
	}
	for name, header := range response.Value.Headers {
		if header.Value.Required && got.header.Get(name) == "" {
			return fmt.Errorf("the header %s is missing", name)
		}
	}
	if got.body == "" && (response.Value.Content == nil || request.Method == http.MethodHead) {
		return nil
	}
	contentType := got.header.Get("Content-Type")
	media := response.Value.Content.Get(contentType)
	if media == nil {
		return fmt.Errorf("the media type %q is not in the specification", contentType)
	}
	if !strings.HasSuffix(contentType, "json") {
		return nil
	}
	var value any
	if err := json.Unmarshal([]byte(got.body), &value); err != nil {
		return err
	}
	if err := media.Schema.Value.VisitJSON(value, openapi3.EnableJSONSchema2020(), openapi3.WithJSONSchema2020Cache(&validatorCache)); err != nil {
		return err
	}
	return checkPropertiesDeclared(value, openapi3.SchemaRefs{media.Schema})
}

// checkPropertiesDeclared rejects an object property that no schema declares. The schemas themselves allow additional
// properties, for forward compatibility.
func checkPropertiesDeclared(value any, schemas openapi3.SchemaRefs) error {
	var items, mapValues openapi3.SchemaRefs
	properties := map[string]openapi3.SchemaRefs{}
	for i := 0; i < len(schemas); i++ {
		schema := schemas[i].Value
		isFreeForm := schema.AdditionalProperties.Has != nil && *schema.AdditionalProperties.Has
		if isFreeForm && len(schemas) == 1 && len(schema.Properties) == 0 {
			return nil // "additionalProperties: true" declares every property
		}
		schemas = slices.Concat(schemas, schema.AllOf, schema.OneOf, schema.AnyOf)
		if schema.Items != nil {
			items = append(items, schema.Items)
		}
		if schema.AdditionalProperties.Schema != nil {
			mapValues = append(mapValues, schema.AdditionalProperties.Schema)
		}
		for name, property := range schema.Properties {
			properties[name] = append(properties[name], property)
		}
	}
	list, _ := value.([]any)
	for _, item := range list {
		if err := checkPropertiesDeclared(item, items); err != nil {
			return err
		}
	}
	object, _ := value.(map[string]any)
	for name, propertyValue := range object {
		if properties[name] == nil {
			properties[name] = mapValues
		}
		if properties[name] == nil {
			return fmt.Errorf("the property %q is not in the specification", name)
		}
		if err := checkPropertiesDeclared(propertyValue, properties[name]); err != nil {
			return err
		}
	}
	return nil
}

func TestOpenAPISpecIsServed(t *testing.T) {
	if got := startServer(t).mustCall(200, "GET /openapi.yaml", ""); got.body != string(api.Spec) {
		t.Error("the served specification differs from the embedded one")
	}
}

// buildExampleRequestLine fills a path and its query from the parameters' examples.
func buildExampleRequestLine(method, path, example string, parameters openapi3.Parameters) string {
	query := url.Values{}
	for _, ref := range parameters {
		parameter := ref.Value
		if parameter.In == openapi3.ParameterInPath {
			path = strings.Replace(path, "{"+parameter.Name+"}", fmt.Sprint(parameter.Example), 1)
		} else if named := parameter.Examples[example]; named != nil {
			for name, value := range named.Value.Value.(map[string]any) {
				query.Set(name, fmt.Sprint(value))
			}
		}
	}
	return method + " " + path + "?" + query.Encode()
}

func TestOpenAPIExamplesSucceed(t *testing.T) {
	s := startParallelServer(t)
	spec, err := loadSpec()
	s.requireNoError(err)
	for _, path := range slices.Sorted(maps.Keys(spec.Paths.Map())) {
		item := spec.Paths.Value(path)
		for method, operation := range item.Operations() {
			if operation.RequestBody == nil {
				continue
			}
			examples := 0
			for contentType, media := range operation.RequestBody.Value.Content {
				for name, example := range media.Examples {
					body, isText := example.Value.Value.(string)
					if !isText {
						encoded, err := json.Marshal(example.Value.Value)
						s.requireNoError(err)
						body = string(encoded)
					}
					s.runExample(buildExampleRequestLine(method, path, name, slices.Concat(item.Parameters, operation.Parameters)), contentType, body)
					examples++
				}
			}
			if examples == 0 {
				t.Errorf("%s %s has no example", method, path)
			}
		}
	}
}

// runExample first stores what the examples name, since an earlier one may have replaced it.
func (s *service) runExample(line, contentType, body string) {
	s.t.Helper()
	s.sendRequest(s.newRequest("PUT /v1/datasets/normal", strings.NewReader(generateReadings(40)), csvType))
	s.mustCall(200, "POST /v1/fit/gmm?dataset=normal&components=2&name=pump&wait=60", "")
	if strings.Contains(line, "/v1/monitors/") || strings.Contains(line, "/v1/incidents/") {
		s.sendRequest(s.newRequest("PUT /v1/monitors/pumps", strings.NewReader(`{"model": "pump", "entity_columns": ["machine"]}`)))
		id := s.mustCall(200, "POST /v1/monitors/pumps/observations", `{"data": {"machine": "north", "pressure": 1e6, "temperature": 0}}`).getValue("/incidents/0/id")
		line = regexp.MustCompile(`/v1/incidents/\w+`).ReplaceAllString(line, "/v1/incidents/"+id)
	}
	got := s.sendRequest(s.newRequest(line, strings.NewReader(body), "Content-Type: "+contentType))
	if got.status >= 300 {
		s.t.Errorf("%s with %.200s returned %s", line, body, got.body)
	} else if got.status == http.StatusAccepted {
		s.mustCall(200, "GET "+got.header.Get("Location")+"?wait=60", "").assertValue("/status", "succeeded")
	}
}

func TestValidateResponseDetectsSpecViolations(t *testing.T) {
	request, _ := http.NewRequest(http.MethodPost, "/v1/score", nil)
	for body, valid := range map[string]bool{
		`{"log_density": [1, "-Infinity"], "sequences": [{"id": 0, "length": 2}]}`: true,
		`{"log_density": ["NaN"]}`:                            false,
		`{"sequences": [{"id": 0}]}`:                          false,
		`{"sequences": [{"id": 0, "length": 2, "extra": 1}]}`: false,
	} {
		err := validateResponse(request, testResponse{status: 200, header: http.Header{"Content-Type": {"application/json"}}, body: body})
		if (err == nil) != valid {
			t.Errorf("%s returned %v", body, err)
		}
	}
}
