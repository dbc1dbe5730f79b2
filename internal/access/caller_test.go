package access_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

var actionsByName = map[string]*access.Action{
	"start": access.ActionStart, "list flows": access.ActionListFlows, "read": access.ActionRead,
	"answer": access.ActionAnswer, "cancel": access.ActionCancel, "claim": access.ActionClaim,
	"claim next": access.ActionClaimNext, "report": access.ActionReport, "use tools": access.ActionUseTools,
	"introspect": access.ActionIntrospect, "administer": access.ActionAdminister, "audit": access.ActionAudit,
	"write": access.ActionUseWritingTool, "MCP": access.ActionUseMCP, "console": access.ActionUseConsole,
}

func newUserCaller(scope access.TokenScope, source access.Source) access.Caller {
	return access.Caller{Source: source, User: &access.Account{ID: userID, Username: "developer"}, Scope: scope}
}

func TestAuthorize_AllowsOnlyListedActions(t *testing.T) {
	t.Parallel()
	userActions := []string{"start", "list flows", "read", "answer", "cancel", "claim", "write", "MCP", "console"}
	blockedUser := newUserCaller(access.ScopeAPI, access.SourceRPC)
	blockedUser.User.Blocked = true
	endedJob := &access.Job{Err: brokererrors.NewTokenOfEndedRun()}

	for name, test := range map[string]struct {
		caller         access.Caller
		allowedActions []string
		// refusalReason defaults to TOKEN_NOT_ALLOWED.
		refusalReason brokerv1.Reason
	}{
		"anonymous":          {refusalReason: brokerv1.Reason_UNAUTHENTICATED},
		"blocked user":       {caller: blockedUser, refusalReason: brokerv1.Reason_USER_BLOCKED},
		"scope api":          {caller: newUserCaller(access.ScopeAPI, access.SourceRPC), allowedActions: userActions},
		"scope mcp over MCP": {caller: newUserCaller(access.ScopeMCP, access.SourceMCP), allowedActions: userActions},
		"scope mcp over RPC": {caller: newUserCaller(access.ScopeMCP, access.SourceRPC)},
		"scope read_api": {
			caller:         newUserCaller(access.ScopeReadAPI, access.SourceRPC),
			allowedActions: []string{"list flows", "read", "MCP", "console"},
		},
		"job": {
			caller:         access.Caller{Job: &access.Job{}},
			allowedActions: []string{"read", "report", "use tools", "write", "MCP"},
		},
		"job of an ended run": {
			caller:         access.Caller{Job: endedJob},
			allowedActions: []string{"report"}, refusalReason: brokerv1.Reason_UNAUTHENTICATED,
		},
		"pipeline":                    {caller: access.Caller{PipelineID: 1}, allowedActions: []string{"claim"}},
		"service without permissions": {caller: newServiceCaller()},
		"can delegate": {
			caller:         newServiceCaller(access.PermissionDelegate),
			allowedActions: []string{"start", "list flows", "read", "cancel", "claim", "console"},
		},
		"can answer": {
			caller: newServiceCaller(access.PermissionAnswer), allowedActions: []string{"read", "answer", "console"},
		},
		"can introspect": {caller: newServiceCaller(access.PermissionIntrospect), allowedActions: []string{"introspect"}},
		"can work":       {caller: newServiceCaller(access.PermissionWork), allowedActions: []string{"claim", "claim next"}},
		"can audit":      {caller: newServiceCaller(access.PermissionAudit), allowedActions: []string{"audit", "console"}},
		"can admin": {
			caller:         newServiceCaller(access.PermissionAdmin),
			allowedActions: []string{"list flows", "read", "cancel", "administer", "audit", "console"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectedReason := test.refusalReason
			if expectedReason == brokerv1.Reason_REASON_UNSPECIFIED {
				expectedReason = brokerv1.Reason_TOKEN_NOT_ALLOWED
			}
			var allowedActions []string
			for actionName, action := range actionsByName {
				if err := test.caller.Authorize(action); err != nil {
					assert.Equal(t, expectedReason, brokererrors.GetReason(err), actionName)
				} else {
					allowedActions = append(allowedActions, actionName)
				}
			}
			assert.ElementsMatch(t, test.allowedActions, allowedActions)
		})
	}
}

func TestNewStartRequest_RequiresDelegatePermissionToNameUser(t *testing.T) {
	t.Parallel()
	target := access.Target{Project: "acme/shop", OnBehalfOf: "developer"}
	for _, caller := range []access.Caller{
		newUserCaller(access.ScopeAPI, access.SourceRPC), newServiceCaller(access.PermissionAdmin),
	} {
		_, err := access.NewStartRequest(caller, target)
		assert.Equal(t, brokerv1.Reason_DELEGATION_NOT_ALLOWED, brokererrors.GetReason(err), caller.String())
	}
}

func TestCanReadSession_DependsOnOwnershipAndRole(t *testing.T) {
	t.Parallel()
	user := newUserCaller(access.ScopeAPI, access.SourceRPC)
	own := access.SessionOwnership{SessionID: 1, OwnerID: userID, TopGroupID: groupID, StartedBy: "chat"}
	other := access.SessionOwnership{SessionID: 2, OwnerID: userID + 1, TopGroupID: groupID}
	moved := own
	moved.TopGroupID = otherGroupID
	job, starter := access.Caller{Job: &access.Job{SessionID: 1}}, newServiceCaller(access.PermissionDelegate)

	for name, test := range map[string]struct {
		caller   access.Caller
		session  access.SessionOwnership
		level    access.Level
		expected bool
	}{
		"owner as Reporter":             {user, own, access.Reporter, true},
		"owner as Planner":              {user, own, access.Planner, false},
		"other user as Developer":       {user, other, access.Developer, false},
		"other user as Maintainer":      {user, other, access.Maintainer, true},
		"job of the session":            {job, own, access.NoAccess, true},
		"job of another session":        {job, other, access.Owner, false},
		"starter":                       {starter, own, access.NoAccess, true},
		"starter that lost the group":   {starter, moved, access.NoAccess, false},
		"service that did not start it": {starter, other, access.Owner, false},
		"admin":                         {newServiceCaller(access.PermissionAdmin), other, access.NoAccess, true},
	} {
		assert.Equal(t, test.expected, test.caller.CanReadSession(test.session, test.level), name)
	}
}

func TestAuthorizeApprover_AllowsOnlyOwner(t *testing.T) {
	t.Parallel()
	session := access.SessionOwnership{OwnerID: userID, TopGroupID: groupID, StartedBy: "chat"}
	starter := newServiceCaller(access.Permissions...)

	assert.NoError(t, newUserCaller(access.ScopeAPI, access.SourceRPC).AuthorizeApprover(session))
	assert.NoError(t, starter.AuthorizeOwnerOrStarter(session, access.ActionAnswer))
	assert.Equal(t, brokerv1.Reason_TOKEN_NOT_ALLOWED, brokererrors.GetReason(starter.AuthorizeApprover(session)))
}
