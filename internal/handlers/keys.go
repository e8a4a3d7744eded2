package handlers

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
)

// scope is a bit set of the settings that list a key.
type scope int

const (
	scopeFull scope = 1 << iota
	scopeIngest
	scopeRead
)

type apiKey struct {
	digest [sha256.Size]byte
	scope  scope
}

func hashKeys(config Config) (keys []apiKey) {
	for keyScope, texts := range map[scope][]string{scopeFull: config.APIKeys, scopeIngest: config.IngestKeys, scopeRead: config.ReadKeys} {
		for _, text := range texts {
			keys = append(keys, apiKey{sha256.Sum256([]byte(text)), keyScope})
		}
	}
	return keys
}

// getAllowedScopes returns the scopes that may call the route with the given method and pattern. A route that it does
// not name requires scopeFull.
func getAllowedScopes(method, pattern string) scope {
	isOperation := func(operation catalog.Operation) bool { return operation.Name == strings.TrimPrefix(pattern, "/v1/") }
	switch {
	case pattern == unmatchedRoute:
		return scopeFull | scopeIngest | scopeRead
	case method == http.MethodGet || method == http.MethodHead:
		return scopeFull | scopeRead
	case method == http.MethodPost && (pattern == "/v1/monitors/{name}/observations" || slices.ContainsFunc(catalog.Operations, isOperation)):
		return scopeFull | scopeIngest
	}
	return scopeFull
}

// checkKey requires a key whose scope includes route, unless the server has no keys or route is a health probe.
func (s *server) checkKey(r *http.Request, route string) error {
	if len(s.keys) == 0 || r.URL.Path == "/healthz" || r.URL.Path == "/readyz" {
		return nil
	}
	granted := s.findScopes(readAPIKey(r))
	if granted == 0 {
		return apierror.Errorf(codeUnauthorized,
			`the request has no valid key: send "Authorization: Bearer KEY", or in a browser the key as the password`)
	}
	allowed := getAllowedScopes(r.Method, route)
	if granted&allowed != 0 {
		return nil
	}
	settingNames := "LATENTD_API_KEYS"
	if allowed&scopeIngest != 0 {
		settingNames += " or LATENTD_INGEST_KEYS"
	}
	if allowed&scopeRead != 0 {
		settingNames += " or LATENTD_READ_KEYS"
	}
	return apierror.Errorf(codeForbidden, "this key is not allowed to call %s %s: send a key from %s", r.Method, route, settingNames)
}

// readAPIKey returns the bearer token, or else the password of basic authentication.
func readAPIKey(r *http.Request) string {
	if scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key)
	}
	_, password, _ := r.BasicAuth()
	return password
}

// findScopes returns the scopes of the key text, or 0 if it is unknown. It compares digests with every key in constant
// time, so that timing reveals neither their content nor their length.
func (s *server) findScopes(text string) (granted scope) {
	digest := sha256.Sum256([]byte(text))
	for _, key := range s.keys {
		granted |= key.scope * scope(subtle.ConstantTimeCompare(digest[:], key.digest[:]))
	}
	return granted
}
