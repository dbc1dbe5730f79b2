package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// replaceCallerFlowVersion makes version the only version of brokertest.CallerFlow, and pins it.
func replaceCallerFlowVersion(broker *brokertest.Broker, version string) {
	broker.T.Helper()
	broker.ApplySetup(
		brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: "+version+" }]"),
		brokertest.BuildShopSetup("", "service_account: duo, runner: caller, version: "+version),
	)
}

func TestSupersededVersion_StaysWithdrawnAfterRemoval(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	runs := []brokertest.Run{broker.StartRun("developer"), broker.StartRun("developer")}
	broker.ApplySetup(brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0, draft: true }]"))
	replaceCallerFlowVersion(broker, "2")

	// The first replica applies a delta, and the second loads the whole directory.
	for index, replica := range []*brokertest.Broker{broker, broker.StartReplica()} {
		request := &brokerv1.GetSessionRequest{SessionId: runs[index].SessionID}
		_, err := replica.NewClient(runs[index].Token).Sessions.GetSession(t.Context(), request)
		brokertest.RequireReason(t, err, brokerv1.Reason_FLOW_VERSION_UNAVAILABLE)
	}
}

func TestSupersededVersion_IsPrunedUnlessUsedOrRecent(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	for _, version := range []string{"2", "3", "4"} {
		replaceCallerFlowVersion(broker, version)
	}
	broker.ExecSQL("UPDATE superseded_versions SET superseded_at = now() - interval '2 minutes' WHERE name <> '3'")

	broker.Process.Terminate()
	broker.Process.WaitForExit()
	broker = broker.Restart() // runs the job

	brokertest.WaitUntil(t, "a version is pruned", func() bool { return broker.CountRows("superseded_versions") < 3 })
	assert.Equal(t, []string{"1.0.0", "3"}, broker.QueryColumn[string]("SELECT name FROM superseded_versions ORDER BY 1"))
	require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusRunning, ""))
}
