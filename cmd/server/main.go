// Command server is latentd: it reads the settings, wires the service together, and runs it until it gets a signal.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
)

func main() {
	ballast := make([]byte, ballastBytes)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal terminates the process immediately
	if err := run(ctx, os.Args[1:], os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "latentd:", err)
		os.Exit(1)
	}
	runtime.KeepAlive(ballast)
}

// run parses args and serves until ctx is canceled.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("latentd", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	showVersion := flags.Bool("version", false, "")
	runHealthCheck := flags.Bool("health", false, "")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return printUsage(stdout)
	case err != nil || flags.NArg() > 0:
		return fmt.Errorf("invalid arguments %q: settings are environment variables, which --help lists", args)
	case *showVersion:
		_, err := fmt.Fprintln(stdout, "latentd", getVersion(), runtime.Version())
		return err
	}

	config, err := readSettings()
	if err != nil {
		return err
	}
	if *runHealthCheck {
		return checkHealth(ctx, config)
	}
	log := config.newLogger(stderr)
	if err := checkVariableNames(log); err != nil {
		return err
	}
	return serve(ctx, config, log)
}

// getVersion returns the tag or commit that go build recorded.
func getVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
