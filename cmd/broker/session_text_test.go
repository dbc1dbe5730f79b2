package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	brokerv1 "example.com/broker/gen/broker/v1"
)

func TestPrintSession_OmitsEmptyFields(t *testing.T) {
	t.Parallel()
	var p printer
	p.printSession(&brokerv1.Session{
		Id:          7,
		Status:      brokerv1.SessionStatus_SESSION_STATUS_FINISHED,
		Flow:        "triage",
		FlowVersion: "1.0.0",
		Goal:        "Fix\n  the test.",
		Message:     "Done.",
		Artifacts:   []*brokerv1.Artifact{{Url: "https://example.com/1", Title: "Note"}},
	}, nil)
	assert.Equal(t, `Session  7
Status   finished
Flow     triage 1.0.0
Goal     Fix the test.
Created  https://example.com/1 Note

Done.
`, p.buffer.String())
}

func TestFormatStatus_IncludesAbnormalEndReason(t *testing.T) {
	t.Parallel()
	const (
		finished  = brokerv1.SessionStatus_SESSION_STATUS_FINISHED
		failed    = brokerv1.SessionStatus_SESSION_STATUS_FAILED
		jobFailed = brokerv1.EndReason_END_REASON_JOB_FAILED
	)
	for expected, session := range map[string]*brokerv1.Session{
		"running":             {Status: brokerv1.SessionStatus_SESSION_STATUS_RUNNING},
		"finished":            {Status: finished, EndReason: brokerv1.EndReason_END_REASON_COMPLETED},
		"failed (job_failed)": {Status: failed, EndReason: jobFailed},
		"failed (job_failed; starting it again may help)": {Status: failed, EndReason: jobFailed, Retryable: true},
	} {
		assert.Equal(t, expected, formatStatus(session))
	}
}

func TestFormatMessage_EscapesInvisibleRunesOnlyInPlan(t *testing.T) {
	t.Parallel()
	session := &brokerv1.Session{Status: brokerv1.SessionStatus_SESSION_STATUS_FINISHED, Message: "a\u200Bb"}
	assert.Equal(t, "a\u200Bb", formatMessage(session))
	session.Status = brokerv1.SessionStatus_SESSION_STATUS_PLAN_APPROVAL_REQUIRED
	assert.Equal(t, "a<U+200B>b", formatMessage(session))
}

func TestPrintPendingInput_ShowsCommandForStatus(t *testing.T) {
	t.Parallel()
	for status, expectedFlags := range map[brokerv1.SessionStatus]string{
		brokerv1.SessionStatus_SESSION_STATUS_INPUT_REQUIRED:         "--message TEXT",
		brokerv1.SessionStatus_SESSION_STATUS_IDLE:                   "--message TEXT",
		brokerv1.SessionStatus_SESSION_STATUS_PLAN_APPROVAL_REQUIRED: "--approve, or --reject --message TEXT",
	} {
		var p printer
		p.printPendingInput(&brokerv1.Session{Id: 7, Status: status, Pending: &brokerv1.Pending{Id: 2}})
		assert.Equal(t, "\nTo answer: broker session send 7 --pending-id 2 "+expectedFlags+"\n", p.buffer.String())
	}
}

func TestPrintPendingInput_EscapesToolArguments(t *testing.T) {
	t.Parallel()
	var p printer
	p.printPendingInput(&brokerv1.Session{Pending: &brokerv1.Pending{Tool: "create_note", Arguments: "a\u200Bb"}})
	assert.Contains(t, p.buffer.String(), "create_note with:\na<U+200B>b\n")
}
