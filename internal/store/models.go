package store

import (
	"context"
	"database/sql"
	"encoding/json/jsontext"
	"errors"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
)

// Destination specifies how a model is stored. If Name is empty, it is not stored.
type Destination struct {
	Name    string
	Promote bool
	// Force skips the comparison with the current version that can block a promotion.
	Force bool
}

// StoredVersion is the outcome of storing a model.
type StoredVersion struct {
	StoredAs string `json:"stored_as"`
	Promoted bool   `json:"promoted"`
	// PromotionBlocked says how the version is worse than the current one, if that prevented its promotion.
	PromotionBlocked string `json:"promotion_blocked,omitzero"`
}

// ETag returns the entity tag of the stored version.
func (v *StoredVersion) ETag() string { return quoteETag(v.StoredAs) }

// pendingVersion is a document that is about to be stored.
type pendingVersion struct {
	destination    Destination
	sequenceNumber int64
	kind           string
	document       jsontext.Value
	summary        *catalog.Summary
	// jobID is empty for an upload.
	jobID string
}

// PutModel stores a valid document as the next version of destination.Name if conditions hold. It rejects a document
// that is too large to load.
func (s *Store) PutModel(destination Destination, kind string, document jsontext.Value, conditions Conditions) (stored *StoredVersion, err error) {
	summary, err := s.summarizeDocument(document)
	if err != nil {
		return nil, err
	}
	err = s.write(func(tx *transaction) error {
		return tx.applyOnce(conditions.Idempotency, &stored, func() error {
			state, err := tx.readModelState(destination.Name)
			if err != nil {
				return err
			}
			if err := conditions.checkPreconditions(state); err != nil {
				return err
			}
			sequenceNumber, err := tx.nextSequenceNumber()
			if err != nil {
				return err
			}
			stored, err = s.addVersion(tx, pendingVersion{destination: destination, sequenceNumber: sequenceNumber, kind: kind, document: document, summary: summary})
			return err
		})
	})
	return stored, ignoreReplay(err)
}

// readModelState counts a name as existing if it has any version. Its entity tag is that of the current version.
func (tx *transaction) readModelState(name string) (state ResourceState, err error) {
	current := Reference{Name: name}
	err = tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM model_versions WHERE name = $1),
		COALESCE((SELECT current_version FROM models WHERE name = $1), 0)`, name).Scan(&state.Exists, &current.Version)
	if current.Version != 0 {
		state.ETag = current.ETag()
	}
	return state, err
}

func (s *Store) addVersion(tx *transaction, candidate pendingVersion) (*StoredVersion, error) {
	destination := candidate.destination
	reference := Reference{Name: destination.Name}
	err := tx.QueryRow(`INSERT INTO models (name, last_version) VALUES ($1, 1)
		ON CONFLICT (name) DO UPDATE SET last_version = models.last_version + 1
		RETURNING last_version`, destination.Name).Scan(&reference.Version)
	if err != nil {
		return nil, err
	}
	_, err = tx.Exec(`INSERT INTO model_versions (name, version, kind, job_id, created_at, document, summary)
		VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		reference.Name, reference.Version, candidate.kind, candidate.jobID, nowMicros(), string(candidate.document), toJSON(candidate.summary))
	stored := &StoredVersion{StoredAs: reference.String()}
	if err != nil || !destination.Promote {
		return stored, err
	}
	if !destination.Force {
		stored.PromotionBlocked, err = s.findPromotionBlocker(tx, candidate)
		if err != nil || stored.PromotionBlocked != "" {
			return stored, err
		}
	}
	stored.Promoted, err = tx.promoteVersion(reference, candidate.sequenceNumber)
	return stored, err
}

// promoteVersion makes version current if it exists and sequenceNumber exceeds that of the last promotion. It reports
// whether it did.
func (tx *transaction) promoteVersion(version Reference, sequenceNumber int64) (bool, error) {
	tx.changedModel = version.Name
	return affectedAnyRow(tx.Exec(`UPDATE models SET current_version = $2, current_ticket = $3
		WHERE name = $1 AND current_ticket < $3
		AND EXISTS (SELECT 1 FROM model_versions WHERE name = $1 AND version = $2)`,
		version.Name, version.Version, sequenceNumber))
}

// Promote makes version current if conditions hold for the previous current version. Fits that were submitted earlier
// will not replace it.
func (s *Store) Promote(version Reference, conditions Conditions) error {
	return ignoreReplay(s.writeUsingReserve(func(tx *transaction) error {
		return tx.applyOnce(conditions.Idempotency, new(struct{}), func() error {
			state, err := tx.readModelState(version.Name)
			if err != nil {
				return err
			}
			state.Exists = state.ETag != "" // the resource is the choice of a current version
			sequenceNumber, err := tx.nextSequenceNumber()
			if err != nil {
				return err
			}
			promoted, err := tx.promoteVersion(version, sequenceNumber)
			if err != nil {
				return err
			}
			if !promoted {
				return newModelNotFoundError(version)
			}
			return conditions.checkPreconditions(state) // last, because 404 takes precedence (RFC 9110, 13.2.1)
		})
	}))
}

// DeleteModel deletes every version of name, also from job results, if conditions hold. It cancels the unfinished
// jobs that would add a version, and returns their IDs.
func (s *Store) DeleteModel(name string, conditions Conditions) (canceled []string, err error) {
	err = s.writeUsingReserve(func(tx *transaction) error {
		tx.changedModel = name
		state, err := tx.readModelState(name)
		if err != nil {
			return err
		}
		canceled, err = collectRows(tx.ctx, tx, scanSingleColumn[string],
			`SELECT id FROM jobs WHERE status IN ('queued', 'running') AND name = $1`, name)
		if err != nil {
			return err
		}
		if !state.Exists && len(canceled) == 0 {
			return newModelNotFoundError(Reference{Name: name})
		}
		if err := conditions.checkPreconditions(state); err != nil {
			return err
		}
		for _, id := range canceled {
			if err := tx.endJob(id, anyAttempt, Canceled, nil); err != nil {
				return err
			}
		}
		if err := tx.schedulePurges(Reference{Name: name}); err != nil {
			return err
		}
		if _, err := tx.Exec(`DELETE FROM model_versions WHERE name = $1`, name); err != nil {
			return err
		}
		_, err = tx.Exec(`UPDATE models SET current_version = NULL WHERE name = $1`, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.purgeAfterDeletion()
	return canceled, nil
}

// DeleteVersion deletes a version that is not current, also from its job's result, if conditions hold.
func (s *Store) DeleteVersion(version Reference, conditions Conditions) error {
	err := s.writeUsingReserve(func(tx *transaction) error {
		tx.changedModel = version.Name
		if err := tx.schedulePurges(version); err != nil {
			return err
		}
		var isCurrent bool
		err := tx.QueryRow(`DELETE FROM model_versions WHERE name = $1 AND version = $2
			RETURNING EXISTS (SELECT 1 FROM models WHERE models.name = $1 AND current_version = $2)`,
			version.Name, version.Version).Scan(&isCurrent)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			return newModelNotFoundError(version)
		case err != nil:
			return err
		case isCurrent:
			return apierror.Errorf(apierror.Conflict,
				"%s is the current version: promote another first, or delete the whole model", version)
		}
		return conditions.checkPreconditions(ResourceState{Exists: true, ETag: version.ETag()})
	})
	if err != nil {
		return err
	}
	s.purgeAfterDeletion()
	return nil
}

// DocumentInfo identifies a stored document, and gives its size.
type DocumentInfo struct {
	Version       Reference
	documentBytes int64
}

// FindDocument resolves a reference without reading the document. Version 0 resolves to the current version.
func (s *Store) FindDocument(ctx context.Context, requested Reference) (DocumentInfo, error) {
	info := DocumentInfo{Version: requested}
	err := s.queryVersion(ctx, requested, `version, octet_length(document)`, &info.Version.Version, &info.documentBytes)
	return info, err
}

// ReadDocument charges a document's memory to the request of ctx, and then reads it.
func (s *Store) ReadDocument(ctx context.Context, info DocumentInfo) (jsontext.Value, error) {
	if err := reserveMemory(ctx, readCopyCount*info.documentBytes); err != nil {
		return nil, err
	}
	stored, err := s.readStoredDocument(ctx, info.Version)
	return stored.text, err
}

type storedDocument struct {
	text    []byte
	version Reference
	// changeSequenceNumber is that of the last change to the model's name.
	changeSequenceNumber int64
}

func (s *Store) readStoredDocument(ctx context.Context, requested Reference) (storedDocument, error) {
	stored := storedDocument{version: requested}
	err := s.queryVersion(ctx, requested, `version, changed_ticket, document`, &stored.version.Version, &stored.changeSequenceNumber, &stored.text)
	return stored, err
}

// queryVersion scans columns of the requested version into destinations.
func (s *Store) queryVersion(ctx context.Context, requested Reference, columns string, destinations ...any) error {
	err := s.reader.scanRow(ctx, destinations, `SELECT `+columns+` FROM models JOIN model_versions USING (name)
		WHERE name = $1 AND version = COALESCE($2, current_version)`, requested.Name, requested.nullableVersion())
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if requested.Version != 0 {
		return newModelNotFoundError(requested)
	}
	model, err := s.Model(ctx, requested.Name)
	if err != nil {
		return err
	}
	return apierror.Errorf(apierror.NotFound,
		"the model %q has no current version: name one, as in %s, or promote one with PUT /v1/models/%[1]s/current",
		requested.Name, Reference{requested.Name, model.Latest})
}

func newModelNotFoundError(reference Reference) error {
	if reference.Version != 0 {
		return apierror.Errorf(apierror.NotFound, "there is no model %s: GET /v1/models/%s/versions lists the versions",
			reference, reference.Name)
	}
	return apierror.Errorf(apierror.NotFound, "there is no model called %q: GET /v1/models lists them", reference.Name)
}
