package source

import (
	"context"
	"sync"
	"time"

	"latentd/internal/monitor"
	"latentd/internal/monitor/lease"
)

// listInterval bounds the time from a change of a monitor, on any replica, until its poller starts or stops.
const listInterval = 500 * time.Millisecond

// pollerKey differs between two versions of a monitor that need different pollers.
type pollerKey struct {
	monitorID, startTime int64
	source               monitor.Source
}

// Run keeps one poller running, on one replica, for each monitor that has a source. It returns after ctx is canceled and
// the pollers have stopped.
func Run(ctx context.Context, config Config, service *monitor.Service, elector lease.Elector) {
	stopByKey := map[pollerKey]func(){}
	startPoller := func(m *monitor.Monitor) (stop func()) {
		pollerContext, cancel := context.WithCancel(ctx)
		var group sync.WaitGroup
		group.Go(func() {
			elector.Run(pollerContext, "source/"+m.Name, func(ctx context.Context) { poll(ctx, config, m, service) })
		})
		return func() {
			cancel()
			group.Wait()
		}
	}
	stopPollersExcept := func(current map[pollerKey]*monitor.Monitor) {
		for key, stop := range stopByKey {
			if current[key] == nil {
				stop()
				delete(stopByKey, key)
			}
		}
	}
	defer stopPollersExcept(nil)

	ticker := time.NewTicker(listInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		// If the store is unreachable, the pollers are left as they are, and they report it.
		if monitors, err := service.ListMonitors(ctx); err == nil {
			current := map[pollerKey]*monitor.Monitor{}
			for _, m := range monitors {
				if m.Source != nil {
					current[pollerKey{m.ID, m.SourceStartTime.UnixNano(), *m.Source}] = m
				}
			}
			stopPollersExcept(current)
			for key, m := range current {
				if stopByKey[key] == nil {
					stopByKey[key] = startPoller(m)
				}
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}
