// Package notify delivers the notifications in the outbox to a webhook and to Alertmanager, at least once and in order.
package notify

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"latentd/internal/metrics"
	"latentd/internal/monitor"
	"latentd/internal/monitor/outbound"
)

const (
	// requestTimeout is the lower end of the 15 to 30 s that Standard Webhooks recommends.
	requestTimeout = 15 * time.Second
	// pollInterval bounds the time from a commit, on any replica, to its first delivery attempt.
	pollInterval = 100 * time.Millisecond
	// pageSize is the number of notifications that one read of the outbox returns.
	pageSize = 256
	// acknowledgeInterval bounds the deliveries that a crash causes to be repeated.
	acknowledgeInterval = time.Second
	// rejectionDelay is the time before another attempt of a notification whose content was rejected.
	rejectionDelay = 10 * time.Second
	// logInterval is the minimum time between two warnings about one destination.
	logInterval = time.Minute
)

// Outbox stores the notifications of each destination until they are acknowledged.
type Outbox interface {
	// ListNotifications returns the oldest limit notifications, in order.
	ListNotifications(ctx context.Context, destination string, limit int) ([]monitor.Notification, error)
	Acknowledge(ctx context.Context, destination string, sequences []int64) error
	// ListFiringIncidents returns one page of the open incidents that have been notified. The first page has the cursor "",
	// and the last returns it.
	ListFiringIncidents(ctx context.Context, cursor string, limit int) (incidents []monitor.Incident, nextCursor string, err error)
}

// Destination is a receiver of notifications.
type Destination interface {
	// Name identifies the destination in the outbox, the metrics and the log.
	Name() string
	// batchSize is the maximum number of notifications in one call of send.
	batchSize() int
	send(ctx context.Context, batch []monitor.Notification) error
	// resend repeats what the receiver would otherwise expire or lose, if that is due. It sends at most one request.
	resend(ctx context.Context, outbox Outbox) error
}

// Dispatcher delivers the notifications of one destination. Only one replica may run it at a time.
type Dispatcher struct {
	Outbox      Outbox
	Destination Destination
	Metrics     *metrics.Monitors
	Log         *slog.Logger

	// retryTimeByIncident holds the incidents that have a rejected notification. Their notifications are skipped until
	// that time, so that they stay in order and do not block those of other incidents.
	retryTimeByIncident map[string]time.Time
	warnings            rate.Sometimes
}

// Run delivers notifications until ctx is canceled.
func (d *Dispatcher) Run(ctx context.Context) {
	d.retryTimeByIncident, d.warnings.Interval = map[string]time.Time{}, logInterval
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		var deliveredCount int
		outbound.Retry(ctx, func() (err error) {
			deliveredCount, err = d.deliverPage(ctx)
			if err != nil {
				return err
			}
			return d.Destination.resend(ctx, d.Outbox)
		}, d.logFailure)
		if deliveredCount == 0 {
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	}
}

// deliverPage sends the oldest notifications, for up to acknowledgeInterval, and acknowledges those that were delivered.
func (d *Dispatcher) deliverPage(ctx context.Context) (deliveredCount int, err error) {
	startTime := time.Now()
	maps.DeleteFunc(d.retryTimeByIncident, func(_ string, retryTime time.Time) bool { return retryTime.Before(startTime) })
	// An incident has at most two notifications, so the skipped ones cannot fill the page.
	pending, err := d.Outbox.ListNotifications(ctx, d.Destination.Name(), pageSize+2*len(d.retryTimeByIncident))
	if err != nil {
		return 0, err
	}
	isDeferred := func(notification monitor.Notification) bool {
		return !d.retryTimeByIncident[notification.Incident.ID].IsZero()
	}
	pending = slices.DeleteFunc(pending, isDeferred)

	var delivered []int64
	deadline := time.Now().Add(acknowledgeInterval)
	for len(pending) > 0 && err == nil && time.Now().Before(deadline) {
		batch := pending[:min(len(pending), d.Destination.batchSize())]
		pending = pending[len(batch):]
		err = d.sendBatch(ctx, batch)
		switch {
		case err == nil:
			for _, notification := range batch {
				delivered = append(delivered, notification.Sequence)
			}
		case isContentRejection(err):
			d.logFailure(err)
			for _, notification := range batch {
				d.retryTimeByIncident[notification.Incident.ID] = time.Now().Add(rejectionDelay)
			}
			pending, err = slices.DeleteFunc(pending, isDeferred), nil
		}
	}
	if len(delivered) == 0 {
		return 0, err
	}
	// This also runs during a shutdown, which would otherwise repeat the deliveries.
	acknowledgeContext, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	return len(delivered), errors.Join(err, d.Outbox.Acknowledge(acknowledgeContext, d.Destination.Name(), delivered))
}

func (d *Dispatcher) sendBatch(ctx context.Context, batch []monitor.Notification) error {
	err, result := d.Destination.send(ctx, batch), "delivered"
	if err != nil {
		result = "failed"
	}
	for _, notification := range batch {
		d.Metrics.CountNotification(notification.Incident.Monitor, d.Destination.Name(), result)
	}
	return err
}

// isContentRejection reports whether err is a status that may depend on the request's body, so that another request may
// succeed.
func isContentRejection(err error) bool {
	status, _ := errors.AsType[outbound.StatusError](err)
	return status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity
}

func (d *Dispatcher) logFailure(err error) {
	d.warnings.Do(func() {
		d.Log.Warn("notifications were not delivered and will be retried", "destination", d.Destination.Name(), "error", err)
	})
}
