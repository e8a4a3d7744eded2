// Package api holds the OpenAPI description of the service, which is served at /openapi.yaml.
package api

import _ "embed" // for Spec

// Spec is the description, as YAML.
//
//go:embed openapi.yaml
var Spec []byte
