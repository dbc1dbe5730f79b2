package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
)

func TestConfirmPendingPlan_ReturnsIDOnlyAfterConfirmation(t *testing.T) {
	t.Parallel()
	session := &brokerv1.Session{
		Status:  brokerv1.SessionStatus_SESSION_STATUS_PLAN_APPROVAL_REQUIRED,
		Message: "Drop\u200b the table.",
		Pending: &brokerv1.Pending{Id: 3},
	}
	for reply, expectedID := range map[string]int64{"y\n": 3, "Yes\r\n": 3, "\n": 0, "no\n": 0, "": 0} {
		var output strings.Builder
		actualID, err := confirmPendingPlan(t.Context(), session, strings.NewReader(reply), &output)
		assert.Equal(t, expectedID, actualID, "reply %q", reply)
		assert.Equal(t, expectedID == 0, err != nil, "reply %q", reply)
		assert.Contains(t, output.String(), "Drop<U+200B> the table.")
	}
}

func TestConfirmPendingPlan_IgnoresToolCall(t *testing.T) {
	t.Parallel()
	session := &brokerv1.Session{
		Status:  brokerv1.SessionStatus_SESSION_STATUS_TOOL_CALL_APPROVAL_REQUIRED,
		Pending: &brokerv1.Pending{Id: 3},
	}
	var output strings.Builder
	pendingID, err := confirmPendingPlan(t.Context(), session, strings.NewReader("y\n"), &output)
	require.NoError(t, err)
	assert.Zero(t, pendingID)
	assert.Empty(t, output.String())
}
