package store

import (
	"fmt"
	"strings"
)

// A bulkStatement writes many rows. SQLite executes it for each row, and PostgreSQL once, with an array for each column.
type bulkStatement struct{ sqlite, postgres string }

// bulkColumns holds the SQL fragments for a list of columns.
type bulkColumns struct {
	names, parameters []string
	// unnest is the PostgreSQL relation r, which has those columns.
	unnest string
}

// parseBulkColumns reads a list such as "id bigint, name text".
func parseBulkColumns(list string) (columns bulkColumns) {
	var arrays []string
	for i, declaration := range strings.Split(list, ", ") {
		name, sqlType, _ := strings.Cut(declaration, " ")
		columns.names, columns.parameters = append(columns.names, name), append(columns.parameters, "?")
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", i+1, sqlType))
	}
	columns.unnest = "unnest(" + strings.Join(arrays, ", ") + ") AS r (" + strings.Join(columns.names, ", ") + ")"
	return columns
}

// newBulkInsert returns a statement that inserts its rows in order. conflictClause may be empty.
func newBulkInsert(table, columnList, conflictClause string) bulkStatement {
	columns := parseBulkColumns(columnList)
	insert := "INSERT INTO " + table + " (" + strings.Join(columns.names, ", ") + ") "
	return bulkStatement{
		sqlite:   insert + "VALUES (" + strings.Join(columns.parameters, ", ") + ") " + conflictClause,
		postgres: insert + "SELECT * FROM " + columns.unnest + " " + conflictClause,
	}
}

// newBulkUpdate returns a statement whose last column is the key.
func newBulkUpdate(table, columnList string) bulkStatement {
	columns := parseBulkColumns(columnList)
	last := len(columns.names) - 1
	targets, key := strings.Join(columns.names[:last], ", "), columns.names[last]
	return bulkStatement{
		sqlite: fmt.Sprintf("UPDATE %s SET (%s) = (%s) WHERE %s = ?", table, targets, strings.Join(columns.parameters[:last], ", "), key),
		// The condition with ANY lets the planner use the index however it joins.
		postgres: fmt.Sprintf("UPDATE %s t SET (%s) = (r.%s) FROM %s WHERE t.%s = r.%[5]s AND t.%[5]s = ANY ($%d::bigint[])",
			table, targets, strings.Join(columns.names[:last], ", r."), columns.unnest, key, last+1),
	}
}

// execBulk executes statement for rows. listValues returns the values of a row in the order of the statement's columns.
func (tx *transaction) execBulk[Row any](statement bulkStatement, rows []Row, listValues func(*Row) []any) error {
	if len(rows) == 0 {
		return nil
	}
	if tx.replica != nil {
		_, err := tx.Exec(statement.postgres, transposeRows(rows, listValues)...)
		return err
	}
	prepared, err := tx.sqlTx.PrepareContext(tx.ctx, statement.sqlite)
	if err != nil {
		return err
	}
	defer prepared.Close()
	for i := range rows {
		if _, err := prepared.ExecContext(tx.ctx, listValues(&rows[i])...); err != nil {
			return err
		}
	}
	return nil
}

// transposeRows returns a typed slice for each column, which pgx encodes much faster than a []any.
func transposeRows[Row any](rows []Row, listValues func(*Row) []any) (arrays []any) {
	values := make([][]any, len(rows))
	for i := range rows {
		values[i] = listValues(&rows[i])
	}
	for column, first := range values[0] {
		switch first.(type) {
		case int64:
			arrays = append(arrays, gatherColumn[int64](values, column))
		case float64:
			arrays = append(arrays, gatherColumn[float64](values, column))
		case string:
			arrays = append(arrays, gatherColumn[string](values, column))
		default:
			arrays = append(arrays, gatherColumn[[]byte](values, column))
		}
	}
	return arrays
}

func gatherColumn[Value any](rows [][]any, column int) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = row[column].(Value)
	}
	return values
}

// matchList returns the SQL that follows a column to test whether it is in values, with the argument for its parameter $1.
func (s *Store) matchList[Value int64 | string](values []Value) (condition string, argument any) {
	if s.IsShared() {
		return ` = ANY ($1) `, values
	}
	return ` IN (SELECT value FROM json_each($1)) `, toJSON(values)
}
