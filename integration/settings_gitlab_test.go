package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestSettings_ApplyToProjectsAndSubgroupsThatOnlyGitLabHas(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	broker := fixture.Broker
	const reporterID, ownerLevel = 102, 50
	fixture.GitLab.PutMember("acme/web", gitlabtest.Member{UserID: reporterID, Level: ownerLevel})
	applyWithPrune := func(setup string) {
		_, err := broker.NewAdminClient().Admin.Apply(
			t.Context(),
			&brokerv1.ApplyRequest{Content: []byte(setup), Prune: true},
		)
		require.NoError(t, err)
	}

	brokertest.RequireReason(t, setGroupSetting(broker, "reporter", "acme", "duo", "false"), brokerv1.Reason_ROLE_TOO_LOW)
	brokertest.RequireReason(t, setGroupSetting(broker, "outsider", "globex", "duo", "false"),
		brokerv1.Reason_PROJECT_NOT_FOUND)
	require.NoError(t, setGroupSetting(broker, "reporter", "ACME/web", "duo", "false"))
	refusal := brokertest.RequireReason(t, tryStartInShop(broker), brokerv1.Reason_DUO_DISABLED)
	assert.Contains(t, refusal.Guidance, "group acme/web")
	brokertest.RequireReason(t, setProjectSetting(broker, "maintainer", "duo", "true"), brokerv1.Reason_SETTING_LOCKED)
	require.NoError(t, setGroupSetting(broker, "reporter", "acme/web", "duo", ""))
	require.NoError(t, tryStartInShop(broker))

	// The project remains usable after its entry is pruned, so the restriction must remain too.
	require.NoError(t, setProjectSetting(broker, "maintainer", "duo", "false"))
	broker.ApplySetup("projects: [{ id: 7, path: acme/web/shop }]")
	applyWithPrune(brokertest.GitLabSetup + brokertest.BuildGitLabGroupSetup(""))
	brokertest.RequireReason(t, tryStartInShop(broker), brokerv1.Reason_DUO_DISABLED)

	applyWithPrune("services: [{ name: audit-service, can: [audit] }]")
	assert.Zero(t, broker.CountRows("self_service_settings"))
}

func TestSettings_SeatsNameUsersOfGitLab(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewGitLabFixture(t).Broker
	setSeats := func(seats string) string {
		return broker.RunCLI(brokertest.AdminToken, "settings", "set", "--group", "acme", "seats="+seats).RequireSuccess()
	}

	assert.Contains(t, setSeats("maintainer"), "[maintainer]")
	brokertest.RequireReason(t, tryStartInShop(broker), brokerv1.Reason_SEAT_REQUIRED)
	setSeats("#104,developer")

	require.NoError(t, tryStartInShop(broker))
	assert.Contains(t, listSettingChanges(broker)[1], "seats: [maintainer] -> [developer,maintainer]")
}

func TestSettings_RefuseOwnerWhoIsBannedInGitLab(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	const reporterID, ownerLevel = 102, 50
	fixture.GitLab.PutMember("acme/web", gitlabtest.Member{UserID: reporterID, Level: ownerLevel})
	require.NoError(t, setGroupSetting(fixture.Broker, "reporter", "acme/web", "duo", "true"))

	fixture.GitLab.BanUser("acme", reporterID)

	err := setGroupSetting(fixture.Broker, "reporter", "acme/web", "duo", "false")
	brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND)
}
