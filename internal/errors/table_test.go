package errors

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// reasonsByCode repeats the codes of reasonTable, because other programs depend on them.
var reasonsByCode = map[connect.Code]string{
	connect.CodeUnauthenticated: "UNAUTHENTICATED",
	connect.CodePermissionDenied: `USER_BLOCKED TOKEN_NOT_ALLOWED DELEGATION_NOT_ALLOWED ROLE_TOO_LOW
		OUTSIDE_SESSION_SCOPE TOOL_DENIED TOOL_APPROVAL_REQUIRED HOST_NOT_ALLOWED MODEL_NOT_ALLOWED`,
	connect.CodeResourceExhausted: "RATE_LIMITED SESSION_LIMIT_REACHED BUDGET_EXCEEDED",
	connect.CodeInvalidArgument:   "INVALID_ARGUMENT",
	connect.CodeNotFound:          "PROJECT_NOT_FOUND FLOW_NOT_FOUND SESSION_NOT_FOUND",
	connect.CodeFailedPrecondition: `HALTED PROJECT_ARCHIVED DUO_DISABLED SEAT_REQUIRED FLOW_DISABLED FLOW_TYPE_DISABLED
		FLOW_NOT_ALLOWLISTED FLOW_FROM_OTHER_GROUP FLOW_RESTRICTED BETA_FEATURES_DISABLED PLAN_REQUIRED
		FLOW_VERSION_UNAVAILABLE COMPOSITE_IDENTITY_REQUIRED SERVICE_ACCOUNT_UNAVAILABLE RUNNER_UNAVAILABLE
		SESSION_NOT_WAITING SESSION_ENDED SESSION_ALREADY_CLAIMED UPSTREAM_REFUSED SETTING_LOCKED`,
	connect.CodeAlreadyExists: "REQUEST_ID_REUSED",
	connect.CodeUnavailable:   "RUN_NOT_READY DEPENDENCY_UNAVAILABLE OUTCOME_UNKNOWN",
	connect.CodeInternal:      "INTERNAL",
}

func TestReasonTable_DefinesEveryReasonWithStableCode(t *testing.T) {
	t.Parallel()
	for number, name := range brokerv1.Reason_name {
		if reason := brokerv1.Reason(number); reason != brokerv1.Reason_REASON_UNSPECIFIED {
			assert.Contains(t, strings.Fields(reasonsByCode[reasonTable[reason].code]), name)
			assert.Contains(t, reasonTable[reason].guidance, VariantDefault, name)
		}
	}
}

// listSampleRefusals returns the result of every constructor. It must produce every variant in reasonTable.
func listSampleRefusals() []*Refusal {
	location := FlowLocation{Project: "acme/shop", Group: "acme", Flow: "triage"}
	mismatch := RoleMismatch{Project: "acme/shop", Role: "Reporter", RequiredRole: "Developer"}
	approval := PendingApproval{Tool: "save_note", Owner: "ada", WebURL: "http://broker.test", SessionID: 1, PendingID: 2}
	cause := assert.AnError
	return []*Refusal{
		NewRateLimited(60, "starts", time.Second),
		NewTooManyWaits(10),
		NewOverloaded(),
		NewShuttingDown(),
		NewGitLabLookupsLimited(150, "project", time.Second),
		NewMisconfigured("--gitlab-url is not set"),
		NewAccountTokenMisconfigured("duo", AccountTokenNotSet),
		NewUserLocked("ada"),
		NewUserRejectedByGitLab("Your account has been blocked."),
		NewUnavailable(DependencyGitLab, cause),
		NewOutcomeUnknown(DependencyDatabase, cause),
		NewNonIdempotentOutcomeUnknown(DependencyGitLab, cause),
		NewStartOutcomeUnknown(true, cause),
		NewStartOutcomeUnknown(false, cause),
		NewInternal(cause),

		NewMissingToken(),
		NewInvalidToken(TokenExpired),
		NewInvalidIDToken("http://broker.test"),
		NewTokenOfEndedRun(),
		NewUnknownIDTokenIssuer("https://oidc.example.com"),
		NewIDTokenNotValidYet(time.Minute),
		ToRefusal(ForInspectedToken(NewInvalidToken(TokenExpired))),
		NewInvalidServiceToken(TokenRevoked), NewExpiredSessionToken(),
		NewUserBlocked("ada"),
		NewOwnerBlocked(),
		NewTokenNotAllowed("A session token", "start", "a user's token"),
		NewNotRunner("A session token"),
		NewInsufficientScope("read_api", "start a session"),
		NewNotOwnerOrStarter(1, "ada", "answer a session"),
		NewNotApprover(1, "ada"),
		NewUnsupportedGitLabToken(GitLabBotToken),
		NewDelegationNotAllowed(),

		NewProjectNotFound("acme/shop"),
		NewDelegatedProjectNotFound("acme/shop", "ada"),
		NewProjectOnOtherHost("https://other.example/acme/shop", "https://gitlab.example"),
		NewSessionProjectNotFound("acme/shop"), NewProjectNotFound("acme/shop").AsProjectNotServed(),
		NewRoleTooLow("ada", mismatch),
		NewDelegatedRoleTooLow("ada", mismatch),
		NewSessionRoleTooLow(mismatch),
		NewFlowNotFound("review", "acme/shop", []FlowSummary{{Name: "triage"}}),
		NewFlowNotFound("review", "acme/shop", nil),
		NewSessionFlowNotFound("triage", "acme/shop"),

		NewSettingStated("duo", "acme"),
		NewSettingOperatorOnly("plan", "acme"),
		NewSettingRestrictedByGroup("duo", "acme"),
		NewGroupNotFound("acme"),
		NewProjectRoleTooLow("changing its settings", mismatch),
		NewGroupRoleTooLow(
			"changing its settings",
			"acme",
			"Maintainer",
			"Owner",
		),
		NewFlowNotAvailable("review", "acme", nil),

		NewHalted(location, HaltDetails{Scope: "everything"}),
		NewHalted(location, HaltDetails{Scope: "group", Name: "acme", LiftedBy: FixedByGroupOwner, OwnerGroup: "acme"}),
		NewHalted(location, HaltDetails{Scope: "project", Name: "acme/shop", LiftedBy: FixedByProjectMaintainer}),
		NewProjectArchived(location),
		NewDuoDisabledInProject(location),
		NewDuoDisabledInGroup(location),
		NewSeatRequired(location, "ada"),
		NewFlowDisabled(location),
		NewFlowTypeDisabled(location, "custom_flows"),
		NewFlowNotAllowlisted(location),
		NewFlowFromOtherGroup(location),
		NewFlowRestricted(location),
		NewBetaFeaturesDisabled(location),
		NewPlanRequired(location, "free", "premium"),
		NewVersionNotFound(location, "1"),
		NewVersionIsDraft(location, "1"),
		NewCompositeIdentityRequired(location),
		NewServiceAccountRoleTooLow(location, "duo"),
		NewServiceAccountBlocked(location, "duo"),
		NewServiceAccountTokenUnusable("duo", AccountTokenInactive),
		NewSessionVersionUnavailable(location, "1"),
		NewRunnerProjectMissing(location),
		NewCallerFlowOverMCP(location),

		NewSessionLimitReached("ada", 10),
		NewRequestIDReused(1),
		NewSessionNotFound(1),
		NewSessionNotWaiting(1, "running"),
		NewStaleQuestion(1, "idle"),
		NewSessionEnded(1, "failed"),
		NewRunEnded(1, "idle"),
		NewSessionAlreadyClaimed(1, "running"),
		NewRunNotReady(1),
		NewRunHalted(1, NewHalted(location, HaltDetails{Scope: "everything"})),

		NewOutsideSessionProject("acme/shop"),
		NewForbiddenRequest("delete a branch"),
		NewToolDeniedByProject(location, "search"),
		NewToolDeniedByGroup(location, "search"),
		NewToolNotInFlow(location, "search"),
		NewToolCallRejected("save_note", ""),
		NewToolApprovalRequired(approval),
		NewOtherApprovalPending(approval),
		NewUpstreamRefused("GitLab returned 409"),
		NewOrbitPlanRequired("acme", "free", "premium"),
		NewNoOrbitGroup("premium"),
		NewOrbitCallerError("invalid", "The query is invalid."),
		NewOrbitOperatorError("quota", "The quota is used up."),
		NewOrbitRetryableError("timeout", "The query timed out."),
		NewHostNotAllowed("example.com"),
		NewHostNotPublic("example.com"),
		NewProviderNetworkAccess("mcp_servers"),
		NewSessionBudgetExceeded(location, "10.00"),
		NewUserBudgetExceeded("acme", "developer", "100.00"),
		NewGroupBudgetExceeded("acme", "2000.00"),
		NewModelWithoutPrice("anthropic", "small", []string{"large-*"}),
		NewOtherModelProvider("review", "openai"),

		NewInvalidField("goal", "is missing"),
		NewBodyTooLarge(1024),
		NewInvalidSetup([]string{"line 1: unknown key."}),
		NewUnsafeSetup([]string{`line 1: the group acme omits "members".`}),
	}
}

func TestRefusals_Render(t *testing.T) {
	t.Parallel()
	parties := []ResponsibleParty{"caller", "project_maintainer", "group_owner", "operator", "nobody"}
	renderedVariants := map[brokerv1.Reason]map[Variant]bool{}
	for _, refusal := range listSampleRefusals() {
		guidance := refusal.Error()
		assert.Regexp(t, `(?s)^.{40,}\.$`, guidance, "%s, variant %v", refusal.Reason, refusal.Variant)
		assert.NotContains(t, guidance, "${", "the constructor must supply every placeholder")
		assert.NotContains(t, guidance, assert.AnError.Error(), "a cause must reach only the log")
		assert.Contains(t, parties, refusal.GetResponsibleParty(), guidance)
		if renderedVariants[refusal.Reason] == nil {
			renderedVariants[refusal.Reason] = map[Variant]bool{}
		}
		renderedVariants[refusal.Reason][refusal.Variant] = true
	}
	for reason, definition := range reasonTable {
		assert.ElementsMatch(t, slices.Collect(maps.Keys(definition.guidance)),
			slices.Collect(maps.Keys(renderedVariants[reason])), "the variants of %s", reason)
	}
}

func TestListSampleRefusals_CallsEveryConstructor(t *testing.T) {
	t.Parallel()
	testSource, err := os.ReadFile("table_test.go")
	require.NoError(t, err)
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && strings.HasPrefix(function.Name.Name, "New") {
				isCalled := strings.Contains(string(testSource), function.Name.Name+"(")
				assert.True(t, isCalled, "add %s to listSampleRefusals", function.Name.Name)
			}
		}
	}
}
