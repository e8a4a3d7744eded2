package store

import (
	"database/sql"
	"regexp"
	"strconv"
	"strings"

	"latentd/internal/apierror"
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// CheckName returns a client error unless name is a valid model or dataset name.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return apierror.Errorf(apierror.Invalid,
			"%.140q is not a valid name: use up to 128 letters, digits, '.', '_' and '-', starting with a letter or digit", name)
	}
	return nil
}

// Reference names a stored model.
type Reference struct {
	Name string
	// Version is 0 if the reference has no version.
	Version int64
}

// ParseReference parses "name" or "name@version".
func ParseReference(text string) (Reference, error) {
	name, versionText, hasVersion := strings.Cut(text, "@")
	if err := CheckName(name); err != nil || !hasVersion {
		return Reference{Name: name}, err
	}
	version, err := strconv.ParseInt(versionText, 10, 64)
	if err != nil || versionText[0] < '1' { // only the canonical form: no sign and no leading zero
		return Reference{}, apierror.Errorf(apierror.Invalid, "%.40q is not a version: write a number from 1, as in %s@3", versionText, name)
	}
	return Reference{name, version}, nil
}

func (r Reference) String() string {
	if r.Version == 0 {
		return r.Name
	}
	return r.Name + "@" + strconv.FormatInt(r.Version, 10)
}

// ETag returns the entity tag of a version. It is strong, because a version never changes and its number is never reused.
func (r Reference) ETag() string { return quoteETag(r.String()) }

func quoteETag(opaque string) string { return `"` + opaque + `"` }

// nullableVersion returns Version as a query argument, with NULL for 0.
func (r Reference) nullableVersion() sql.NullInt64 {
	return sql.NullInt64{Int64: r.Version, Valid: r.Version != 0}
}
