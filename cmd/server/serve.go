package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"latentd/internal/handlers"
	"latentd/internal/jobs"
	"latentd/internal/kernel"
	"latentd/internal/memory"
	"latentd/internal/metrics"
	"latentd/internal/monitor"
	"latentd/internal/store"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
)

// serve wires the service together and runs it until ctx is canceled.
func serve(ctx context.Context, config settings, log *slog.Logger) (err error) {
	address, err := config.resolveAddress()
	if err != nil {
		return err
	}
	clients, err := config.newIntegrations()
	if err != nil {
		return err
	}
	budget := memory.NewBudget(config.MemoryBytes)
	config.tuneRuntime(budget)
	database, location, err := openStore(ctx, config, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	listener, err := config.listen(address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if config.NoAuth && !address.IP.IsLoopback() {
		log.Warn("listening on a non-loopback address without authentication: any client that can connect has full access")
	}
	if config.Workers == 0 && !database.IsShared() {
		log.Warn("LATENTD_WORKERS is 0: fits will be queued, but not run")
	}

	collectors := metrics.New(database.CountJobs, budget)
	pool, err := jobs.Start(ctx, jobs.Config{
		Store: database, Memory: budget, Metrics: collectors, Log: log, Restore: jobs.RestoreFromCatalog,
		Workers: config.Workers, QueueSize: config.QueueSize, MaxQueuedBytes: config.MaxQueuedBytes,
		Retention: config.JobRetention, Lease: config.ReplicaTimeout,
	})
	if err != nil {
		return err
	}
	monitors := monitor.Start(clients.configure(monitor.Config{
		Store: database, Memory: budget, Metrics: collectors.Monitors, Log: log,
		MaxEntities: config.MaxEntities, ReplicaTimeout: config.ReplicaTimeout,
	}))
	defer monitors.Close()
	collectors.RegisterMonitorState(monitors.ReadState)
	stopClients := clients.start(config, monitors)
	defer stopClients()
	server := &http.Server{
		Handler: handlers.New(handlers.Config{
			Store: database, Jobs: pool, Monitors: monitors, Memory: budget, Metrics: collectors, Log: log,
			MaxBodyBytes: config.MaxBodyBytes, WriteTimeout: config.TransferTimeout, CallTimeout: config.CallTimeout,
			APIKeys: config.APIKeys, IngestKeys: config.IngestKeys, ReadKeys: config.ReadKeys,
			AllowedHosts: config.AllowedHosts, NoAuth: config.NoAuth,
		}),
		ReadHeaderTimeout: min(headerTimeout, config.TransferTimeout),
		// net/http clears this deadline at the end of the body, so it does not interrupt a wait or an event stream.
		ReadTimeout:    config.TransferTimeout,
		MaxHeaderBytes: config.maxHeaderBytes(),
		IdleTimeout:    idleTimeout,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}

	serveErrors := make(chan error, 1)
	go func() { serveErrors <- server.Serve(listener) }()
	log.Info("listening", "url", config.scheme()+listener.Addr().String(), "store", location,
		"memory_bytes", config.MemoryBytes, "version", getVersion(), "kernels", kernel.InstructionSet())
	select {
	case err = <-serveErrors:
	case <-ctx.Done():
	}
	shutDown(server, pool, config.ShutdownTimeout, log)
	return err
}

// openStore opens the configured store. The returned location contains no credentials, so it may be logged.
func openStore(ctx context.Context, config settings, log *slog.Logger) (database *store.Store, location string, err error) {
	cacheBytes := int(config.MemoryBytes / 8)
	var setting string
	if config.DatabaseURL != "" {
		setting, location = "LATENTD_DATABASE_URL", "PostgreSQL"
		database, err = store.OpenPostgres(ctx, config.DatabaseURL, cacheBytes, log)
	} else {
		setting, location = "LATENTD_DATA_DIR", config.DataDir
		database, err = store.OpenSQLite(ctx, config.DataDir, cacheBytes, log)
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", setting, err)
	}
	return database, location, nil
}

// shutDown stops the pool first, because that releases the requests that are waiting for jobs.
func shutDown(server *http.Server, pool *jobs.Pool, timeout time.Duration, log *slog.Logger) {
	log.Info("shutting down")
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := pool.Stop(ctx); err != nil {
		log.Warn("a fit did not stop in time; it will be queued again as after a crash")
	}
	if err := server.Shutdown(ctx); err != nil {
		log.Warn("requests did not finish within LATENTD_SHUTDOWN_TIMEOUT; closing their connections")
		server.Close()
	}
}
