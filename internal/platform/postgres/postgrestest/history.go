package postgrestest

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres"
)

// HistorySessionCount is the number of sessions that OpenHistory inserts.
const HistorySessionCount = 10_000

// historySQL inserts one session per minute from 2020-01-01, and three audit events for each. The rare values belong to
// the oldest sessions, so that a backward scan of the primary key reads the whole table to find them.
const historySQL = `
INSERT INTO sessions (
    status, group_id, project_id, project_path, consumer_id, flow_id, flow_name, flow_version, runner, owner_id,
    owner_username, account_id, account_username, started_by, source, request_id, goal, token_id, token_level,
    token_expires_at, updated_at
)
SELECT CASE WHEN i = 1 THEN 'running' WHEN i = 2 THEN 'stopped' WHEN i %% 10 = 0 THEN 'failed'
            ELSE 'finished' END::status,
       1, 1 + k %% 20, 'acme/project-' || 1 + k %% 20, 1, 1, CASE k WHEN -1 THEN 'rare-flow' ELSE 'triage' END, '1',
       'caller', 2 + k %% 100, 'user-' || 2 + k %% 100, 900 + sign(k), CASE k WHEN -1 THEN 'rare-bot' ELSE 'duo' END,
       CASE WHEN k = -1 THEN 'rare-service' WHEN i %% 2 = 0 THEN 'chat' ELSE '' END, 'rpc', '', '', '', 30, now(),
       timestamptz '2020-01-01Z' + i * interval '1 minute'
FROM generate_series(1, %d) AS i, LATERAL (SELECT CASE WHEN i <= 3 THEN -1 ELSE i END AS k) AS keys;
UPDATE sessions SET project_id = 99, project_path = 'acme/rare' WHERE id <= 3;
INSERT INTO audit_events (happened_at, action, actor, actor_id)
VALUES ('2020-01-01Z', 'broker.halted', 'user:admin', 500);
INSERT INTO audit_events (
    happened_at, action, actor, user_id, username, account_id, account_username, project_id, project_path, session_id
)
SELECT updated_at, action, CASE step WHEN 1 THEN 'user:' || owner_username ELSE 'job' END, owner_id, owner_username,
       account_id, account_username, project_id, project_path, id
FROM sessions, unnest('{session.started,session.claimed,session.ended}'::text[]) WITH ORDINALITY AS a (action, step)
ORDER BY id, step;
ANALYZE sessions, audit_events`

// rowsReadSQL counts the table rows and index entries that scans of sessions and audit_events have read.
const rowsReadSQL = `
SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname IN ('sessions', 'audit_events'))
     + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname IN ('sessions', 'audit_events'))`

// OpenHistory returns a new database with HistorySessionCount sessions and their audit events. Sessions 1 to 3 have the
// owner user-1 (ID 1), the project acme/rare (ID 99), rare-flow, rare-bot and rare-service. Only session 1 is running,
// only session 2 is stopped, and every tenth has failed. The pool has one connection, as CountRowsRead requires.
func (s *Server) OpenHistory(t *testing.T) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(t.Context(), addURLParameter(t, s.NewDatabase(t), "pool_max_conns", "1"))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	_, err = db.Pool.Exec(t.Context(), "ALTER TABLE sessions SET (autovacuum_enabled = off);"+
		"ALTER TABLE audit_events SET (autovacuum_enabled = off);"+fmt.Sprintf(historySQL, HistorySessionCount))
	require.NoError(t, err)
	return db
}

// GetHistoryTime returns the time of the session sessionID of OpenHistory, and of its events.
func GetHistoryTime(sessionID int) *time.Time {
	return new(time.Date(2020, time.January, 1, 0, sessionID, 0, 0, time.UTC))
}

// CountRowsRead returns the number of rows and index entries of sessions and audit_events that fn reads through db.
func CountRowsRead(t *testing.T, db *postgres.DB, fn func()) int {
	t.Helper()
	readTotal := func() (total int) {
		_, err := db.Pool.Exec(t.Context(), "SELECT pg_stat_force_next_flush()")
		require.NoError(t, err)
		require.NoError(t, db.Pool.QueryRow(t.Context(), rowsReadSQL).Scan(&total))
		return total
	}
	before := readTotal()
	fn()
	return readTotal() - before
}

// addURLParameter returns databaseURL with the query parameter name set to value.
func addURLParameter(t *testing.T, databaseURL, name, value string) string {
	t.Helper()
	parsed, err := url.Parse(databaseURL)
	require.NoError(t, err)
	query := parsed.Query()
	query.Set(name, value)
	parsed.RawQuery = query.Encode()
	return parsed.String()
}
