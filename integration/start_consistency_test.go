package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// startSetupGenerator generates random setups that vary every input of the authorization to start
// [brokertest.CallerFlow] in [brokertest.ShopPath].
type startSetupGenerator struct {
	random *rand.Rand
}

// pickValue returns defaultValue with probability 0.9, and otherwise one of alternatives.
func (g startSetupGenerator) pickValue(defaultValue string, alternatives ...string) string {
	if g.random.IntN(10) > 0 {
		return defaultValue
	}
	return alternatives[g.random.IntN(len(alternatives))]
}

// pickBool returns defaultValue with probability 0.9, and otherwise its negation.
func (g startSetupGenerator) pickBool(defaultValue bool) string {
	return g.pickValue(fmt.Sprint(defaultValue), fmt.Sprint(!defaultValue))
}

func (g startSetupGenerator) generateGroupSetup() string {
	user := g.pickValue("developer: developer", "developer: guest", "developer: owner", "colleague: owner")
	serviceAccount := g.pickValue("duo: developer", "duo: reporter", "duo: owner")
	plan := g.pickValue("ultimate", "free")
	settings := []string{
		"duo: " + g.pickBool(true),
		g.pickValue("beta_features: false", "seats: [reporter]", "foundational_allowlist: []", "beta_features: true"),
		"custom_flows: " + g.pickBool(true),
		"foundational_flows: " + g.pickBool(true),
		"own_flows_only: " + g.pickBool(false),
	}
	keys := fmt.Sprintf("plan: %s, settings: { %s }", plan, strings.Join(settings, ", "))
	return brokertest.BuildAcmeSetup(user+", "+serviceAccount, keys)
}

func (g startSetupGenerator) generateFlowSetup() string {
	keys := []string{
		"group: " + g.pickValue("acme/web", "globex"),
		"enabled: " + g.pickBool(true),
		"beta: " + g.pickBool(false),
		"foundational: " + g.pickBool(false),
		"restricted: " + g.pickBool(false),
		"plan: premium",
		"versions: [{ version: 1.0.0, draft: " + g.pickBool(false) + " }]",
	}
	return brokertest.BuildCallerFlowSetup(strings.Join(keys, ", "))
}

func (g startSetupGenerator) generateProjectSetup() string {
	keys := fmt.Sprintf("archived: %s, duo: %s, visibility: %s",
		g.pickBool(false), g.pickBool(true), g.pickValue("private", "public"))
	consumerKeys := fmt.Sprintf("version: %s, %s",
		g.pickValue("1.0.0", "2"), g.pickValue("service_account: duo", "runner: gitlab_ci"))
	return brokertest.BuildShopSetup(keys, consumerKeys)
}

// startDecisionReader asks each interface whether the user developer can start [brokertest.CallerFlow]. Its methods
// return the reasons of the refusal, separated by spaces, or "" if the start is allowed.
type startDecisionReader struct {
	broker    *brokertest.Broker
	developer *client.Client
	tools     brokertest.MCPClient
}

func (r startDecisionReader) joinReasons(reasons []brokerv1.Reason) string {
	return strings.Trim(fmt.Sprint(reasons), "[]")
}

func (r startDecisionReader) joinErrorReasons(err error) string {
	r.broker.T.Helper()
	if err == nil {
		return ""
	}
	refusal := client.RefusalOf(err)
	require.NotNil(r.broker.T, refusal, "expected a refusal, got %v", err)
	return r.joinReasons(append([]brokerv1.Reason{refusal.Reason}, refusal.Also...))
}

func (r startDecisionReader) callStartSession(caller *client.Client, onBehalfOf string, validateOnly bool) string {
	request := brokertest.NewStartRequest(brokertest.CallerFlow, "Go.")
	request.OnBehalfOf = onBehalfOf
	request.ValidateOnly = validateOnly
	_, err := caller.Sessions.StartSession(r.broker.Context(), request)
	return r.joinErrorReasons(err)
}

// callListFlows also asserts that the flow's CanStart field is consistent with its reasons.
func (r startDecisionReader) callListFlows() string {
	request := &brokerv1.ListFlowsRequest{Project: brokertest.ShopPath}
	response, err := r.developer.Sessions.ListFlows(r.broker.Context(), request)
	if err != nil {
		return r.joinErrorReasons(err)
	}
	flow := response.Flows[0]
	require.Equal(r.broker.T, len(flow.Reasons) == 0, flow.CanStart, "CanStart with reasons %v", flow.Reasons)
	return r.joinReasons(flow.Reasons)
}

func (r startDecisionReader) callExplainStart() string {
	request := &brokerv1.ExplainStartRequest{Project: brokertest.ShopPath, Flow: brokertest.CallerFlow}
	response, err := r.developer.Sessions.ExplainStart(r.broker.Context(), request)
	require.NoError(r.broker.T, err)
	checks := response.Checks
	for _, flow := range response.Flows {
		checks = append(checks, flow.Checks...)
	}
	var reasons []brokerv1.Reason
	for _, check := range checks {
		if !check.Passed {
			reasons = append(reasons, check.Reason)
		}
	}
	return r.joinReasons(reasons)
}

// callStartTool appends extraFields, which is empty or starts with a comma, to the tool's arguments.
func (r startDecisionReader) callStartTool(extraFields string) string {
	arguments := `{"project_id": "7", "flow": "triage", "goal": "Go."` + extraFields + "}"
	return r.tools.Call("start_duo_session", arguments).JoinReasons()
}

func (r startDecisionReader) callListFlowsTool() string {
	result := r.tools.Call("list_duo_agents_and_flows", `{"project_id": "7"}`)
	if result.IsError {
		return result.JoinReasons()
	}
	return strings.Join(result.Items[0].Reasons, " ")
}

func TestStartAuthorization_IsConsistentAcrossInterfaces(t *testing.T) {
	t.Parallel()
	const setupCount = 80
	broker := brokertest.NewBroker(t)
	developer, chatService := broker.NewClientAs("developer"), broker.NewClientAs("chat-service")
	reader := startDecisionReader{
		broker:    broker,
		developer: developer,
		tools:     broker.ConnectMCP(broker.GetToken("developer")),
	}
	generator := startSetupGenerator{random: rand.New(rand.NewPCG(1, 2))}

	distinctDecisions := map[string]bool{}
	for range setupCount {
		setups := []string{generator.generateGroupSetup(), generator.generateFlowSetup(), generator.generateProjectSetup()}
		broker.ApplySetup(setups...)
		expected := reader.callStartSession(developer, "", false)
		distinctDecisions[expected] = true

		decisionsByInterface := map[string]string{
			"StartSession dry run":           reader.callStartSession(developer, "", true),
			"delegated StartSession dry run": reader.callStartSession(chatService, "developer", true),
			"start_duo_session":              reader.callStartTool(""),
			"start_duo_session dry run":      reader.callStartTool(`, "dry_run": true`),
			"ListFlows":                      reader.callListFlows(),
			"list_duo_agents_and_flows":      reader.callListFlowsTool(),
			"ExplainStart":                   reader.callExplainStart(),
		}
		for interfaceName, actual := range decisionsByInterface {
			require.Equal(t, expected, actual, "%s differs from StartSession with setups %v", interfaceName, setups)
		}
	}
	require.True(t, distinctDecisions[""], "at least one generated setup must allow the start")
	require.Greater(t, len(distinctDecisions), 20, "number of distinct decisions for the generated setups")
}
