package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestCreateToken_RefusesConcurrentlyRemovedOwner(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	for key, request := range map[string]*brokerv1.CreateTokenRequest{
		"103": {User: "outsider"}, "audit-service": {Service: "audit-service"},
	} {
		// This is the state of an apply that has revoked the owner's tokens and has not committed.
		removal := brokertest.HoldLock(t, broker.Deployment.DatabaseURL,
			"BEGIN; DELETE FROM directory_entries WHERE key = '"+key+"'")
		result := make(chan error, 1)
		go func() {
			result <- brokertest.DiscardResult(broker.NewAdminClient().Admin.CreateToken(t.Context(), request))
		}()
		brokertest.WaitUntil(t, "CreateToken waits for the lock or returns", func() bool {
			return len(result) > 0 ||
				broker.CountRows("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
		})
		_, err := removal.Exec(t.Context(), "COMMIT")
		require.NoError(t, err)
		assert.ErrorContains(t, <-result, "was removed from the directory")
	}
	assert.Zero(t, broker.CountRows("tokens"))
}
