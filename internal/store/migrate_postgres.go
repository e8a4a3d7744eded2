package store

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/pressly/goose/v3"
	goosedb "github.com/pressly/goose/v3/database"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	// migrationLock is "latentd" in ASCII.
	migrationLock = 0x6c6174656e7464
	// postgresVersionTable replaces goose's default, goose_db_version, which another application may use.
	postgresVersionTable = "latentd_db_version"
)

// migratePostgres holds a lock, because replicas may start together and River's migrator takes none.
func (s *Store) migratePostgres(ctx context.Context) error {
	// A snapshot that stays open would block an index that is built concurrently, and READ COMMITTED keeps none.
	lock, err := s.writer.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer lock.Rollback() //nolint:errcheck // it only releases the lock
	if _, err := lock.ExecContext(ctx, `SET LOCAL lock_timeout = 0`); err != nil {
		return err
	}
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
		return err
	}

	migrator, err := rivermigrate.New(s.replica.riverDriver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if err := s.checkRiverVersion(ctx, len(migrator.AllVersions())); err != nil {
		return err
	}
	if err := s.createVersionTable(ctx); err != nil {
		return err
	}
	if err := applyMigrations(ctx, goose.DialectPostgres, s.reader.pool, "migrations", goose.WithTableName(postgresVersionTable)); err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	return applyMigrations(ctx, goose.DialectPostgres, s.reader.pool, "migrations/postgres", goose.WithTableName("goose_postgres_version"))
}

// hasRelation reports whether the current schema has a table or an index with the given name.
func hasRelation(ctx context.Context, db querier, name string) (found bool, err error) {
	err = db.scanRow(ctx, []any{&found}, `SELECT to_regclass(quote_ident(current_schema()) || '.' || $1) IS NOT NULL`, name)
	return found, err
}

// checkRiverVersion returns an error if another application's River tables are older than requiredVersion.
// River's migrations drop tables and columns, which that application's client may still use.
func (s *Store) checkRiverVersion(ctx context.Context, requiredVersion int) error {
	hasRiver, err := hasRelation(ctx, s.reader, "river_job")
	if err != nil || !hasRiver {
		return err
	}
	hasMigrationTable, err := hasRelation(ctx, s.reader, "river_migration")
	if err != nil || !hasMigrationTable {
		return err
	}
	var version int
	err = s.reader.scanRow(ctx, []any{&version}, `SELECT COALESCE(MAX(version), 0) FROM river_migration`)
	if err != nil || version >= requiredVersion {
		return err
	}

	// latentd creates its own tables before River's, so River's alone belong to another application.
	hasOwnTables, err := hasRelation(ctx, s.reader, "model_versions")
	if err != nil {
		return err
	}
	var hasForeignJobs bool
	err = s.reader.scanRow(ctx, []any{&hasForeignJobs}, `SELECT EXISTS (SELECT 1 FROM river_job WHERE kind NOT IN ($1, 'fit'))`, riverJobKind)
	if err != nil || hasOwnTables && !hasForeignJobs {
		return err
	}
	return fmt.Errorf("another application's River tables have migration version %d, and latentd requires %d: "+
		"upgrade that application's River, or give latentd its own schema with search_path in the URL", version, requiredVersion)
}

// createVersionTable creates postgresVersionTable if it is missing. Schemas 1 and 2 were recorded in goose_db_version,
// where any row may be another application's, so the version is inferred from the indexes that those migrations create.
func (s *Store) createVersionTable(ctx context.Context) error {
	sqlTx, err := s.reader.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer sqlTx.Rollback() //nolint:errcheck // it does nothing after a commit
	tx := &transaction{sqlTx: sqlTx, ctx: ctx}
	exists, err := hasRelation(ctx, tx, postgresVersionTable)
	if err != nil || exists {
		return err
	}

	var version int64
	for _, index := range []string{"models_by_change", "datasets_by_content"} {
		isApplied, err := hasRelation(ctx, tx, index)
		if err != nil {
			return err
		}
		if !isApplied {
			break
		}
		version++
	}
	versions, err := goosedb.NewStore(goosedb.DialectPostgres, postgresVersionTable)
	if err != nil {
		return err
	}
	if err := versions.CreateVersionTable(ctx, sqlTx); err != nil {
		return err
	}
	for applied := range version + 1 { // goose's first row is version 0
		if err := versions.Insert(ctx, sqlTx, goosedb.InsertRequest{Version: applied}); err != nil {
			return err
		}
	}
	if err := tx.dropDefaultVersionTable(version); err != nil {
		return err
	}
	return sqlTx.Commit()
}

// dropDefaultVersionTable drops goose_db_version if it holds only latentd's rows, 0 to version.
// An application that is installed later would otherwise skip its own first migrations.
func (tx *transaction) dropDefaultVersionTable(version int64) error {
	exists, err := hasRelation(tx.ctx, tx, "goose_db_version")
	if err != nil || !exists || version == 0 {
		return err
	}
	var isOwner, isExclusive bool
	err = tx.QueryRow(`SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'goose_db_version'::regclass`).Scan(&isOwner)
	if err != nil || !isOwner {
		return err
	}
	err = tx.QueryRow(`SELECT COUNT(*) = $1::bigint + 1 AND MAX(version_id) = $1 FROM goose_db_version`, version).Scan(&isExclusive)
	if err != nil || !isExclusive {
		return err
	}
	_, err = tx.Exec(`DROP TABLE goose_db_version`)
	return err
}
