// Package apierror defines the errors that are returned to clients. Any other error is an internal error.
package apierror

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Code is the reason why a request is rejected.
type Code string

// The codes.
const (
	Malformed   Code = "malformed"   // not valid in its declared format
	NotFound    Code = "not_found"   // no such name or id
	Conflict    Code = "conflict"    // not allowed in the current state
	TooLarge    Code = "too_large"   // exceeds a size limit
	Unsupported Code = "unsupported" // unsupported media type or encoding
	Invalid     Code = "invalid"     // well-formed but invalid
	Busy        Code = "busy"        // temporarily out of capacity
	Unavailable Code = "unavailable" // the service is temporarily unavailable

	PreconditionFailed Code = "precondition_failed" // If-Match or If-None-Match does not hold
)

// Location identifies the invalid part of a request, by JSON pointer or by 1-based line and column.
type Location struct {
	Pointer string `json:"pointer,omitzero"`
	Line    int    `json:"line,omitzero"`
	Column  int    `json:"column,omitzero"`
}

// Error is an error that the client can correct. Detail gives the cause and the fix.
type Error struct {
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	Location
}

func (e *Error) Error() string { return e.Detail }

// Errorf returns an Error without a location.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// InvalidAt returns an Invalid error at a JSON pointer. Code below the catalog uses InvalidField instead.
func InvalidAt(pointer, format string, args ...any) error {
	return &Error{Code: Invalid, Detail: fmt.Sprintf(format, args...), Pointer: pointer}
}

// WithPointerPrefix prepends pointer to the location of an Error. It returns other errors, and nil, unchanged.
func WithPointerPrefix(pointer string, err error) error {
	apiError, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	nested := *apiError
	nested.Pointer = pointer + nested.Pointer
	return &nested
}

// JoinList joins items with commas, and abbreviates a long list.
func JoinList(items []string) string {
	const maxItems = 6
	if len(items) > maxItems {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxItems], ", "), len(items)-maxItems)
	}
	return strings.Join(items, ", ")
}

// IndexPointer returns the JSON pointer of a list's item.
func IndexPointer(i int) string { return fmt.Sprintf("/%d", i) }

// InvalidValue returns an Invalid error about a whole value. The caller locates it with InField or InItem.
func InvalidValue(format string, args ...any) error { return Errorf(Invalid, format, args...) }

// InvalidField returns an Invalid error about the named option or document field.
func InvalidField(name, format string, args ...any) error {
	return InField(name, InvalidValue(format, args...))
}

// InvalidItem returns an Invalid error about the list item at index.
func InvalidItem(index int, format string, args ...any) error {
	return InItem(index, InvalidValue(format, args...))
}

// InField nests the location of err inside the named field. It returns other errors, and nil, unchanged.
func InField(name string, err error) error {
	if err == nil {
		return nil
	}
	return WithPointerPrefix(string(jsontext.Pointer("").AppendToken(name)), err)
}

// InItem nests the location of err inside the list item at index. It returns other errors, and nil, unchanged.
func InItem(index int, err error) error { return InField(strconv.Itoa(index), err) }
