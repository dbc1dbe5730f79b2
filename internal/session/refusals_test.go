package session

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	brokererrors "example.com/broker/internal/errors"
)

func TestIsRefusedAction_ExcludesOutagesWaitsAndStarts(t *testing.T) {
	forbidden := brokererrors.NewForbiddenRequest("delete a branch")
	assert.True(t, isRefusedAction(forbidden))
	assert.True(t, isRefusedAction(brokererrors.NewToolCallRejected("create_note", "no")))
	for _, err := range []error{
		context.DeadlineExceeded,
		errors.New("internal error"),
		brokererrors.NewSessionLimitReached("developer", 1),
		brokererrors.NewToolApprovalRequired(brokererrors.PendingApproval{}),
		brokererrors.NewOtherApprovalPending(brokererrors.PendingApproval{}),
		brokererrors.NewTokenOfEndedRun(),
		brokererrors.NewUpstreamRefused("GitLab has no such issue"),
		brokererrors.WithNoSessionStarted(forbidden),
	} {
		assert.False(t, isRefusedAction(brokererrors.ToRefusal(err)), err)
	}
}
