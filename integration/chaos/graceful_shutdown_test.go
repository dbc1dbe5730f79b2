package chaos

import (
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// terminateBusyReplica sends SIGTERM to the replica at index while it serves a stream and a start. The stream must end
// with a retryable refusal, and the start must succeed. It reports whether /readyz was observed to fail first.
func terminateBusyReplica(w *workload, index int) (wasUnready bool) {
	t, replica := w.harness.t, w.harness.getReplica(index)
	sessionID := replica.StartRun("developer").SessionID
	stream, err := brokertest.OpenWatch(t.Context(), replica.NewClientAs("developer").Sessions, sessionID)
	require.NoError(t, err)
	defer stream.Close()

	// Only starts wait for this lock. A lock on sessions could exhaust the pool, and also block the stream.
	lockConn := brokertest.HoldLock(t, w.harness.getDatabaseURL(), "BEGIN; LOCK TABLE revision IN EXCLUSIVE MODE")
	startResult := sendStartAsync(w, replica)

	replica.Process.Terminate()
	brokertest.WaitUntil(t, "the replica closes its port", func() bool {
		statusCode, isListening := probeReadiness(replica)
		require.False(t, wasUnready && statusCode == http.StatusOK, "the replica became ready again")
		wasUnready = wasUnready || statusCode == http.StatusServiceUnavailable
		return !isListening
	})
	w.harness.replicas[index].Store(nil)
	for {
		message, err := stream.Receive()
		if err != nil {
			brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
			break
		}
		require.Equal(t, brokertest.StatusRunning, message.GetSession().GetStatus())
	}

	require.Empty(t, startResult, "the start returned while the lock was held")
	_, err = lockConn.Exec(t.Context(), "ROLLBACK")
	require.NoError(t, err)
	require.NoError(t, <-startResult, "the replica must complete the in-flight start")
	replica.Process.RequireSuccess()
	return wasUnready
}

// sendStartAsync sends a start to replica, and returns once "100 Continue" shows that its handler is running.
func sendStartAsync(w *workload, replica *brokertest.Broker) <-chan error {
	var isAccepted atomic.Bool
	ctx := httptrace.WithClientTrace(replica.Context(), &httptrace.ClientTrace{
		Got100Continue: func() { isAccepted.Store(true) },
	})
	httpClient := &http.Client{
		Transport: brokertest.HeaderTransport{"Expect", "100-continue"}, Timeout: brokertest.WaitTimeout,
	}
	owner := client.New(httpClient, replica.URL, replica.GetToken("developer"))
	result := make(chan error, 1)
	go func() {
		request := newUniqueStartRequest(brokertest.CallerFlow, false)
		response, err := owner.Sessions.StartSession(ctx, request)
		w.history.recordStart(request.Goal, response.GetSession().GetId(), err)
		w.history.recordResponse("blocked start", err)
		result <- err
	}()
	brokertest.WaitUntil(replica.T, "the replica accepts the start", isAccepted.Load)
	return result
}

// probeReadiness returns the status code of /readyz, if replica responds.
func probeReadiness(replica *brokertest.Broker) (statusCode int, isListening bool) {
	request, err := http.NewRequestWithContext(replica.Context(), http.MethodGet, replica.URL+"/readyz", nil)
	require.NoError(replica.T, err)
	response, err := brokertest.HTTPClient.Do(request)
	if err != nil {
		return 0, false
	}
	defer response.Body.Close()
	return response.StatusCode, true
}
