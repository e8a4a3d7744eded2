package store

import (
	"fmt"
	"slices"

	"latentd/internal/catalog"
	"latentd/internal/models"
)

// CompleteJob atomically stores a job's result and, if the job has a name, a new model version. It rejects a named
// model that is too large to load.
func (s *Store) CompleteJob(attempt *Attempt, progress *models.Progress, result Result) (err error) {
	destination := attempt.Destination
	candidate := pendingVersion{destination: destination, sequenceNumber: attempt.sequenceNumber, kind: result.Kind, document: result.Model,
		jobID: attempt.JobID}
	if destination.Name != "" {
		candidate.summary, err = s.summarizeDocument(result.Model)
		if err != nil {
			return err
		}
		candidate.summary.Excluded, err = catalog.ReadExcludedColumns(attempt.Options)
		if err != nil {
			return err
		}
	}
	return s.write(func(tx *transaction) error {
		if err := tx.endJob(attempt.JobID, attempt.Attempt, Succeeded, progress); err != nil {
			return err
		}
		result := result // the transaction may be retried
		if destination.Name == "" {
			return tx.setJobColumn(attempt.JobID, "result", result)
		}
		err := tx.QueryRow(`SELECT force_promotion FROM jobs WHERE id = $1`, attempt.JobID).Scan(&candidate.destination.Force)
		if err != nil {
			return err
		}
		result.StoredVersion, err = s.addVersion(tx, candidate)
		if err != nil {
			return err
		}
		if destination.Promote && !result.Promoted && result.PromotionBlocked == "" {
			report := *result.Report
			report.Notes = append(slices.Clip(report.Notes), fmt.Sprintf(
				"%s was not made current, because the current version was requested after this fit", result.StoredAs))
			result.Report = &report
		}
		return tx.setJobColumn(attempt.JobID, "result", result)
	})
}
