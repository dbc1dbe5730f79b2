package errors

import (
	"cmp"
	"strings"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// This file has the refusals that concern the self-service settings of a project or a group.

// NewSettingStated refuses a change to setting, which the setup file states for the project or group at path.
func NewSettingStated(setting, path string) *Refusal {
	return newRefusal(
		brokerv1.Reason_SETTING_LOCKED,
		VariantDefault,
		newEntry("setting", setting),
		newEntry("path", path),
	)
}

// NewSettingOperatorOnly refuses a change to setting, which only the setup file can set for group.
func NewSettingOperatorOnly(setting, group string) *Refusal {
	return newRefusal(brokerv1.Reason_SETTING_LOCKED, VariantOperatorOnlySetting,
		newEntry("setting", setting), newEntry("group", group))
}

// NewSettingRestrictedByGroup refuses a value of setting that is less strict than the one that an Owner set in group.
func NewSettingRestrictedByGroup(setting, group string) *Refusal {
	return newRefusal(brokerv1.Reason_SETTING_LOCKED, VariantGroupLevel,
		newEntry("setting", setting), newEntry("group", group))
}

// NewGroupNotFound refuses a group that is missing or hidden. path must be the caller's own input.
func NewGroupNotFound(path string) *Refusal {
	return newRefusal(brokerv1.Reason_PROJECT_NOT_FOUND, VariantGroupRequest, newEntry("group", path))
}

// NewProjectRoleTooLow refuses the calling user for mismatch. action completes the phrase "... requires a role".
func NewProjectRoleTooLow(action string, mismatch RoleMismatch) *Refusal {
	return mismatch.newRefusal(VariantProjectManagement, newEntry("action", action))
}

// NewGroupRoleTooLow is NewProjectRoleTooLow for the role of the calling user in group.
func NewGroupRoleTooLow(action, group, role, requiredRole string) *Refusal {
	return newRefusal(brokerv1.Reason_ROLE_TOO_LOW, VariantGroupRequest, newEntry("action", action),
		newEntry("group", group), newEntry("role", role), newEntry("required_role", requiredRole))
}

// NewFlowNotAvailable refuses a change to flow in the project or group at path, which has only availableFlows.
func NewFlowNotAvailable(flow, path string, availableFlows []string) *Refusal {
	if len(availableFlows) > maxListedChoices {
		availableFlows = append(availableFlows[:maxListedChoices:maxListedChoices], "and more")
	}
	return newRefusal(brokerv1.Reason_FLOW_NOT_FOUND, VariantFlowNotAvailable, newEntry("flow", flow),
		newEntry("path", path), newEntry("available_flows", cmp.Or(strings.Join(availableFlows, ", "), "none")))
}
