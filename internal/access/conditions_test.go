package access_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// conditionCases each violate exactly one flow condition. Their reasons are in the order in which a refusal lists them.
var conditionCases = []struct {
	name     string
	modify   func(*scenario)
	expected brokerv1.Reason
}{
	{"halt", func(s *scenario) { s.flow.Halt = &brokererrors.HaltDetails{Scope: "everything"} }, brokerv1.Reason_HALTED},
	{"archived project", func(s *scenario) { s.project.Archived = true }, brokerv1.Reason_PROJECT_ARCHIVED},
	{"Duo off in the group", func(s *scenario) { s.group.Duo = false }, brokerv1.Reason_DUO_DISABLED},
	{"Duo off in the project", func(s *scenario) { s.project.Duo = false }, brokerv1.Reason_DUO_DISABLED},
	{"no seats", func(s *scenario) { s.group.Seats = access.IDAllowlist{} }, brokerv1.Reason_SEAT_REQUIRED},
	{"seat of another user", func(s *scenario) { s.group.Seats = access.IDAllowlist{2} }, brokerv1.Reason_SEAT_REQUIRED},
	{"disabled flow", func(s *scenario) { s.flow.Flow.Enabled = false }, brokerv1.Reason_FLOW_DISABLED},
	{"custom flows off", func(s *scenario) { s.group.CustomFlows = false }, brokerv1.Reason_FLOW_TYPE_DISABLED},
	{"custom agents off", func(s *scenario) {
		s.flow.Flow.Type, s.group.CustomAgents = access.FlowTypeAgent, false
	}, brokerv1.Reason_FLOW_TYPE_DISABLED},
	{"third-party flows off", func(s *scenario) {
		s.flow.Flow.Type, s.group.ThirdPartyFlows = access.FlowTypeThirdParty, false
	}, brokerv1.Reason_FLOW_TYPE_DISABLED},
	{"foundational flows off", func(s *scenario) {
		s.flow.Flow.Foundational, s.group.FoundationalFlows = true, false
	}, brokerv1.Reason_FLOW_TYPE_DISABLED},
	{"foundational flow not on the allowlist", func(s *scenario) {
		s.flow.Flow.Foundational, s.group.FoundationalAllowlist = true, access.IDAllowlist{flowID + 1}
	}, brokerv1.Reason_FLOW_NOT_ALLOWLISTED},
	{"group accepts only its own flows", func(s *scenario) {
		s.flow.PublisherTopGroupID, s.group.OwnFlowsOnly = otherGroupID, true
	}, brokerv1.Reason_FLOW_FROM_OTHER_GROUP},
	{"restricted flow of another group", func(s *scenario) {
		s.flow.PublisherTopGroupID, s.flow.Flow.Restricted = otherGroupID, true
	}, brokerv1.Reason_FLOW_RESTRICTED},
	{"beta flow", func(s *scenario) { s.flow.Flow.Beta = true }, brokerv1.Reason_BETA_FEATURES_DISABLED},
	{"plan too low", func(s *scenario) { s.flow.Flow.Plan = access.PlanUltimate }, brokerv1.Reason_PLAN_REQUIRED},
	{"missing version", func(s *scenario) { s.flow.Consumer.Version = "9" }, brokerv1.Reason_FLOW_VERSION_UNAVAILABLE},
	{"draft version", func(s *scenario) {
		s.flow.Flow.Versions[0].Draft = true
	}, brokerv1.Reason_FLOW_VERSION_UNAVAILABLE},
	{
		"no service account",
		func(s *scenario) { s.flow.ServiceAccount = nil },
		brokerv1.Reason_COMPOSITE_IDENTITY_REQUIRED,
	},
	{"user as service account", func(s *scenario) {
		s.flow.ServiceAccount.IsServiceAccount = false
	}, brokerv1.Reason_COMPOSITE_IDENTITY_REQUIRED},
	{"no composite identity", func(s *scenario) {
		s.flow.ServiceAccount.CompositeIdentity = false
	}, brokerv1.Reason_COMPOSITE_IDENTITY_REQUIRED},
	{"blocked service account", func(s *scenario) {
		s.flow.ServiceAccount.Blocked = true
	}, brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE},
	{"inactive service account token", func(s *scenario) {
		s.flow.ServiceAccount.TokenProblem = brokererrors.AccountTokenInactive
	}, brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE},
	{"service account below Developer", func(s *scenario) {
		s.flow.ServiceAccountLevel = access.Reporter
	}, brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE},
}

func TestConditions_RefuseStartAndRunningSession(t *testing.T) {
	t.Parallel()
	for _, test := range conditionCases {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			s := newScenario()
			test.modify(s)

			grant, err := s.decide(t)
			assert.Nil(t, grant)
			require.Equal(t, test.expected, brokererrors.GetReason(err))
			assert.Empty(t, brokererrors.ToRefusal(err).ListAdditionalReasons())

			grant, runningErr := s.authorizeRunningSession()
			assert.Nil(t, grant)
			if account := s.flow.ServiceAccount; account != nil && account.TokenProblem != "" {
				err = brokererrors.NewAccountTokenMisconfigured(account.Username, account.TokenProblem)
			}
			if test.expected == brokerv1.Reason_FLOW_DISABLED { // only a start suggests other flows
				runningErr = brokererrors.ToRefusal(runningErr).WithStartableFlows(nil)
			}
			if test.expected == brokerv1.Reason_FLOW_VERSION_UNAVAILABLE { // a running session cannot pin another version
				assert.Equal(t, test.expected, brokererrors.GetReason(runningErr))
				assert.Equal(t, brokererrors.VariantRunningSession, brokererrors.ToRefusal(runningErr).Variant)
				return
			}
			assert.Equal(t, err, runningErr)
		})
	}
}

func TestConditions_AllowExemptFlows(t *testing.T) {
	t.Parallel()
	for name, modify := range map[string]func(*scenario){
		"listed seat":                 func(s *scenario) { s.group.Seats = access.IDAllowlist{userID, 2} },
		"beta features on":            func(s *scenario) { s.flow.Flow.Beta, s.group.BetaFeatures = true, true },
		"plan equal to the required":  func(s *scenario) { s.flow.Flow.Plan = access.PlanPremium },
		"custom flow with allowlist":  func(s *scenario) { s.group.FoundationalAllowlist = access.IDAllowlist{} },
		"flow with no publisher":      func(s *scenario) { s.group.OwnFlowsOnly, s.flow.Flow.Restricted = true, true },
		"foundational, custom is off": func(s *scenario) { s.flow.Flow.Foundational, s.group.CustomFlows = true, false },
		"restricted flow of the own group": func(s *scenario) {
			s.flow.PublisherTopGroupID, s.flow.Flow.Restricted, s.group.OwnFlowsOnly = groupID, true, true
		},
		"foundational flow of another group": func(s *scenario) {
			s.flow.PublisherTopGroupID, s.flow.Flow.Foundational, s.group.OwnFlowsOnly = otherGroupID, true, true
		},
		"caller flow over RPC": func(s *scenario) { s.flow.Consumer.Runner = access.RunnerCaller },
		"CI flow with a runner project": func(s *scenario) {
			s.flow.Consumer.Runner, s.facts.HasRunnerProject = access.RunnerGitLabCI, true
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScenario()
			modify(s)
			_, err := s.decide(t)
			assert.NoError(t, err)
		})
	}
}

func TestRunnerCondition_AppliesOnlyToStart(t *testing.T) {
	t.Parallel()
	for name, modify := range map[string]func(*scenario){
		"caller flow over MCP": func(s *scenario) {
			s.flow.Consumer.Runner, s.caller.Source = access.RunnerCaller, access.SourceMCP
		},
		"CI flow without a runner project": func(s *scenario) { s.flow.Consumer.Runner = access.RunnerGitLabCI },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScenario()
			modify(s)
			_, err := s.decide(t)
			assert.Equal(t, brokerv1.Reason_RUNNER_UNAVAILABLE, brokererrors.GetReason(err))
			_, err = s.authorizeRunningSession()
			assert.NoError(t, err)
		})
	}
}

func TestConditions_ReportEveryFailureInOrder(t *testing.T) {
	t.Parallel()
	s := newScenario()
	s.flow.ServiceAccount, s.flow.Flow.Beta, s.project.Archived = nil, true, true

	_, err := s.decide(t)

	require.Equal(t, brokerv1.Reason_PROJECT_ARCHIVED, brokererrors.GetReason(err))
	assert.Equal(t, []string{"BETA_FEATURES_DISABLED", "COMPOSITE_IDENTITY_REQUIRED"},
		brokererrors.ToRefusal(err).ListAdditionalReasons())
}

func TestListConfigurationErrors_IgnoresHaltsAndSeats(t *testing.T) {
	t.Parallel()
	s := newScenario()
	s.flow.Halt = &brokererrors.HaltDetails{Scope: "everything"}
	s.group.Seats, s.flow.Flow.Enabled = access.IDAllowlist{}, false

	refusals := access.ListConfigurationErrors(s.project, *s.flow, false)

	require.Len(t, refusals, 1)
	assert.Equal(t, brokerv1.Reason_FLOW_DISABLED, refusals[0].Reason)
}
