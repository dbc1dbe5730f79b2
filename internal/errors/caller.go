package errors

import (
	"strconv"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// This file has the refusals that concern the caller's token and identity.

// TokenProblem says why a token is invalid. It is the predicate of the sentence "The token has expired."
type TokenProblem string

// The token problems.
const (
	TokenUnknown          TokenProblem = "is not one that this broker knows"
	TokenInvalidSignature TokenProblem = "is malformed, or was not signed by this broker"
	TokenExpired          TokenProblem = "has expired"
	TokenRevoked          TokenProblem = "was revoked"
	TokenUnknownToGitLab  TokenProblem = "is unknown to GitLab, expired or revoked"
)

// NewMissingToken refuses a request that has no token.
func NewMissingToken() *Refusal {
	return newRefusal(brokerv1.Reason_UNAUTHENTICATED, VariantMissingToken).WithRemedy(fixUserToken())
}

// NewInvalidToken refuses a request whose token has problem.
func NewInvalidToken(problem TokenProblem) *Refusal {
	return newRefusal(brokerv1.Reason_UNAUTHENTICATED, VariantDefault, newEntry("problem", string(problem))).
		WithRemedy(fixUserToken())
}

// NewInvalidServiceToken is NewInvalidToken for the token of a service, which only an operator can replace.
func NewInvalidServiceToken(problem TokenProblem) *Refusal {
	return NewInvalidToken(problem).WithRemedy(fixServiceToken())
}

// NewExpiredSessionToken refuses a session token that has expired.
func NewExpiredSessionToken() *Refusal {
	return newRefusal(brokerv1.Reason_UNAUTHENTICATED, VariantRunningSession, newEntry("problem", string(TokenExpired)))
}

// NewInvalidIDToken refuses a CI job's ID token that has expired, or that GitLab did not sign for audience.
func NewInvalidIDToken(audience string) *Refusal {
	return newIDTokenRefusal("has expired, or GitLab did not sign it for the audience "+audience,
		`check the job's "id_tokens" in the runner project's .gitlab-ci.yml`)
}

// NewUnknownIDTokenIssuer refuses an ID token that GitLab signed with issuer as its claim "iss".
func NewUnknownIDTokenIssuer(issuer string) *Refusal {
	return newIDTokenRefusal("has the issuer "+strconv.Quote(issuer)+", which the broker does not expect",
		"set --gitlab-ci-issuer-url to GitLab's ci_id_tokens.issuer_url")
}

// NewIDTokenNotValidYet refuses an ID token whose claim "nbf" is more than maxClockSkew in the future.
func NewIDTokenNotValidYet(maxClockSkew time.Duration) *Refusal {
	return newIDTokenRefusal(
		"is not valid yet, because GitLab's clock is ahead of the broker's by more than "+maxClockSkew.String(),
		"synchronize both clocks")
}

func newIDTokenRefusal(problem, remedy string) *Refusal {
	return newRefusal(
		brokerv1.Reason_UNAUTHENTICATED, VariantIDToken, newEntry("problem", problem), newEntry("remedy", remedy),
	)
}

// NewTokenOfEndedRun refuses a session token whose run has ended.
func NewTokenOfEndedRun() *Refusal {
	return newRefusal(brokerv1.Reason_UNAUTHENTICATED, VariantRunningSession,
		newEntry("problem", "belongs to a run that has ended"))
}

// ForInspectedToken rewords an UNAUTHENTICATED refusal for a service that asked about another party's token, so that
// the service does not discard its own. It returns any other err unchanged.
func ForInspectedToken(err error) error {
	if GetReason(err) != brokerv1.Reason_UNAUTHENTICATED {
		return err
	}
	return newRefusal(brokerv1.Reason_UNAUTHENTICATED, VariantInspectedToken, ToRefusal(err).metadata...)
}

// NewUserBlocked refuses the blocked user username.
func NewUserBlocked(username string) *Refusal {
	return newRefusal(brokerv1.Reason_USER_BLOCKED, VariantDefault, newEntry("user", username)).
		WithRemedy(fixBlockedUser())
}

// NewUserLocked refuses username, whose account GitLab has temporarily locked.
func NewUserLocked(username string) *Refusal {
	return newRefusal(brokerv1.Reason_USER_BLOCKED, VariantUserLocked, newEntry("user", username))
}

// NewUserRejectedByGitLab refuses a user whose token GitLab rejects with message, because of the account's state.
func NewUserRejectedByGitLab(message string) *Refusal {
	return newRefusal(brokerv1.Reason_USER_BLOCKED, VariantRejectedByGitLab, newEntry("message", message))
}

// NewOwnerBlocked refuses a running session whose owner is blocked or deleted.
func NewOwnerBlocked() *Refusal {
	return newRefusal(brokerv1.Reason_USER_BLOCKED, VariantRunningSession).WithRemedy(fixBlockedUser())
}

// NewTokenNotAllowed refuses a kind of caller. The guidance is "<tokenKind> cannot <action>. That requires <required>".
func NewTokenNotAllowed(tokenKind, action, required string) *Refusal {
	return newRefusal(brokerv1.Reason_TOKEN_NOT_ALLOWED, VariantDefault,
		newEntry("token_kind", tokenKind), newEntry("action", action), newEntry("needed", required))
}

// NewNotRunner refuses a claim by tokenKind, such as "This token", which is not the runner of the session.
func NewNotRunner(tokenKind string) *Refusal {
	return NewTokenNotAllowed(tokenKind, "claim this run",
		"the session's own runner: a worker for its group and flow, or a job of the pipeline that the broker made for it")
}

// NewInsufficientScope refuses a user's token whose scope does not cover action.
func NewInsufficientScope(scope, action string) *Refusal {
	return newRefusal(brokerv1.Reason_TOKEN_NOT_ALLOWED, VariantInsufficientScope,
		newEntry("scope", scope), newEntry("action", action)).WithRemedy(fixUserToken())
}

// NewNotOwnerOrStarter refuses action to a caller that neither owns nor started the session. owner is its owner.
func NewNotOwnerOrStarter(sessionID int64, owner, action string) *Refusal {
	return newNotOwner(sessionID, owner, "its owner, or the service that started it,", action)
}

// NewNotApprover refuses the approval of a tool call to any caller other than the session's owner.
func NewNotApprover(sessionID int64, owner string) *Refusal {
	return newNotOwner(sessionID, owner, "its owner", "approve a session's tool call")
}

func newNotOwner(sessionID int64, owner, allowedCallers, action string) *Refusal {
	return newRefusal(brokerv1.Reason_TOKEN_NOT_ALLOWED, VariantNotOwner,
		newEntry("who", allowedCallers), newEntry("user", owner), newSessionIDEntry(sessionID), newEntry("action", action))
}

// UnsupportedToken describes a kind of GitLab credential that the broker does not accept.
type UnsupportedToken string

// The unsupported kinds of GitLab credential.
const (
	GitLabAgentToken    UnsupportedToken = "the token of one of GitLab's own agents"
	UnlistedOAuthToken  UnsupportedToken = "the tokens of this OAuth application, which its operator has not listed"
	UnscopedGitLabToken UnsupportedToken = "a token without a user, or without one of the scopes api, read_api and mcp"
	GitLabBotToken      UnsupportedToken = "the token of a bot or a service account"
	GitLabBotSignIn     UnsupportedToken = "the sign-in of a bot, a service account, or a user whom GitLab does not show it"
)

// NewUnsupportedGitLabToken refuses a valid GitLab credential of the given kind.
func NewUnsupportedGitLabToken(kind UnsupportedToken) *Refusal {
	return newRefusal(brokerv1.Reason_TOKEN_NOT_ALLOWED, VariantUnsupportedGitLabToken,
		newEntry("token_kind", string(kind))).WithRemedy(fixUserToken())
}

// NewDelegationNotAllowed refuses onBehalfOf to a caller that lacks the permission "delegate".
func NewDelegationNotAllowed() *Refusal {
	return newRefusal(brokerv1.Reason_DELEGATION_NOT_ALLOWED, VariantDefault)
}

func newSessionIDEntry(sessionID int64) MetadataEntry {
	return newEntry("session_id", strconv.FormatInt(sessionID, 10))
}
