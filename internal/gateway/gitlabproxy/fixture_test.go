package gitlabproxy

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/telemetry"
	"example.com/broker/internal/session"
)

const (
	testSessionID        = 42
	testProjectID        = 7
	testServiceAccountID = 900
	testAccountToken     = "test-account-token"

	// defaultResponseBody is valid both as a note and as a merge request that the test session opened.
	defaultResponseBody = `{"id":5,"title":"Fix","web_url":"https://gitlab.test/mr/1","author":{"id":900},` +
		`"source_project_id":7,"source_branch":"duo/42/fix"}`

	flushPacket  = "0000"
	zeroObjectID = "0000000000000000000000000000000000000000"
	oldObjectID  = "1111111111111111111111111111111111111111"
	newObjectID  = "2222222222222222222222222222222222222222"
)

// outcome is the expected result of a request. The zero value means that the request is allowed.
type outcome struct {
	reason brokerv1.Reason
	// guidance is a substring of the refusal's message.
	guidance string
}

var allowed = outcome{}

func expectForbidden(guidance string) outcome {
	return outcome{reason: brokerv1.Reason_OUTSIDE_SESSION_SCOPE, guidance: guidance}
}

func expectInvalid(guidance string) outcome {
	return outcome{reason: brokerv1.Reason_INVALID_ARGUMENT, guidance: guidance}
}

// assertOutcome checks that err matches expected. input identifies the test case in the failure message.
func assertOutcome(t *testing.T, expected outcome, err error, input string) {
	t.Helper()
	if expected == allowed {
		assert.NoError(t, err, "input %q", input)
		return
	}
	if assert.ErrorContains(t, err, expected.guidance, "input %q", input) {
		assert.Equal(t, expected.reason, brokererrors.GetReason(err), "input %q", input)
	}
}

// fakeToolAuthorizer records its calls, and returns authorizeErr from AuthorizeToolCall.
type fakeToolAuthorizer struct {
	authorizeErr error
	lastCall     session.ToolCall
	writeCount   int
	artifacts    []session.Artifact
}

func (a *fakeToolAuthorizer) AuthorizeToolCall(_ context.Context, _ *identity.Caller, call session.ToolCall) error {
	a.lastCall = call
	return a.authorizeErr
}

func (a *fakeToolAuthorizer) RecordGitLabWrite(context.Context, *access.Job, string) error {
	a.writeCount++
	return nil
}

func (a *fakeToolAuthorizer) AddArtifact(_ context.Context, _ *access.Job, artifact session.Artifact) error {
	a.artifacts = append(a.artifacts, artifact)
	return nil
}

// fixture is a Proxy in front of a stub GitLab server, and a job of session 42 in the project acme/shop. The caller has
// an empty token, so text that passes through MaskToken is not comparable; the integration tests cover masking.
type fixture struct {
	t      *testing.T
	proxy  *Proxy
	caller *identity.Caller
	tools  *fakeToolAuthorizer

	mutex          sync.Mutex
	responseStatus int
	responseBody   string
	// requests holds the method and the URI of each request that the stub has received.
	requests []string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{
		t: t, caller: newJobCaller(t), tools: &fakeToolAuthorizer{},
		responseStatus: http.StatusOK, responseBody: defaultResponseBody,
	}
	server := httptest.NewServer(http.HandlerFunc(f.serveGitLab))
	t.Cleanup(server.Close)
	serverURL, err := url.Parse(server.URL)
	require.NoError(t, err)
	logger := slog.New(slog.DiscardHandler)
	f.proxy = New(Config{
		GitLab:            gitlab.NewClient(serverURL),
		Tools:             f.tools,
		GetAccountToken:   func(string) string { return testAccountToken },
		PublicURL:         "https://broker.test",
		RequestsPerMinute: 10_000,
		Refusals:          telemetry.NewRefusalLog(logger),
		Logger:            logger,
	})
	return f
}

// newJobCaller returns a job with the role Developer, whose project was renamed from acme/old-shop.
func newJobCaller(t *testing.T) *identity.Caller {
	t.Helper()
	group := &access.TopGroup{ID: 10, Path: "acme", Duo: true}
	membership := access.ProjectMembership{
		User:    &access.Account{ID: 1, Username: "alice"},
		Project: &access.Project{ID: testProjectID, Path: "acme/shop", Duo: true, Group: group},
		Level:   access.Developer,
	}
	flow := &access.EnabledFlow{
		Consumer: access.Consumer{Version: "1"},
		Flow:     &access.Flow{Name: "fix", Enabled: true, Versions: []access.Version{{Name: "1"}}},
		ServiceAccount: &access.Account{
			ID:                testServiceAccountID,
			Username:          "duo",
			IsServiceAccount:  true,
			CompositeIdentity: true,
			GitLabTokenEnv:    "TOKEN",
		},
		ServiceAccountLevel: access.Developer,
	}
	grant, err := access.AuthorizeRunningSession(membership, flow, "acme/old-shop", "fix")
	require.NoError(t, err)
	job := &access.Job{SessionID: testSessionID, ProjectPath: "acme/old-shop", Grant: grant}
	return &identity.Caller{Job: job}
}

func (f *fixture) serveGitLab(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	_, password, _ := r.BasicAuth()
	assert.True(f.t, password == testAccountToken || r.Header.Get("Authorization") == "Bearer "+testAccountToken)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.requests = append(f.requests, r.Method+" "+r.RequestURI)
	w.Header().Set("Set-Cookie", "_gitlab_session=secret")
	w.Header().Set("X-Total", "3")
	w.WriteHeader(f.responseStatus)
	fmt.Fprint(w, f.responseBody)
}

func (f *fixture) setResponse(status int, body string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.responseStatus, f.responseBody = status, body
}

// drainRequests returns the requests that GitLab has received since the previous call.
func (f *fixture) drainRequests() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	requests := f.requests
	f.requests = nil
	return requests
}

func (f *fixture) newClient() *SessionClient {
	f.t.Helper()
	client, err := f.proxy.NewSessionClient(f.caller, "")
	require.NoError(f.t, err)
	return client
}

// sendRequest passes a request to ServeGit or ServeREST. requestLine is "METHOD /path?query". headers alternates names
// and values.
func (f *fixture) sendRequest(requestLine, body string, headers ...string) (*httptest.ResponseRecorder, error) {
	method, target, _ := strings.Cut(requestLine, " ")
	request := httptest.NewRequestWithContext(f.t.Context(), method, target, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	recorder := httptest.NewRecorder()
	if strings.HasPrefix(target, GitPathPrefix) {
		return recorder, f.proxy.ServeGit(recorder, request, f.caller)
	}
	return recorder, f.proxy.ServeREST(recorder, request, f.caller)
}

// assertRequestOutcome sends a request, and checks its outcome and that it reaches GitLab only if it is allowed.
func (f *fixture) assertRequestOutcome(expected outcome, requestLine, body string, headers ...string) {
	f.t.Helper()
	_, err := f.sendRequest(requestLine, body, headers...)
	input := fmt.Sprint(requestLine, " ", body, headers)
	assertOutcome(f.t, expected, err, input)
	assert.Equal(f.t, expected == allowed, len(f.drainRequests()) > 0, "whether %q reached GitLab", input)
}

// encodePackets returns each of lines in the pkt-line format.
func encodePackets(lines ...string) string {
	var encoded strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&encoded, "%04x%s", len(line)+4, line)
	}
	return encoded.String()
}

func formatCommand(oldID, newID, ref string) string { return oldID + " " + newID + " " + ref }
