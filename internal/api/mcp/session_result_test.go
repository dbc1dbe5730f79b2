package mcp

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"testing"

	protocol "github.com/mark3labs/mcp-go/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/session"
)

var (
	userCaller = access.Caller{User: &access.Account{Username: "alice"}}
	jobCaller  = access.Caller{Job: &access.Job{SessionID: 7}}
)

// formatSession returns the text content and the structured content that caller receives for s.
func formatSession(t *testing.T, caller access.Caller, s session.Session) (string, sessionResult) {
	t.Helper()
	s.ID = 7
	call := &toolCall{caller: &identity.Caller{Caller: caller}, publicURL: "https://broker.example.com"}
	result := call.newSessionResult(&s)
	require.Len(t, result.Content, 1)
	content, ok := result.Content[0].(protocol.TextContent)
	require.True(t, ok)
	structured, ok := result.StructuredContent.(sessionResult)
	require.True(t, ok)
	return content.Text, structured
}

func TestNewSessionResult_EncodesFieldsOfEachStatus(t *testing.T) {
	commonFields := []string{
		"workflow_id", "status", "web_url", "created_merge_requests", "created_work_items", "created_notes", "next_step",
	}
	for status, expectedFields := range map[session.Status][]string{
		session.StatusCreated:                  {"latest_message", "poll_after_seconds"},
		session.StatusRunning:                  {"latest_message", "poll_after_seconds"},
		session.StatusFinished:                 {"answer", "end_reason", "retryable"},
		session.StatusStopped:                  {"latest_message", "end_reason", "retryable"},
		session.StatusFailed:                   {"latest_message", "end_reason", "retryable", "failure_reason", "job_url"},
		session.StatusInputRequired:            {"answer", "turn_complete", "pending"},
		session.StatusIdle:                     {"answer", "turn_complete", "pending"},
		session.StatusPlanApprovalRequired:     {"latest_message", "awaiting_approval", "pending"},
		session.StatusToolCallApprovalRequired: {"latest_message", "awaiting_approval", "pending"},
	} {
		s := session.Session{Status: status, EndReason: session.EndReasonCanceled, Message: "Agent text."}
		if slices.Contains(expectedFields, "pending") {
			s.Pending = &session.PendingInput{ID: 3}
		}
		message, result := formatSession(t, userCaller, s)

		encoded, err := json.Marshal(result)
		require.NoError(t, err)
		var actualFields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(encoded, &actualFields))
		assert.ElementsMatch(
			t,
			slices.Concat(commonFields, expectedFields),
			slices.Collect(maps.Keys(actualFields)),
			status,
		)
		assert.Contains(t, message, result.NextStep+"\n\n", status)
		assert.Regexp(t, `:\nAgent text\.$`, message, status)
	}
}

func TestNewSessionResult_PutsAgentTextLast(t *testing.T) {
	message, result := formatSession(t, jobCaller, session.Session{
		Status:    session.StatusToolCallApprovalRequired,
		Pending:   &session.PendingInput{ID: 3, Tool: "search", Arguments: `{"search":"a"}`},
		Message:   "Searching.",
		Artifacts: []session.Artifact{{Title: "First", URL: "https://a"}, {Title: "Second", URL: "https://b"}},
	})
	assert.Equal(t, "Session 7 waits for approval. Only its owner can answer. "+formatPollInstruction(7)+
		"\n\nIt wants to call search with:\n{\"search\":\"a\"}"+
		"\n\nIts latest message:\nSearching."+
		"\n\nIt created:\n- First https://a\n- Second https://b", message)
	assert.Equal(t, &pendingInput{ID: 3, Tool: "search", Arguments: []byte(`{"search":"a"}`)}, result.Pending)
}

func TestNewSessionResult_ExplainsFailure(t *testing.T) {
	message, result := formatSession(t, userCaller, session.Session{
		Status: session.StatusFailed, EndReason: session.EndReasonJobFailed, Message: "Exit 1.", JobURL: "https://ci",
	})
	assert.Contains(t, message, "Session failed. Its job reported a failure. Its pipeline is https://ci.")
	assert.Equal(t,
		&failureFields{FailureReason: "Its job reported a failure. Exit 1.", JobURL: new("https://ci")},
		result.failureFields)
	assert.Equal(t, new(false), result.Retryable)
}

func TestNewSessionResult_ListsNewestArtifactsOfEachKind(t *testing.T) {
	s := session.Session{Status: session.StatusFinished}
	for i := range maxArtifactsPerKind {
		s.Artifacts = append(s.Artifacts,
			session.Artifact{Kind: "note", Title: strconv.Itoa(i)},
			session.Artifact{Kind: "work_item", Title: strconv.Itoa(i)})
	}
	s.Artifacts = append(s.Artifacts, session.Artifact{Kind: "note", Title: "Newest"})
	_, result := formatSession(t, userCaller, s)

	assert.Equal(t, []artifactLink{}, result.MergeRequests)
	require.Len(t, result.WorkItems, maxArtifactsPerKind)
	assert.Equal(t, artifactLink{Title: new("19")}, result.WorkItems[0])
	require.Len(t, result.Notes, maxArtifactsPerKind)
	assert.Equal(t, artifactLink{Body: new("Newest")}, result.Notes[0])
	assert.Equal(t, []string{"created_notes"}, result.ArtifactsTruncated)
	assert.Equal(t, maxArtifactsPerKind, result.ArtifactLimit)
}
