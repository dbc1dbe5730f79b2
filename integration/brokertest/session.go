package brokertest

import (
	"context"
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/gen/broker/v1/brokerv1connect"
)

// Short names of the session statuses.
const (
	StatusCreated              = brokerv1.SessionStatus_SESSION_STATUS_CREATED
	StatusRunning              = brokerv1.SessionStatus_SESSION_STATUS_RUNNING
	StatusFinished             = brokerv1.SessionStatus_SESSION_STATUS_FINISHED
	StatusFailed               = brokerv1.SessionStatus_SESSION_STATUS_FAILED
	StatusStopped              = brokerv1.SessionStatus_SESSION_STATUS_STOPPED
	StatusInputRequired        = brokerv1.SessionStatus_SESSION_STATUS_INPUT_REQUIRED
	StatusPlanApprovalRequired = brokerv1.SessionStatus_SESSION_STATUS_PLAN_APPROVAL_REQUIRED
	StatusIdle                 = brokerv1.SessionStatus_SESSION_STATUS_IDLE
)

// NoSessionGuidance is the last sentence of the guidance of a refused StartSession call.
const NoSessionGuidance = "No session was started."

// Run is a running session and its session token.
type Run struct {
	SessionID int64
	Token     string
}

// NewStartRequest returns a request that starts flow with goal in [ShopPath].
func NewStartRequest(flow, goal string) *brokerv1.StartSessionRequest {
	return &brokerv1.StartSessionRequest{Project: ShopPath, Flow: flow, Goal: goal}
}

// QueueSession starts [WorkerFlow] as the user developer, with the shell script goal, and returns the session ID.
func (b *Broker) QueueSession(goal string) int64 {
	b.T.Helper()
	response, err := b.NewClientAs("developer").Sessions.StartSession(b.Context(), NewStartRequest(WorkerFlow, goal))
	require.NoError(b.T, err)
	return response.Session.Id
}

// StartRun starts [CallerFlow] as the user username.
func (b *Broker) StartRun(username string) Run {
	b.T.Helper()
	request := NewStartRequest(CallerFlow, "Triage the new issues.")
	response, err := b.NewClientAs(username).Sessions.StartSession(b.Context(), request)
	require.NoError(b.T, err)
	return Run{SessionID: response.Session.Id, Token: response.Credentials.Token}
}

// ClaimSession claims the session sessionID as the user or service callerName.
func (b *Broker) ClaimSession(callerName string, sessionID int64) (*brokerv1.ClaimSessionResponse, error) {
	return b.NewClientAs(callerName).Runs.ClaimSession(b.Context(), &brokerv1.ClaimSessionRequest{SessionId: sessionID})
}

// ReportStatus reports status and message for the run of the session token.
func (b *Broker) ReportStatus(token string, status brokerv1.SessionStatus, message string) error {
	request := &brokerv1.ReportSessionRequest{Status: status, Message: message}
	return DiscardResult(b.NewClient(token).Runs.ReportSession(b.Context(), request))
}

// SendAnswer answers the pending request pendingID of the session sessionID with message, without approving it.
func (b *Broker) SendAnswer(caller *client.Client, sessionID, pendingID int64, message string) error {
	request := &brokerv1.SendSessionInputRequest{
		SessionId: sessionID, PendingId: pendingID, Approved: new(false), Message: message,
	}
	return DiscardResult(caller.Sessions.SendSessionInput(b.Context(), request))
}

// CancelSession cancels the session sessionID as caller.
func (b *Broker) CancelSession(caller *client.Client, sessionID int64) error {
	return DiscardResult(caller.Sessions.CancelSession(b.Context(), &brokerv1.CancelSessionRequest{SessionId: sessionID}))
}

// GetSession reads the session sessionID as the admin.
func (b *Broker) GetSession(sessionID int64) *brokerv1.Session {
	b.T.Helper()
	response, err := b.NewAdminClient().Sessions.GetSession(
		b.Context(),
		&brokerv1.GetSessionRequest{SessionId: sessionID},
	)
	require.NoError(b.T, err)
	return response.Session
}

// WaitForStatus waits until the session sessionID has the expected status, and returns the session. It fails the test
// immediately if the session ends with another status.
func (b *Broker) WaitForStatus(sessionID int64, expected brokerv1.SessionStatus) *brokerv1.Session {
	b.T.Helper()
	var session *brokerv1.Session
	WaitUntil(b.T, fmt.Sprintf("session %d has status %s", sessionID, expected), func() bool {
		session = b.GetSession(sessionID)
		return session.Status == expected || session.EndTime != nil
	})
	require.Equal(b.T, expected, session.Status, "%s: %s", session.EndReason, session.Message)
	return session
}

// OpenWatch calls WatchSession for sessionID and waits for the first message or the error.
func OpenWatch(
	ctx context.Context, sessions brokerv1connect.SessionServiceClient, sessionID int64,
) (brokerv1connect.SessionServiceWatchSessionClientStream, error) {
	stream, err := sessions.WatchSession(ctx, &brokerv1.WatchSessionRequest{SessionId: sessionID})
	if err == nil {
		_, err = stream.Receive()
	}
	return stream, err
}

// RequireStartRefused sends request as caller, first as a dry run and then as a real start. It asserts that both are
// refused with the expected reason and write nothing, and returns the second refusal.
func (b *Broker) RequireStartRefused(
	caller *client.Client, request *brokerv1.StartSessionRequest, expected brokerv1.Reason,
) *client.Refusal {
	b.T.Helper()
	var refusal *client.Refusal
	b.RequireNoWrites(func() {
		for _, validateOnly := range []bool{true, false} {
			request.ValidateOnly = validateOnly
			_, err := caller.Sessions.StartSession(b.Context(), request)
			refusal = RequireReason(b.T, err, expected)
			// An unauthenticated request is not decoded, so the broker cannot rule out that it repeats a request ID.
			if expected != brokerv1.Reason_UNAUTHENTICATED {
				assert.True(b.T, strings.HasSuffix(refusal.Guidance, NoSessionGuidance), refusal.Guidance)
			}
		}
	})
	return refusal
}
