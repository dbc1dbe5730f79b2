package console

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/session"
)

// maxStreamDuration ends an event stream, so that the browser reconnects and its cookie is authenticated again.
const maxStreamDuration = 10 * time.Minute

// sessionPage is the data of session.html.
type sessionPage struct {
	Session *session.Session
	// TokenLevel is zero until the first run begins.
	TokenLevel access.Level
	// Timeline is ordered oldest first.
	Timeline                         []timelineEntry
	IsTimelineTruncated              bool
	CanAnswer, CanApprove, CanCancel bool
	// Version is the result of formatPageVersion.
	Version string
	// Halts holds the active halts that cover the session, unless it has ended.
	Halts []directory.Halt
	// InputRefusal is set if the page responds to a refused answer. UnsentMessage then has the text of that answer.
	InputRefusal  *brokererrors.Refusal
	UnsentMessage string
}

func newSessionPage(details *session.Details) sessionPage {
	timeline := make([]timelineEntry, len(details.Timeline))
	for i, event := range details.Timeline {
		timeline[i] = newTimelineEntry(event)
	}
	return sessionPage{
		Session:             details.Session,
		TokenLevel:          details.Session.GetTokenLevel(),
		Timeline:            timeline,
		IsTimelineTruncated: details.Truncated,
		CanAnswer:           details.CanAnswer,
		CanApprove:          details.CanApprove,
		CanCancel:           details.CanCancel,
	}
}

// IsToolCallPending reports whether the session waits for the approval of a tool call.
func (p sessionPage) IsToolCallPending() bool {
	return p.Session.Status == session.StatusToolCallApprovalRequired
}

// IsPlanPending reports whether the session waits for the approval of a plan.
func (p sessionPage) IsPlanPending() bool {
	return p.Session.Status == session.StatusPlanApprovalRequired
}

// IsQueued reports whether the session waits for a runner.
func (p sessionPage) IsQueued() bool { return p.Session.Status == session.StatusCreated }

// HasNoWorker reports whether the session is queued while no worker that may claim it is connected.
func (p sessionPage) HasNoWorker() bool { return p.Session.Wait.Cause == session.WaitForAbsentWorker }

// IsIdle reports whether the agent has replied and waits for further instructions.
func (p sessionPage) IsIdle() bool { return p.Session.Status == session.StatusIdle }

// IsFinished reports whether the session succeeded, so that its message is the agent's answer.
func (p sessionPage) IsFinished() bool { return p.Session.Status == session.StatusFinished }

// HasSeparateMessage reports whether the session has a message other than the question in the input form. The run
// continues while a tool call waits for approval, so its message is then a progress report.
func (p sessionPage) HasSeparateMessage() bool {
	messageIsQuestion := p.Session.Pending != nil && !p.Session.Status.HasLiveRun()
	return p.Session.Message != "" && !messageIsQuestion
}

// GetRunnerName returns the display name of the session's runner.
func (p sessionPage) GetRunnerName() string {
	if p.Session.Runner == access.RunnerGitLabCI {
		return "GitLab CI"
	}
	return string(p.Session.Runner)
}

// parseSessionID returns the session ID in the path of r.
func parseSessionID(r *pageRequest) (int64, error) {
	return parseID("sessionId", r.request.PathValue("id"))
}

func formatSessionPath(sessionID int64) string {
	return "/sessions/" + strconv.FormatInt(sessionID, 10)
}

func (c *console) showSession(r *pageRequest) error {
	sessionID, err := parseSessionID(r)
	if err != nil {
		return err
	}
	page, err := c.loadSessionPage(r, sessionID)
	if err != nil {
		return err
	}
	return c.renderPage(r, pageSession, page, nil)
}

// loadSessionPage returns the page of the session sessionID for the caller of r.
func (c *console) loadSessionPage(r *pageRequest, sessionID int64) (sessionPage, error) {
	details, err := c.config.Sessions.GetDetails(r.getContext(), r.caller, sessionID)
	if err != nil {
		return sessionPage{}, err
	}
	page := newSessionPage(details)
	page.Version = formatPageVersion(r, details.Session)
	if !details.Session.Status.IsFinal() {
		page.Halts = c.listCoveringHalts(r, details.Session)
	}
	return page, nil
}

// listCoveringHalts returns the halts that cover any of sessions. A failed lookup is only logged, because the page is
// usable without them.
func (c *console) listCoveringHalts(r *pageRequest, sessions ...*session.Session) []directory.Halt {
	halts, err := session.ListCoveringHalts(r.getContext(), r.caller, sessions...)
	_ = c.recordRefusal(r, err)
	return halts
}

// formatPageVersion returns a value that changes whenever the page of current does. It includes the revision of the
// directory, the cause of the wait and the usage, because a halt, a worker that connects and a model request do not
// update a session.
func formatPageVersion(r *pageRequest, current *session.Session) string {
	return fmt.Sprintf("%d-%d%s-%d-%d", current.UpdatedAt.UnixMicro(), r.caller.View.Revision, current.Wait.Cause,
		current.Usage.Cost, current.Usage.Tokens.Output)
}

func (c *console) cancelSession(r *pageRequest) error {
	sessionID, err := parseSessionID(r)
	if err != nil {
		return err
	}
	if _, err := c.config.Sessions.Cancel(r.getContext(), r.caller, sessionID); err != nil {
		return err
	}
	r.redirectTo(formatSessionPath(sessionID))
	return nil
}

// streamSessionChanges sends a server-sent event for each change of the session. An event contains only the version
// of its page. console.js then fetches the page.
func (c *console) streamSessionChanges(r *pageRequest) error {
	sessionID, err := parseSessionID(r)
	if err != nil {
		return err
	}
	streamCtx, cancel := context.WithTimeout(r.getContext(), maxStreamDuration)
	defer cancel()

	controller := http.NewResponseController(r.response)
	hasSentEvent := false
	err = c.config.Sessions.Watch(streamCtx, r.caller, sessionID, func(current *session.Session, _ bool) error {
		hasSentEvent = true
		r.response.Header().Set("Content-Type", "text/event-stream")
		r.response.Header().Set("X-Accel-Buffering", "no")
		fmt.Fprintf(r.response, "data: %s\n\n", formatPageVersion(r, current))
		return controller.Flush()
	})
	if !hasSentEvent {
		return err
	}
	// The response has begun, so a denial can only be logged. The browser receives it when it reconnects.
	if brokererrors.IsDenial(err) {
		_ = c.recordRefusal(r, err)
	}
	return nil
}
