package console

import (
	"context"
	"strconv"

	"latentd/internal/store"
)

// listPageSize is the number of items on one page.
const listPageSize = 100

// readNamePage treats an invalid "cursor" as the first page.
func (r PageRequest) readNamePage() store.NamePage {
	page := store.NamePage{Limit: listPageSize}
	if cursor := r.Query.Get("cursor"); store.CheckName(cursor) == nil {
		page.Cursor = cursor
	}
	return page
}

// readNumericCursor treats an invalid "cursor" as the first page.
func (r PageRequest) readNumericCursor() int64 {
	cursor, _ := strconv.ParseInt(r.Query.Get("cursor"), 10, 64)
	return cursor
}

// linkNextPage returns "" after the last page.
func linkNextPage(path, cursor string) string {
	if cursor == "" {
		return ""
	}
	return buildURL(path, "cursor", cursor)
}

// listDatasetNames returns the name of every dataset. The store charges each row to the request.
func (r PageRequest) listDatasetNames(ctx context.Context) (names []string, err error) {
	page := store.NamePage{Limit: store.MaxListItems}
	for {
		datasets, next, err := r.Store.ListDatasetsWithoutColumns(ctx, page)
		for _, dataset := range datasets {
			names = append(names, dataset.Name)
		}
		if err != nil || next == "" {
			return names, err
		}
		page.Cursor = next
	}
}
