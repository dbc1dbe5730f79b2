package mcp

import (
	"fmt"
	"time"

	"example.com/broker/internal/session"
)

// This file has the advice for a session that is queued or running.

// longQueueDuration is the time in the queue after which the advice is to stop polling, whatever the cause.
const longQueueDuration = 2 * time.Minute

// formatPollInstruction tells the caller how to wait for the next change of the session sessionID.
func formatPollInstruction(sessionID int64) string {
	return fmt.Sprintf("Call get_duo_session with workflow_id=%d and wait_seconds=%d, "+
		"which returns at the next change, or poll it in %d seconds.", sessionID, maxWaitSeconds, pollAfterSeconds)
}

// formatWaitAdvice returns the next step for s, which is queued or running. It advises against polling if s cannot
// proceed until a person acts, or has been queued for longQueueDuration.
func formatWaitAdvice(s *session.Session) string {
	var advice string
	switch wait := s.Wait; {
	case wait.Cause == session.WaitForAbsentWorker:
		advice = "Polling will not help. Tell the user that an operator must start a worker; " +
			"otherwise the session fails at the broker's claim timeout."
	case wait.Cause == session.WaitForHalt:
		advice = "Polling will not help. Tell the user that the session cannot continue until the halt is lifted."
	case wait.Cause == session.WaitForCaller:
		advice = "Polling will not help. Tell the user that the client that started the session must claim its next run."
	case wait.Cause != session.WaitNone && time.Since(wait.Since) >= longQueueDuration:
		advice = fmt.Sprintf("It has been queued for %d minutes. Stop polling, and tell the user what it waits for.",
			int(time.Since(wait.Since).Minutes()))
	default:
		return formatPollInstruction(s.ID)
	}
	return advice + fmt.Sprintf(" Do not start it again. When the user asks, call get_duo_session with workflow_id=%d; "+
		"to give up, call cancel_duo_session.", s.ID)
}

// appendStatusDetail returns summary, followed by what s waits for if it waits.
func appendStatusDetail(summary string, s *session.Session) string {
	if s.Wait.Detail == "" {
		return summary
	}
	return summary + " " + s.Wait.Detail
}
