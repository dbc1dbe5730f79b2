package chaos

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// goalMarker occurs in the goal of every start of a workload.
const goalMarker = "# under load "

// startFunc sends a start over one transport.
type startFunc func(context.Context, *brokerv1.StartSessionRequest) (*brokerv1.StartSessionResponse, error)

// newUniqueStartRequest returns a request for flow with a unique goal, and optionally with a unique request ID.
func newUniqueStartRequest(flow string, useRequestID bool) *brokerv1.StartSessionRequest {
	request := brokertest.NewStartRequest(flow, "sleep 1 "+goalMarker+rand.Text())
	if useRequestID {
		request.RequestId = rand.Text()
	}
	return request
}

// startSession starts flow as owner over RPC. See sendStart for the result.
func (w *workload) startSession(
	owner *client.Client, flow string, useRequestID bool, expectedReasons ...brokerv1.Reason,
) *brokerv1.StartSessionResponse {
	return w.sendStart(owner.Sessions.StartSession, newUniqueStartRequest(flow, useRequestID), expectedReasons...)
}

// sendStart sends request with start, and returns nil unless a session was acknowledged. A request without a request ID
// is sent once. A request with one is sent by two goroutines, which each retry it.
func (w *workload) sendStart(
	start startFunc, request *brokerv1.StartSessionRequest, expectedReasons ...brokerv1.Reason,
) *brokerv1.StartSessionResponse {
	var acknowledged atomic.Pointer[brokerv1.StartSessionResponse]
	send := func(ctx context.Context) (*brokerv1.Session, error) {
		response, err := start(ctx, request)
		w.history.recordStart(request.Goal, response.GetSession().GetId(), err)
		acknowledged.CompareAndSwap(nil, response)
		return response.GetSession(), err
	}
	if request.RequestId != "" {
		brokertest.RunConcurrently(2, func(int) { w.retryUntilDefinitive("start", 0, send, expectedReasons...) })
	} else {
		time.Sleep(requestDelay)
		_, err := send(w.harness.t.Context())
		w.history.recordResponse("start", err, expectedReasons...)
	}
	return acknowledged.Load()
}

// claimSession claims sessionID from two goroutines. It returns the token, or "" if no claim was acknowledged.
func (w *workload) claimSession(sessionID int64) (token string) {
	send := w.history.trackWrites(sessionID, writeClaim, func(ctx context.Context) (*brokerv1.Session, error) {
		response, err := w.worker.Runs.ClaimSession(ctx, &brokerv1.ClaimSessionRequest{SessionId: sessionID})
		if err == nil {
			w.history.updateSession(sessionID, func(observed *observedSession) {
				observed.claimCount++
				token = response.Credentials.Token // the history's mutex also guards this variable
			})
			w.history.recordRunStart(sessionID)
		}
		return response.GetSession(), err
	})
	brokertest.RunConcurrently(2, func(int) {
		w.retryUntilDefinitive("claim", sessionID, send,
			brokerv1.Reason_SESSION_ALREADY_CLAIMED, brokerv1.Reason_SESSION_ENDED)
	})
	return token
}

// reportStatus reports status for the run of token, and reports whether the broker accepted it.
func (w *workload) reportStatus(sessionID int64, token string, status brokerv1.SessionStatus) bool {
	send := func(ctx context.Context) (*brokerv1.Session, error) {
		defer w.history.recordReport(sessionID, time.Now())
		response, err := w.harness.newClient(token).Runs.ReportSession(ctx, &brokerv1.ReportSessionRequest{Status: status})
		return response.GetSession(), err
	}
	switch status {
	case brokertest.StatusInputRequired:
		send = w.history.trackWrites(sessionID, writeQuestion, send)
	case brokertest.StatusFinished:
		send = w.history.trackWrites(sessionID, writeFinish, send)
	default: // a heartbeat has no audit event
	}
	return w.retryUntilDefinitive(fmt.Sprint("report ", status), sessionID, send, brokerv1.Reason_SESSION_ENDED)
}

func (w *workload) answerSession(owner *client.Client, sessionID int64) {
	send := w.history.trackWrites(sessionID, writeAnswer, func(ctx context.Context) (*brokerv1.Session, error) {
		request := &brokerv1.SendSessionInputRequest{SessionId: sessionID, Approved: new(true)}
		response, err := owner.Sessions.SendSessionInput(ctx, request)
		// SESSION_NOT_WAITING means that an earlier attempt was committed.
		if err == nil || getReason(err) == brokerv1.Reason_SESSION_NOT_WAITING {
			w.history.updateSession(sessionID, func(observed *observedSession) { observed.answerCount++ })
		}
		return response.GetSession(), err
	})
	w.retryUntilDefinitive("answer", sessionID, send, brokerv1.Reason_SESSION_NOT_WAITING, brokerv1.Reason_SESSION_ENDED)
}

// authorizeToken checks token. A success is recorded as an observation that sessionID is running.
func (w *workload) authorizeToken(sessionID int64, token string) {
	send := func(ctx context.Context) (*brokerv1.Session, error) {
		request := &brokerv1.AuthorizeRequest{Token: token, Project: brokertest.ShopPath}
		if _, err := w.gateway.Identity.Authorize(ctx, request); err != nil {
			return nil, err
		}
		return &brokerv1.Session{Id: sessionID, Status: brokertest.StatusRunning}, nil
	}
	w.retryUntilDefinitive("token check", sessionID, send, brokerv1.Reason_SESSION_ENDED)
}

func (w *workload) cancelSession(owner *client.Client, sessionID int64) {
	send := w.history.trackWrites(sessionID, writeCancel, func(ctx context.Context) (*brokerv1.Session, error) {
		response, err := owner.Sessions.CancelSession(ctx, &brokerv1.CancelSessionRequest{SessionId: sessionID})
		return response.GetSession(), err
	})
	w.retryUntilDefinitive("cancel", sessionID, send, brokerv1.Reason_SESSION_ENDED)
}

// callTool posts the MCP message as owners[0]. It converts a refusal to the error that an RPC would return, followed by
// the response body.
func (w *workload) callTool(ctx context.Context, message string) (brokertest.ToolResult, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, publicURL+"/mcp", strings.NewReader(message))
	if err != nil {
		return brokertest.ToolResult{}, err
	}
	request.Header.Set("Private-Token", w.mcpToken)
	response, err := (&http.Client{Transport: w.harness, Timeout: 2 * brokertest.WaitTimeout}).Do(request)
	if err != nil {
		return brokertest.ToolResult{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return brokertest.ToolResult{}, err
	}
	var decoded struct {
		Result struct{ StructuredContent brokertest.ToolResult }
	}
	_ = json.Unmarshal(body, &decoded) // the callers report a body that has neither a reason nor the expected result
	result := decoded.Result.StructuredContent
	result.Text = string(body)
	reason := brokerv1.Reason(brokerv1.Reason_value[result.Error.Reason])
	if response.StatusCode == http.StatusServiceUnavailable {
		reason = brokerv1.Reason_DEPENDENCY_UNAVAILABLE
	}
	if reason != noReason {
		return result, fmt.Errorf("%w: %s", newRPCError(reason), body)
	}
	return result, nil
}

// startOverMCP is the startFunc of the tool start_duo_session.
func (w *workload) startOverMCP(
	ctx context.Context, request *brokerv1.StartSessionRequest,
) (*brokerv1.StartSessionResponse, error) {
	arguments := fmt.Sprintf(`{"project_id": %q, "flow": %q, "goal": %q, "request_id": %q}`,
		request.Project, request.Flow, request.Goal, request.RequestId)
	result, err := w.callTool(ctx, brokertest.BuildToolCall("start_duo_session", arguments))
	if err != nil {
		return nil, err
	}
	if result.WorkflowID == 0 {
		w.history.addViolation("unexpected result: an MCP start got %s", result.Text)
	}
	status := brokerv1.SessionStatus(brokerv1.SessionStatus_value["SESSION_STATUS_"+strings.ToUpper(result.Status)])
	return &brokerv1.StartSessionResponse{Session: &brokerv1.Session{Id: result.WorkflowID, Status: status}}, nil
}
