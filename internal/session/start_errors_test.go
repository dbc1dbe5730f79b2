package session

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	brokererrors "example.com/broker/internal/errors"
)

func TestAnnotateStartError_DeniesSessionOnlyWhenCertain(t *testing.T) {
	t.Parallel()
	denial := brokererrors.NewProjectNotFound("acme/shop")
	for name, test := range map[string]struct {
		err              error
		requestID        string
		isKnownUnstarted bool
	}{
		"denial":                      {denial, "", true},
		"denial before the lookup":    {denial, "request-1", false},
		"denial after the lookup":     {brokererrors.WithNoSessionStarted(denial), "request-1", true},
		"reused request ID":           {brokererrors.NewRequestIDReused(1), "request-1", false},
		"commit with unknown outcome": {brokererrors.NewOutcomeUnknown(brokererrors.DependencyDatabase, nil), "", false},
		"error before the insert":     {assert.AnError, "", true},
		"error after the insert":      {fmt.Errorf("%w: %w", errFailedAfterInsert, assert.AnError), "", false},
	} {
		guidance := annotateStartError(test.err, test.requestID, func() bool { return false }).Error()
		if test.isKnownUnstarted {
			assert.Contains(t, guidance, "No session was started.", name)
		} else {
			assert.NotContains(t, guidance, "No session was started.", name)
		}
	}
}
