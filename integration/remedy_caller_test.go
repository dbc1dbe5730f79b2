package integration

import (
	"fmt"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

const gitLabTokenPage = "/-/user_settings/personal_access_tokens?name=broker&scopes=api"

// useNewToken returns a step that makes the caller a new token of developer with scope, from the directory's issuer.
func useNewToken(scope string) func(*remedyFixture) {
	return func(f *remedyFixture) {
		if f.gitLab != nil {
			f.token = f.gitLab.NewToken(gitlabtest.Token{UserID: userIDsByName["developer"], Scopes: []string{scope}})
			return
		}
		f.token = f.CreateToken(&brokerv1.CreateTokenRequest{User: "developer", Scope: scope})
	}
}

// putGitLabDeveloper returns a step that gives developer the state of user in GitLab.
func putGitLabDeveloper(user gitlabtest.User) func(*remedyFixture) {
	user.ID, user.Username = userIDsByName["developer"], "developer"
	return func(f *remedyFixture) { f.gitLab.PutUser(user) }
}

func (f *remedyFixture) useBrokerToken() {
	f.token = f.CreateToken(&brokerv1.CreateTokenRequest{User: "developer"})
}

func (f *remedyFixture) becomeDelegatingService() {
	f.token, f.request.OnBehalfOf = f.CreateToken(&brokerv1.CreateTokenRequest{Service: "remedy-service"}), "developer"
}

func (f *remedyFixture) claimSession() *client.Refusal {
	request := &brokerv1.ClaimSessionRequest{SessionId: f.run.SessionID}
	return f.toRefusal(brokertest.DiscardResult(f.NewClient(f.token).Runs.ClaimSession(f.Context(), request)))
}

// useIDToken makes the caller the CI job of the pipeline of f.run, with an ID token for audience.
func (f *remedyFixture) useIDToken(audience string) {
	pipeline := brokertest.GitLabFixture{Broker: f.Broker, GitLab: f.gitLab}.WaitForPipeline(f.run.SessionID)
	f.token = f.gitLab.SignIDToken(pipeline.ID, audience, nil)
}

// useRunner returns a step that gives the flow the runner.
func useRunner(runner string) func(*remedyFixture) {
	return editSetup(func(s *remedySetup) { s.consumer = "version: 1.0.0, service_account: duo, runner: " + runner })
}

func listCallerRemedyCases() []remedyCase {
	createToken := actAsCaller(useNewToken("api"))
	createToken.gitLabPage = gitLabTokenPage
	blockUser := editSetup(func(s *remedySetup) { s.isUserBlocked = true })
	unblockUser := actInDirectory(brokererrors.FixedByOperator, "/admin/users?filter=blocked",
		editSetup(func(s *remedySetup) { s.isUserBlocked = false }))
	return append(listValidationRemedyCases(), []remedyCase{
		{
			name: "unknown token", reason: brokerv1.Reason_UNAUTHENTICATED,
			cause:  func(f *remedyFixture) { f.token = "glpat-unknown-token-0123456789" },
			remedy: actInDirectory(brokererrors.FixedByCaller, gitLabTokenPage, useNewToken("api")),
		},
		{
			name: "revoked token of a service", reason: brokerv1.Reason_UNAUTHENTICATED,
			cause: func(f *remedyFixture) {
				f.becomeDelegatingService()
				revokeTokens(f.Broker, &brokerv1.RevokeTokensRequest{Service: "remedy-service"})
				f.Deployment.Tokens.Delete("remedy-service")
			},
			remedy: actAsOperator((*remedyFixture).becomeDelegatingService),
		},
		{
			name: "missing token", reason: brokerv1.Reason_UNAUTHENTICATED, variant: brokererrors.VariantMissingToken,
			cause: func(f *remedyFixture) { f.token = "" }, remedy: createToken,
		},
		{
			name: "inspected token", reason: brokerv1.Reason_UNAUTHENTICATED, variant: brokererrors.VariantInspectedToken,
			cause: func(f *remedyFixture) { f.run.Token = "eyJ.invalid.token" }, call: authorizeRunToken(0), remedy: noRemedy,
		},
		{
			name: "ended run", reason: brokerv1.Reason_UNAUTHENTICATED, variant: brokererrors.VariantRunningSession,
			cause: runSteps((*remedyFixture).becomeJob, reportStatus(brokertest.StatusFinished)),
			call:  (*remedyFixture).readSession, remedy: noRemedy,
		},
		{
			name: "wrong audience", reason: brokerv1.Reason_UNAUTHENTICATED, variant: brokererrors.VariantIDToken,
			requiresGitLab: true, call: (*remedyFixture).claimSession,
			cause: runSteps(useRunner("gitlab_ci"), (*remedyFixture).startRun,
				func(f *remedyFixture) { f.useIDToken("https://other.example.com") }),
			remedy: actAsOperator(func(f *remedyFixture) {
				f.startRun()
				f.useIDToken(f.URL)
			}),
		},
		{
			name: "caller", reason: brokerv1.Reason_USER_BLOCKED,
			cause: runSteps((*remedyFixture).useBrokerToken, blockUser), remedy: unblockUser,
		},
		{
			name: "owner of a session", reason: brokerv1.Reason_USER_BLOCKED, variant: brokererrors.VariantRunningSession,
			cause: runSteps((*remedyFixture).becomeJob, blockUser), call: (*remedyFixture).readSession, remedy: unblockUser,
		},
		{
			name: "locked", reason: brokerv1.Reason_USER_BLOCKED, variant: brokererrors.VariantUserLocked,
			requiresGitLab: true, remedy: noRemedy,
			cause: runSteps((*remedyFixture).useBrokerToken, putGitLabDeveloper(gitlabtest.User{Locked: true})),
		},
		{
			name: "terms", reason: brokerv1.Reason_USER_BLOCKED, variant: brokererrors.VariantRejectedByGitLab,
			requiresGitLab: true, cause: putGitLabDeveloper(gitlabtest.User{MustAcceptTerms: true}),
			remedy: actAsCaller(putGitLabDeveloper(gitlabtest.User{})),
		},
		{
			name: "admin token", reason: brokerv1.Reason_TOKEN_NOT_ALLOWED,
			cause: func(f *remedyFixture) { f.token = brokertest.AdminToken }, remedy: actAsCaller(useTokenOf("developer")),
		},
		{
			name: "scope", reason: brokerv1.Reason_TOKEN_NOT_ALLOWED, variant: brokererrors.VariantInsufficientScope,
			cause: useNewToken("read_api"), remedy: createToken,
		},
		{
			name: "bot token", reason: brokerv1.Reason_TOKEN_NOT_ALLOWED, variant: brokererrors.VariantUnsupportedGitLabToken,
			requiresGitLab: true, cause: useTokenOf("duo"), remedy: createToken,
		},
		{
			name:    "not the owner",
			reason:  brokerv1.Reason_TOKEN_NOT_ALLOWED,
			variant: brokererrors.VariantNotOwner,
			cause: runSteps(
				(*remedyFixture).startRun,
				reportStatus(brokertest.StatusInputRequired),
				useTokenOf("maintainer"),
			),
			call:   (*remedyFixture).answerSession,
			remedy: noRemedy,
		},
		{
			name: "service", reason: brokerv1.Reason_DELEGATION_NOT_ALLOWED,
			cause: runSteps(editSetup(func(s *remedySetup) { s.service = "can: [work]" }),
				(*remedyFixture).becomeDelegatingService),
			remedy: actAsOperator(editSetup(func(s *remedySetup) { s.service = "can: [work, delegate]" })),
		},
	}...)
}

func listValidationRemedyCases() []remedyCase {
	// applyGroup applies only the group, without its members and flows. After the refusal it uses force.
	applyGroup := func(f *remedyFixture) *client.Refusal {
		request := &brokerv1.ApplyRequest{Force: f.refusal != nil}
		request.Content = fmt.Appendf(nil, "groups: [{ id: %d, path: %s, %s }]", f.id, f.group, f.setup.group)
		return f.toRefusal(brokertest.DiscardResult(f.NewAdminClient().Admin.Apply(f.Context(), request)))
	}
	return []remedyCase{
		{
			name: "goal", reason: brokerv1.Reason_INVALID_ARGUMENT,
			cause:  func(f *remedyFixture) { f.request.Goal = "" },
			remedy: actAsCaller(func(f *remedyFixture) { f.request.Goal = "Fix it." }),
		},
		{
			name: "invalid setup", reason: brokerv1.Reason_INVALID_ARGUMENT, variant: brokererrors.VariantInvalidSetup,
			cause: func(f *remedyFixture) { f.setup.group = "unknown_key: 1" }, call: applyGroup,
			remedy: actAsCaller(func(f *remedyFixture) { f.setup.group = "" }),
		},
		{
			name: "unsafe setup", reason: brokerv1.Reason_INVALID_ARGUMENT, variant: brokererrors.VariantUnsafeSetup,
			cause: (*remedyFixture).startRun, call: applyGroup,
			remedy: actAsCaller(func(f *remedyFixture) { require.Contains(f.T, f.refusal.Guidance, "--force") }),
		},
	}
}
