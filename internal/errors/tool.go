package errors

import (
	"cmp"
	"fmt"
	"strconv"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// This file has the refusals of tool calls and of requests to the gateways.

// NewOutsideSessionProject refuses the use of a session token outside its project.
func NewOutsideSessionProject(project string) *Refusal {
	return newRefusal(brokerv1.Reason_OUTSIDE_SESSION_SCOPE, VariantDefault, newEntry("project", project))
}

// NewForbiddenRequest refuses a request that no session may make. The guidance is "A session may not <action>."
func NewForbiddenRequest(action string) *Refusal {
	return newRefusal(brokerv1.Reason_OUTSIDE_SESSION_SCOPE, VariantForbiddenRequest, newEntry("action", action))
}

// NewToolDeniedByProject refuses a tool that a rule of the project denies.
func NewToolDeniedByProject(location FlowLocation, tool string) *Refusal {
	return location.newRefusal(brokerv1.Reason_TOOL_DENIED, VariantDefault, newEntry("tool", tool))
}

// NewToolDeniedByGroup refuses a tool that a rule of the top-level group denies.
func NewToolDeniedByGroup(location FlowLocation, tool string) *Refusal {
	return location.newRefusal(brokerv1.Reason_TOOL_DENIED, VariantGroupLevel, newEntry("tool", tool))
}

// NewToolNotInFlow refuses a tool that the flow's tool list omits.
func NewToolNotInFlow(location FlowLocation, tool string) *Refusal {
	return location.newRefusal(brokerv1.Reason_TOOL_DENIED, VariantNotInFlow, newEntry("tool", tool))
}

// NewToolCallRejected refuses a call of tool that the session's owner rejected. The guidance quotes the first 2,000
// characters of the owner's answer. The answer is not logged, because it may contain anything.
func NewToolCallRejected(tool, answer string) *Refusal {
	return newRefusal(brokerv1.Reason_TOOL_DENIED, VariantRejectedByOwner, newEntry("tool", tool),
		MetadataEntry{Key: "answer", Value: fmt.Sprintf("%.2000s", cmp.Or(answer, "nothing.")), Private: true})
}

// PendingApproval identifies a tool call and the approval that it waits for.
type PendingApproval struct {
	Tool string
	// Owner is the username of the approver. WebURL is the session's page.
	Owner, WebURL        string
	SessionID, PendingID int64
}

func (p PendingApproval) newRefusal(variant Variant) *Refusal {
	return newRefusal(brokerv1.Reason_TOOL_APPROVAL_REQUIRED, variant,
		newEntry("tool", p.Tool), newEntry("user", p.Owner), newSessionIDEntry(p.SessionID),
		newEntry("pending_id", strconv.FormatInt(p.PendingID, 10)), newEntry("web_url", p.WebURL))
}

// NewToolApprovalRequired refuses a tool call until the owner answers approval.
func NewToolApprovalRequired(approval PendingApproval) *Refusal {
	return approval.newRefusal(VariantDefault)
}

// NewOtherApprovalPending refuses a tool call while approval, which is for an earlier call, is unanswered.
func NewOtherApprovalPending(approval PendingApproval) *Refusal {
	return approval.newRefusal(VariantOtherCallPending)
}

// NewUpstreamRefused reports that GitLab rejected a tool call. problem is a sentence without its final period.
func NewUpstreamRefused(problem string) *Refusal {
	return newRefusal(brokerv1.Reason_UPSTREAM_REFUSED, VariantDefault, newEntry("problem", problem))
}

// NewOrbitPlanRequired refuses Orbit to a session whose group is on plan, which is below requiredPlan.
func NewOrbitPlanRequired(group, plan, requiredPlan string) *Refusal {
	return newRefusal(brokerv1.Reason_PLAN_REQUIRED, VariantDefault, newEntry("flow", "Orbit"), newEntry("group", group),
		newEntry("plan", plan), newEntry("required_plan", requiredPlan))
}

// NewNoOrbitGroup refuses Orbit to a caller who is below Reporter in every group that has requiredPlan.
func NewNoOrbitGroup(requiredPlan string) *Refusal {
	return newRefusal(brokerv1.Reason_PLAN_REQUIRED, VariantNoOrbitGroup, newEntry("required_plan", requiredPlan)).
		WithRemedy(fixUnnamedMembers(FixedByGroupOwner))
}

// NewOrbitCallerError reports an Orbit error code and message that the caller can fix.
func NewOrbitCallerError(code, message string) *Refusal {
	return newOrbitError(brokerv1.Reason_UPSTREAM_REFUSED, VariantOrbitError, code, message)
}

// NewOrbitOperatorError reports an Orbit error code and message that only an operator can fix.
func NewOrbitOperatorError(code, message string) *Refusal {
	return newOrbitError(brokerv1.Reason_UPSTREAM_REFUSED, VariantOrbitOperatorError, code, message)
}

// NewOrbitRetryableError reports an Orbit error code and message after which the same call may succeed.
func NewOrbitRetryableError(code, message string) *Refusal {
	return newOrbitError(brokerv1.Reason_DEPENDENCY_UNAVAILABLE, VariantOrbitError, code, message)
}

func newOrbitError(reason brokerv1.Reason, variant Variant, code, message string) *Refusal {
	return newRefusal(reason, variant,
		newEntry("dependency", string(DependencyOrbit)), newEntry("code", code), newEntry("problem", message))
}
