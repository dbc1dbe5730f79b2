package brokertest

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// dumpQuery selects every row of every table and the value of every sequence, except what the periodic jobs write.
const dumpQuery = `
	SELECT table_name || query_to_xml(format(
		'SELECT t::text FROM %I t WHERE to_jsonb(t) -> ''metadata'' -> ''periodic'' IS NULL ORDER BY 1',
		table_name), false, true, '')::text
	FROM information_schema.tables
	WHERE table_schema = 'public' AND table_name NOT IN ('sweep_clock', 'worker_presence')
		AND (table_name NOT LIKE 'river%' OR table_name = 'river_job')
	UNION ALL
	SELECT sequencename || coalesce(last_value, 0) FROM pg_sequences WHERE sequencename NOT LIKE 'river%'
	ORDER BY 1`

// QueryColumn runs sql with args on the broker's database and returns the single column of the result.
func (b *Broker) QueryColumn[T any](sql string, args ...any) []T {
	b.T.Helper()
	conn, err := pgx.Connect(b.Context(), b.Deployment.DatabaseURL)
	require.NoError(b.T, err)
	defer conn.Close(b.Context())
	rows, _ := conn.Query(b.Context(), sql, args...) // CollectRows returns the error.
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(b.T, err)
	return values
}

// ExecSQL runs one statement sql with args on the broker's database and discards its result.
func (b *Broker) ExecSQL(sql string, args ...any) {
	b.T.Helper()
	b.QueryColumn[any](sql, args...)
}

// CountRows returns the row count of fromClause: a table name, optionally followed by joins and a WHERE clause.
func (b *Broker) CountRows(fromClause string) int {
	b.T.Helper()
	return b.QueryColumn[int]("SELECT count(*) FROM " + fromClause)[0]
}

// DumpDatabase returns one string for each table and each sequence. It omits what the periodic jobs write.
func (b *Broker) DumpDatabase() []string {
	b.T.Helper()
	return b.QueryColumn[string](dumpQuery)
}

// RequireNoWrites calls fn and fails the test if the database has changed.
func (b *Broker) RequireNoWrites(fn func()) {
	b.T.Helper()
	before := b.DumpDatabase()
	fn()
	require.Equal(b.T, before, b.DumpDatabase())
}

// HoldLock runs statements, which begin a transaction and acquire locks, on a new connection to databaseURL. The locks
// are held until the caller ends the transaction on the returned connection, or until t ends.
func HoldLock(t *testing.T, databaseURL, statements string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.WithoutCancel(t.Context())) })
	_, err = conn.Exec(t.Context(), statements)
	require.NoError(t, err)
	return conn
}
