package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"latentd/internal/apierror"
)

// ErrUnreachable is the client error during a database outage. Like errNoSpace, it is joined to its cause, which is
// only logged because it may contain paths and host names.
var ErrUnreachable = apierror.Errorf(apierror.Unavailable, "the database is unreachable: retry shortly")

var errNoSpace = apierror.Errorf(apierror.Unavailable,
	"the store's disk is full or failing: free some space, for example by deleting datasets, then retry")

// wrapOutageError joins a transient error to ErrUnreachable or errNoSpace. It returns other errors unchanged.
func wrapOutageError(err error) error {
	if _, isClientError := errors.AsType[*apierror.Error](err); isClientError || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if clientError := classifyOutage(err); clientError != nil {
		return errors.Join(clientError, err)
	}
	return err
}

// classifyOutage returns errNoSpace, ErrUnreachable, or nil if err is not transient.
func classifyOutage(err error) error {
	if isAnyOf(err, diskFullErrors...) {
		return errNoSpace
	}
	if _, isPathError := errors.AsType[*fs.PathError](err); isPathError {
		return nil
	}
	if driverError, ok := errors.AsType[*sqlite.Error](err); ok {
		switch driverError.Code() & 0xff { // the primary code of an extended one
		case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
			return errNoSpace
		case sqlite3.SQLITE_BUSY:
			return ErrUnreachable
		}
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return ErrUnreachable
	}
	if driverError, ok := errors.AsType[*pgconn.PgError](err); ok {
		if driverError.Code == "53100" { // disk_full
			return errNoSpace
		}
		// The classes of a lost connection, a standby, a deadlock, too few resources, a shutdown, and an I/O error,
		// and the code of a lock timeout.
		for _, prefix := range []string{"08", "25", "40", "53", "57", "58", lockNotAvailable} {
			if strings.HasPrefix(driverError.Code, prefix) {
				return ErrUnreachable
			}
		}
	}
	_, isNetworkError := errors.AsType[net.Error](err) // context.DeadlineExceeded is one
	if isNetworkError || isAnyOf(err, io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrTxDone, pgconn.ErrConnClosed) {
		return ErrUnreachable
	}
	return nil
}

func isAnyOf(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
