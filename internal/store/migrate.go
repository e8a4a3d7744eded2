package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

// applyMigrations applies the scripts in directory. It returns an error if the database's schema is newer than they
// are.
func applyMigrations(ctx context.Context, dialect goose.Dialect, db *sql.DB, directory string, options ...goose.ProviderOption) error {
	scripts, err := fs.Sub(migrations, directory)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, scripts, options...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	databaseVersion, latestVersion, err := provider.GetVersions(ctx)
	if err == nil && databaseVersion > latestVersion {
		return fmt.Errorf("the database has schema %d, and this release supports up to %d: upgrade latentd", databaseVersion, latestVersion)
	}
	return err
}
