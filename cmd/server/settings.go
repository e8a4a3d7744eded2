package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kelseyhightower/envconfig"

	"latentd/internal/fields"
	"latentd/internal/memory"
)

const (
	settingPrefix = "LATENTD"
	// fallbackMemoryBytes is assumed if the system's memory limit cannot be detected.
	fallbackMemoryBytes = 2 << 30
)

// settings are read from the environment. An envconfig tag would also read the name without its prefix, so the names
// come from split_words.
type settings struct {
	Addr            string        `default:"127.0.0.1:8080" desc:"host and port to listen on"`
	APIKeys         []string      `split_words:"true" desc:"keys that may call every route, comma-separated"`
	IngestKeys      []string      `split_words:"true" desc:"keys that may only send observations and stateless calls"`
	ReadKeys        []string      `split_words:"true" desc:"keys that may only read, including /metrics"`
	NoAuth          bool          `split_words:"true" default:"false" desc:"serve non-loopback addresses and proxied requests without keys"`
	TLSCertFile     string        `split_words:"true" desc:"PEM certificate chain, to serve HTTPS"`
	TLSKeyFile      string        `split_words:"true" desc:"PEM private key of the certificate"`
	AllowedHosts    []string      `split_words:"true" desc:"accepted host names besides localhost, comma-separated"`
	DataDir         string        `split_words:"true" default:"latentd-data" desc:"directory of the database and stored data"`
	DatabaseURL     string        `split_words:"true" desc:"PostgreSQL database that replicas share, instead of the directory"`
	ReplicaTimeout  time.Duration `split_words:"true" default:"15s" desc:"time without a heartbeat after which a replica's jobs, sources and notifications are reassigned"`
	Workers         int           `default:"2" desc:"fits that run at once; each uses every core"`
	QueueSize       int           `split_words:"true" default:"1000" desc:"jobs that may wait for a worker"`
	MaxQueuedBytes  int64         `split_words:"true" default:"8589934592" desc:"data of all unfinished jobs"`
	MaxBodyBytes    int64         `split_words:"true" default:"268435456" desc:"one request's body, after decompression"`
	MemoryBytes     int64         `split_words:"true" desc:"memory of the whole process; by default the container's limit, or the machine's"`
	MaxEntities     int           `split_words:"true" default:"200000" desc:"entities of one monitor"`
	JobRetention    time.Duration `split_words:"true" default:"168h" desc:"how long a finished job is kept"`
	CallTimeout     time.Duration `split_words:"true" default:"60s" desc:"time for a stateless call, a plot, a console page or the calibration of an uploaded model to compute"`
	TransferTimeout time.Duration `split_words:"true" default:"5m" desc:"time for a client to send a request, or to read a response"`
	ShutdownTimeout time.Duration `split_words:"true" default:"25s" desc:"time for requests to finish after SIGTERM"`
	PrometheusURL   string        `split_words:"true" desc:"base URL of the Prometheus that the sources of monitors query"`
	PrometheusDelay time.Duration `split_words:"true" desc:"age at which a source queries a step; by default one step, and at most 15s"`
	AlertmanagerURL string        `split_words:"true" desc:"base URL of the Alertmanager that receives incidents"`
	WebhookURL      string        `split_words:"true" desc:"URL that receives incidents as Standard Webhooks"`
	WebhookSecret   string        `split_words:"true" desc:"key that signs the webhooks: whsec_ followed by base64"`
	LogLevel        slog.Level    `split_words:"true" default:"info" desc:"debug (logs each request), info, warn or error"`
	LogFormat       string        `split_words:"true" default:"text" desc:"text or json"`
}

func readSettings() (settings, error) {
	var s settings
	err := envconfig.Process(settingPrefix, &s)
	if parseErr, ok := errors.AsType[*envconfig.ParseError](err); ok {
		return s, fmt.Errorf("%s=%q cannot be parsed (%w): --help shows each setting's format", parseErr.KeyName, parseErr.Value, parseErr.Err)
	} else if err != nil {
		return s, err
	}
	for _, list := range [][]string{s.AllowedHosts, s.APIKeys, s.IngestKeys, s.ReadKeys} {
		for i, item := range list {
			list[i] = strings.TrimSpace(item)
		}
	}
	if err := errors.Join(s.validateNonEmpty(), s.validateAccess(), s.validateRanges()); err != nil {
		return s, err
	}
	available := cmp.Or(memory.DetectLimit(), s.MemoryBytes, fallbackMemoryBytes)
	s.MemoryBytes = max(min(cmp.Or(s.MemoryBytes, available), available), memory.MinLimit)
	return s, nil
}

// validateNonEmpty rejects a variable that is set but empty where the default is less safe than any value.
// The usual cause is a secret or a template variable that failed to expand.
func (s settings) validateNonEmpty() error {
	for _, setting := range []struct {
		name       string
		allowEmpty bool
		ifUnset    string
	}{
		{"DATABASE_URL", false, "use SQLite in LATENTD_DATA_DIR"},
		{"API_KEYS", s.NoAuth, "serve without authentication"},
		{"INGEST_KEYS", s.NoAuth, "have no such keys"},
		{"READ_KEYS", s.NoAuth, "have no such keys"},
		{"TLS_CERT_FILE", false, "serve plain HTTP"},
		{"TLS_KEY_FILE", false, "serve plain HTTP"},
		{"ALLOWED_HOSTS", false, "use the default check of the Host header"},
		{"PROMETHEUS_URL", false, "read no sources"},
		{"ALERTMANAGER_URL", false, "send no alerts"},
		{"WEBHOOK_URL", false, "send no webhooks"},
	} {
		name := settingPrefix + "_" + setting.name
		value, isSet := os.LookupEnv(name)
		if isSet && strings.TrimSpace(value) == "" && !setting.allowEmpty {
			return fmt.Errorf("%s is set but empty: give it a value, or unset it to %s", name, setting.ifUnset)
		}
	}
	return nil
}

// validateAccess checks the authentication and TLS settings. Its errors omit the values, which may be secret.
func (s settings) validateAccess() error {
	hasFullAccess := func(key string) bool { return slices.Contains(s.APIKeys, key) }
	for _, setting := range []struct {
		name         string
		keys         []string
		isRestricted bool
	}{{"API_KEYS", s.APIKeys, false}, {"INGEST_KEYS", s.IngestKeys, true}, {"READ_KEYS", s.ReadKeys, true}} {
		switch {
		case slices.Contains(setting.keys, ""):
			return fmt.Errorf("LATENTD_%s contains an empty key: separate keys with exactly one comma", setting.name)
		case s.NoAuth && len(setting.keys) > 0:
			return fmt.Errorf("LATENTD_NO_AUTH contradicts LATENTD_%s: set only one", setting.name)
		case setting.isRestricted && slices.ContainsFunc(setting.keys, hasFullAccess):
			return fmt.Errorf("LATENTD_%s contains a key of LATENTD_API_KEYS, which has full access: use different keys", setting.name)
		}
	}
	switch {
	case s.TLSCertFile != "" && s.TLSKeyFile == "":
		return errors.New("LATENTD_TLS_CERT_FILE needs LATENTD_TLS_KEY_FILE")
	case s.TLSCertFile == "" && s.TLSKeyFile != "":
		return errors.New("LATENTD_TLS_KEY_FILE needs LATENTD_TLS_CERT_FILE")
	}
	return nil
}

func (s settings) validateRanges() error {
	_, _, addrErr := net.SplitHostPort(s.Addr)
	isInvalidHost := func(host string) bool { return host == "" || strings.ContainsAny(host, ":/*") }
	for _, rule := range []struct {
		name        string
		isValid     bool
		requirement string
	}{
		{"ADDR", addrErr == nil, "be host:port, such as 127.0.0.1:8080"},
		{"ALLOWED_HOSTS", !slices.ContainsFunc(s.AllowedHosts, isInvalidHost), "list plain host names, with no scheme or port"},
		{"DATA_DIR", s.DataDir != "", "name a directory"},
		{"WORKERS", s.Workers >= 0, "be 0 or more"},
		{"QUEUE_SIZE", s.QueueSize >= 0, "be 0 or more"},
		{"MAX_QUEUED_BYTES", s.MaxQueuedBytes > 0, "be above 0"},
		{"MAX_ENTITIES", s.MaxEntities > 0, "be above 0"},
		{"MAX_BODY_BYTES", s.MaxBodyBytes > 0, "be above 0"},
		{"MEMORY_BYTES", s.MemoryBytes == 0 || s.MemoryBytes >= memory.MinLimit, fmt.Sprint("be at least ", memory.MinLimit)},
		{"REPLICA_TIMEOUT", s.ReplicaTimeout >= time.Second, "be at least 1s"},
		{"JOB_RETENTION", s.JobRetention >= time.Second, "be at least 1s"},
		{"CALL_TIMEOUT", s.CallTimeout > 0, "be above 0"},
		{"TRANSFER_TIMEOUT", s.TransferTimeout > 0, "be above 0"},
		{"SHUTDOWN_TIMEOUT", s.ShutdownTimeout > 0, "be above 0"},
		{"PROMETHEUS_DELAY", s.PrometheusDelay >= 0, "be 0 or more"},
		{"LOG_FORMAT", s.LogFormat == "text" || s.LogFormat == "json", "be text or json"},
	} {
		name := settingPrefix + "_" + rule.name
		if !rule.isValid {
			return fmt.Errorf("%s must %s, not %q", name, rule.requirement, os.Getenv(name))
		}
	}
	return nil
}

func (s settings) newLogger(writer io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(writer, options))
	}
	return slog.New(slog.NewTextHandler(writer, options))
}

// serviceLinkPattern matches the variables that Kubernetes sets for a service called latentd.
var serviceLinkPattern = regexp.MustCompile(`_SERVICE_(HOST|PORT)|_PORT($|_\d)`)

// checkVariableNames rejects an environment variable whose name is close to a setting's, and logs a warning for any
// other unknown variable with settingPrefix.
func checkVariableNames(log *slog.Logger) error {
	var listing strings.Builder
	if err := envconfig.Usagef("", new(settings), &listing, "{{range .}}{{usage_key .}} {{end}}"); err != nil {
		return err
	}
	settingNames := strings.Fields(listing.String())
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		suffix, hasPrefix := strings.CutPrefix(name, settingPrefix+"_")
		if !hasPrefix || slices.Contains(settingNames, suffix) || serviceLinkPattern.MatchString(name) {
			continue
		}
		if nearest, ok := fields.FindNearestName(suffix, settingNames); ok {
			return fmt.Errorf("%s is not a setting: did you mean %s_%s?", name, settingPrefix, nearest)
		}
		log.Warn("this variable is not one of the settings that --help lists", "name", name)
	}
	return nil
}

const usage = `latentd serves probabilistic models over HTTP. GET /openapi.yaml describes the API.

Usage: latentd [--help | --version | --health]

--health exits with 0 if the server that has these settings is healthy.

Settings are environment variables. Sizes are in bytes, and times are written as 90s, 5m or 24h.

SETTING	DEFAULT	MEANING
{{range .}}{{usage_key .}}	{{usage_default .}}	{{usage_description .}}
{{end}}`

func printUsage(writer io.Writer) error {
	tableWriter := tabwriter.NewWriter(writer, 0, 0, 2, ' ', 0)
	return errors.Join(envconfig.Usagef(settingPrefix, new(settings), tableWriter, usage), tableWriter.Flush())
}
