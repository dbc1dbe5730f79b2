package access_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
)

const (
	groupID      = 5
	otherGroupID = 6
	projectID    = 7
	userID       = 1
	flowID       = 3
)

// scenario is a start that Decide allows, until a test changes one of its fields.
type scenario struct {
	caller access.Caller
	target access.Target
	facts  access.Facts

	// These point into facts.
	user    *access.Account
	group   *access.TopGroup
	project *access.Project
	flow    *access.EnabledFlow
}

// newScenario returns a Developer who starts the flow "triage" in acme/shop.
func newScenario() *scenario {
	s := &scenario{user: &access.Account{ID: userID, Username: "developer"}}
	s.group = &access.TopGroup{
		ID: groupID, Path: "acme", Plan: access.PlanPremium, Duo: true,
		FoundationalFlows: true, CustomFlows: true, CustomAgents: true, ThirdPartyFlows: true,
	}
	s.project = &access.Project{
		ID: projectID, Path: "acme/shop", Visibility: access.VisibilityPrivate, Duo: true, Group: s.group,
		Settings: access.SettingsChain{
			{Kind: access.NamespaceProject, ID: projectID, Path: "acme/shop"},
			{Kind: access.NamespaceGroup, ID: groupID, Path: "acme"},
		},
	}
	s.facts = access.Facts{
		Membership:   access.ProjectMembership{User: s.user, Project: s.project, Level: access.Developer},
		Flows:        []access.EnabledFlow{newEnabledFlow(flowID, "triage")},
		SessionLimit: 10,
	}
	s.flow = &s.facts.Flows[0]
	s.caller = access.Caller{Source: access.SourceRPC, User: s.user, Scope: access.ScopeAPI}
	s.target = access.Target{Project: "acme/shop", Flow: access.FlowSelector{Name: "triage"}}
	return s
}

func newEnabledFlow(id int64, name string) access.EnabledFlow {
	return access.EnabledFlow{
		Consumer: access.Consumer{ID: 100 + id, FlowID: id, Version: "1.0.0", Runner: access.RunnerWorker},
		Flow: &access.Flow{
			ID: id, Name: name, Type: access.FlowTypeFlow, Enabled: true, Plan: access.PlanFree,
			Versions: []access.Version{{Name: "1.0.0"}},
		},
		ServiceAccount:      &access.Account{ID: 90, Username: "duo", IsServiceAccount: true, CompositeIdentity: true},
		ServiceAccountLevel: access.Developer,
	}
}

func newServiceCaller(permissions ...access.Permission) access.Caller {
	service := &access.Service{Name: "chat", Permissions: permissions, GroupIDs: []int64{groupID}}
	return access.Caller{Source: access.SourceRPC, Service: service}
}

// delegate makes a service start the flow for the user.
func (s *scenario) delegate() {
	s.caller, s.target.OnBehalfOf = newServiceCaller(access.PermissionDelegate), s.user.Username
}

func (s *scenario) decide(t *testing.T) (*access.Grant, error) {
	t.Helper()
	request, err := access.NewStartRequest(s.caller, s.target)
	require.NoError(t, err)
	return access.Decide(request, s.facts)
}

func (s *scenario) authorizeRunningSession() (*access.Grant, error) {
	return access.AuthorizeRunningSession(s.facts.Membership, s.flow, "acme/shop", "triage")
}
