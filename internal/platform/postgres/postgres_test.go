package postgres_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/postgrestest"
)

var postgresServer postgrestest.Server

func TestMain(m *testing.M) { postgrestest.Run(m, &postgresServer) }

func openDB(t *testing.T, url string) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

func execSQL(t *testing.T, db *postgres.DB, sql string) {
	t.Helper()
	_, err := db.Pool.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func countRows(t *testing.T, db *postgres.DB, fromClause string) (rowCount int) {
	t.Helper()
	require.NoError(t, db.Pool.QueryRow(t.Context(), "SELECT count(*) FROM "+fromClause).Scan(&rowCount))
	return rowCount
}

func TestOpen_MigratesOnceForConcurrentReplicas(t *testing.T) {
	t.Parallel()
	url := postgresServer.NewDatabase(t)
	var replicas sync.WaitGroup
	for range 3 {
		replicas.Go(func() {
			if db, err := postgres.Open(t.Context(), url); assert.NoError(t, err) {
				db.Close()
			}
		})
	}
	replicas.Wait()

	db := openDB(t, url)
	assert.Equal(t, 1, countRows(t, db, "revision"))
	assert.Equal(t, 1, countRows(t, db, "goose_db_version WHERE version_id = 1"))
	assert.Equal(t, 0, countRows(t, db, "river_job"))
}

func TestOpen_RejectsNewerSchema(t *testing.T) {
	t.Parallel()
	url := postgresServer.NewDatabase(t)
	execSQL(t, openDB(t, url), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)")

	_, err := postgres.Open(t.Context(), url)
	assert.ErrorContains(t, err, "the database has schema version 9999")
	assert.ErrorContains(t, err, "run a newer broker")
}

func TestOpen_RejectsMalformedURLWithoutQuotingPassword(t *testing.T) {
	t.Parallel()
	// The host is an empty directory, so that a URL that is accepted by mistake connects to nothing.
	unreachableHost := "?host=" + t.TempDir()
	for name, url := range map[string]string{
		"bad port":            "postgres://ada:hunter2@db:port/broker" + unreachableHost,
		"bad escape":          "postgres://ada:hunter2%zz@db/broker" + unreachableHost,
		"no scheme":           "ada:hunter2@db/broker",
		"slash":               "postgres://ada:pass/hunter2@db/broker" + unreachableHost,
		"slash after digits":  "postgres://ada:123/hunter2@db/broker" + unreachableHost,
		"at sign":             "postgres://ada:pass@hunter2@db/broker" + unreachableHost,
		"at sign, then slash": "postgresql://ada:pass@word/hunter2@db/broker" + unreachableHost,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := postgres.Open(t.Context(), url)
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "hunter2")
			assert.ErrorContains(t, err, "the database URL is malformed")
		})
	}
}

func TestOpen_AcceptsUnambiguousAtSign(t *testing.T) {
	t.Parallel()
	_, err := postgres.Open(t.Context(), "postgres://ada:pass%40hunter2@db/broker?user=ada@corp&host="+t.TempDir())
	require.ErrorContains(t, err, "cannot reach Postgres")
	assert.NotContains(t, err.Error(), "hunter2")
}
