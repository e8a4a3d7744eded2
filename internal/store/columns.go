package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"
)

func scanSingleColumn[Item any](item *Item) []any { return []any{item} }

func nowMicros() int64 { return time.Now().UnixMicro() }

// timeColumn scans Unix microseconds into destination, which it leaves unchanged for NULL.
type timeColumn struct{ destination *time.Time }

func (c timeColumn) Scan(value any) error {
	var micros sql.NullInt64
	err := micros.Scan(value)
	if micros.Valid {
		*c.destination = time.UnixMicro(micros.Int64).UTC()
	}
	return err
}

// jsonColumn scans JSON text into destination, which it leaves unchanged for NULL.
type jsonColumn[Value any] struct{ destination *Value }

func fromJSON[Value any](destination *Value) sql.Scanner { return jsonColumn[Value]{destination} }

func (c jsonColumn[Value]) Scan(value any) error {
	var text sql.Null[[]byte]
	if err := text.Scan(value); err != nil || !text.Valid {
		return err
	}
	return json.Unmarshal(text.V, c.destination)
}

// jsonArgument is a query argument that is sent as JSON text.
type jsonArgument[Value any] struct{ value Value }

func toJSON[Value any](value Value) driver.Valuer { return jsonArgument[Value]{value} }

// Value implements driver.Valuer. It allows invalid UTF-8, because notes and errors may quote a client's bytes.
func (a jsonArgument[Value]) Value() (driver.Value, error) {
	text, err := json.Marshal(a.value, jsontext.AllowInvalidUTF8(true))
	return string(text), err
}
