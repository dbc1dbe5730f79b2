package client_test

import (
	"fmt"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/api/rpc"
	brokererrors "example.com/broker/internal/errors"
)

func TestRefusalOf_DecodesAllFields(t *testing.T) {
	t.Parallel()
	location := brokererrors.FlowLocation{Project: "acme/shop", Group: "acme", Flow: "triage"}
	serverErr := brokererrors.Join([]*brokererrors.Refusal{
		brokererrors.NewSessionLimitReached("ada", 2).WithRetryAfter(3 * time.Second),
		brokererrors.NewProjectArchived(location),
		brokererrors.NewHalted(location, brokererrors.HaltDetails{Scope: "everything"}),
	})
	expected := &client.Refusal{
		Reason:     brokerv1.Reason_SESSION_LIMIT_REACHED,
		Also:       []brokerv1.Reason{brokerv1.Reason_PROJECT_ARCHIVED, brokerv1.Reason_HALTED},
		Guidance:   serverErr.Error(),
		FixedBy:    "caller",
		Retryable:  true,
		RetryAfter: 3 * time.Second,
		Metadata: map[string]string{
			"fixed_by":  "caller",
			"retryable": "true",
			"also":      "PROJECT_ARCHIVED,HALTED",
			"user":      "ada",
			"limit":     "2",
			"project":   "acme/shop",
			"group":     "acme",
			"flow":      "triage",
			"halt":      "everything", "halt_reason": "none given",
		},
	}
	assert.Equal(t, expected, client.RefusalOf(fmt.Errorf("start: %w", rpc.ToConnectError(serverErr))))
}

// newErrorWithInfo returns a Connect error that has an ErrorInfo detail with domain and reason.
func newErrorWithInfo(t *testing.T, domain, reason string) error {
	t.Helper()
	detail, err := connectproto.NewErrorDetail(&errdetails.ErrorInfo{
		Domain:   domain,
		Reason:   reason,
		Metadata: map[string]string{"fixed_by": "operator"},
	})
	require.NoError(t, err)
	return connect.NewError(connect.CodePermissionDenied, "denied").WithDetail(detail)
}

func TestRefusalOf_ReturnsNilForOtherErrors(t *testing.T) {
	t.Parallel()
	for _, err := range []error{
		nil,
		assert.AnError,
		connect.NewError(connect.CodePermissionDenied, "denied"),
		newErrorWithInfo(t, "gateway.example.com", "UNAUTHENTICATED"),
	} {
		assert.Nil(t, client.RefusalOf(err))
	}
}

func TestRefusalOf_AcceptsUnknownReason(t *testing.T) {
	t.Parallel()
	refusal := client.RefusalOf(newErrorWithInfo(t, "duo-session-broker", "FUTURE_REASON"))
	require.NotNil(t, refusal)
	assert.Equal(t, brokerv1.Reason_REASON_UNSPECIFIED, refusal.Reason)
	assert.Equal(t, "operator", refusal.FixedBy)
}
