package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"
)

// checkHealth requests /healthz from the server that config describes. It is the health check of a container image that
// has no shell or curl.
func checkHealth(ctx context.Context, config settings) error {
	host, port, _ := net.SplitHostPort(config.Addr)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.scheme()+net.JoinHostPort(host, port)+"/healthz", nil)
	if err != nil {
		return err
	}
	request.Host = "localhost"
	// The certificate is for the server's public name, and nothing secret is sent.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: 3 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/healthz returned %s", response.Status)
	}
	return nil
}
