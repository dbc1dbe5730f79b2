package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	"example.com/broker/internal/session"
)

const (
	// pollAfterSeconds is the polling interval that results recommend.
	pollAfterSeconds = 15
	// maxArtifactsPerKind limits each list of artifacts in the structured content.
	maxArtifactsPerKind = 20

	maxArtifactTitleCharacters   = 160
	maxProgressMessageCharacters = 500
	maxFailureReasonCharacters   = 1024
)

// queuedRunResult is GitLab's result for a call that starts or resumes a run, with the broker's field NextStep.
type queuedRunResult struct {
	WorkflowID int64          `json:"workflow_id"`
	Status     session.Status `json:"status"`
	// WorkloadID is always null.
	WorkloadID       *int64 `json:"workload_id"`
	PollAfterSeconds int    `json:"poll_after_seconds"`
	WebURL           string `json:"web_url,omitempty"`
	// NextStep begins with what the session waits for.
	NextStep string `json:"next_step"`
}

func newQueuedRunResult(s *session.Session) queuedRunResult {
	result := queuedRunResult{
		WorkflowID:       s.ID,
		Status:           s.Status,
		PollAfterSeconds: pollAfterSeconds,
		NextStep:         strings.TrimSpace(s.Wait.Detail + " " + formatWaitAdvice(s)),
	}
	if s.Status.IsFinal() || s.Pending != nil { // the replay of an earlier start
		result.NextStep = fmt.Sprintf("Call get_duo_session with workflow_id=%d for its result or its question.", s.ID)
	}
	return result
}

// sessionResult is the structured content of get_duo_session and cancel_duo_session.
type sessionResult struct {
	// These fields are GitLab's.
	WorkflowID         int64          `json:"workflow_id"`
	Status             session.Status `json:"status"`
	WebURL             string         `json:"web_url"`
	MergeRequests      []artifactLink `json:"created_merge_requests"`
	WorkItems          []artifactLink `json:"created_work_items"`
	Notes              []artifactLink `json:"created_notes"`
	ArtifactsTruncated []string       `json:"artifacts_truncated,omitempty"`
	ArtifactLimit      int            `json:"artifact_limit,omitempty"`
	PollAfterSeconds   int            `json:"poll_after_seconds,omitempty"`
	TurnComplete       bool           `json:"turn_complete,omitempty"`
	AwaitingApproval   bool           `json:"awaiting_approval,omitempty"`
	// failureFields is embedded so that its fields are encoded inline, and are omitted together if it is nil.
	*failureFields

	// These fields are the broker's additions.
	StatusDetail   string            `json:"status_detail,omitempty"`
	PushedBranches []string          `json:"pushed_branches,omitempty"`
	Answer         *string           `json:"answer,omitempty"`
	LatestMessage  string            `json:"latest_message,omitempty"`
	Pending        *pendingInput     `json:"pending,omitempty"`
	EndReason      session.EndReason `json:"end_reason,omitempty"`
	Retryable      *bool             `json:"retryable,omitempty"`
	Usage          *usageFields      `json:"usage,omitempty"`
	NextStep       string            `json:"next_step"`
}

// usageFields is what the model requests of a session have been charged. The token counts do not overlap.
type usageFields struct {
	InputTokens      int64           `json:"input_tokens"`
	CacheReadTokens  int64           `json:"cache_read_tokens"`
	CacheWriteTokens int64           `json:"cache_write_tokens"`
	OutputTokens     int64           `json:"output_tokens"`
	Cost             access.Microusd `json:"cost_microusd"`
}

// newUsageFields returns the fields of usage, or nil if nothing has been charged.
func newUsageFields(usage session.Usage) *usageFields {
	if usage == (session.Usage{}) {
		return nil
	}
	return &usageFields{
		InputTokens: usage.Tokens.Input, CacheReadTokens: usage.Tokens.CacheRead,
		CacheWriteTokens: usage.Tokens.CacheWrite, OutputTokens: usage.Tokens.Output, Cost: usage.Cost,
	}
}

type failureFields struct {
	FailureReason string  `json:"failure_reason"`
	JobURL        *string `json:"job_url"`
}

type pendingInput struct {
	ID int64 `json:"id"`
	// Tool and Arguments are set if a tool call waits for approval.
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// artifactLink has a Body if the artifact is a note, and a Title otherwise.
type artifactLink struct {
	Title *string `json:"title,omitempty"`
	Body  *string `json:"body,omitempty"`
	URL   string  `json:"url"`
}

// newSessionResult returns the result that describes s to the caller.
func (c *toolCall) newSessionResult(s *session.Session) *protocol.CallToolResult {
	result, summary := c.describeSession(s)
	return newTextResult(formatSessionText(s, summary, &result), result)
}

// describeSession returns the structured content for s, and the summary that begins the text.
func (c *toolCall) describeSession(s *session.Session) (result sessionResult, summary string) {
	result = sessionResult{
		WorkflowID: s.ID, Status: s.Status, StatusDetail: s.Wait.Detail, WebURL: session.FormatWebURL(c.publicURL, s.ID),
	}
	result.Usage = newUsageFields(s.Usage)
	result.MergeRequests = result.collectArtifacts(s.Artifacts, "merge_request", "created_merge_requests")
	result.WorkItems = result.collectArtifacts(s.Artifacts, "work_item", "created_work_items")
	result.Notes = result.collectArtifacts(s.Artifacts, "note", "created_notes")
	if s.Status.IsFinal() {
		result.EndReason = s.EndReason
		result.Retryable = new(s.IsRetryable())
	}
	if s.Pending != nil {
		result.Pending = &pendingInput{ID: s.Pending.ID}
	}
	if hasPendingToolCall(s) {
		result.Pending.Tool = s.Pending.Tool
		result.Pending.Arguments = json.RawMessage(s.Pending.Arguments)
	}

	summary = appendStatusDetail(result.setStatusFields(s), s)
	switch user := c.caller.User; {
	case c.caller.Job != nil:
		result.NextStep = formatNextStepForJob(s)
	case s.Wait.Cause == session.WaitForHalt: // an answer would be refused
		result.NextStep = formatWaitAdvice(s)
	case s.Pending != nil && user != nil && user.ID != s.Owner.ID:
		result.NextStep = "Polling will not help. Only its owner, " + s.Owner.Username + ", can answer, at " +
			result.WebURL
	}
	return result, summary
}

func hasPendingToolCall(s *session.Session) bool {
	return s.Status == session.StatusToolCallApprovalRequired && s.Pending != nil
}

// collectArtifacts returns up to maxArtifactsPerKind of the artifacts of kind, newest first. If there are more, it adds
// fieldName to r.ArtifactsTruncated.
func (r *sessionResult) collectArtifacts(artifacts []session.Artifact, kind, fieldName string) []artifactLink {
	links := []artifactLink{}
	for _, artifact := range slices.Backward(artifacts) {
		if artifact.Kind != kind {
			continue
		}
		if len(links) == maxArtifactsPerKind {
			r.ArtifactsTruncated = append(r.ArtifactsTruncated, fieldName)
			r.ArtifactLimit = maxArtifactsPerKind
			break
		}
		link := artifactLink{URL: artifact.URL}
		if kind == "note" {
			link.Body = new(formatPreview(artifact.Title, maxArtifactTitleCharacters))
		} else {
			link.Title = new(artifact.Title)
		}
		links = append(links, link)
	}
	return links
}

// setStatusFields sets the fields that depend on the status of s, and returns the summary that begins the text.
func (r *sessionResult) setStatusFields(s *session.Session) (summary string) {
	var sendInputCall string
	if s.Pending != nil {
		sendInputCall = fmt.Sprintf("call send_duo_session_input with workflow_id=%d, pending_id=%d", s.ID, s.Pending.ID)
	}
	switch s.Status {
	case session.StatusFinished:
		r.Answer = &s.Message
		r.NextStep = "There is nothing more to wait for."
		return "Session finished."
	case session.StatusFailed, session.StatusStopped:
		return r.setAbnormalEndFields(s)
	case session.StatusInputRequired:
		r.Answer, r.TurnComplete = &s.Message, true
		r.NextStep = "Polling will not help. To answer, " + sendInputCall +
			", human_approval=false and the answer in human_message."
		return fmt.Sprintf("Session %d asks a question.", s.ID)
	case session.StatusIdle:
		r.Answer, r.TurnComplete = &s.Message, true
		r.NextStep = "Polling will not help. To continue, " + sendInputCall +
			", human_approval=false and your instructions in human_message; to end it, call cancel_duo_session."
		return fmt.Sprintf("Session %d has answered, and is idle.", s.ID)
	case session.StatusPlanApprovalRequired, session.StatusToolCallApprovalRequired:
		r.LatestMessage, r.AwaitingApproval = s.Message, true
		r.NextStep = "Polling will not help. Ask the session's owner, then " + sendInputCall +
			" and human_approval=true to approve, or false with their reason in human_message."
		return fmt.Sprintf("Session %d waits for approval.", s.ID)
	default:
		r.LatestMessage = formatPreview(s.Message, maxProgressMessageCharacters)
		r.PollAfterSeconds = pollAfterSeconds
		r.NextStep = formatWaitAdvice(s)
		if s.Status == session.StatusCreated {
			return fmt.Sprintf("Session %d is created, and its agent is not running yet.", s.ID)
		}
		return fmt.Sprintf("Session %d is %s.", s.ID, s.Status)
	}
}

// setAbnormalEndFields is setStatusFields for a session that failed or was stopped.
func (r *sessionResult) setAbnormalEndFields(s *session.Session) (summary string) {
	guidance := getEndGuidance(s)
	r.LatestMessage, r.NextStep = s.Message, guidance.nextStep
	if mayHaveCauseInLog(s) {
		r.NextStep += fmt.Sprintf(" get_duo_session_log with workflow_id=%d returns the end of its output.", s.ID)
	}
	summary = fmt.Sprintf("Session %s. %s", s.Status, guidance.cause)
	if s.Status != session.StatusFailed {
		return summary
	}
	failureReason := strings.TrimSpace(guidance.cause + " " + s.Message)
	r.failureFields = &failureFields{FailureReason: formatPreview(failureReason, maxFailureReasonCharacters)}
	if s.JobURL != "" {
		r.JobURL = &s.JobURL
		summary += " Its pipeline is " + s.JobURL + "."
	}
	return summary
}

// mayHaveCauseInLog reports whether the log of s, which failed or was stopped, can show why.
func mayHaveCauseInLog(s *session.Session) bool {
	return s.Runner != access.RunnerCaller && !slices.Contains([]session.EndReason{
		session.EndReasonNotClaimed, session.EndReasonLaunchFailed, session.EndReasonCanceled,
	}, s.EndReason)
}

// formatNextStepForJob returns the next step for a job that reads its own session s, which it cannot answer.
func formatNextStepForJob(s *session.Session) string {
	if s.Pending != nil {
		return "Only its owner can answer. " + formatPollInstruction(s.ID)
	}
	return "Continue your work. If a call of yours was waiting for approval, it has been answered: repeat it."
}

// formatSessionText returns the text content for s. The broker's summary and next step precede everything that the
// agent wrote, so that an agent cannot present its own text as the broker's.
func formatSessionText(s *session.Session, summary string, result *sessionResult) string {
	message := summary + " " + result.NextStep
	if usage := result.Usage; usage != nil {
		message += fmt.Sprintf(
			"\n\nIts model requests have cost %s USD. Tokens: %d input, %d cache read, %d cache write, %d output.",
			usage.Cost.FormatUSD(), usage.InputTokens, usage.CacheReadTokens, usage.CacheWriteTokens, usage.OutputTokens)
	}
	if len(result.PushedBranches) > 0 {
		message += "\n\nIt sent pushes to these branches:\n- " + strings.Join(result.PushedBranches, "\n- ")
	}
	if hasPendingToolCall(s) {
		message += fmt.Sprintf("\n\nIt wants to call %s with:\n%s", s.Pending.Tool, s.Pending.Arguments)
	}
	switch {
	case result.Answer != nil:
		message += "\n\nThe agent says:\n" + cmp.Or(*result.Answer, "(nothing)")
	case result.LatestMessage != "":
		message += "\n\nIts latest message:\n" + result.LatestMessage
	}
	if len(s.Artifacts) == 0 {
		return message
	}
	artifactLines := make([]string, len(s.Artifacts))
	for i, artifact := range s.Artifacts {
		artifactLines[i] = "- " + formatPreview(artifact.Title, maxArtifactTitleCharacters) + " " + artifact.URL
	}
	return message + "\n\nIt created:\n" + strings.Join(artifactLines, "\n")
}

// endGuidance says why a session failed or was stopped, and what the caller should do.
type endGuidance struct{ cause, nextStep string }

const (
	partialWorkWarning = " The agent may have done part of the work, so look at that first."
	retryLaunchAdvice  = "A retry may help: start a new session, and tell an operator if it happens again."
)

// getEndGuidance returns the guidance for s, which failed or was stopped.
func getEndGuidance(s *session.Session) endGuidance {
	if guidance, found := unclaimedGuidanceByRunner[s.Runner]; found && s.EndReason == session.EndReasonNotClaimed {
		return guidance
	}
	return guidanceByEndReason[s.EndReason]
}

// unclaimedGuidanceByRunner replaces the guidance of EndReasonNotClaimed for the runners other than a worker.
var unclaimedGuidanceByRunner = map[access.Runner]endGuidance{
	access.RunnerGitLabCI: {cause: "No GitLab runner started its job in time.", nextStep: retryLaunchAdvice},
	access.RunnerCaller: {
		cause:    "The client that started it did not claim its next run in time.",
		nextStep: "Only that client can start it again.",
	},
}

var guidanceByEndReason = map[session.EndReason]endGuidance{
	session.EndReasonCanceled: {
		cause:    "It was canceled.",
		nextStep: "Start a new session to do more.",
	},
	session.EndReasonJobFailed: {
		cause:    "Its job reported a failure.",
		nextStep: "Starting it again unchanged is unlikely to help: read its latest message, and fix the cause first.",
	},
	session.EndReasonTimedOut: {
		cause:    "It ran longer than its flow allows.",
		nextStep: "Starting it again unchanged is unlikely to help: give it a smaller goal." + partialWorkWarning,
	},
	session.EndReasonNotClaimed: {
		cause: "No worker claimed its run in time.",
		nextStep: "A retry may help once a worker is connected, which start_duo_session with dry_run=true checks. " +
			"If none is, tell the user that an operator must start one.",
	},
	session.EndReasonBudgetExceeded: {
		cause:    "Its job failed after a budget for model requests was spent.",
		nextStep: "Its message names the budget, and who can raise it." + partialWorkWarning,
	},
	session.EndReasonLaunchFailed: {
		cause:    "Its job could not be launched.",
		nextStep: retryLaunchAdvice,
	},
	session.EndReasonHeartbeatLost: {
		cause:    "Its job stopped sending heartbeats.",
		nextStep: "A retry may help: start a new session." + partialWorkWarning,
	},
	session.EndReasonNotAnswered: {
		cause:    "Nobody answered its question in time.",
		nextStep: "Start a new session, with the answer in its goal.",
	},
	session.EndReasonAccessLost: {
		cause:    "It lost the permission to run.",
		nextStep: "A retry will not help until the cause in its latest message is fixed.",
	},
}
