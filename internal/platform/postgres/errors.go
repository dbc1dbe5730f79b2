package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	brokererrors "example.com/broker/internal/errors"
)

// SQLSTATE codes.
const (
	readOnlyTransactionCode = "25006"
	lockNotAvailableCode    = "55P03"
)

// outageCodeClasses are the SQLSTATE classes of connection errors, transaction rollbacks, insufficient resources,
// operator intervention and system errors.
var outageCodeClasses = []string{"08", "40", "53", "57", "58"}

// rejectedRowCodeClasses are the SQLSTATE classes of invalid data, constraint violations and oversized values.
var rejectedRowCodeClasses = []string{"22", "23", "54"}

// isConnectionReusable reports whether a connection can stay in the pool after err. A read-only connection cannot,
// because after a failover only a new connection reaches the primary.
func isConnectionReusable(err *pgconn.PgError) bool {
	return err.SeverityUnlocalized == "ERROR" && err.Code != readOnlyTransactionCode
}

// IsConstraintViolation reports whether err is a violation of the constraint named constraintName.
func IsConstraintViolation(err error, constraintName string) bool {
	pgError, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgError.ConstraintName == constraintName
}

// IsRowRejected reports whether Postgres rejected a statement because of a value in it, so that the statement had no
// effect and may succeed without that row.
func IsRowRejected(err error) bool {
	pgError, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(rejectedRowCodeClasses, pgError.Code[:2])
}

// classifyReadError converts an outage that left the database unchanged to DEPENDENCY_UNAVAILABLE. It returns any other
// err, such as pgx.ErrNoRows, unchanged.
func classifyReadError(err error) error {
	if isOutage(err) {
		return brokererrors.NewUnavailable(brokererrors.DependencyDatabase, err)
	}
	return err
}

// classifyCommitError converts the err of a committing statement to OUTCOME_UNKNOWN if the commit may have succeeded.
func classifyCommitError(err error) error {
	if isOutage(err) && !isStatementRejected(err) && !pgconn.SafeToRetry(err) {
		return brokererrors.NewOutcomeUnknown(brokererrors.DependencyDatabase, err)
	}
	return classifyReadError(err)
}

// isStatementRejected reports whether err proves that the statement had no effect. An error of severity FATAL does not,
// because it can follow a commit.
func isStatementRejected(err error) bool {
	pgError, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgError.SeverityUnlocalized == "ERROR"
}

// isOutage reports whether err is a transient failure of the database or the network that is not yet classified.
func isOutage(err error) bool {
	if err == nil || brokererrors.IsRefusal(err) {
		return false
	}
	if pgError, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.Contains(outageCodeClasses, pgError.Code[:2]) ||
			pgError.Code == lockNotAvailableCode ||
			!isConnectionReusable(pgError)
	}
	_, isNetworkError := errors.AsType[net.Error](err)
	isClosed := errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return isNetworkError || isClosed || pgconn.SafeToRetry(err) || errors.Is(err, context.DeadlineExceeded)
}
