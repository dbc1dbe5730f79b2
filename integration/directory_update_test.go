package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// blockDeveloperSQL changes an entry without changing the revision, so a replica sees it only if it reloads everything.
const blockDeveloperSQL = `UPDATE directory_entries SET definition = jsonb_set(definition, '{blocked}', 'true')
	WHERE kind = 'account' AND key = '101'`

func TestDirectory_ChangesDoNotReloadIt(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	replica := broker.StartReplica()
	admin := broker.NewAdminClient().Admin
	require.NoError(t, tryStartInShop(replica))
	broker.ExecSQL(blockDeveloperSQL)

	require.NoError(t, setProjectSetting(broker, "maintainer", "tool_rules.run_command", "ask"))
	require.NoError(t, tryStartInShop(replica))

	broker.ApplySetup(brokertest.BuildDeveloperRoleSetup("reporter"))
	brokertest.RequireReason(t, tryStartInShop(replica), brokerv1.Reason_ROLE_TOO_LOW)
	broker.ApplySetup(brokertest.BuildDeveloperRoleSetup("developer"))

	require.NoError(t, brokertest.DiscardResult(admin.Halt(t.Context(), &brokerv1.HaltRequest{})))
	brokertest.RequireReason(t, tryStartInShop(replica), brokerv1.Reason_HALTED)
	require.NoError(t, brokertest.DiscardResult(admin.Resume(t.Context(), &brokerv1.ResumeRequest{})))

	require.NoError(t, brokertest.DiscardResult(admin.RotateKeys(t.Context(), &brokerv1.RotateKeysRequest{})))
	require.NoError(t, tryStartInShop(replica))
}

func TestDirectory_ReloadsAfterGapInRevisionLog(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	replica := broker.StartReplica()
	require.NoError(t, tryStartInShop(replica))

	// This is how a replica that predates the log writes. A logged change follows the gap.
	broker.ExecSQL(blockDeveloperSQL)
	broker.ExecSQL("UPDATE revision SET number = number + 1")
	require.NoError(t, setProjectSetting(broker, "maintainer", "tool_rules.run_command", "ask"))

	brokertest.RequireReason(t, tryStartInShop(replica), brokerv1.Reason_USER_BLOCKED)
}

func TestDirectory_TrimsRevisionLog(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ExecSQL(
		"INSERT INTO revision_log SELECT -number, -number - 1, 'test', '' FROM generate_series(1, 1500) AS number",
	)

	require.NoError(t, setProjectSetting(broker, "maintainer", "duo", "false"))

	assert.Equal(t, 1000, broker.CountRows("revision_log"))
	assert.Equal(t, 1, broker.CountRows("revision_log JOIN revision ON number = revision_log.revision"))
}

func TestDirectory_ConcurrentHaltsAllReachReplica(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	// One transaction inserts its halt and waits for this lock, and the other one waits behind it.
	lock := brokertest.HoldLock(t, broker.Deployment.DatabaseURL, "BEGIN; LOCK TABLE revision IN EXCLUSIVE MODE")
	flows := []string{brokertest.CallerFlow, brokertest.WorkerFlow}
	results := make(chan error)
	for _, flow := range flows {
		go func() {
			_, err := broker.NewAdminClient().Admin.Halt(t.Context(), &brokerv1.HaltRequest{Flow: flow})
			results <- err
		}()
	}
	const waitingLocks = `pg_locks WHERE NOT granted AND mode LIKE '%ExclusiveLock'
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	brokertest.WaitUntil(t, "both halts wait", func() bool { return broker.CountRows(waitingLocks) >= len(flows) })
	require.NoError(t, brokertest.DiscardResult(lock.Exec(t.Context(), "COMMIT")))
	for range flows {
		require.NoError(t, <-results)
	}

	for _, flow := range flows {
		brokertest.RequireReason(t, brokertest.DiscardResult(startShopFlow(broker, flow)), brokerv1.Reason_HALTED)
	}
}
