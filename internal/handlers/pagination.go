package handlers

import (
	"fmt"
	"net/http"
	"strconv"

	"latentd/internal/fields"
	"latentd/internal/store"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

// readListLimit reads the "limit" of a list of models, versions or datasets. Without one the page is as large as the
// store allows, so that a client that does not follow cursors still gets all items of a list of typical length.
func readListLimit(set *fields.Set) int { return set.Int("limit", store.MaxListItems, 1, maxPageSize) }

func readNamePage(r *http.Request) (page store.NamePage, err error) {
	err = parseQuery(r, func(set *fields.Set) {
		page = store.NamePage{Limit: readListLimit(set), Cursor: set.String("cursor", "")}
		if page.Cursor != "" && store.CheckName(page.Cursor) != nil {
			rejectCursor(set, page.Cursor)
		}
	})
	return page, err
}

func readCursor(set *fields.Set) int64 {
	text := set.String("cursor", "")
	if text == "" {
		return 0
	}
	cursor, err := strconv.ParseInt(text, 10, 64)
	if err != nil || cursor < 1 {
		rejectCursor(set, text)
	}
	return cursor
}

func rejectCursor(set *fields.Set, text string) {
	set.Fail("cursor", `"cursor" must be the "next_cursor" of an earlier page, not %.40q`, text)
}

// formatCursor returns "next_cursor", which is null for the zero value that follows the last page.
func formatCursor[Cursor string | int64](next Cursor) *string {
	var end Cursor
	if next == end {
		return nil
	}
	return new(fmt.Sprint(next))
}
