package store

import (
	"database/sql"
	"errors"
	"slices"

	"latentd/internal/apierror"
)

// Conditions are evaluated in the transaction of a write. The zero value makes the write unconditional.
type Conditions struct {
	// IfMatch and IfNoneMatch hold the entity tags of those headers as written, or AnyTag. Nil is an absent header.
	IfMatch, IfNoneMatch []string
	// Idempotency applies to a PUT only.
	Idempotency Idempotency
}

// AnyTag matches every resource that exists.
const AnyTag = "*"

// ResourceState is what preconditions are evaluated against.
type ResourceState struct {
	Exists bool
	// ETag is a strong entity tag with its quotes. It is empty for a model that has no current version.
	ETag string
}

// CheckIfMatch evaluates If-Match with the strong comparison (RFC 9110, 13.1.1).
func (c Conditions) CheckIfMatch(state ResourceState) error {
	switch {
	case c.IfMatch == nil:
		return nil
	case !state.Exists:
		return apierror.Errorf(apierror.PreconditionFailed, "If-Match is false: the resource does not exist")
	case slices.Contains(c.IfMatch, AnyTag) || slices.Contains(c.IfMatch, state.ETag):
		return nil
	case state.ETag == "":
		return apierror.Errorf(apierror.PreconditionFailed, "If-Match is false: the model has no current version")
	}
	return apierror.Errorf(apierror.PreconditionFailed,
		"If-Match is false: the current ETag is %s; read the resource again before changing it", state.ETag)
}

// MatchesIfNoneMatch reports whether If-None-Match lists the resource, by the weak comparison (RFC 9110, 13.1.2).
func (c Conditions) MatchesIfNoneMatch(state ResourceState) bool {
	return state.Exists && slices.ContainsFunc(c.IfNoneMatch, func(tag string) bool {
		return tag == AnyTag || tag == state.ETag || tag == "W/"+state.ETag
	})
}

func (c Conditions) checkPreconditions(state ResourceState) error {
	if err := c.CheckIfMatch(state); err != nil {
		return err
	}
	if c.MatchesIfNoneMatch(state) {
		return apierror.Errorf(apierror.PreconditionFailed, "If-None-Match is false: the resource exists and matches it, so nothing was changed")
	}
	return nil
}

// errReplayed rolls back the transaction of a repeated PUT.
var errReplayed = errors.New("the request has already been applied")

func ignoreReplay(err error) error {
	if errors.Is(err, errReplayed) {
		return nil
	}
	return err
}

// applyOnce calls apply, which sets response, and records response under request.Key. If the key is already recorded,
// it loads the recorded response instead and returns errReplayed.
func (tx *transaction) applyOnce[Response any](request Idempotency, response *Response, apply func() error) error {
	if request.Key == "" {
		return apply()
	}
	isInserted, err := affectedAnyRow(tx.Exec(`INSERT INTO put_replies (idempotency_key, fingerprint, created_at, reply)
		VALUES ($1, $2, $3, '') ON CONFLICT (idempotency_key) DO NOTHING`, request.Key, request.Fingerprint, nowMicros()))
	if err != nil {
		return err
	}
	if !isInserted {
		return tx.loadResponse(request, response)
	}
	if err := apply(); err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE put_replies SET reply = $2 WHERE idempotency_key = $1`, request.Key, toJSON(response))
	return err
}

func (tx *transaction) loadResponse[Response any](request Idempotency, response *Response) error {
	err := tx.QueryRow(`SELECT reply FROM put_replies WHERE idempotency_key = $1 AND fingerprint = $2`,
		request.Key, request.Fingerprint).Scan(fromJSON(response))
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return apierror.Errorf(apierror.Invalid, "this Idempotency-Key belongs to a different PUT: send a new key with a new request")
	case err != nil:
		return err
	}
	return errReplayed
}
