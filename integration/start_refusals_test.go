package integration

import (
	"cmp"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// Values of Refusal.FixedBy.
const (
	fixedByCaller     = "caller"
	fixedByGroupOwner = "group_owner"
	fixedByOperator   = "operator"
)

// startRefusalCase describes how a start differs from one that succeeds, and the expected refusal.
type startRefusalCase struct {
	name string
	// token defaults to the developer's.
	token string
	// setups are applied after BaseSetup.
	setups []string
	// override has the fields that replace those of newCallerFlowRequest.
	override *brokerv1.StartSessionRequest

	reason  brokerv1.Reason
	fixedBy string
}

// runStartRefusalCases runs each of cases as a subtest. The start must be refused for exactly one reason, which is not
// retryable, and must write nothing.
func runStartRefusalCases(sharedBroker *brokertest.Broker, cases []startRefusalCase) {
	for _, test := range cases {
		sharedBroker.T.Run(test.name, func(t *testing.T) {
			broker := sharedBroker.ForTest(t)
			broker.ApplySetup(brokertest.BaseSetup)
			broker.ApplySetup(test.setups...)
			request := newCallerFlowRequest()
			proto.Merge(request, test.override)
			caller := broker.NewClient(cmp.Or(test.token, broker.GetToken("developer")))

			refusal := broker.RequireStartRefused(caller, request, test.reason)
			assert.Equal(t, test.fixedBy, refusal.FixedBy)
			assert.False(t, refusal.Retryable)
			assert.Empty(t, refusal.Also)
		})
	}
}

func TestStartSession_RefusesInvalidCallersAndRequests(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	type request = brokerv1.StartSessionRequest
	forDeveloper := &request{OnBehalfOf: "developer"}
	serviceToken := broker.GetToken("chat-service")
	expiredToken := broker.CreateToken(
		&brokerv1.CreateTokenRequest{User: "developer", ExpiresIn: durationpb.New(time.Nanosecond)})
	revokedToken := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "colleague"})
	revokeTokens(broker, &brokerv1.RevokeTokensRequest{User: "colleague"})
	createScopedToken := func(scope string) string {
		return broker.CreateToken(&brokerv1.CreateTokenRequest{User: "developer", Scope: scope})
	}
	newTokenCase := func(name, token string, reason brokerv1.Reason) startRefusalCase {
		return startRefusalCase{name: name, token: token, reason: reason, fixedBy: fixedByCaller}
	}
	newInvalidArgumentCase := func(name string, override *request) startRefusalCase {
		return startRefusalCase{
			name: name, override: override, reason: brokerv1.Reason_INVALID_ARGUMENT, fixedBy: fixedByCaller,
		}
	}

	runStartRefusalCases(broker, []startRefusalCase{
		{name: "unknown token", token: "brk_UNKNOWN", reason: brokerv1.Reason_UNAUTHENTICATED, fixedBy: fixedByOperator},
		{name: "expired token", token: expiredToken, reason: brokerv1.Reason_UNAUTHENTICATED, fixedBy: fixedByOperator},
		{name: "revoked token", token: revokedToken, reason: brokerv1.Reason_UNAUTHENTICATED, fixedBy: fixedByOperator},
		newTokenCase("scope read_api", createScopedToken("read_api"), brokerv1.Reason_TOKEN_NOT_ALLOWED),
		newTokenCase("scope mcp", createScopedToken("mcp"), brokerv1.Reason_TOKEN_NOT_ALLOWED),
		newTokenCase("admin token", brokertest.AdminToken, brokerv1.Reason_TOKEN_NOT_ALLOWED),
		newTokenCase("session token", broker.StartRun("developer").Token, brokerv1.Reason_TOKEN_NOT_ALLOWED),
		newTokenCase("service without an owner", serviceToken, brokerv1.Reason_INVALID_ARGUMENT),
		newTokenCase("user is not a member", broker.GetToken("outsider"), brokerv1.Reason_PROJECT_NOT_FOUND),

		newInvalidArgumentCase("blank goal", &request{Goal: " \n"}),
		newInvalidArgumentCase("NUL in the goal", &request{Goal: "a\x00"}),
		newInvalidArgumentCase("goal has too many characters", &request{Goal: strings.Repeat("a", 65_537)}),
		newInvalidArgumentCase("goal has too many bytes", &request{Goal: strings.Repeat("é", maxGoalBytes/len("é")+1)}),
		newInvalidArgumentCase("both flow name and flow ID", &request{FlowId: 2}),

		{
			name: "blocked user", setups: []string{brokertest.BlockedDeveloperSetup},
			reason: brokerv1.Reason_USER_BLOCKED, fixedBy: fixedByOperator,
		},
		{
			name: "user on behalf of another user", override: &request{OnBehalfOf: "maintainer"},
			reason: brokerv1.Reason_DELEGATION_NOT_ALLOWED, fixedBy: fixedByOperator,
		},
		{
			name: "admin on behalf of a user", token: brokertest.AdminToken, override: forDeveloper,
			reason: brokerv1.Reason_DELEGATION_NOT_ALLOWED, fixedBy: fixedByOperator,
		},
		{
			name: "service of another group", token: broker.GetToken("foreign-service"), override: forDeveloper,
			reason: brokerv1.Reason_PROJECT_NOT_FOUND, fixedBy: fixedByCaller,
		},
		{
			name: "service on behalf of a service account", token: serviceToken, override: &request{OnBehalfOf: "duo"},
			reason: brokerv1.Reason_PROJECT_NOT_FOUND, fixedBy: fixedByCaller,
		},
		{
			name: "service on behalf of a blocked user", token: serviceToken, override: forDeveloper,
			setups: []string{brokertest.BlockedDeveloperSetup},
			reason: brokerv1.Reason_PROJECT_NOT_FOUND, fixedBy: fixedByCaller,
		},
		{
			name: "role security manager", setups: []string{brokertest.BuildDeveloperRoleSetup("security_manager")},
			reason: brokerv1.Reason_ROLE_TOO_LOW, fixedBy: fixedByOperator,
		},
		{
			name: "user is not a member of a public project", token: broker.GetToken("outsider"),
			setups: []string{brokertest.BuildShopSetup("visibility: public", brokertest.DefaultConsumerKeys)},
			reason: brokerv1.Reason_ROLE_TOO_LOW, fixedBy: fixedByOperator,
		},
		{
			name: "flow is not enabled in the project", override: &request{Project: "acme/docs"},
			reason: brokerv1.Reason_FLOW_NOT_FOUND, fixedBy: fixedByOperator,
		},
		{
			name: "flow is not allowed for the service", token: broker.GetToken("mute-service"),
			override: &request{OnBehalfOf: "developer", Flow: brokertest.WorkerFlow},
			reason:   brokerv1.Reason_FLOW_NOT_FOUND, fixedBy: fixedByOperator,
		},
	})
}

func TestStartSession_RefusesUnusableConfigurations(t *testing.T) {
	t.Parallel()
	newCase := func(name string, reason brokerv1.Reason, fixedBy string, setups ...string) startRefusalCase {
		return startRefusalCase{name: name, reason: reason, fixedBy: fixedBy, setups: setups}
	}
	// Each of these returns a setup that adds keys to one entry of BaseSetup.
	withProjectKeys := func(keys string) string { return brokertest.BuildShopSetup(keys, brokertest.DefaultConsumerKeys) }
	withFlowKeys := func(keys string) string { return brokertest.BuildCallerFlowSetup(brokertest.DefaultFlowKeys + keys) }
	withGroupSettings := func(keys string) string {
		return brokertest.BuildAcmeSettingsSetup("settings: { " + keys + " }")
	}
	withAccountKeys := func(keys string) string {
		return "service_accounts: [{ id: 900, username: duo, email: duo@example.com, " + keys + " }]"
	}

	runStartRefusalCases(brokertest.NewBroker(t), []startRefusalCase{
		newCase("archived project", brokerv1.Reason_PROJECT_ARCHIVED, fixedByOperator,
			withProjectKeys("archived: true")),
		newCase("Duo disabled in the project", brokerv1.Reason_DUO_DISABLED, fixedByOperator,
			withProjectKeys("duo: false")),
		newCase("Duo disabled in the group", brokerv1.Reason_DUO_DISABLED, fixedByOperator,
			withGroupSettings("duo: false")),
		newCase("no seat", brokerv1.Reason_SEAT_REQUIRED, fixedByOperator,
			withGroupSettings("seats: []")),
		newCase("flow disabled", brokerv1.Reason_FLOW_DISABLED, fixedByOperator,
			withFlowKeys("enabled: false")),
		newCase("custom flows disabled", brokerv1.Reason_FLOW_TYPE_DISABLED, fixedByOperator,
			withGroupSettings("custom_flows: false")),
		newCase("custom agents disabled", brokerv1.Reason_FLOW_TYPE_DISABLED, fixedByOperator,
			withFlowKeys("type: agent"), withGroupSettings("custom_agents: false")),
		newCase("third-party flows disabled", brokerv1.Reason_FLOW_TYPE_DISABLED, fixedByOperator,
			withFlowKeys("type: third_party_flow"), withGroupSettings("third_party_flows: false")),
		newCase("foundational flows disabled", brokerv1.Reason_FLOW_TYPE_DISABLED, fixedByOperator,
			withFlowKeys("foundational: true"), withGroupSettings("foundational_flows: false")),
		newCase("flow not in the allowlist", brokerv1.Reason_FLOW_NOT_ALLOWLISTED, fixedByOperator,
			withFlowKeys("foundational: true"), withGroupSettings("foundational_allowlist: [developer/v1]")),
		newCase("flow of another group", brokerv1.Reason_FLOW_FROM_OTHER_GROUP, fixedByOperator,
			brokertest.BuildCallerFlowSetup("group: globex, versions: [{ version: 1.0.0 }]"),
			withGroupSettings("own_flows_only: true")),
		newCase("restricted flow", brokerv1.Reason_FLOW_RESTRICTED, fixedByOperator,
			brokertest.BuildCallerFlowSetup("group: globex, restricted: true, versions: [{ version: 1.0.0 }]")),
		newCase("beta flow", brokerv1.Reason_BETA_FEATURES_DISABLED, fixedByGroupOwner,
			withFlowKeys("beta: true")),
		newCase("flow requires a higher plan", brokerv1.Reason_PLAN_REQUIRED, fixedByOperator,
			withFlowKeys("plan: ultimate"), brokertest.BuildAcmeSettingsSetup("plan: premium")),
		newCase("missing version", brokerv1.Reason_FLOW_VERSION_UNAVAILABLE, fixedByOperator,
			brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 2.0.0 }]")),
		newCase("draft version", brokerv1.Reason_FLOW_VERSION_UNAVAILABLE, fixedByOperator,
			brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0, draft: true }]")),
		newCase("no service account", brokerv1.Reason_COMPOSITE_IDENTITY_REQUIRED, fixedByOperator,
			brokertest.BuildShopSetup("", "version: 1.0.0, runner: caller")),
		newCase("composite identity disabled", brokerv1.Reason_COMPOSITE_IDENTITY_REQUIRED, fixedByOperator,
			withAccountKeys("composite_identity: false")),
		newCase("blocked service account", brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE, fixedByOperator,
			withAccountKeys("blocked: true")),
		newCase("service account is a reporter", brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE, fixedByOperator,
			brokertest.BuildAcmeSetup("developer: developer, duo: reporter", "")),
		newCase("no runner project", brokerv1.Reason_RUNNER_UNAVAILABLE, fixedByOperator,
			brokertest.BuildShopSetup("", "version: 1.0.0, service_account: duo, runner: gitlab_ci")),
	})
}

func TestStartSession_RefusesStartsOverLimits(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--starts-per-minute=2", "--active-sessions-per-user=1")
	developer := broker.NewClientAs("developer")
	broker.StartRun("developer")

	refusal := broker.RequireStartRefused(developer, newCallerFlowRequest(), brokerv1.Reason_SESSION_LIMIT_REACHED)
	assert.True(t, refusal.Retryable)

	// The refused start was the second of this minute.
	refusal = broker.RequireStartRefused(developer, newCallerFlowRequest(), brokerv1.Reason_RATE_LIMITED)
	assert.True(t, refusal.Retryable)
	assert.Positive(t, refusal.RetryAfter)

	// The rate limit belongs to the owner: it applies to a service that acts for them, and not to another user.
	delegated := &brokerv1.StartSessionRequest{Project: brokertest.ShopPath, Goal: "true", OnBehalfOf: "DEVELOPER"}
	broker.RequireStartRefused(broker.NewClientAs("chat-service"), delegated, brokerv1.Reason_RATE_LIMITED)
	broker.StartRun("colleague")
}

func TestStartSession_ListsAllReasonsOnlyToDevelopers(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(
		brokertest.BuildShopSetup("archived: true", "version: 9, runner: caller"),
		brokertest.BuildCallerFlowSetup(brokertest.DefaultFlowKeys+"beta: true"),
	)
	applyHalt(broker, &brokerv1.HaltRequest{})

	refusal := broker.RequireStartRefused(broker.NewClientAs("developer"), newCallerFlowRequest(), brokerv1.Reason_HALTED)
	assert.Equal(t, "PROJECT_ARCHIVED,BETA_FEATURES_DISABLED,FLOW_VERSION_UNAVAILABLE,COMPOSITE_IDENTITY_REQUIRED",
		refusal.Metadata["also"])

	// A reporter gets none of these reasons, and the guidance does not imply that the role is the only one.
	reporter := broker.NewClientAs("reporter")
	refusal = broker.RequireStartRefused(reporter, newCallerFlowRequest(), brokerv1.Reason_ROLE_TOO_LOW)
	assert.Empty(t, refusal.Also)
	assert.Equal(t, "Your role in acme/web/shop is Reporter, and running a flow requires Developer or higher. "+
		"Ask an operator to give you that role in the setup file; trying again before then will not help. "+
		"Whether this flow is available there is checked only after that. "+brokertest.NoSessionGuidance, refusal.Guidance)

	logLineCount := strings.Count(broker.Process.Stderr.String(), `"msg":"refused","reason":"ROLE_TOO_LOW"`)
	assert.Equal(t, 2, logLineCount, "the dry run and the start each log one line")
}

func TestProjectNotFound_IsIdenticalForHiddenAndMissingProjects(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	developer, service := broker.NewClientAs("developer").Sessions, broker.NewClientAs("chat-service").Sessions
	collectRefusals := func() []*client.Refusal {
		var refusals []*client.Refusal
		recordRefusal := func(_ proto.Message, err error) {
			refusals = append(refusals, brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND))
		}
		ctx := t.Context()
		for _, project := range []string{"globex/new", "31"} {
			recordRefusal(developer.StartSession(ctx, &brokerv1.StartSessionRequest{Project: project, Goal: "g"}))
			recordRefusal(
				developer.StartSession(ctx, &brokerv1.StartSessionRequest{Project: project, Goal: "g", RequestId: "r"}),
			)
			recordRefusal(developer.ListFlows(ctx, &brokerv1.ListFlowsRequest{Project: project}))
			recordRefusal(developer.ListSessions(ctx, &brokerv1.ListSessionsRequest{Project: project}))
			recordRefusal(service.ListSessions(ctx, &brokerv1.ListSessionsRequest{Project: project}))
		}
		return refusals
	}

	missingProjectRefusals := collectRefusals()
	broker.ApplySetup("projects: [{ id: 31, path: globex/new, archived: true }]")
	require.Equal(t, missingProjectRefusals, collectRefusals())
}

func TestStartSession_DescribesMalformedBody(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.GetToken("developer")
	const json, protobuf = "application/json", "application/proto"
	for _, test := range []struct{ name, contentType, body, expectedError string }{
		{"typo", json, `{"project": "7", "goal": "g", "validate_once": true}`, `unknown field \"validate_once\"`},
		{"output field", json, `{"project": "7", "goal": "g", "source": "SOURCE_MCP"}`, `unknown field \"source\"`},
		{"wrong type", json, `{"project": 7, "goal": "g"}`, "invalid value for string field project"},
		{"truncated JSON", json, `{"project": "7", "goal": "g"`, "not valid JSON"},
		{"oversized body", json, `{"goal": "` + strings.Repeat("g", mebibyte) + `"}`, bodyTooLargeGuidance},
		{"unknown field number", protobuf, "\x0a\x017\x12\x01g\xf8\x01\x01", "field number 31"},
	} {
		t.Run(test.name, func(t *testing.T) {
			broker := broker.ForTest(t)
			broker.RequireNoWrites(func() {
				response := broker.SendRequest(http.MethodPost, startProcedure, test.body,
					"Private-Token", token, "Content-Type", test.contentType)
				assert.Equal(t, http.StatusBadRequest, response.StatusCode)
				assert.Contains(t, response.Body, "INVALID_ARGUMENT")
				assert.Contains(t, response.Body, test.expectedError)
			})
		})
	}
}
