package errors

// ResponsibleParty identifies who can remove the cause of a refusal. Clients receive it as fixed_by.
type ResponsibleParty string

// The values of fixed_by.
const (
	FixedByCaller            ResponsibleParty = "caller"
	FixedByProjectMaintainer ResponsibleParty = "project_maintainer"
	FixedByGroupOwner        ResponsibleParty = "group_owner"
	FixedByOperator          ResponsibleParty = "operator"
	FixedByNobody            ResponsibleParty = "nobody"
)

// Variant distinguishes causes that share a reason and need different guidance. It is never sent to a client.
type Variant int

// The variants. variantConditions describes each of them.
const (
	VariantDefault Variant = iota
	VariantMissingToken
	VariantInspectedToken
	VariantDelegated
	VariantOtherHost
	VariantProjectNotServed
	VariantInsufficientScope
	VariantNotOwner
	VariantInvalidSetup
	VariantUnsafeSetup
	VariantSessionTokenRole
	VariantRunningSession
	VariantGroupLevel
	VariantGroupRequest
	VariantProjectManagement
	VariantFlowNotAvailable
	VariantOperatorOnlySetting
	VariantDraftVersion
	VariantBlockedAccount
	VariantCallerFlowOverMCP
	VariantStaleQuestion
	VariantRunEnded
	VariantHaltedRun
	VariantUnsupportedGitLabToken
	VariantAccountToken
	VariantForbiddenRequest
	VariantNotInFlow
	VariantRejectedByOwner
	VariantOtherCallPending
	VariantNoOrbitGroup
	VariantOrbitError
	VariantShuttingDown
	VariantOverloaded
	VariantTooManyWaits
	VariantNotIdempotent
	VariantOrbitOperatorError
	VariantStartWithoutRequestID
	VariantStartWithRequestID
	VariantMisconfigured
	VariantHostNotPublic
	VariantProviderNetwork
	VariantUserBudget
	VariantGroupBudget
	VariantOtherProvider
	VariantGitLabLookups
	VariantUserLocked
	VariantRejectedByGitLab
	VariantIDToken
)

// variantConditions holds the condition under which each variant applies, for the reference page of reasons.
var variantConditions = map[Variant]string{
	VariantMissingToken:           "the request has no token",
	VariantInspectedToken:         "a service asked the broker to check the token",
	VariantDelegated:              "the call is made for someone else",
	VariantOtherHost:              "the project's URL is not on the broker's GitLab instance",
	VariantProjectNotServed:       "GitLab shows the project to the caller, and the broker does not serve it",
	VariantInsufficientScope:      "the token's scope does not cover the call",
	VariantNotOwner:               "the caller is not the session's owner",
	VariantInvalidSetup:           "a setup file is invalid",
	VariantUnsafeSetup:            "a setup file has changes that require force",
	VariantSessionTokenRole:       "a session token's role is below the required role",
	VariantRunningSession:         "the session has already started",
	VariantGroupLevel:             "a group above the project has the setting",
	VariantGroupRequest:           "the call names a group",
	VariantProjectManagement:      "the call manages the project",
	VariantFlowNotAvailable:       "the call enables or disables the flow",
	VariantOperatorOnlySetting:    "only the setup file can have the setting",
	VariantDraftVersion:           "the version is a draft",
	VariantBlockedAccount:         "the account is blocked",
	VariantCallerFlowOverMCP:      "a caller flow is started over MCP",
	VariantStaleQuestion:          "the session has a newer question",
	VariantRunEnded:               "only the run has ended",
	VariantHaltedRun:              "a halt covers the session",
	VariantUnsupportedGitLabToken: "the broker does not accept that kind of GitLab token",
	VariantAccountToken:           "the account's GitLab token is unusable",
	VariantForbiddenRequest:       "the GitLab proxy does not allow the request",
	VariantNotInFlow:              "the flow's tool list omits the tool",
	VariantRejectedByOwner:        "the owner has rejected the call",
	VariantOtherCallPending:       "another call is waiting for approval",
	VariantNoOrbitGroup:           "the caller has no role in a group whose plan includes Orbit",
	VariantOrbitError:             "Orbit reported the error",
	VariantShuttingDown:           "the replica is shutting down",
	VariantOverloaded:             "the replica is at a load limit",
	VariantTooManyWaits:           "the caller has too many open streams and long polls",
	VariantNotIdempotent:          "a retry could apply the change twice",
	VariantOrbitOperatorError:     "Orbit reported an error that only an operator can fix",
	VariantStartWithoutRequestID:  "the write was a start without a request id",
	VariantProviderNetwork:        "the model provider would reach the network",
	VariantUserBudget:             "the user's monthly budget is spent",
	VariantGroupBudget:            "the group's monthly budget is spent",
	VariantOtherProvider:          "the provider is not that of the flow version",
	VariantHostNotPublic:          "only a wildcard matches the host, and it has no public address",
	VariantMisconfigured:          "the replica's own configuration is at fault",
	VariantGitLabLookups:          "the caller has caused too many lookups in GitLab",
	VariantUserLocked:             "GitLab has locked the account after failed sign-ins",
	VariantRejectedByGitLab:       "GitLab rejects the account's tokens",
	VariantIDToken:                "it is the ID token of a CI job",
	VariantStartWithRequestID:     "the write was a start with a request id",
}
