package store

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/table"
)

// A job's input is one blob, plus an optional reference to columns of a dataset's blob. Blobs are immutable, so the
// input is fixed at submission.

// noInput is the input blob ID of a job that has no data.
const noInput = ""

// blobReference locates a job's columns in a dataset's blob.
type blobReference struct {
	blobID string
	// sourceColumns[i] is the dataset column index of the job's column i, or notReferenced.
	sourceColumns []int
}

const notReferenced = -1

// referenceColumns returns a reference to the columns that data shares with the dataset, and a shallow copy of data
// without them. It returns nil and data if they fit in an inline blob or are under a quarter of the dataset, because a
// reference keeps the entire blob on disk and requires reading through it.
func (c *DatasetContent) referenceColumns(data *dataset.Data) (*blobReference, *dataset.Data) {
	columnByAddress := make(map[*float64]int)
	for column, cells := range c.Table.Cells() {
		columnByAddress[&cells[0]] = column
	}
	reference, remainingData, sharedBytes := &blobReference{c.blobID, slices.Repeat([]int{notReferenced}, data.ColumnCount())}, *data, int64(0)
	remainingData.Values = slices.Clone(data.Values)
	for i, values := range data.Values {
		if column, isShared := columnByAddress[&values[0]]; isShared {
			reference.sourceColumns[i], remainingData.Values[i], sharedBytes = column, nil, sharedBytes+8*int64(len(values))
		}
	}
	if sharedBytes <= maxInlineBytes || sharedBytes < c.blobBytes/4 {
		return nil, data
	}
	return reference, &remainingData
}

var errDatasetBlobDeleted = errors.New("the dataset has been replaced or deleted since it was read")

// writeWithInput stores a job's data, and calls insert in the transaction that records it. data and source may be nil.
func (s *Store) writeWithInput(jobID string, data *dataset.Data, source *DatasetContent, insert func(tx *transaction, inputBlobID string) error) error {
	if data == nil {
		return s.write(func(tx *transaction) error { return insert(tx, noInput) })
	}
	var reference *blobReference
	copiedData := data
	if source != nil {
		reference, copiedData = source.referenceColumns(data)
	}
	err := s.writeWithBlob(func(w io.Writer) error { return table.WriteData(w, copiedData) }, func(tx *transaction, inputBlobID string) error {
		if err := insert(tx, inputBlobID); err != nil || reference == nil {
			return err
		}
		return tx.insertBlobReference(jobID, reference)
	})
	if errors.Is(err, errDatasetBlobDeleted) {
		return s.writeWithInput(jobID, data, nil, insert)
	}
	return err
}

func (tx *transaction) insertBlobReference(jobID string, reference *blobReference) error {
	isInserted, err := affectedAnyRow(tx.Exec(`INSERT INTO loans (job, blob, sources) SELECT $1, id, $3 FROM blobs WHERE id = $2`,
		jobID, reference.blobID, toJSON(reference.sourceColumns)))
	if err == nil && !isInserted {
		return errDatasetBlobDeleted
	}
	return err
}

// LoadInput returns the data that a job was submitted with, or nil if there was none.
func (s *Store) LoadInput(ctx context.Context, attempt *Attempt) (*dataset.Data, error) {
	if attempt.inputBlobID == noInput {
		return nil, nil
	}
	// The reference is read first: if the job finishes concurrently, reading its blob fails instead of returning partial data.
	var reference blobReference
	err := s.reader.scanRow(ctx, []any{&reference.blobID, fromJSON(&reference.sourceColumns)}, `SELECT blob, sources FROM loans WHERE job = $1`, attempt.JobID)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	data, err := s.readBlob(ctx, attempt.inputBlobID, table.LoadData)
	if err != nil || reference.sourceColumns == nil {
		return data, err
	}
	cells, err := s.loadReferencedColumns(ctx, reference)
	if err != nil {
		return nil, err
	}
	for i, column := range reference.sourceColumns {
		if column != notReferenced {
			data.Values[i] = cells[column]
		}
	}
	return data, nil
}

func (s *Store) loadReferencedColumns(ctx context.Context, reference blobReference) ([][]float64, error) {
	if cached := s.cache.datasets.get(reference.blobID); cached != nil {
		return cached.Table.Cells(), nil
	}
	return s.readBlob(ctx, reference.blobID, func(r io.Reader, size int64) ([][]float64, error) {
		return table.LoadCells(r, size, reference.sourceColumns)
	})
}

// deleteInput deletes the input blob and the blob reference of a finished job.
func (tx *transaction) deleteInput(jobID, inputBlobID string) error {
	if inputBlobID == noInput {
		return nil
	}
	referencedBlobIDs, err := collectRows(tx.ctx, tx, scanSingleColumn[string], `DELETE FROM loans WHERE job = $1 RETURNING blob`, jobID)
	for _, blobID := range append(referencedBlobIDs, inputBlobID) {
		if err == nil {
			err = tx.deleteBlobIfUnreferenced(blobID)
		}
	}
	return err
}
