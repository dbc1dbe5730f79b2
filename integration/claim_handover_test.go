package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/integration/brokertest"
)

// movedShopSetup moves brokertest.ShopPath to the top-level group globex.
const movedShopSetup = `
projects:
  - id: 7
    path: globex/shop
    members: { developer: developer, duo: developer }
    flows: [{ id: 773, flow: developer/v1, version: 1.0.0, service_account: duo }]`

func TestHandover_OffersRunToNewGroupWithoutOldWorker(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	sessionID := broker.QueueSession("true")
	broker.ApplySetup(movedShopSetup)

	assert.Equal(t, sessionID, claimNextRun(broker, "foreign-service", 30).GetSession().GetId())
}

func TestHandover_WithholdsRunFromOldWorker(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	sessionID := broker.QueueSession("true")
	broker.ApplySetup(movedShopSetup)

	assert.Nil(t, claimNextRun(broker, "worker-service", 0).GetSession())
	claimed := claimNextRun(broker, "foreign-service", 0)
	assert.Equal(t, sessionID, claimed.GetSession().GetId())
	assert.Equal(t, "globex/shop", claimed.GetSession().GetProjectPath())
}
