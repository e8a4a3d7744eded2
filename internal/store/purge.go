package store

import (
	"context"
	"database/sql"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
)

// A deletion lists the jobs of its versions in pending_purges, and each result is then rewritten in a transaction of
// its own, because results can be large and many. Until then, Job removes the document from what it returns.

// schedulePurges lists the jobs of the deleted version, or of all versions for 0. Call it before deleting them.
func (tx *transaction) schedulePurges(deleted Reference) error {
	_, err := tx.Exec(`INSERT INTO pending_purges (job_id)
		SELECT jobs.id FROM model_versions v JOIN jobs ON jobs.id = v.job_id
		WHERE v.name = $1 AND v.version = COALESCE($2, v.version)`, deleted.Name, deleted.nullableVersion())
	return err
}

// purgeResults removes the documents of deleted versions from the stored results of their jobs.
func (s *Store) purgeResults() error {
	jobIDs, err := collectRows(context.Background(), s.reader, scanSingleColumn[string], `SELECT job_id FROM pending_purges`)
	if err != nil {
		return err
	}
	for _, id := range jobIDs {
		if err := s.writeUsingReserve(func(tx *transaction) error { return tx.purgeResult(id) }); err != nil {
			return err
		}
	}
	return nil
}

// purgeAfterDeletion does not fail the deletion, which has committed: ExpireJobs repeats the purge.
func (s *Store) purgeAfterDeletion() {
	if err := s.purgeResults(); err != nil {
		s.log.Warn("removing a deleted model from job results failed, and will be retried", "error", err)
	}
}

func (tx *transaction) purgeResult(jobID string) error {
	pending, err := affectedAnyRow(tx.Exec(`DELETE FROM pending_purges WHERE job_id = $1`, jobID))
	if err != nil || !pending {
		return err
	}
	var result []byte
	err = tx.QueryRow(`SELECT result FROM jobs WHERE id = $1`, jobID).Scan(&result)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	purged, err := removeModel(result)
	if err != nil {
		return err
	}
	return tx.setJobColumn(jobID, "result", purged)
}

// removeModel returns an encoded Result with "model_deleted" instead of "model".
func removeModel(result jsontext.Value) (jsontext.Value, error) {
	var fields struct {
		Model        struct{}       `json:"model,omitzero"` // skips the document without a copy
		ModelDeleted bool           `json:"model_deleted"`
		Others       jsontext.Value `json:",embed"`
	}
	if err := json.Unmarshal(result, &fields); err != nil {
		return nil, err
	}
	fields.ModelDeleted = true
	return json.Marshal(fields)
}
