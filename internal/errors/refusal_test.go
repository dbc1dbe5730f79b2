package errors_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
)

func TestToRefusal_ClassifiesErrors(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		err      error
		expected brokerv1.Reason
		isDenial bool
	}{
		{fmt.Errorf("wrapped: %w", brokererrors.NewOwnerBlocked()), brokerv1.Reason_USER_BLOCKED, true},
		{context.DeadlineExceeded, brokerv1.Reason_DEPENDENCY_UNAVAILABLE, false},
		{assert.AnError, brokerv1.Reason_INTERNAL, false},
	} {
		refusal := brokererrors.ToRefusal(test.err)
		assert.Equal(t, test.expected, refusal.Reason)
		assert.Equal(t, test.isDenial, brokererrors.IsDenial(refusal), test.expected)
	}
}

func TestRefusal_DoesNotExpandPlaceholdersInValues(t *testing.T) {
	t.Parallel()
	assert.ErrorContains(t, brokererrors.NewDelegatedProjectNotFound("${user}", "ada"), "${user}")
}

func TestWithRequestIDUnchecked_DoesNotDenyEarlierStart(t *testing.T) {
	t.Parallel()
	refusal := brokererrors.NewUserBlocked("ada")
	assert.ErrorContains(t, brokererrors.WithRequestIDUnchecked(refusal, ""), "No session was started.")
	assert.NotContains(t, brokererrors.WithRequestIDUnchecked(refusal, "retry-1").Error(), "No session was started.")
}
