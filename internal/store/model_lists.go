package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"time"
)

// Model describes a name that has versions.
type Model struct {
	Name string `json:"name"`
	// Kind is that of the current version, or else of the latest.
	Kind string `json:"kind"`
	// Current is 0 until a version is promoted.
	Current   int64     `json:"current,omitzero"`
	Latest    int64     `json:"latest"`
	Versions  int       `json:"versions"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Version describes one version of a model.
type Version struct {
	Version   int64     `json:"version"`
	Kind      string    `json:"kind"`
	Current   bool      `json:"current"`
	Job       string    `json:"job,omitzero"`
	CreatedAt time.Time `json:"created_at"`
}

const selectModels = `SELECT m.name, v.kind, COALESCE(m.current_version, 0), h.latest, h.versions, h.updated_at
	FROM models m
	JOIN (SELECT name, MAX(version) AS latest, COUNT(*) AS versions, MAX(created_at) AS updated_at
		FROM model_versions GROUP BY name) h ON h.name = m.name
	JOIN model_versions v ON v.name = m.name AND v.version = COALESCE(m.current_version, h.latest) `

func (m *Model) scanTargets() []any {
	return []any{&m.Name, &m.Kind, &m.Current, &m.Latest, &m.Versions, timeColumn{&m.UpdatedAt}}
}

// Model describes one name.
func (s *Store) Model(ctx context.Context, name string) (Model, error) {
	var model Model
	if err := CheckName(name); err != nil {
		return model, err
	}
	err := s.reader.scanRow(ctx, model.scanTargets(), selectModels+`WHERE m.name = $1`, name)
	if errors.Is(err, sql.ErrNoRows) {
		err = newModelNotFoundError(Reference{Name: name})
	}
	return model, err
}

// ListModels returns a page of models by name, and the next page's cursor, or "" at the end.
func (s *Store) ListModels(ctx context.Context, page NamePage) (modelList []Model, nextCursor string, err error) {
	modelList, hasMore, err := s.queryNamePage(ctx, page, (*Model).scanTargets, selectModels, "m.name")
	if hasMore {
		nextCursor = modelList[len(modelList)-1].Name
	}
	return modelList, nextCursor, err
}

// VersionPage selects a page of a model's versions.
type VersionPage struct {
	Limit int
	// Cursor is the last version of the previous page, or 0 for the first page.
	Cursor      int64
	NewestFirst bool
}

// ListVersions returns a page of a model's versions, and the next page's cursor, or 0 at the end.
func (s *Store) ListVersions(ctx context.Context, name string, page VersionPage) (versions []Version, nextCursor int64, err error) {
	order := `v.version > $2 ORDER BY v.version`
	if page.NewestFirst {
		order, page.Cursor = `v.version < $2 ORDER BY v.version DESC`, cmp.Or(page.Cursor, math.MaxInt64)
	}
	scanTargets := func(v *Version) []any {
		return []any{&v.Version, &v.Kind, &v.Current, &v.Job, timeColumn{&v.CreatedAt}}
	}
	versions, hasMore, err := collectPage(ctx, s.reader, page.Limit, scanTargets, `
		SELECT v.version, v.kind, v.version = COALESCE(m.current_version, 0), v.job_id, v.created_at
		FROM model_versions v JOIN models m ON m.name = v.name WHERE v.name = $1 AND `+order+` LIMIT $3`,
		name, page.Cursor, page.Limit+1)
	if hasMore {
		nextCursor = versions[len(versions)-1].Version
	}
	if err == nil && len(versions) == 0 {
		_, err = s.Model(ctx, name) // distinguishes an empty page from an unknown name
	}
	return versions, nextCursor, err
}
