package postgres_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres/store"
)

func incrementRevision(ctx context.Context, queries *store.Queries) (bool, error) {
	return true, queries.IncrementRevision(ctx)
}

func TestWrite_ClassifiesErrors(t *testing.T) {
	t.Parallel()
	const (
		notRefusal     = brokerv1.Reason_REASON_UNSPECIFIED
		unavailable    = brokerv1.Reason_DEPENDENCY_UNAVAILABLE
		outcomeUnknown = brokerv1.Reason_OUTCOME_UNKNOWN
		disconnectSQL  = "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5)"
	)
	db := openDB(t, postgresServer.NewDatabase(t))
	// The cases share a table, so they run sequentially.
	for _, test := range []struct {
		name, statement, triggerTiming      string
		expectedOfWrite, expectedOfTransact brokerv1.Reason
	}{
		{"constraint", "RAISE unique_violation", "IMMEDIATE", notRefusal, notRefusal},
		{"deadlock", "RAISE deadlock_detected", "IMMEDIATE", unavailable, unavailable},
		{"lock timeout", "RAISE lock_not_available", "IMMEDIATE", unavailable, unavailable},
		{"standby", "RAISE read_only_sql_transaction", "IMMEDIATE", unavailable, unavailable},
		{"full disk at the commit", "RAISE disk_full", "DEFERRED", unavailable, unavailable},
		{"disconnect during the statement", disconnectSQL, "IMMEDIATE", outcomeUnknown, unavailable},
		{"disconnect during the commit", disconnectSQL, "DEFERRED", outcomeUnknown, outcomeUnknown},
	} {
		t.Run(test.name, func(t *testing.T) {
			execSQL(t, db, `CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN `+test.statement+`; END';
				CREATE CONSTRAINT TRIGGER fail AFTER UPDATE ON revision DEFERRABLE INITIALLY `+test.triggerTiming+`
				FOR EACH ROW EXECUTE FUNCTION fail()`)
			defer execSQL(t, db, "DROP FUNCTION fail CASCADE")

			_, err := db.Write(t.Context(), incrementRevision)
			require.Error(t, err)
			assert.Equal(t, test.expectedOfWrite, brokererrors.GetReason(err), "Write")
			_, err = db.Transact(t.Context(), incrementRevision)
			require.Error(t, err)
			assert.Equal(t, test.expectedOfTransact, brokererrors.GetReason(err), "Transact")
		})
	}
}

func TestTransact_RollsBackAndReturnsError(t *testing.T) {
	t.Parallel()
	db := openDB(t, postgresServer.NewDatabase(t))
	for _, expectedErr := range []error{pgx.ErrNoRows, brokererrors.NewSessionNotFound(1).WithCause(context.DeadlineExceeded)} {
		_, err := db.Transact(t.Context(), func(ctx context.Context, queries *store.Queries) (bool, error) {
			require.NoError(t, queries.IncrementRevision(ctx))
			return false, expectedErr
		})
		assert.Same(t, expectedErr, err)
	}
	assert.Equal(t, 1, countRows(t, db, "revision WHERE number = 1"))
}

func TestTransact_IgnoresCancellation(t *testing.T) {
	t.Parallel()
	db := openDB(t, postgresServer.NewDatabase(t))
	ctx, cancel := context.WithCancel(t.Context())
	_, err := db.Transact(ctx, func(ctx context.Context, queries *store.Queries) (bool, error) {
		cancel()
		return incrementRevision(ctx, queries)
	})
	require.NoError(t, err)
	assert.Equal(t, 1, countRows(t, db, "revision WHERE number > 1"))
}

func TestWrite_ReportsUnavailableWithoutConnection(t *testing.T) {
	t.Parallel()
	db := openDB(t, postgresServer.NewDatabase(t))
	postgresServer.Exec(t, "ALTER DATABASE "+db.Pool.Config().ConnConfig.Database+" ALLOW_CONNECTIONS false")
	db.Pool.Reset()

	_, err := db.Write(t.Context(), incrementRevision)
	assert.Equal(t, brokerv1.Reason_DEPENDENCY_UNAVAILABLE, brokererrors.GetReason(err))
}
