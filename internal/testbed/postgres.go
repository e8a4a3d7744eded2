package testbed

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Password is the password in every database URL. Tests check that it is never logged.
const Password = "not-for-the-log"

// Postgres is a PostgreSQL server for one test. It listens on a Unix socket in a private directory.
type Postgres struct {
	t                       *testing.T
	binDirectory, directory string
	// Closing stdin stops the server, so it also stops when the test process exits.
	stdin   io.Closer
	process *exec.Cmd
}

// StartPostgres starts a server, waits until it accepts queries, and removes it after the test.
func StartPostgres(t *testing.T) *Postgres {
	t.Helper()
	debianPaths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb, err := filepath.EvalSymlinks(FindProgram(t, append([]string{"initdb"}, debianPaths...)...))
	requireNoError(t, err)
	directory, err := os.MkdirTemp("", "postgres") // t.TempDir may exceed the length limit of a socket path
	requireNoError(t, err)
	p := &Postgres{t: t, binDirectory: filepath.Dir(initdb), directory: directory}
	t.Cleanup(func() {
		p.Stop()
		requireNoError(t, os.RemoveAll(directory))
	})
	if output, err := p.newCommand(initdb, "--no-sync", "--auth=trust", "--username=latentd", "--encoding=UTF8", "--no-locale", "data").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	p.Start()
	return p
}

func (p *Postgres) newCommand(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = p.directory
	requireNoError(p.t, dropRootPrivileges(command))
	return command
}

// Start starts a server that has been stopped.
func (p *Postgres) Start() {
	p.t.Helper()
	p.process = p.newCommand("sh", "-c", `"$0" -D data -k "$1" -h '' -p 5432 -F -B 16MB & read -r _; kill -QUIT $!; wait`,
		p.ProgramPath("postgres"), p.directory)
	var err error
	p.stdin, err = p.process.StdinPipe()
	requireNoError(p.t, err)
	requireNoError(p.t, p.process.Start())
	WaitUntil(p.t, "PostgreSQL accepts queries", func() bool { return p.executeSQL("SELECT") == nil })
}

// Stop shuts the server down immediately (SIGQUIT), which simulates a crash.
func (p *Postgres) Stop() {
	if p.process != nil {
		requireNoError(p.t, p.stdin.Close())
		requireNoError(p.t, p.process.Wait())
		p.process = nil
	}
}

// ProgramPath returns the path of one of the server's programs, such as pg_dump.
func (p *Postgres) ProgramPath(name string) string { return filepath.Join(p.binDirectory, name) }

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase(t *testing.T) string {
	name := strings.ToLower("test" + rand.Text())
	requireNoError(t, p.executeSQL("CREATE DATABASE "+name))
	return p.formatURL(name)
}

func (p *Postgres) formatURL(database string) string {
	return fmt.Sprintf("postgres://latentd:%s@/%s?host=%s&port=5432", Password, database, p.directory)
}

func (p *Postgres) executeSQL(statement string) error {
	ctx := p.t.Context()
	connection, err := pgx.Connect(ctx, p.formatURL("postgres"))
	if err != nil {
		return err
	}
	defer connection.Close(ctx)
	_, err = connection.Exec(ctx, statement)
	return err
}
