package access

import (
	"cmp"
	"strconv"
	"strings"

	brokererrors "example.com/broker/internal/errors"
)

// DefaultFlow is the name of the flow that an empty FlowSelector selects.
const DefaultFlow = "developer/v1"

// FlowSelector selects a flow by at most one of its fields.
type FlowSelector struct {
	Name       string
	FlowID     int64
	ConsumerID int64
}

// Matches reports whether s selects the flow that has the given name, flowID and consumerID.
func (s FlowSelector) Matches(name string, flowID, consumerID int64) bool {
	switch {
	case s.FlowID != 0:
		return s.FlowID == flowID
	case s.ConsumerID != 0:
		return s.ConsumerID == consumerID
	}
	return strings.EqualFold(cmp.Or(s.Name, DefaultFlow), name)
}

// String describes the selected flow for guidance.
func (s FlowSelector) String() string {
	switch {
	case s.FlowID != 0:
		return "with id " + strconv.FormatInt(s.FlowID, 10)
	case s.ConsumerID != 0:
		return "with consumer id " + strconv.FormatInt(s.ConsumerID, 10)
	}
	return cmp.Or(s.Name, DefaultFlow)
}

// Target is the project, the flow and the user that a caller names in order to start, list or explain flows.
type Target struct {
	// Project is a full path, a numeric ID or a URL.
	Project string
	Flow    FlowSelector
	// OnBehalfOf is the username of the user for whom a service acts.
	OnBehalfOf string
}

// Request is a Target whose caller has passed the caller check. Decide and Explain accept nothing else.
type Request struct {
	caller Caller
	action *Action
	target Target
}

// NewStartRequest returns the request to start target, or a refusal if caller may not start sessions.
func NewStartRequest(caller Caller, target Target) (*Request, error) {
	return newRequest(caller, ActionStart, target)
}

// NewListRequest returns the request to list or explain the flows of target, or a refusal if caller may not do so.
// A user who names themselves in target.OnBehalfOf is not delegating.
func NewListRequest(caller Caller, target Target) (*Request, error) {
	if caller.User != nil && strings.EqualFold(target.OnBehalfOf, caller.User.Username) {
		target.OnBehalfOf = ""
	}
	return newRequest(caller, ActionListFlows, target)
}

func newRequest(caller Caller, action *Action, target Target) (*Request, error) {
	isDelegated := target.OnBehalfOf != ""
	// A service that names a user gets DELEGATION_NOT_ALLOWED, which names the missing permission, and not the less
	// specific TOKEN_NOT_ALLOWED.
	if caller.Service == nil || !isDelegated {
		if err := caller.Authorize(action); err != nil {
			return nil, err
		}
	}
	if isDelegated && !caller.hasServicePermission(action) {
		return nil, brokererrors.NewDelegationNotAllowed()
	}
	return &Request{caller: caller, action: action, target: target}, nil
}

// GetCaller returns the caller.
func (r *Request) GetCaller() Caller { return r.caller }

// GetTarget returns the target.
func (r *Request) GetTarget() Target { return r.target }

// IsStart reports whether NewStartRequest created r.
func (r *Request) IsStart() bool { return r.action == ActionStart }

// ListViolations returns the invalid fields of the target.
func (r *Request) ListViolations() brokererrors.Violations {
	var violations brokererrors.Violations
	if r.target.Project == "" {
		violations.Add("project", "is missing")
	}
	violations.CheckProject(r.target.Project)
	if r.caller.Service != nil && r.target.OnBehalfOf == "" {
		violations.Add("onBehalfOf", "is missing: a service acts for a person")
	}
	violations.CheckName("onBehalfOf", r.target.OnBehalfOf)

	selector := r.target.Flow
	violations.CheckName("flow", selector.Name)
	if selector.FlowID < 0 {
		violations.Add("flowId", "must be positive")
	}
	if selector.ConsumerID < 0 {
		violations.Add("consumerId", "must be positive")
	}
	if brokererrors.CountTrue(selector.Name != "", selector.FlowID != 0, selector.ConsumerID != 0) > 1 {
		violations.Add("flow", "can be chosen by at most one of flow, flowId and consumerId")
	}
	return violations
}

// CanSeeProject reports whether both the user of membership and the caller may know that its project exists.
func (r *Request) CanSeeProject(membership ProjectMembership) bool {
	if !membership.IsProjectVisible() {
		return false
	}
	if r.caller.Service == nil || r.caller.Service.HasGroup(membership.Project.Group.ID) {
		return true
	}
	// An admin may list flows in any group, but starts sessions only in its own groups.
	return !r.IsStart() && r.caller.HasPermission(PermissionAdmin)
}

// SelectsFlow reports whether the target selects flow, and the caller may use it.
func (r *Request) SelectsFlow(flow EnabledFlow) bool {
	return r.isFlowAllowed(flow) && r.target.Flow.Matches(flow.Flow.Name, flow.Flow.ID, flow.Consumer.ID)
}

// isFlowAllowed reports whether flow is on the allowlist of the calling service. A user has no such list.
func (r *Request) isFlowAllowed(flow EnabledFlow) bool {
	return r.caller.Service == nil || r.caller.Service.Flows.Allows(flow.Flow.ID)
}
