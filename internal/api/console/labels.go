package console

import (
	"cmp"
	"strconv"
	"strings"

	"example.com/broker/internal/session"
)

// statusBadge is the label of a session status, and the CSS class that sets its color.
type statusBadge struct{ Label, ColorClass string }

var badgesByStatus = map[session.Status]statusBadge{
	session.StatusCreated:                  {Label: "Queued", ColorClass: "neutral"},
	session.StatusRunning:                  {Label: "Running", ColorClass: "info"},
	session.StatusFinished:                 {Label: "Finished", ColorClass: "success"},
	session.StatusFailed:                   {Label: "Failed", ColorClass: "error"},
	session.StatusStopped:                  {Label: "Stopped", ColorClass: "neutral"},
	session.StatusInputRequired:            {Label: "Needs an answer", ColorClass: "warning"},
	session.StatusPlanApprovalRequired:     {Label: "Plan to approve", ColorClass: "warning"},
	session.StatusToolCallApprovalRequired: {Label: "Call to approve", ColorClass: "warning"},
	session.StatusIdle:                     {Label: "Idle", ColorClass: "warning"},
}

// getStatusBadge returns the badge of status. The default label is status itself.
func getStatusBadge(status session.Status) statusBadge {
	return cmp.Or(badgesByStatus[status], statusBadge{Label: string(status), ColorClass: "neutral"})
}

var descriptionsByEndReason = map[session.EndReason]string{
	session.EndReasonCompleted:      "Finished",
	session.EndReasonCanceled:       "Cancelled",
	session.EndReasonJobFailed:      "The job failed",
	session.EndReasonTimedOut:       "The run took longer than its flow allows",
	session.EndReasonNotClaimed:     "No runner claimed it in time",
	session.EndReasonHeartbeatLost:  "The job stopped sending heartbeats",
	session.EndReasonNotAnswered:    "Nobody answered in time",
	session.EndReasonAccessLost:     "It lost its access",
	session.EndReasonBudgetExceeded: "Its budget was spent",
	session.EndReasonLaunchFailed:   "Its pipeline could not be started",
}

// describeEndReason returns a sentence, without a period, for reason. The default is reason itself.
func describeEndReason(reason session.EndReason) string {
	return cmp.Or(descriptionsByEndReason[reason], string(reason))
}

// hasEndedAbnormally reports whether s has ended without completing.
func hasEndedAbnormally(s *session.Session) bool {
	return s.Status.IsFinal() && s.EndReason != session.EndReasonCompleted
}

// formatActor removes the prefix "user:" or "service:" from actor.
func formatActor(actor string) string {
	return strings.TrimPrefix(strings.TrimPrefix(actor, "user:"), "service:")
}

// formatCount returns count followed by noun, in the plural unless count is 1.
func formatCount(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.FormatInt(count, 10) + " " + noun
}
