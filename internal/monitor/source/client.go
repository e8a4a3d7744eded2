// Package source reads the observations of monitors from Prometheus: a backfill, and then one query for each step.
package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"latentd/internal/apierror"
	"latentd/internal/memory"
	"latentd/internal/monitor"
	"latentd/internal/monitor/outbound"
)

const (
	// queryTimeout is half of Prometheus's default -query.timeout. A query that exceeds it is repeated on a shorter range.
	queryTimeout = time.Minute
	// checkTimeout bounds the wait of a request that defines a source.
	checkTimeout = 5 * time.Second
	// maxResponseBytes allows one step of 100,000 series with 1 KiB of labels each.
	maxResponseBytes = 128 << 20
	// readChunkBytes is the part of a response that is read between two memory reservations.
	readChunkBytes = 1 << 20
	// memoryPerResponseByte covers two growing buffers and the decoded labels and samples.
	memoryPerResponseByte = 8
	// maxConcurrentQueries leaves most of Prometheus's default -query.max-concurrency of 20 to its other clients.
	maxConcurrentQueries = 4
)

// queryResult is the response to one range query.
type queryResult struct {
	series []monitor.Series
	// seriesCount includes the series that have no finite sample.
	seriesCount int
	// partialWarning is a warning that data may be missing, or "".
	partialWarning string
	hasHistograms  bool
}

// Client queries one Prometheus server.
type Client struct {
	api   prometheus.API
	slots chan struct{}
}

// NewClient returns the client of the server whose base URL is address.
func NewClient(address *url.URL) (*Client, error) {
	httpClient := outbound.NewClient(queryTimeout)
	httpClient.Transport = boundedTransport{httpClient.Transport}
	client, err := api.NewClient(api.Config{Address: address.String(), Client: httpClient})
	if err != nil {
		return nil, outbound.StripURL(err)
	}
	return &Client{prometheus.NewAPI(client), make(chan struct{}, maxConcurrentQueries)}, nil
}

// CheckSource returns a client error if Prometheus rejects the query of source. It returns nil if Prometheus is
// unavailable, so that monitors can be defined during an outage.
func (c *Client) CheckSource(ctx context.Context, source monitor.Source) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	// There are no samples at the epoch, so the query is parsed and type-checked but loads nothing.
	_, _, _, err := c.api.QueryRange(ctx, source.Query, prometheus.Range{Start: time.Unix(0, 0), End: time.Unix(0, 0), Step: time.Second})
	if apiError, ok := errors.AsType[*prometheus.Error](err); ok && apiError.Type == prometheus.ErrBadData {
		return apierror.InField("source", apierror.InvalidField("query", `Prometheus rejects "query": %.500s`, apiError.Msg))
	}
	return nil
}

func (c *Client) queryRange(ctx context.Context, query string, timeRange prometheus.Range) (result queryResult, err error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return result, ctx.Err()
	}
	value, warnings, _, err := c.api.QueryRange(ctx, query, timeRange)
	if err != nil {
		return result, outbound.StripURL(err)
	}
	matrix, ok := value.(model.Matrix)
	if !ok {
		return result, errors.New("the response to a range query is not a matrix")
	}
	for _, warning := range warnings {
		// The PromQL engine's annotations have this prefix. Other warnings come from a storage backend that failed.
		if !strings.HasPrefix(warning, "PromQL ") {
			result.partialWarning = warning
		}
	}
	result.seriesCount = len(matrix)
	for _, stream := range matrix {
		result.hasHistograms = result.hasHistograms || len(stream.Histograms) > 0
		series := convertStream(stream)
		if len(series.Values) > 0 {
			result.series = append(result.series, series)
		}
	}
	return result, nil
}

// convertStream omits NaN and infinite values, which PromQL gives for 0/0 or the quantile of an empty histogram.
// Prometheus itself omits the steps at which a series is stale.
func convertStream(stream *model.SampleStream) monitor.Series {
	series := monitor.Series{Labels: make(map[string]string, len(stream.Metric))}
	for name, value := range stream.Metric {
		series.Labels[string(name)] = string(value)
	}
	for _, sample := range stream.Values {
		value := float64(sample.Value)
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			series.Times, series.Values = append(series.Times, sample.Timestamp.Time()), append(series.Values, value)
		}
	}
	return series
}

// boundedTransport reads each response body itself, because the Prometheus client sets no limit. It charges the body to
// the memory reservation of the request's context.
type boundedTransport struct{ http.RoundTripper }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var body bytes.Buffer
	for byteCount := int64(readChunkBytes); byteCount == readChunkBytes; {
		if byteCount, err = body.ReadFrom(io.LimitReader(response.Body, readChunkBytes)); err != nil {
			return nil, err
		}
		if body.Len() > maxResponseBytes {
			return nil, fmt.Errorf("the response exceeds %d bytes: select fewer series", maxResponseBytes)
		}
		if err := memory.Reserve(request.Context(), memoryPerResponseByte*byteCount); err != nil {
			return nil, err
		}
	}
	response.Body = io.NopCloser(&body)
	return response, nil
}
