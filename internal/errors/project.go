package errors

import (
	brokerv1 "example.com/broker/gen/broker/v1"
)

// This file has the refusals that concern a project, the user's role in it, and the selection of a flow.

// NewProjectNotFound refuses a project that is missing or hidden. reference must be the caller's own input, so that the
// two cases are indistinguishable.
func NewProjectNotFound(reference string) *Refusal {
	return newRefusal(brokerv1.Reason_PROJECT_NOT_FOUND, VariantDefault, newProjectEntry(reference)).
		WithRemedy(fixUnnamedMembers(FixedByProjectMaintainer))
}

// GetMissingProject returns the reference of the project, if NewProjectNotFound created r.
func (r *Refusal) GetMissingProject() (reference string, isMissing bool) {
	if r.Reason != brokerv1.Reason_PROJECT_NOT_FOUND || r.Variant != VariantDefault {
		return "", false
	}
	return r.expandPlaceholder("project"), true
}

// AsProjectNotServed returns a copy of r, a result of NewProjectNotFound, for a caller who sees the project in GitLab.
func (r Refusal) AsProjectNotServed() *Refusal {
	r.Variant, r.remedy = VariantProjectNotServed, nil
	return &r
}

// NewDelegatedProjectNotFound is NewProjectNotFound for a service that acts on behalf of username.
func NewDelegatedProjectNotFound(reference, username string) *Refusal {
	return newRefusal(brokerv1.Reason_PROJECT_NOT_FOUND, VariantDelegated,
		newProjectEntry(reference), newEntry("user", username)).WithRemedy(fixUnnamedMembers(FixedByProjectMaintainer))
}

// NewProjectOnOtherHost refuses reference, a URL or a Git remote that is not on the GitLab at instanceURL.
func NewProjectOnOtherHost(reference, instanceURL string) *Refusal {
	return newRefusal(brokerv1.Reason_PROJECT_NOT_FOUND, VariantOtherHost,
		newProjectEntry(reference), newEntry("gitlab_url", instanceURL))
}

// NewSessionProjectNotFound refuses a running session whose project at projectPath is deleted or hidden from its owner.
func NewSessionProjectNotFound(projectPath string) *Refusal {
	return newRefusal(brokerv1.Reason_PROJECT_NOT_FOUND, VariantRunningSession, newEntry("project", projectPath)).
		WithRemedy(fixProjectMembers(projectPath))
}

// RoleMismatch names a role in a project, and the higher role that a call requires.
type RoleMismatch struct{ Project, Role, RequiredRole string }

func (m RoleMismatch) newRefusal(variant Variant, metadata ...MetadataEntry) *Refusal {
	return newRefusal(brokerv1.Reason_ROLE_TOO_LOW, variant, append(metadata,
		newEntry("project", m.Project), newEntry("role", m.Role), newEntry("required_role", m.RequiredRole))...)
}

// NewRoleTooLow refuses the calling user, username, for mismatch.
func NewRoleTooLow(username string, mismatch RoleMismatch) *Refusal {
	return mismatch.newRefusal(VariantDefault, newEntry("user", username)).WithRemedy(fixProjectMembers(mismatch.Project))
}

// NewDelegatedRoleTooLow refuses a service or a job that acts for username, whose role is described by mismatch.
func NewDelegatedRoleTooLow(username string, mismatch RoleMismatch) *Refusal {
	return mismatch.newRefusal(VariantDelegated, newEntry("user", username)).
		WithRemedy(fixProjectMembers(mismatch.Project))
}

// NewSessionRoleTooLow refuses a session token whose role is described by mismatch.
func NewSessionRoleTooLow(mismatch RoleMismatch) *Refusal {
	return mismatch.newRefusal(VariantSessionTokenRole).WithRemedy(fixProjectMembers(mismatch.Project))
}

// NewFlowNotFound refuses a flow that is not enabled in project, and suggests the flows in startableFlows.
func NewFlowNotFound(flow, project string, startableFlows []FlowSummary) *Refusal {
	return newRefusal(brokerv1.Reason_FLOW_NOT_FOUND, VariantDefault,
		newEntry("flow", flow), newEntry("project", project)).WithStartableFlows(startableFlows)
}

// NewSessionFlowNotFound refuses a running session whose flow is no longer enabled in project.
func NewSessionFlowNotFound(flow, project string) *Refusal {
	return newRefusal(brokerv1.Reason_FLOW_NOT_FOUND, VariantRunningSession,
		newEntry("flow", flow), newEntry("project", project))
}
