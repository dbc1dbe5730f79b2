package gitlabproxy

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

func TestAuthorizeCalls_RequiresMinimumRole(t *testing.T) {
	for _, testCase := range []struct {
		requestLine, body        string
		minLevel, nextLowerLevel access.Level
	}{
		{getProject, "", access.Guest, access.NoAccess},
		{getProject + "/issues", "", access.Reporter, access.Planner},
		{createNote, validNoteBody, access.Reporter, access.Planner},
		{createMergeRequest, `{"source_branch":"duo/42/fix"}`, access.Developer, access.SecurityManager},
		{updateMergeRequest, `{"title":"Fix"}`, access.Developer, access.SecurityManager},
		{listRefs + "?service=git-upload-pack", "", access.Reporter, access.Planner},
		{listRefs + "?service=git-receive-pack", "", access.Developer, access.SecurityManager},
		{"POST /git/acme/shop.git/git-upload-pack", "", access.Reporter, access.Planner},
	} {
		f := newFixture(t)
		job := f.caller.Job
		job.Grant = job.Grant.WithMaxLevel(testCase.minLevel)
		f.assertRequestOutcome(allowed, testCase.requestLine, testCase.body)
		job.Grant = job.Grant.WithMaxLevel(testCase.nextLowerLevel)
		f.assertRequestOutcome(outcome{reason: brokerv1.Reason_ROLE_TOO_LOW}, testCase.requestLine, testCase.body)
	}
}

func TestAuthorizeCalls_SendsNothingIfToolIsDenied(t *testing.T) {
	f := newFixture(t)
	f.tools.authorizeErr = brokererrors.NewToolDeniedByProject(brokererrors.FlowLocation{}, "any_tool")
	denied := outcome{reason: brokerv1.Reason_TOOL_DENIED}
	f.assertRequestOutcome(denied, getProject, "")
	f.assertRequestOutcome(denied, createNote, validNoteBody)
	f.assertRequestOutcome(denied, updateMergeRequest, `{"title":"Fix"}`)
	assert.Zero(t, f.tools.writeCount)
}

func TestSendCall_SendsOncePerAuthorization(t *testing.T) {
	f := newFixture(t)
	client := f.newClient()
	call, err := client.BuildReadCall([]string{"issues"}, nil)
	require.NoError(t, err)
	sendCall := func() error {
		response, err := client.SendCall(t.Context(), call)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}

	assert.ErrorContains(t, sendCall(), "not authorized")
	require.NoError(t, client.AuthorizeCalls(t.Context(), nil, call))
	assert.NoError(t, sendCall())
	assert.ErrorContains(t, sendCall(), "not authorized")
	assert.Len(t, f.drainRequests(), 1)
}

func TestSendCall_ClassifiesResponses(t *testing.T) {
	unavailable := outcome{reason: brokerv1.Reason_DEPENDENCY_UNAVAILABLE}
	tokenRejected := outcome{reason: brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE}
	outcomeUnknown := outcome{reason: brokerv1.Reason_OUTCOME_UNKNOWN}
	for _, testCase := range []struct {
		status                      int
		body                        string
		expectedRead, expectedWrite outcome
	}{
		{http.StatusNotFound, "not JSON", allowed, allowed},
		{http.StatusUnauthorized, "", tokenRejected, tokenRejected},
		{http.StatusFound, "", unavailable, unavailable},
		{http.StatusBadGateway, "", unavailable, outcomeUnknown},
		{http.StatusOK, "not JSON", unavailable, outcomeUnknown},
		{http.StatusOK, "{}", allowed, outcomeUnknown},
	} {
		f := newFixture(t)
		f.setResponse(testCase.status, testCase.body)
		input := http.StatusText(testCase.status) + " " + testCase.body
		_, err := f.sendRequest(getProject, "")
		assertOutcome(t, testCase.expectedRead, err, input)
		_, err = f.sendRequest(createNote, validNoteBody)
		assertOutcome(t, testCase.expectedWrite, err, input)
		assert.Empty(t, f.tools.artifacts, input)
	}
}
