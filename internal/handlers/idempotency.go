package handlers

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"hash"
	"net/http"
	"slices"

	"latentd/internal/catalog"
	"latentd/internal/store"
)

// readIdempotency returns the request's idempotency key, if it has one, with a digest of target, the table and the
// unread fields. The digest is independent of the order of the fields.
func readIdempotency(r *http.Request, target string, request parsedRequest) (store.Idempotency, error) {
	key := r.Header.Get("Idempotency-Key")
	if key == "" || request.Err() != nil {
		return store.Idempotency{}, request.Err()
	}
	encoded, err := request.Unread().Save()
	var fieldValues []jsontext.Value
	if err == nil {
		err = json.Unmarshal(encoded, &fieldValues)
	}
	for i := 0; err == nil && i < len(fieldValues); i++ {
		err = fieldValues[i].Format(jsontext.ReorderRawObjects(true))
	}
	slices.SortFunc(fieldValues, func(a, b jsontext.Value) int { return bytes.Compare(a, b) })

	digest := sha256.New()
	fmt.Fprintf(digest, "%q %s\n", target, fieldValues)
	if err == nil && request.table != nil {
		_, err = request.table.WriteTo(digest)
	}
	return newIdempotency(key, digest), err
}

// readUploadIdempotency is readIdempotency for the PUT of a model document.
func readUploadIdempotency(r *http.Request, destination store.Destination, document *catalog.Document) (store.Idempotency, error) {
	key := r.Header.Get("Idempotency-Key")
	if key == "" {
		return store.Idempotency{}, nil
	}
	encoded, err := document.MarshalJSON()
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %t %t\n", modelsPath+destination.Name, destination.Promote, destination.Force)
	digest.Write(encoded)
	return newIdempotency(key, digest), err
}

func newIdempotency(key string, digest hash.Hash) store.Idempotency {
	// Hashing the key too gives it a fixed length and makes it text.
	hashedKey := sha256.Sum256([]byte(key))
	return store.Idempotency{Key: hex.EncodeToString(hashedKey[:]), Fingerprint: hex.EncodeToString(digest.Sum(nil))}
}
