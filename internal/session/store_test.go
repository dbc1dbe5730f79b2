package session

import (
	"crypto/rand"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/postgrestest"
)

// initialRevision is the directory revision of a new database.
const initialRevision = 1

var postgresServer postgrestest.Server

func TestMain(m *testing.M) { postgrestest.Run(m, &postgresServer) }

// newTestStore returns a store on a new database that allows each owner sessionLimit active sessions.
func newTestStore(t *testing.T, sessionLimit int32) *sessionStore {
	t.Helper()
	db, err := postgres.Open(t.Context(), postgresServer.NewDatabase(t))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return newSessionStore(t.Context(), Config{
		DB:       db,
		Notifier: postgres.NewNotifier(db, slog.New(slog.DiscardHandler)),
		Limits:   Limits{ActiveSessionsPerUser: sessionLimit},
	})
}

// newInsertRequest returns the request for a queued session of ownerID.
func newInsertRequest(ownerID int64) insertRequest {
	return insertRequest{revision: initialRevision, session: &Session{
		Status:         StatusCreated,
		EndReason:      EndReasonNone,
		Project:        ProjectRef{ID: 7, Path: "acme/shop", TopGroupID: 5},
		Flow:           FlowRef{ID: 3, ConsumerID: 4, Name: "triage", Version: "1.0.0"},
		Owner:          Principal{ID: ownerID, Username: "developer"},
		ServiceAccount: Principal{ID: 90, Username: "duo"},
		Runner:         access.RunnerWorker,
		Source:         access.SourceRPC,
		Goal:           "Triage the new issues.",
		lease:          identity.Lease{TokenID: rand.Text(), Level: access.Developer, ExpiresAt: time.Now().Add(time.Hour)},
	}}
}

// insertQueuedSession inserts a queued session of ownerID, and returns it as stored.
func insertQueuedSession(t *testing.T, s *sessionStore, ownerID int64) *Session {
	t.Helper()
	result, err := s.insertSession(t.Context(), newInsertRequest(ownerID))
	require.NoError(t, err)
	require.Equal(t, insertCreated, result.outcome)
	stored, err := s.getSession(t.Context(), result.session.ID)
	require.NoError(t, err)
	return stored
}

// countRows returns the result of "SELECT count(*) FROM <fromClause>".
func countRows(t *testing.T, s *sessionStore, fromClause string, arguments ...any) int {
	t.Helper()
	var rowCount int
	require.NoError(t, s.db.Pool.QueryRow(t.Context(), "SELECT count(*) FROM "+fromClause, arguments...).Scan(&rowCount))
	return rowCount
}

func countActiveSessions(t *testing.T, s *sessionStore, ownerID int64) int32 {
	t.Helper()
	activeCount, err := s.countActiveSessions(t.Context(), ownerID)
	require.NoError(t, err)
	return activeCount
}
