package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/memory"
)

const (
	// readCopyCount is how many copies of a text column a read can hold: the database library's buffer, the driver's
	// value, the scanned bytes, and one for the slack of the buffers that grow.
	readCopyCount = 4
	// listItemBytes bounds the memory of one row of a list, without a dataset's column names.
	listItemBytes = 1 << 10
	// A read waits up to reserveTimeout for memory, because the reads that hold it usually end within that time.
	reserveTimeout       = 5 * time.Second
	reserveRetryInterval = 20 * time.Millisecond
)

// reserveMemory retries memory.Reserve while other work holds the memory. Call it with no connection in use.
func reserveMemory(ctx context.Context, byteCount int64) error {
	deadline := time.Now().Add(reserveTimeout)
	for {
		err := memory.Reserve(ctx, byteCount)
		clientError, isClientError := errors.AsType[*apierror.Error](err)
		if !isClientError || clientError.Code != apierror.Busy || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(reserveRetryInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// collectPage returns the first limit rows of a query that selects up to limit+1, and whether there was another.
// Each row is charged to the request before it is scanned.
func collectPage[Item any](ctx context.Context, db querier, limit int, scanTargets func(*Item) []any,
	query string, args ...any,
) (items []Item, hasMore bool, err error) {
	err = db.scanRows(ctx, func(rows *sql.Rows) error {
		if len(items) == limit {
			hasMore = true
			return nil
		}
		if err := memory.Reserve(ctx, listItemBytes); err != nil {
			return err
		}
		items = append(items, *new(Item))
		return rows.Scan(scanTargets(&items[len(items)-1])...)
	}, query, args...)
	return items, hasMore, err
}

// MaxListItems is the page size of a list of models, versions or datasets whose request has no limit.
const MaxListItems = 10_000

// NamePage selects a page of a list that is ordered by name.
type NamePage struct {
	Limit int
	// Cursor is the last name of the previous page, or empty for the first page.
	Cursor string
}

// collateBytewise returns an SQL expression that compares column byte by byte, whatever the database's locale.
func (s *Store) collateBytewise(column string) string {
	if s.IsShared() {
		return column + ` COLLATE "C"`
	}
	return column
}

// queryNamePage returns the page of selection that follows page.Cursor in the bytewise order of nameColumn.
func (s *Store) queryNamePage[Item any](ctx context.Context, page NamePage, scanTargets func(*Item) []any, selection, nameColumn string) ([]Item, bool, error) {
	nameExpression := s.collateBytewise(nameColumn)
	return collectPage(ctx, s.reader, page.Limit, scanTargets, selection+`WHERE `+nameExpression+` > $1 ORDER BY `+nameExpression+` LIMIT $2`, page.Cursor, page.Limit+1)
}
