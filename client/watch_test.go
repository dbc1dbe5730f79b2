package client_test

import (
	"context"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/api/rpc"
	brokererrors "example.com/broker/internal/errors"
)

// watchFixture connects a client to a fakeBroker over an in-memory network.
type watchFixture struct {
	broker *fakeBroker
	server *httptest.Server
	client *client.Client
	// statuses has the status of each session that was passed to recordStatus.
	statuses []string
}

func newWatchFixture(t *testing.T, streams ...streamScript) *watchFixture {
	t.Helper()
	broker := &fakeBroker{streams: streams}
	server := httptest.NewTestServer(t, broker.newHandler())
	httpClient := server.Client()
	return &watchFixture{broker: broker, server: server, client: client.New(httpClient, server.URL, "brk_test")}
}

func (f *watchFixture) recordStatus(session *brokerv1.Session) error {
	f.statuses = append(f.statuses, client.Word(session.GetStatus()))
	return nil
}

func TestWatch_ReturnsFinalSessionAtEndOfStream(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fixture := newWatchFixture(t,
			streamScript{sessions: []*brokerv1.Session{createdSession, runningSession, runningSession, finishedSession}})

		session, err := fixture.client.Watch(t.Context(), 42, fixture.recordStatus)

		require.NoError(t, err)
		assert.Equal(t, finishedSession.GetStatus(), session.GetStatus())
		assert.Equal(t, []string{"created", "running", "finished"}, fixture.statuses)
		assert.EqualValues(t, 1, fixture.broker.watchCount.Load())
	})
}

func TestWatch_ReconnectsWithoutRepeatingState(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fixture := newWatchFixture(t,
			streamScript{sessions: []*brokerv1.Session{createdSession, runningSession}, err: errUnavailable},
			streamScript{err: errUnavailable},
			streamScript{sessions: []*brokerv1.Session{runningSession, finishedSession}},
		)

		session, err := fixture.client.Watch(t.Context(), 42, fixture.recordStatus)

		require.NoError(t, err)
		assert.Equal(t, finishedSession.GetStatus(), session.GetStatus())
		assert.Equal(t, []string{"created", "running", "finished"}, fixture.statuses)
		assert.EqualValues(t, 3, fixture.broker.watchCount.Load())
	})
}

func TestWatch_ReconnectsAfterConnectionLoss(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fixture := newWatchFixture(t,
			streamScript{sessions: []*brokerv1.Session{runningSession}, delay: time.Hour},
			streamScript{sessions: []*brokerv1.Session{finishedSession}},
		)
		time.AfterFunc(time.Second, fixture.server.CloseClientConnections)

		_, err := fixture.client.Watch(t.Context(), 42, fixture.recordStatus)

		require.NoError(t, err)
		assert.Equal(t, []string{"running", "finished"}, fixture.statuses)
	})
}

func TestWatch_StopsAtReconnectTimeoutAfterLastMessage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fixture := newWatchFixture(t,
			streamScript{sessions: []*brokerv1.Session{runningSession}, delay: time.Minute, err: errUnavailable},
			// A duplicate message, after one minute, also restarts the timeout.
			streamScript{sessions: []*brokerv1.Session{runningSession}, err: errUnavailable},
			streamScript{err: errUnavailable},
		)
		startTime := time.Now()

		_, err := fixture.client.Watch(t.Context(), 42, fixture.recordStatus)

		assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err))
		assert.WithinRange(t, time.Now(), startTime.Add(3*time.Minute), startTime.Add(3*time.Minute+5*time.Second))
	})
}

func TestWatch_DoesNotRetryRefusal(t *testing.T) {
	t.Parallel()
	refusalErr := rpc.ToConnectError(brokererrors.NewRoleTooLow("ada", brokererrors.RoleMismatch{}))
	for name, sessions := range map[string][]*brokerv1.Session{
		"before the first message": nil,
		"after a message":          {runningSession},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				fixture := newWatchFixture(t, streamScript{sessions: sessions, err: refusalErr})

				_, err := fixture.client.Watch(t.Context(), 42, fixture.recordStatus)

				refusal := client.RefusalOf(err)
				require.NotNil(t, refusal)
				assert.Equal(t, brokerv1.Reason_ROLE_TOO_LOW, refusal.Reason)
				assert.EqualValues(t, 1, fixture.broker.watchCount.Load())
			})
		})
	}
}

func TestWatch_DoesNotRetryCallbackError(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fixture := newWatchFixture(t, streamScript{sessions: []*brokerv1.Session{runningSession}, delay: time.Hour})

		_, err := fixture.client.Watch(t.Context(), 42, func(*brokerv1.Session) error { return assert.AnError })

		assert.Same(t, assert.AnError, err)
		assert.EqualValues(t, 1, fixture.broker.watchCount.Load())
	})
}

func TestWatch_StopsWhenContextIsCanceled(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fixture := newWatchFixture(t, streamScript{sessions: []*brokerv1.Session{runningSession}, delay: time.Hour})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		time.AfterFunc(time.Minute, cancel)

		_, err := fixture.client.Watch(ctx, 42, fixture.recordStatus)

		assert.Equal(t, connect.CodeCanceled, connect.CodeOf(err))
		assert.Equal(t, []string{"running"}, fixture.statuses)
	})
}
