package handlers

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"latentd/internal/apierror"
)

// authorize checks the Host header (against DNS rebinding), the proxy headers, the origin (against cross-site request
// forgery) and the API key. With keys the Host check is optional, because a browser sends no credentials to a rebound
// name.
func (s *server) authorize(r *http.Request, route string) error {
	if (len(s.keys) == 0 || len(s.AllowedHosts) > 0) && !s.isAllowedHost(r.Host) {
		return apierror.Errorf(codeForbidden,
			"the host %.100q is not allowed: use localhost, or list the name in LATENTD_ALLOWED_HOSTS", r.Host)
	}
	if err := s.checkForwardingHeaders(r.Header); err != nil {
		return err
	}
	if s.crossOrigin.Check(r) != nil {
		return apierror.Errorf(codeForbidden, "cross-origin browser requests are not allowed: use a non-browser client")
	}
	return s.checkKey(r, route)
}

// forwardingHeaders are the request headers that reverse proxies add, in the canonical form of http.Header's keys.
var forwardingHeaders = [...]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Via"}

// checkForwardingHeaders rejects a proxied request unless access is configured. The default configuration relies on
// the loopback address and the Host check, and a reverse proxy that rewrites Host bypasses both.
func (s *server) checkForwardingHeaders(headers http.Header) error {
	if len(s.keys) > 0 || len(s.AllowedHosts) > 0 || s.NoAuth {
		return nil
	}
	for _, name := range forwardingHeaders {
		if _, present := headers[name]; present {
			return apierror.Errorf(codeForbidden, "the request has the proxy header %s, and this server has no access control: "+
				"set LATENTD_API_KEYS or, if the proxy authenticates clients, LATENTD_ALLOWED_HOSTS or LATENTD_NO_AUTH=true", name)
		}
	}
	return nil
}

// isAllowedHost accepts localhost, AllowedHosts and any IP address, since DNS rebinding requires a name.
func (s *server) isAllowedHost(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	if host == "" || strings.EqualFold(host, "localhost") {
		return true
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return slices.ContainsFunc(s.AllowedHosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}
