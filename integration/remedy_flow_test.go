package integration

import (
	"fmt"
	"slices"
	"strings"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// stateFlowKeys, stateVersionKeys and stateConsumerKeys return a step that applies the setup with those YAML keys.
func stateFlowKeys(keys string) func(*remedyFixture) {
	return editSetup(func(s *remedySetup) { s.flow = keys })
}

func stateVersionKeys(keys string) func(*remedyFixture) {
	return editSetup(func(s *remedySetup) { s.version = keys })
}

func stateConsumerKeys(keys string) func(*remedyFixture) {
	return editSetup(func(s *remedySetup) { s.consumer = keys })
}

// listGroupSettingRemedyCases returns two cases for each group setting that can refuse a start: one in which an Owner
// has set it, and one in which the setup file states it.
func listGroupSettingRemedyCases() []remedyCase {
	var cases []remedyCase
	for _, setting := range []struct {
		reason               brokerv1.Reason
		variant              brokererrors.Variant
		assignment, flowKeys string
		allowingAssignment   string
	}{
		{brokerv1.Reason_DUO_DISABLED, brokererrors.VariantGroupLevel, "duo=false", "", "duo=true"},
		{brokerv1.Reason_SEAT_REQUIRED, 0, "seats=[owner]", "", "seats=[owner, developer]"},
		{brokerv1.Reason_FLOW_TYPE_DISABLED, 0, "custom_flows=false", "", "custom_flows=true"},
		{brokerv1.Reason_FLOW_TYPE_DISABLED, 0, "custom_agents=false", "type: agent", "custom_agents=true"},
		{brokerv1.Reason_FLOW_NOT_ALLOWLISTED, 0, "foundational_allowlist=[]", "foundational: true", ""},
		{brokerv1.Reason_FLOW_FROM_OTHER_GROUP, 0, "own_flows_only=true", "group: publisher", "own_flows_only=false"},
		{brokerv1.Reason_BETA_FEATURES_DISABLED, 0, "beta_features=false", "beta: true", "beta_features=true"},
	} {
		stateSetting := func(assignment string) func(*remedyFixture) {
			return stateGroupKeys("settings: { " + strings.Replace(assignment, "=", ": ", 1) + " }")
		}
		cases = append(cases, remedyCase{
			name: "set " + setting.assignment, reason: setting.reason, variant: setting.variant,
			cause: runSteps(stateFlowKeys(setting.flowKeys), setInGroup(setting.assignment)), remedy: commandOfOwner,
		}, remedyCase{
			name: "stated " + setting.assignment, reason: setting.reason, variant: setting.variant,
			cause:  runSteps(stateFlowKeys(setting.flowKeys), stateSetting(setting.assignment)),
			remedy: actAsOperator(stateSetting(setting.allowingAssignment)),
		})
	}
	return cases
}

func listVersionRemedyCases() []remedyCase {
	const unavailable = brokerv1.Reason_FLOW_VERSION_UNAVAILABLE
	const consumerFormat = "version: %s, service_account: duo, runner: caller"
	pinMissingVersion, makeDraft := stateConsumerKeys(fmt.Sprintf(consumerFormat, "9")), stateVersionKeys("draft: true")
	pinReleasedVersion := actAsOperator(stateConsumerKeys(fmt.Sprintf(consumerFormat, "1.1.0")))
	return []remedyCase{
		{name: "stated", reason: unavailable, cause: pinMissingVersion, remedy: pinReleasedVersion},
		{
			name: "available", reason: unavailable,
			cause: runSteps(makeFlowAvailable, enableFlowInProject, pinMissingVersion), remedy: commandOfMaintainer,
		},
		{
			name: "stated draft", reason: unavailable, variant: brokererrors.VariantDraftVersion,
			cause: makeDraft, remedy: pinReleasedVersion,
		},
		{
			name: "available draft", reason: unavailable, variant: brokererrors.VariantDraftVersion,
			cause: runSteps(makeFlowAvailable, enableFlowInProject, makeDraft), remedy: commandOfMaintainer,
		},
		{
			name: "running session", reason: unavailable, variant: brokererrors.VariantRunningSession,
			cause: runSteps(makeFlowAvailable, enableFlowInProject, (*remedyFixture).becomeJob, makeDraft),
			call:  (*remedyFixture).readSession, remedy: actAsOperator(stateVersionKeys("")),
		},
	}
}

func listHaltRemedyCases() []remedyCase {
	return []remedyCase{
		{
			name: "by an operator", reason: brokerv1.Reason_HALTED,
			cause: runCommandAs("", "halt", "--flow=FLOW"), remedy: commandOfOperator,
		},
		{
			name: "by an Owner", reason: brokerv1.Reason_HALTED, variant: brokererrors.VariantGroupLevel,
			cause: runCommandAs("owner", "halt", "--group", "GROUP"), remedy: commandOfOwner,
		},
		{
			name: "by a Maintainer", reason: brokerv1.Reason_HALTED, variant: brokererrors.VariantProjectManagement,
			cause: runCommandAs("maintainer", "halt", "--project", "PROJECT"), remedy: commandOfMaintainer,
		},
	}
}

func listFlowRemedyCases() []remedyCase {
	const accountUnavailable = brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE
	restoreFlow := actAsOperator(stateFlowKeys(""))
	return slices.Concat(listGroupSettingRemedyCases(), listVersionRemedyCases(), listHaltRemedyCases(), []remedyCase{
		{
			name: "archived", reason: brokerv1.Reason_PROJECT_ARCHIVED,
			cause: editSetup(func(s *remedySetup) { s.isArchived = true }),
			remedy: actInDirectory(brokererrors.FixedByGroupOwner, "/PROJECT/edit",
				editSetup(func(s *remedySetup) { s.isArchived = false })),
		},
		{
			name: "set in the project", reason: brokerv1.Reason_DUO_DISABLED,
			cause: setInProject("duo=false"), remedy: commandOfMaintainer,
		},
		{
			name: "stated for the project", reason: brokerv1.Reason_DUO_DISABLED,
			cause: stateProjectKeys("duo: false"), remedy: actAsOperator(stateProjectKeys("duo: true")),
		},
		{name: "flow", reason: brokerv1.Reason_FLOW_DISABLED, cause: stateFlowKeys("enabled: false"), remedy: restoreFlow},
		{
			name:   "flow",
			reason: brokerv1.Reason_FLOW_RESTRICTED,
			cause: stateFlowKeys(
				"group: publisher, restricted: true",
			),
			remedy: actAsOperator(stateFlowKeys("group: publisher")),
		},
		{
			name: "flow", reason: brokerv1.Reason_PLAN_REQUIRED,
			cause:  runSteps(stateFlowKeys("plan: ultimate"), stateGroupKeys("plan: premium")),
			remedy: actAsOperator(stateGroupKeys("plan: ultimate")),
		},
		{
			name: "no account", reason: brokerv1.Reason_COMPOSITE_IDENTITY_REQUIRED,
			cause:  stateConsumerKeys("version: 1.0.0, runner: caller"),
			remedy: actAsOperator(stateConsumerKeys(defaultRemedyConsumer)),
		},
		{
			name: "role", reason: accountUnavailable,
			cause: setGroupLevel("duo", gitlabtest.Reporter), remedy: addProjectMember("duo", gitlabtest.Developer),
		},
		{
			name: "blocked", reason: accountUnavailable, variant: brokererrors.VariantBlockedAccount,
			cause:  editSetup(func(s *remedySetup) { s.account = "blocked: true" }),
			remedy: actAsOperator(editSetup(func(s *remedySetup) { s.account = "" })),
		},
		{
			name: "token", reason: accountUnavailable, variant: brokererrors.VariantAccountToken, requiresGitLab: true,
			cause:  useReplicaWith("BROKER_ACCOUNT_TOKEN_DUO=glpat-unknown-token-0123456789"),
			remedy: actAsOperator((*remedyFixture).useSharedReplica),
		},
		{
			name: "no runner project", reason: brokerv1.Reason_RUNNER_UNAVAILABLE,
			cause: runSteps(useReplicaWith("BROKER_GITLAB_RUNNER_PROJECT=", "BROKER_GITLAB_RUNNER_TOKEN="),
				useRunner("gitlab_ci")),
			remedy: actAsOperator(useRunner("worker")),
		},
		{
			name: "over MCP", reason: brokerv1.Reason_RUNNER_UNAVAILABLE, variant: brokererrors.VariantCallerFlowOverMCP,
			remedy: actAsCaller(func(*remedyFixture) {}), // the next call uses the RPC
			call: func(f *remedyFixture) *client.Refusal {
				if f.refusal != nil {
					return f.startSession()
				}
				return f.callTool(
					"start_duo_session",
					fmt.Sprintf(`{"project_id": %q, "flow": %q, "goal": "g"}`, f.project, f.flow),
				)
			},
		},
	})
}
