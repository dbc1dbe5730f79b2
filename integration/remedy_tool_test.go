package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/gateway/orbit/orbittest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func (f *remedyFixture) queryGraph() *client.Refusal {
	return f.callTool("query_graph", orbitTraversalQuery)
}

// setOrbitFaults returns a step that injects faults into the fake Orbit.
func setOrbitFaults(faults orbittest.Faults) func(*remedyFixture) {
	return func(f *remedyFixture) { f.orbit.SetFaults(faults) }
}

// answerApproval returns a step in which the session's owner answers its pending tool call.
func answerApproval(isApproved bool) func(*remedyFixture) {
	return func(f *remedyFixture) {
		request := &brokerv1.SendSessionInputRequest{
			SessionId: f.run.SessionID, PendingId: f.GetSession(f.run.SessionID).GetPending().GetId(), Approved: &isApproved,
		}
		_, err := f.NewClientAs("developer").Sessions.SendSessionInput(f.Context(), request)
		require.NoError(f.T, err)
	}
}

func listToolRuleRemedyCases() []remedyCase {
	const denied, needsApproval = brokerv1.Reason_TOOL_DENIED, brokerv1.Reason_TOOL_APPROVAL_REQUIRED
	const denyAssignment, denyKeys = "tool_rules.query_graph=deny", "tool_rules: { query_graph: deny }"
	becomeJob, queryGraph := (*remedyFixture).becomeJob, (*remedyFixture).queryGraph
	requireApproval := runSteps(stateProjectKeys("tool_rules: { query_graph: ask }"), becomeJob)
	requestApproval := func(f *remedyFixture) { require.Equal(f.T, needsApproval, f.queryGraph().Reason) }
	return []remedyCase{
		{
			name: "set in the project", reason: denied, call: queryGraph,
			cause: runSteps(becomeJob, setInProject(denyAssignment)), remedy: commandOfMaintainer,
		},
		{
			name: "stated for the project", reason: denied, call: queryGraph,
			cause: runSteps(becomeJob, stateProjectKeys(denyKeys)), remedy: actAsOperator(stateProjectKeys("")),
		},
		{
			name: "set in the group", reason: denied, variant: brokererrors.VariantGroupLevel, call: queryGraph,
			cause: runSteps(becomeJob, setInGroup(denyAssignment)), remedy: commandOfOwner,
		},
		{
			name: "stated for the group", reason: denied, variant: brokererrors.VariantGroupLevel, call: queryGraph,
			cause: runSteps(becomeJob, stateGroupKeys(denyKeys)), remedy: actAsOperator(stateGroupKeys("")),
		},
		{
			name: "not in the flow", reason: denied, variant: brokererrors.VariantNotInFlow, call: queryGraph,
			cause:  runSteps(stateFlowKeys("tools: []"), becomeJob),
			remedy: actAsOperator(stateFlowKeys("tools: [query_graph]")),
		},
		{
			name: "rejected", reason: denied, variant: brokererrors.VariantRejectedByOwner, call: queryGraph,
			cause: runSteps(requireApproval, requestApproval, answerApproval(false)), remedy: noRemedy,
		},
		{
			name: "first call", reason: needsApproval, call: queryGraph,
			cause: requireApproval, remedy: actAsCaller(answerApproval(true)),
		},
		{
			name: "other call", reason: needsApproval, variant: brokererrors.VariantOtherCallPending, call: queryGraph,
			cause: runSteps(requireApproval, func(f *remedyFixture) {
				require.NotNil(f.T, f.callTool("query_graph", strings.Replace(orbitTraversalQuery, `"p"`, `"q"`, 1)))
			}),
			remedy: actAsCaller(runSteps(answerApproval(true), requestApproval, answerApproval(true))),
		},
	}
}

func listToolRemedyCases() []remedyCase {
	const upstreamRefused, outsideScope = brokerv1.Reason_UPSTREAM_REFUSED, brokerv1.Reason_OUTSIDE_SESSION_SCOPE
	queryGraph := (*remedyFixture).queryGraph
	return append(listToolRuleRemedyCases(), []remedyCase{
		{
			name: "Orbit in a session", reason: brokerv1.Reason_PLAN_REQUIRED, call: queryGraph,
			cause:  runSteps(stateGroupKeys("plan: free"), (*remedyFixture).becomeJob),
			remedy: actAsOperator(stateGroupKeys("plan: premium")),
		},
		{
			name: "Orbit without a group", reason: brokerv1.Reason_PLAN_REQUIRED, variant: brokererrors.VariantNoOrbitGroup,
			cause: useTokenOf("maintainer"), call: queryGraph,
			remedy: actInDirectory(brokererrors.FixedByGroupOwner, "", setGroupLevel("maintainer", gitlabtest.Reporter)),
		},
		{
			name: "other project", reason: outsideScope, call: authorizeRunToken(0), remedy: noRemedy,
			cause: func(f *remedyFixture) {
				f.startRun()
				f.project = f.group + "/other"
			},
		},
		{
			name: "route", reason: outsideScope, variant: brokererrors.VariantForbiddenRequest, requiresGitLab: true,
			cause: (*remedyFixture).becomeJob, remedy: noRemedy,
			call: func(f *remedyFixture) *client.Refusal {
				path := fmt.Sprint("/api/v4/projects/", f.id)
				return f.decodeRefusal(f.SendRequest(http.MethodDelete, path, "", "Private-Token", f.token).Body)
			},
		},
		{
			name: "missing issue", reason: upstreamRefused, requiresGitLab: true, cause: (*remedyFixture).becomeJob,
			call:   func(f *remedyFixture) *client.Refusal { return f.callTool("get_issue", `{"issue_iid": 1}`) },
			remedy: actAsCaller(func(f *remedyFixture) { f.gitLab.AddIssue(f.id, "An issue", "") }),
		},
		{
			name: "invalid query", reason: upstreamRefused, variant: brokererrors.VariantOrbitError,
			remedy: actAsCaller(func(*remedyFixture) {}), // the next call has a valid query
			call: func(f *remedyFixture) *client.Refusal {
				if f.refusal != nil {
					return f.queryGraph()
				}
				return f.callTool("query_graph", `{"query": {"query_type": "invalid"}}`)
			},
		},
		{
			name: "credits", reason: upstreamRefused, variant: brokererrors.VariantOrbitOperatorError, call: queryGraph,
			cause:  setOrbitFaults(orbittest.Faults{CreditsExhausted: true}),
			remedy: actAsOperator(setOrbitFaults(orbittest.Faults{})),
		},
	}...)
}

// listSandboxRemedyCases returns the cases that need bubblewrap. They run only with the build tag sandbox.
func listSandboxRemedyCases() []remedyCase {
	allowHost := func(host string) func(*remedyFixture) {
		return stateVersionKeys(fmt.Sprintf(`command: [sh, -c, 'eval "$DUO_WORKFLOW_GOAL"'], allowed_hosts: [%q]`, host))
	}
	// newCase returns the case of a job that calls a local server by hostname, while only allowedHost is allowed.
	newCase := func(variant brokererrors.Variant, hostname, allowedHost string) remedyCase {
		return remedyCase{
			name: hostname, reason: brokerv1.Reason_HOST_NOT_ALLOWED, variant: variant,
			cause: runSteps(allowHost(allowedHost), useRunner("worker"), func(f *remedyFixture) {
				server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
				f.T.Cleanup(server.Close)
				f.request.Goal = "curl -sS --noproxy '' " + strings.Replace(server.URL, "127.0.0.1", hostname, 1)
				f.worker = f.RunCLI(f.GetToken("remedy-service"), "worker")
			}),
			call: func(f *remedyFixture) *client.Refusal {
				f.startRun()
				output := f.WaitForStatus(f.run.SessionID, brokertest.StatusFinished).GetMessage()
				reason, guidance, _ := strings.Cut(output, ": ")
				return parseTextRefusal(reason, guidance)
			},
			remedy: actAsOperator(func(f *remedyFixture) { allowHost(strings.Split(f.refusal.Guidance, `"`)[1])(f) }),
		}
	}
	return []remedyCase{
		newCase(brokererrors.VariantDefault, "127.0.0.1", "packages.example.com"),
		newCase(brokererrors.VariantHostNotPublic, "localhost", "*"),
	}
}

// parseTextRefusal returns the refusal of a protocol that has only a reason and guidance, or nil if reason is none.
func parseTextRefusal(reason, guidance string) *client.Refusal {
	number, isReason := brokerv1.Reason_value[reason]
	if !isReason {
		return nil
	}
	refusal := &client.Refusal{Reason: brokerv1.Reason(number), Guidance: guidance}
	if strings.Contains(strings.ToLower(guidance), "ask an operator") {
		refusal.FixedBy = string(brokererrors.FixedByOperator)
	}
	return refusal
}
