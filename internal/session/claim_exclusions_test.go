package session

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestExtendBackoff_DoublesDelayUpToMaximum(t *testing.T) {
	t.Parallel()
	exclusions, session := newClaimExclusions(), newInsertRequest(1).session
	for _, expectedSeconds := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		assert.Equal(t, expectedSeconds*time.Second, exclusions.extendBackoff(session))
		assert.True(t, exclusions.beginRetry(session))
	}
	assert.False(t, exclusions.beginRetry(newInsertRequest(2).session), "another owner must have no backoff")

	exclusions.endBackoff(session)
	assert.False(t, exclusions.beginRetry(session))
	assert.Equal(t, time.Second, exclusions.extendBackoff(session))
}
