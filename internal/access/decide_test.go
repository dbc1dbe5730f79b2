package access_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

func TestDecide_ReturnsFirstFailingStep(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name     string
		modify   func(*scenario)
		expected brokerv1.Reason
	}{
		{"missing project", func(s *scenario) { s.facts.Membership.Project = nil }, brokerv1.Reason_PROJECT_NOT_FOUND},
		{"non-member of a private project", func(s *scenario) {
			s.facts.Membership.Level, s.project.Archived = access.NoAccess, true
		}, brokerv1.Reason_PROJECT_NOT_FOUND},
		{"non-member of an internal project", func(s *scenario) {
			s.facts.Membership.Level, s.project.Visibility = access.NoAccess, access.VisibilityInternal
		}, brokerv1.Reason_ROLE_TOO_LOW},
		{"role before flow", func(s *scenario) {
			s.facts.Membership.Level, s.facts.Flows = access.SecurityManager, nil
		}, brokerv1.Reason_ROLE_TOO_LOW},
		{"flow before conditions", func(s *scenario) {
			s.target.Flow.Name, s.project.Archived = "other", true
		}, brokerv1.Reason_FLOW_NOT_FOUND},
		{"conditions before the session limit", func(s *scenario) {
			s.facts.ActiveSessionCount, s.project.Archived = s.facts.SessionLimit, true
		}, brokerv1.Reason_PROJECT_ARCHIVED},
		{"session limit", func(s *scenario) {
			s.facts.ActiveSessionCount = s.facts.SessionLimit
		}, brokerv1.Reason_SESSION_LIMIT_REACHED},
		{"service outside its groups", func(s *scenario) {
			s.delegate()
			s.caller.Service.GroupIDs = []int64{otherGroupID}
		}, brokerv1.Reason_PROJECT_NOT_FOUND},
		{"service outside its flows", func(s *scenario) {
			s.delegate()
			s.caller.Service.Flows = access.IDAllowlist{flowID + 1}
		}, brokerv1.Reason_FLOW_NOT_FOUND},
		{"service for a blocked user", func(s *scenario) {
			s.delegate()
			s.user.Blocked = true
		}, brokerv1.Reason_PROJECT_NOT_FOUND},
		{"service for a service account", func(s *scenario) {
			s.delegate()
			s.user.IsServiceAccount = true
		}, brokerv1.Reason_PROJECT_NOT_FOUND},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			s := newScenario()
			test.modify(s)
			grant, err := s.decide(t)
			assert.Nil(t, grant)
			require.Equal(t, test.expected, brokererrors.GetReason(err))
			assert.Empty(t, brokererrors.ToRefusal(err).ListAdditionalReasons())
		})
	}
}

func TestDecide_HiddenProjectEqualsMissingProject(t *testing.T) {
	t.Parallel()
	hidden, missing := newScenario(), newScenario()
	hidden.facts.Membership.Level = access.NoAccess
	missing.facts.Membership.Project = nil

	_, hiddenErr := hidden.decide(t)
	_, missingErr := missing.decide(t)

	require.Error(t, hiddenErr)
	assert.Equal(t, missingErr, hiddenErr)
}

func TestDecide_GrantsLowerOfBothRoles(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ userLevel, accountLevel, expected access.Level }{
		{access.Owner, access.Developer, access.Developer},
		{access.Developer, access.Maintainer, access.Developer},
		{access.Maintainer, access.Owner, access.Maintainer},
	} {
		s := newScenario()
		s.facts.Membership.Level, s.flow.ServiceAccountLevel = test.userLevel, test.accountLevel
		grant, err := s.decide(t)
		require.NoError(t, err)
		assert.Equal(t, test.expected, grant.GetLevel())
		assert.Equal(t, access.Developer, grant.WithMaxLevel(access.Developer).GetLevel())
		assert.Equal(t, test.expected, grant.WithMaxLevel(access.Owner).GetLevel())
	}
}

func TestDecide_SelectsFlow(t *testing.T) {
	t.Parallel()
	for selector, expected := range map[access.FlowSelector]string{
		{}:                         access.DefaultFlow,
		{Name: "TRIAGE"}:           "triage",
		{FlowID: flowID}:           "triage",
		{ConsumerID: 100 + flowID}: "triage",
	} {
		s := newScenario()
		s.facts.Flows = append([]access.EnabledFlow{newEnabledFlow(1, access.DefaultFlow)}, s.facts.Flows...)
		s.target.Flow = selector
		grant, err := s.decide(t)
		require.NoError(t, err)
		assert.Equal(t, expected, grant.GetFlow().Name, "selector %+v", selector)
	}
}

func TestDecide_SuggestsOnlyStartableFlows(t *testing.T) {
	t.Parallel()
	s := newScenario()
	disabled := newEnabledFlow(4, "disabled-flow")
	disabled.Flow.Enabled = false
	s.facts.Flows, s.target.Flow.Name = append(s.facts.Flows, disabled), "missing"

	_, err := s.decide(t)

	require.ErrorContains(t, err, "triage")
	assert.NotContains(t, err.Error(), "disabled-flow")
}

func TestDecide_RejectsListRequest(t *testing.T) {
	t.Parallel()
	s := newScenario()
	request, err := access.NewListRequest(s.caller, s.target)
	require.NoError(t, err)

	grant, err := access.Decide(request, s.facts)

	assert.Nil(t, grant)
	assert.ErrorContains(t, err, "NewStartRequest")
}

func TestAuthorizeRunningSession_RefusesLostAccess(t *testing.T) {
	t.Parallel()
	for expected, modify := range map[brokerv1.Reason]func(*scenario){
		brokerv1.Reason_USER_BLOCKED:      func(s *scenario) { s.user.Blocked = true },
		brokerv1.Reason_PROJECT_NOT_FOUND: func(s *scenario) { s.facts.Membership.Level = access.NoAccess },
		brokerv1.Reason_ROLE_TOO_LOW:      func(s *scenario) { s.facts.Membership.Level = access.Reporter },
		brokerv1.Reason_FLOW_NOT_FOUND:    func(s *scenario) { s.flow = nil },
	} {
		s := newScenario()
		modify(s)
		_, err := s.authorizeRunningSession()
		assert.Equal(t, expected, brokererrors.GetReason(err))
	}
}
