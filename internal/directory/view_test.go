package directory

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

const (
	developerID, reporterID, serviceAccountID = 1, 2, 90
	triageID, reviewID                        = 3, 4
	acmeID, webID, deepID                     = 5, 6, 7
	shopID, toolID                            = 10, 11
)

// newTestEntries returns the groups acme, acme/web and acme/unlisted/deep, with the projects acme/web/shop and
// acme/unlisted/deep/tool. The flow triage is enabled in acme at version 1, and again in shop at version 2.
func newTestEntries() *Entries {
	entries := NewEntries()
	entries.Accounts[developerID] = &access.Account{ID: developerID, Username: "Developer"}
	entries.Accounts[reporterID] = &access.Account{ID: reporterID, Username: "reporter"}
	entries.Accounts[serviceAccountID] = &access.Account{
		ID: serviceAccountID, Username: "duo", IsServiceAccount: true, CompositeIdentity: true,
	}
	for id, name := range map[int64]string{triageID: "triage", reviewID: "review"} {
		entries.Flows[id] = &access.Flow{
			ID: id, Name: name, Enabled: true, Plan: access.PlanFree, PublisherID: webID,
			Versions: []access.Version{{Name: "1"}, {Name: "2"}},
		}
	}
	entries.Groups[acmeID] = &Group{
		Settings: &access.GroupSettings{Plan: access.PlanPremium, Duo: true},
		ID:       acmeID, Slug: "acme",
		Members: NewMembers(map[int64]access.Level{
			developerID: access.Guest, reporterID: access.Reporter, serviceAccountID: access.Developer,
		}),
		Consumers: []access.Consumer{newTestConsumer(20, triageID, "1"), newTestConsumer(21, reviewID, "1")},
	}
	entries.Groups[webID] = &Group{
		ID:       webID,
		ParentID: acmeID,
		Slug:     "web",
		Members:  NewMembers(map[int64]access.Level{developerID: access.Maintainer}),
	}
	entries.Groups[deepID] = &Group{ID: deepID, ParentID: acmeID, Slug: "unlisted/deep"}
	entries.Projects[shopID] = &Project{
		Duo: true, ID: shopID, ParentID: webID, Slug: "shop",
		Members:   NewMembers(map[int64]access.Level{developerID: access.Reporter}),
		Consumers: []access.Consumer{newTestConsumer(22, triageID, "2")},
	}
	entries.Projects[toolID] = &Project{Duo: true, ID: toolID, ParentID: deepID, Slug: "tool"}
	return entries
}

func newTestConsumer(id, flowID int64, version string) access.Consumer {
	return access.Consumer{
		ID: id, FlowID: flowID, Version: version, AccountID: serviceAccountID, Runner: access.RunnerWorker,
	}
}

// loadShopFacts returns the facts for listing the flows of acme/web/shop as userID.
func loadShopFacts(t *testing.T, view *View, userID int64) access.Facts {
	t.Helper()
	caller := access.Caller{User: view.GetStoredAccount(userID), Scope: access.ScopeAPI}
	request, err := access.NewListRequest(caller, access.Target{Project: "acme/web/shop"})
	require.NoError(t, err)
	facts, err := view.LoadFacts(t.Context(), request)
	require.NoError(t, err)
	return facts
}

func TestFindProject_AcceptsPathIDAndURL(t *testing.T) {
	t.Parallel()
	view := NewView(newTestEntries(), Options{})
	for reference, isExpected := range map[string]bool{
		"acme/web/shop": true, "ACME/Web/Shop": true, "10": true,
		"https://gitlab.example/acme/web/shop.git": true, "https://gitlab.example/acme/web/shop/-/issues/1": true,
		"acme/web": false, "6": false, "shop": false, "": false,
	} {
		project, found, err := view.FindProject(t.Context(), reference)
		require.NoError(t, err)
		require.Equal(t, isExpected, found, reference)
		if found {
			assert.Equal(t, "acme/web/shop", project.Path)
			assert.Equal(t, int64(acmeID), project.Group.ID)
		}
	}
}

func TestFindAccountByName_IgnoresCase(t *testing.T) {
	t.Parallel()
	account, found, err := NewView(newTestEntries(), Options{}).FindAccountByName(t.Context(), "dEVELOPER")
	require.NoError(t, err)
	require.True(t, found)
	assert.Equal(t, int64(developerID), account.ID)
}

func TestLoadFacts_UsesHighestRoleAndNearestConsumer(t *testing.T) {
	t.Parallel()
	facts := loadShopFacts(t, NewView(newTestEntries(), Options{}), developerID)

	assert.Equal(t, access.Maintainer, facts.Membership.Level)
	require.Len(t, facts.Flows, 2)
	assert.Equal(t, newTestConsumer(21, reviewID, "1"), facts.Flows[0].Consumer)
	assert.Equal(t, newTestConsumer(22, triageID, "2"), facts.Flows[1].Consumer)
	assert.Equal(t, access.Developer, facts.Flows[1].ServiceAccountLevel)
	assert.Equal(t, int64(acmeID), facts.Flows[1].PublisherTopGroupID)
}

func TestLoadFacts_OmitsFlowsBelowDeveloper(t *testing.T) {
	t.Parallel()
	facts := loadShopFacts(t, NewView(newTestEntries(), Options{}), reporterID)

	assert.Equal(t, access.Reporter, facts.Membership.Level)
	assert.Empty(t, facts.Flows)
}

func TestLoadFacts_MarksHaltedFlows(t *testing.T) {
	t.Parallel()
	for halt, expected := range map[Halt][]string{
		{Scope: HaltEverything}:                               {"everything", "everything"},
		{Scope: HaltGroup, TargetID: webID, Name: "acme/web"}: {"group acme/web", "group acme/web"},
		{Scope: HaltGroup, TargetID: deepID}:                  {"", ""},
		{Scope: HaltGroup, TargetID: shopID}:                  {"", ""}, // a group and a project can share an ID
		{Scope: HaltFlow, TargetID: triageID, Name: "triage"}: {"", "flow triage"},
		{Scope: HaltFlow, TargetID: 999, Name: "Triage"}:      {"", "flow Triage"},
		{Scope: HaltUser, TargetID: developerID, Name: "old"}: {"user old", "user old"},
		{Scope: HaltUser, TargetID: reporterID}:               {"", ""},
		// The halt of an Owner stays with its renamed group, and does not cover the one that has taken over the path.
		{Scope: HaltGroup, TargetID: deepID, Name: "acme/web", Authority: HaltByOwner}: {"", ""},
	} {
		view := NewView(newTestEntries(), Options{})
		view.Halts = []Halt{halt}
		actual := make([]string, len(expected))
		for i, flow := range loadShopFacts(t, view, developerID).Flows {
			if flow.Halt != nil {
				actual[i] = Halt{Scope: HaltScope(flow.Halt.Scope), Name: flow.Halt.Name}.String()
			}
		}
		assert.Equal(t, expected, actual, halt)
	}
}

func TestAuthorizeSession_KeepsBoundVersionAndChecksCurrentAccess(t *testing.T) {
	t.Parallel()
	binding := SessionBinding{
		ProjectID: shopID, FlowID: triageID, FlowVersion: "1", OwnerID: developerID, ServiceAccountID: serviceAccountID,
	}
	grant, err := NewView(newTestEntries(), Options{}).AuthorizeSession(t.Context(), binding)
	require.NoError(t, err)
	assert.Equal(t, "1", grant.GetVersion().Name)

	for expected, modify := range map[brokerv1.Reason]func(*Entries){
		brokerv1.Reason_USER_BLOCKED:                func(e *Entries) { delete(e.Accounts, developerID) },
		brokerv1.Reason_PROJECT_NOT_FOUND:           func(e *Entries) { delete(e.Projects, shopID) },
		brokerv1.Reason_ROLE_TOO_LOW:                func(e *Entries) { e.Groups[webID].Members = Members{} },
		brokerv1.Reason_COMPOSITE_IDENTITY_REQUIRED: func(e *Entries) { delete(e.Accounts, serviceAccountID) },
		brokerv1.Reason_FLOW_NOT_FOUND: func(e *Entries) {
			e.Groups[acmeID].Consumers, e.Projects[shopID].Consumers = nil, nil
		},
	} {
		entries := newTestEntries()
		modify(entries)
		_, err := NewView(entries, Options{}).AuthorizeSession(t.Context(), binding)
		assert.Equal(t, expected, brokererrors.GetReason(err))
	}
}

func TestGetParentGroupRole_SkipsGroupsWithUnlistedAncestors(t *testing.T) {
	t.Parallel()
	view := NewView(newTestEntries(), Options{})

	role, err := view.GetParentGroupRole(t.Context(), shopID, developerID)
	require.NoError(t, err)
	assert.Equal(t, []int64{acmeID, webID}, role.GroupIDs)
	assert.Equal(t, access.Maintainer, role.Level)

	role, err = view.GetParentGroupRole(t.Context(), toolID, developerID)
	require.NoError(t, err)
	assert.Equal(t, []int64{acmeID}, role.GroupIDs)
	assert.Equal(t, access.Guest, role.Level)
}
