package console

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/session"
)

func TestNewTimelineEntry_DescribesEventsWithoutExchange(t *testing.T) {
	for action, expected := range map[session.TimelineAction]timelineEntry{
		session.TimelineStarted:          {Title: "Started", Detail: "job_failed exit 1"},
		session.TimelineClaimed:          {Title: "Run began"},
		session.TimelineApprovedToolCall: {Title: "Made the approved call", Detail: "job_failed exit 1"},
		session.TimelineGitLabWrite:      {Title: "Sent a write to GitLab", Detail: "job_failed exit 1"},
		session.TimelineEnded:            {Title: "The job failed", Detail: "exit 1"},
		session.TimelineAsked:            {Title: string(session.TimelineAsked), Detail: "job_failed exit 1"},
		session.TimelineAnswered:         {Title: string(session.TimelineAnswered), Detail: "job_failed exit 1"},
	} {
		expected.Actor = "scheduler"
		event := session.TimelineEvent{Action: action, Actor: "service:scheduler", Detail: "job_failed exit 1"}
		assert.Equal(t, expected, newTimelineEntry(event))
	}
}

func TestNewTimelineEntry_DescribesExchanges(t *testing.T) {
	for _, test := range []struct {
		status                                     session.Status
		isApproved                                 bool
		expectedQuestionTitle, expectedAnswerTitle string
	}{
		{session.StatusInputRequired, false, "Asked", "Answered"},
		{session.StatusIdle, false, "Replied", "Answered"},
		{session.StatusPlanApprovalRequired, true, "Proposed a plan", "Approved"},
		{session.StatusToolCallApprovalRequired, false, "Asked to call search", "Rejected"},
	} {
		exchange := &session.Exchange{Status: test.status, Tool: "search", Approved: test.isApproved, Answer: "Answer."}
		question := newTimelineEntry(session.TimelineEvent{Action: session.TimelineAsked, Exchange: exchange})
		assert.Equal(t, test.expectedQuestionTitle, question.Title)
		answer := newTimelineEntry(session.TimelineEvent{Action: session.TimelineAnswered, Exchange: exchange})
		assert.Equal(t, timelineEntry{Title: test.expectedAnswerTitle, Message: "Answer."}, answer)
	}
}

func TestNewTimelineEntry_TruncatesLongMessage(t *testing.T) {
	prefix := strings.Repeat("é", session.MaxTimelineCharacters)
	event := session.TimelineEvent{Action: session.TimelineAsked, Exchange: &session.Exchange{Question: prefix + "x"}}
	assert.Equal(t, prefix+"…", newTimelineEntry(event).Message)
}
