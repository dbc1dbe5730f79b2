package client_test

import (
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/api/rpc"
	brokererrors "example.com/broker/internal/errors"
)

func TestWatch_RetriesBeforeFirstMessage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fixture := newWatchFixture(t,
			streamScript{err: errUnavailable}, streamScript{sessions: []*brokerv1.Session{finishedSession}})

		_, err := fixture.client.Watch(t.Context(), 42, fixture.recordStatus)

		require.NoError(t, err)
		assert.Equal(t, []string{"finished"}, fixture.statuses)
	})
}

func TestWatch_TimeoutBeforeFirstMessageDependsOnResponder(t *testing.T) {
	t.Parallel()
	outageErr := rpc.ToConnectError(brokererrors.NewMisconfigured("--gitlab-url is not set"))
	for name, test := range map[string]struct {
		firstErr        error
		expectedTimeout time.Duration
	}{
		"unreachable host": {errUnavailable, 5 * time.Second},
		"wrong path":       {connect.NewError(connect.CodeUnimplemented, "404 Not Found"), 5 * time.Second},
		"broker":           {outageErr, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				fixture := newWatchFixture(t, streamScript{err: test.firstErr}, streamScript{err: errUnavailable})
				expectedTime := time.Now().Add(test.expectedTimeout)

				_, err := fixture.client.Watch(t.Context(), 42, fixture.recordStatus)

				require.Error(t, err)
				assert.WithinRange(t, time.Now(), expectedTime, expectedTime.Add(3*time.Second))
			})
		})
	}
}
