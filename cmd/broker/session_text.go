package main

import (
	"fmt"
	"slices"
	"strings"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
)

// The maximum length of a goal in the text output, in characters.
const (
	maxGoalLengthInDetails = 100
	maxGoalLengthInList    = 48
)

// printSession prints the non-empty fields of session and credentials, the message and the pending input.
// credentials may be nil.
func (p *printer) printSession(session *brokerv1.Session, credentials *brokerv1.Credentials) {
	rows := [][]string{
		{"Session", formatID(session.GetId())},
		{"Status", formatStatus(session)},
		{"Detail", session.GetStatusDetail()},
		{"Project", session.GetProjectPath()},
		{"Flow", session.GetFlow() + " " + session.GetFlowVersion()},
		{"Goal", formatExcerpt(session.GetGoal(), maxGoalLengthInDetails)},
		{"Owner", session.GetOwner().GetUsername()},
		{"Started by", session.GetStartedBy()},
		{"Runs as", session.GetServiceAccount().GetUsername()},
		{"Started", formatLocalTime(session.GetCreateTime())},
		{"Ended", formatLocalTime(session.GetEndTime())},
		{"Page", session.GetWebUrl()},
		{"Pipeline", session.GetJobUrl()},
		{"Token", credentials.GetToken()},
		{"Token expires", formatLocalTime(credentials.GetExpireTime())},
	}
	if usage := session.GetUsage(); usage != nil {
		tokens := fmt.Sprintf("%d input, %d cache read, %d cache write, %d output",
			usage.GetInputTokens(), usage.GetCacheReadTokens(), usage.GetCacheWriteTokens(), usage.GetOutputTokens())
		cost := access.Microusd(usage.GetCostMicrousd()).FormatUSD() + " USD"
		rows = append(rows, []string{"Model cost", cost}, []string{"Model tokens", tokens})
	}
	for _, artifact := range session.GetArtifacts() {
		rows = append(rows, []string{"Created", artifact.GetUrl() + " " + artifact.GetTitle()})
	}
	p.printTable(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
	if session.GetMessage() != "" {
		p.printLine("\n%s", formatMessage(session))
	}
	p.printPendingInput(session)
}

// printSessionUpdate prints the update time and status of session, the indented message and the pending input.
func (p *printer) printSessionUpdate(session *brokerv1.Session) {
	p.printLine("%s  %s", formatLocalTime(session.GetUpdateTime()), formatStatus(session))
	if session.GetPending() == nil { // otherwise the question and the command that answers it follow
		p.printStatusDetail(session, "    ")
	}
	for line := range strings.Lines(formatMessage(session)) {
		p.printLine("    %s", strings.TrimSuffix(line, "\n"))
	}
	p.printPendingInput(session)
}

// printStatusDetail prints what session waits for after indent, or nothing if it does not wait.
func (p *printer) printStatusDetail(session *brokerv1.Session, indent string) {
	if detail := session.GetStatusDetail(); detail != "" {
		p.printLine("%s%s", indent, detail)
	}
}

// printCanceledSession prints the ID of the canceled session, and the branches and artifacts that it left behind.
func (p *printer) printCanceledSession(response *brokerv1.CancelSessionResponse) {
	session := response.GetSession()
	p.printLine("Session %d is stopped.", session.GetId())
	var rows [][]string
	for _, branch := range response.GetPushedBranches() {
		rows = append(rows, []string{"", "branch", branch})
	}
	for _, artifact := range session.GetArtifacts() {
		kind := strings.ReplaceAll(artifact.GetKind(), "_", " ")
		rows = append(rows, []string{"", kind, artifact.GetUrl() + " " + artifact.GetTitle()})
	}
	if len(rows) > 0 {
		p.printLine("Canceling removes nothing. It left behind:")
		p.printTable(rows)
	}
}

func (p *printer) printSessionList(sessions []*brokerv1.Session) {
	var rows [][]string
	for _, session := range sessions {
		rows = append(rows, []string{
			formatID(session.GetId()),
			client.Word(session.GetStatus()),
			session.GetProjectPath(),
			session.GetFlow(),
			session.GetOwner().GetUsername(),
			formatLocalTime(session.GetCreateTime()),
			formatExcerpt(session.GetGoal(), maxGoalLengthInList),
		})
	}
	p.printList("sessions", []string{"ID", "STATUS", "PROJECT", "FLOW", "OWNER", "STARTED", "GOAL"}, rows)
}

// printPendingInput prints the tool call that awaits approval, if any, and the command that answers session. It
// prints nothing if session is not waiting for input.
func (p *printer) printPendingInput(session *brokerv1.Session) {
	pending := session.GetPending()
	if pending == nil {
		return
	}
	if pending.GetTool() != "" {
		p.printLine("\nIt wants to call %s with:\n%s", pending.GetTool(), escapeInvisibleRunes(pending.GetArguments()))
	}
	var answerFlags string
	switch session.GetStatus() {
	case brokerv1.SessionStatus_SESSION_STATUS_INPUT_REQUIRED, brokerv1.SessionStatus_SESSION_STATUS_IDLE:
		answerFlags = "--message TEXT"
	default:
		answerFlags = "--approve, or --reject --message TEXT"
	}
	p.printLine("\nTo answer: broker session send %d --pending-id %d %s", session.GetId(), pending.GetId(), answerFlags)
}

// formatMessage returns the message of session. If the message is a plan that awaits approval, invisible characters
// are escaped.
func formatMessage(session *brokerv1.Session) string {
	if session.GetStatus() == brokerv1.SessionStatus_SESSION_STATUS_PLAN_APPROVAL_REQUIRED {
		return escapeInvisibleRunes(session.GetMessage())
	}
	return session.GetMessage()
}

// formatStatus returns the status of session, with the end reason if the session ended without completing.
func formatStatus(session *brokerv1.Session) string {
	status := client.Word(session.GetStatus())
	endReason := session.GetEndReason()
	switch {
	case endReason == brokerv1.EndReason_END_REASON_UNSPECIFIED, endReason == brokerv1.EndReason_END_REASON_COMPLETED:
		return status
	case session.GetRetryable():
		return fmt.Sprintf("%s (%s; starting it again may help)", status, client.Word(endReason))
	default:
		return fmt.Sprintf("%s (%s)", status, client.Word(endReason))
	}
}
