// Package outbound is the HTTP client and the retry policy for the addresses that the settings name. Its errors never
// contain a URL, whose user information, path and query may all be credentials.
package outbound

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	initialRetryDelay = 200 * time.Millisecond
	// maxRetryDelay bounds the time from the recovery of a peer to the next attempt, before jitter.
	maxRetryDelay = 5 * time.Second
	// idleTimeout is below the keep-alive timeout of common proxies, which is 60 s or more.
	idleTimeout = 50 * time.Second
)

// ParseURL parses an absolute http or https URL.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "" {
		return nil, errors.New("must be a URL of the form http://host:port/path or https://user:password@host/path")
	}
	return address, nil
}

// NewClient returns a client that uses no proxy and follows no redirect. timeout bounds each request, including the
// response body.
func NewClient(timeout time.Duration) *http.Client {
	return &http.Client{Timeout: timeout, Transport: redirectRejecter{&http.Transport{IdleConnTimeout: idleTimeout}}}
}

// redirectRejecter converts a redirect to an error. http.Client.CheckRedirect would run only after the client has parsed
// the Location header, whose parse error quotes it.
type redirectRejecter struct{ *http.Transport }

func (t redirectRejecter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil && response.StatusCode/100 == 3 {
		response.Body.Close()
		return nil, fmt.Errorf("the response is a redirect (status %d), which is not followed: configure the final URL", response.StatusCode)
	}
	return response, err
}

// StripURL removes the URL that http.Client adds to its errors.
func StripURL(err error) error {
	if urlError, ok := errors.AsType[*url.Error](err); ok {
		return urlError.Err
	}
	return err
}

// StatusError is the status code of a response that is not 2xx.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("the response has the status %d", int(e)) }

// maxDiscardedBytes is how much of a response is read so that its connection can be reused.
const maxDiscardedBytes = 64 << 10

// PostJSON sends body with the given additional header. It returns a StatusError unless the status is 2xx.
func PostJSON(ctx context.Context, client *http.Client, address *url.URL, header http.Header, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return StripURL(err)
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "latentd")
	response, err := client.Do(request)
	if err != nil {
		return StripURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDiscardedBytes) // the status alone decides the result
	if response.StatusCode/100 != 2 {
		return StatusError(response.StatusCode)
	}
	return nil
}

// NewBackOff returns the delays between the attempts of a request. It never stops.
func NewBackOff() *backoff.ExponentialBackOff {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = initialRetryDelay, maxRetryDelay
	return delays
}

// Retry calls operation until it succeeds or ctx is canceled. It calls onError after each failure.
func Retry(ctx context.Context, operation func() error, onError func(error)) {
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, operation() }, // fails only if ctx is canceled
		backoff.WithBackOff(NewBackOff()), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) { onError(err) }))
}
