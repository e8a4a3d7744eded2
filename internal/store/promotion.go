package store

import (
	"database/sql"
	"errors"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/models"
)

// findPromotionBlocker returns why candidate must not replace the current version of its name, or "".
func (s *Store) findPromotionBlocker(tx *transaction, candidate pendingVersion) (string, error) {
	current := Reference{Name: candidate.destination.Name}
	var summary *catalog.Summary
	err := tx.QueryRow(`SELECT version, summary FROM models JOIN model_versions USING (name)
		WHERE name = $1 AND version = current_version`, current.Name).Scan(&current.Version, fromJSON(&summary))
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	if err == nil && summary == nil {
		summary, err = s.recoverSummary(tx, current)
	}
	if err != nil || summary == nil {
		return "", err
	}
	regression := candidate.summary.FindRegression(summary)
	if regression == "" {
		return "", nil
	}
	return "compared with " + current.String() + ", the new version " + regression +
		": send promote=true, or promote it with PUT /v1/models/" + current.Name + "/current", nil
}

// recoverSummary derives and saves the summary of a version that was stored without one. It returns nil for a
// document that is too large to load, which any new version may replace.
func (s *Store) recoverSummary(tx *transaction, version Reference) (*catalog.Summary, error) {
	var document []byte
	var jobID string
	err := tx.QueryRow(`SELECT job_id, document FROM model_versions WHERE name = $1 AND version = $2`,
		version.Name, version.Version).Scan(&jobID, &document)
	if err != nil {
		return nil, err
	}
	summary, err := s.summarizeDocument(document)
	if _, isClientError := errors.AsType[*apierror.Error](err); isClientError {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var report models.Report
	err = tx.QueryRow(`SELECT result FROM jobs WHERE id = $1`, jobID).Scan(fromJSON(&report))
	if err != nil && !errors.Is(err, sql.ErrNoRows) { // an upload has no job, and a job expires
		return nil, err
	}
	if summary.TrainingRows == 0 {
		summary.TrainingRows = catalog.InferTrainingRows(&report)
	}
	_, err = tx.Exec(`UPDATE model_versions SET summary = $3 WHERE name = $1 AND version = $2`, version.Name, version.Version, toJSON(summary))
	return summary, err
}

// summarizeDocument returns an error if the document in text is too large for Lookup to load. A document that does not
// decode has an empty summary, so that it replaces no valid version and any version replaces it.
func (s *Store) summarizeDocument(text []byte) (*catalog.Summary, error) {
	document, memoryBytes, err := s.cache.decodeDocument(text, "the model")
	switch {
	case err == nil:
		return document.Summarize(), nil
	case memoryBytes > int64(s.cache.maxBytes):
		return nil, err
	}
	return new(catalog.Summary), nil
}
