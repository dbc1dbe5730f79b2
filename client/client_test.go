package client_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

func TestWord_ReturnsLowercaseNameWithoutPrefix(t *testing.T) {
	t.Parallel()
	for expected, value := range map[string]protoreflect.Enum{
		"input_required": brokerv1.SessionStatus_SESSION_STATUS_INPUT_REQUIRED,
		"unspecified":    brokerv1.SessionStatus_SESSION_STATUS_UNSPECIFIED,
		"job_failed":     brokerv1.EndReason_END_REASON_JOB_FAILED,
		"mcp":            brokerv1.Source_SOURCE_MCP,
		"role_too_low":   brokerv1.Reason_ROLE_TOO_LOW,
		"99":             brokerv1.Source(99),
	} {
		assert.Equal(t, expected, client.Word(value))
	}
}
