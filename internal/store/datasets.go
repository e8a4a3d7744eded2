package store

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/table"
)

// Dataset describes a stored table.
type Dataset struct {
	Name      string    `json:"name"`
	Rows      int       `json:"rows"`
	Width     int       `json:"width"`
	Columns   []string  `json:"columns,omitempty"`
	Bytes     int64     `json:"bytes"`
	CreatedAt time.Time `json:"created_at"`
	// Schema is set by PutDataset and DatasetWithSchema, if the table has one.
	Schema *dataset.Schema `json:"schema,omitzero"`

	blobID          string
	columnNameBytes int64
}

// ETag returns the dataset's entity tag, which changes with every upload.
func (d *Dataset) ETag() string { return quoteETag(d.blobID) }

const (
	datasetColumnsAndSource = ` octet_length(d.column_names), d.name, d.row_count, d.width, b.size, d.created_at, b.id
		FROM datasets d JOIN blobs b ON b.id = d.content `
	selectDatasets             = `SELECT d.column_names,` + datasetColumnsAndSource
	selectDatasetsWithoutNames = `SELECT NULL,` + datasetColumnsAndSource

	// maxPageNameBytes ends a page of datasets early, because one dataset may have thousands of column names.
	maxPageNameBytes = 4 << 20
)

func (d *Dataset) scanTargets() []any {
	return []any{fromJSON(&d.Columns), &d.columnNameBytes, &d.Name, &d.Rows, &d.Width, &d.Bytes, timeColumn{&d.CreatedAt}, &d.blobID}
}

// estimateNameMemory returns the bytes that reading the column names may take.
func (d *Dataset) estimateNameMemory() int64 {
	const bytesPerName = 48 // a string header in a slice that grows by doubling, and the allocator's rounding
	return readCopyCount*d.columnNameBytes + bytesPerName*int64(d.Width)
}

// DatasetUpload is the outcome of storing a dataset.
type DatasetUpload struct {
	Dataset Dataset `json:"dataset"`
	ETag    string  `json:"etag"`
	// Replaced is set if the name was in use.
	Replaced bool `json:"replaced"`
}

// PutDataset stores content under name if conditions hold, replacing any dataset of that name.
func (s *Store) PutDataset(name string, content *table.Table, conditions Conditions) (upload DatasetUpload, err error) {
	encode := func(w io.Writer) error {
		_, err := content.WriteTo(w)
		return err
	}
	err = s.writeWithBlob(encode, func(tx *transaction, blobID string) error {
		return tx.applyOnce(conditions.Idempotency, &upload, func() error {
			previous, err := tx.deleteDataset(name)
			if err != nil {
				return err
			}
			if err := conditions.checkPreconditions(previous); err != nil {
				return err
			}
			_, err = tx.Exec(`INSERT INTO datasets (name, content, row_count, width, column_names, created_at)
				VALUES ($1, $2, $3, $4, $5, $6)`, name, blobID, content.RowCount(), content.ColumnCount(), toJSON(content.ColumnNames()), nowMicros())
			if err != nil {
				return err
			}
			upload = DatasetUpload{ETag: quoteETag(blobID), Replaced: previous.Exists, Dataset: Dataset{Schema: content.Schema()}}
			return tx.QueryRow(selectDatasets+`WHERE d.name = $1`, name).Scan(upload.Dataset.scanTargets()...)
		})
	})
	return upload, ignoreReplay(err)
}

// DeleteDataset deletes a dataset if conditions hold. Its blob remains while a job references it.
func (s *Store) DeleteDataset(name string, conditions Conditions) error {
	return s.writeUsingReserve(func(tx *transaction) error {
		previous, err := tx.deleteDataset(name)
		if err != nil {
			return err
		}
		if !previous.Exists {
			return newDatasetNotFoundError(name)
		}
		return conditions.checkPreconditions(previous)
	})
}

func (tx *transaction) deleteDataset(name string) (previous ResourceState, err error) {
	var blobID string
	err = tx.QueryRow(`DELETE FROM datasets WHERE name = $1 RETURNING content`, name).Scan(&blobID)
	if errors.Is(err, sql.ErrNoRows) {
		return previous, nil
	} else if err != nil {
		return previous, err
	}
	return ResourceState{Exists: true, ETag: quoteETag(blobID)}, tx.deleteBlobIfUnreferenced(blobID)
}

// ListDatasetsWithoutColumns returns a page of datasets by name, and the next page's cursor, or "" at the end.
func (s *Store) ListDatasetsWithoutColumns(ctx context.Context, page NamePage) (datasets []Dataset, nextCursor string, err error) {
	datasets, hasMore, err := s.queryNamePage(ctx, page, (*Dataset).scanTargets, selectDatasetsWithoutNames, "d.name")
	if hasMore {
		nextCursor = datasets[len(datasets)-1].Name
	}
	return datasets, nextCursor, err
}

// ListDatasets is ListDatasetsWithoutColumns with the column names, whose memory it first charges to the request of ctx.
// The page ends with the dataset whose names reach maxPageNameBytes.
func (s *Store) ListDatasets(ctx context.Context, page NamePage) (datasets []Dataset, nextCursor string, err error) {
	datasets, nextCursor, err = s.ListDatasetsWithoutColumns(ctx, page)
	if err != nil || len(datasets) == 0 {
		return nil, "", err
	}
	var count int
	var nameBytes, memoryBytes int64
	for ; count < len(datasets) && nameBytes < maxPageNameBytes; count++ {
		nameBytes += datasets[count].columnNameBytes
		memoryBytes += datasets[count].estimateNameMemory()
	}
	if err := reserveMemory(ctx, memoryBytes); err != nil {
		return nil, "", err
	}
	lastName, nameExpression := datasets[count-1].Name, s.collateBytewise("d.name")
	if count < len(datasets) {
		nextCursor = lastName
	}
	datasets, hasMore, err := collectPage(ctx, s.reader, count, (*Dataset).scanTargets,
		selectDatasets+`WHERE `+nameExpression+` > $1 AND `+nameExpression+` <= $2 ORDER BY `+nameExpression+` LIMIT $3`, page.Cursor, lastName, count+1)
	if hasMore { // a dataset was added between the two queries
		nextCursor = datasets[len(datasets)-1].Name
	}
	return datasets, nextCursor, err
}

// Dataset describes one dataset. It first charges the memory of the column names to the request of ctx.
func (s *Store) Dataset(ctx context.Context, name string) (Dataset, error) {
	dataset, err := s.queryDataset(ctx, selectDatasetsWithoutNames, name)
	if err != nil {
		return dataset, err
	}
	if err := reserveMemory(ctx, dataset.estimateNameMemory()); err != nil {
		return dataset, err
	}
	return s.queryDataset(ctx, selectDatasets, name)
}

// DatasetWithSchema is Dataset with the schema, which it reads from the start of the blob.
func (s *Store) DatasetWithSchema(ctx context.Context, name string) (Dataset, error) {
	for missingBlobID := ""; ; {
		described, err := s.Dataset(ctx, name)
		if err != nil {
			return described, err
		}
		const bytesPerColumn = 512 // a dataset.Column in a slice that grows by doubling, and its JSON text
		if err := reserveMemory(ctx, described.estimateNameMemory()+bytesPerColumn*int64(described.Width)); err != nil {
			return described, err
		}
		described.Schema, err = s.readBlob(ctx, described.blobID, table.LoadSchema)
		if !errors.Is(err, fs.ErrNotExist) || described.blobID == missingBlobID {
			return described, err
		}
		missingBlobID = described.blobID // it may have been replaced between the two reads
	}
}

func (s *Store) queryDataset(ctx context.Context, selection, name string) (Dataset, error) {
	var dataset Dataset
	if err := CheckName(name); err != nil {
		return dataset, err
	}
	err := s.reader.scanRow(ctx, dataset.scanTargets(), selection+`WHERE d.name = $1`, name)
	if errors.Is(err, sql.ErrNoRows) {
		err = newDatasetNotFoundError(name)
	}
	return dataset, err
}

// DatasetContent is a dataset's table with the ID and size of its blob.
type DatasetContent struct {
	Table     *table.Table
	blobID    string
	blobBytes int64
}

// estimateMemory returns the blob size plus one eighth for the allocator's rounding.
func (c *DatasetContent) estimateMemory() int64 { return c.blobBytes + c.blobBytes/8 }

// ReadDataset returns a dataset's content, after reserving its memory.
func (s *Store) ReadDataset(ctx context.Context, name string) (*DatasetContent, error) {
	for missingBlobID := ""; ; {
		dataset, err := s.queryDataset(ctx, selectDatasetsWithoutNames, name)
		if err != nil {
			return nil, err
		}
		content := &DatasetContent{blobID: dataset.blobID, blobBytes: dataset.Bytes}
		if err := memory.Reserve(ctx, content.estimateMemory()); err != nil {
			return nil, err
		}
		if cached := s.cache.datasets.get(dataset.blobID); cached != nil {
			return cached, nil
		}
		content.Table, err = s.readBlob(ctx, dataset.blobID, table.Load)
		if err == nil {
			s.cache.datasets.add(content)
			return content, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || dataset.blobID == missingBlobID {
			return nil, err
		}
		missingBlobID = dataset.blobID // it may have been replaced between the two reads
	}
}

func newDatasetNotFoundError(name string) error {
	return apierror.Errorf(apierror.NotFound, "there is no dataset called %q: GET /v1/datasets lists them", name)
}
