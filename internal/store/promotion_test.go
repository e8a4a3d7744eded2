package store

import (
	"database/sql"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/pressly/goose/v3"
)

func TestMigrationForcesPromotionOfUnfinishedJobs(t *testing.T) {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "schema2.db"))
	requireNoError(t, err)
	defer db.Close()
	scripts, err := fs.Sub(migrations, "migrations")
	requireNoError(t, err)
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, scripts)
	requireNoError(t, err)
	_, err = provider.UpTo(t.Context(), 2)
	requireNoError(t, err)
	want := map[string]bool{"queued": true, "running": true, "unpromoted": false}
	_, err = db.ExecContext(t.Context(), `INSERT INTO jobs (id, ticket, status, promote, kind, name, used, fingerprint, input_bytes, memory_bytes, created_at)
		SELECT *, 'gmm', 'pump', '{}', '', 0, 0, 0
		FROM (VALUES ('queued', 1, 'queued', TRUE), ('running', 2, 'running', TRUE), ('unpromoted', 3, 'queued', FALSE))`)
	requireNoError(t, err)
	_, err = provider.Up(t.Context())
	requireNoError(t, err)
	for id, wantForced := range want {
		var isForced bool
		requireNoError(t, db.QueryRowContext(t.Context(), `SELECT force_promotion FROM jobs WHERE id = $1`, id).Scan(&isForced))
		if isForced != wantForced {
			t.Errorf("force_promotion of job %q is %v, want %v", id, isForced, wantForced)
		}
	}
}
