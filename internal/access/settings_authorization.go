package access

import (
	brokererrors "example.com/broker/internal/errors"
)

// The actions on settings.
var (
	ActionReadSettings = &Action{
		description: "read settings", requirement: "a person's token or an admin's token",
		allowsUsers: true, servicePermissions: []Permission{PermissionAdmin},
	}
	ActionChangeSettings = &Action{
		description: "change settings", requirement: "the token of a Maintainer, an Owner or an admin",
		isWrite: true, allowsUsers: true, servicePermissions: []Permission{PermissionAdmin},
	}
)

// AuthorizeSettingsRead refuses the caller, whose role in namespace is level, unless it may read the settings there. As
// for flows, that takes a Developer. The refusal names namespace, so check first that the caller can see it.
func (c Caller) AuthorizeSettingsRead(namespace *NamespaceSettings, level Level) error {
	return c.requireLevel(namespace, level, Developer, "reading its settings")
}

// AuthorizeSettingsChange is AuthorizeSettingsRead for a change, which takes a Maintainer of a project or an Owner of a
// group.
func (c Caller) AuthorizeSettingsChange(namespace *NamespaceSettings, level Level) error {
	if err := c.Authorize(ActionChangeSettings); err != nil {
		return err
	}
	return c.requireLevel(namespace, level, namespace.Kind.GetManagerLevel(), "changing its settings")
}

// requireLevel returns ROLE_TOO_LOW for action in namespace if level is below minLevel, unless the caller is an admin.
func (c Caller) requireLevel(namespace *NamespaceSettings, level, minLevel Level, action string) error {
	switch {
	case level >= minLevel || c.HasPermission(PermissionAdmin):
		return nil
	case namespace.Kind == NamespaceGroup:
		return brokererrors.NewGroupRoleTooLow(action, namespace.Path, level.String(), minLevel.String())
	}
	return brokererrors.NewProjectRoleTooLow(action, brokererrors.RoleMismatch{
		Project: namespace.Path, Role: level.String(), RequiredRole: minLevel.String(),
	})
}

// GetResponsibleParty returns who can change the value that s describes.
func (s SettingSource) GetResponsibleParty() brokererrors.ResponsibleParty {
	switch {
	case s.Editor == nil:
		return brokererrors.FixedByOperator
	case s.Editor.Kind == NamespaceGroup:
		return brokererrors.FixedByGroupOwner
	}
	return brokererrors.FixedByProjectMaintainer
}

// newLockedError returns SETTING_LOCKED for a change to setting, which s prevents. The broker command with
// unlockArguments removes a self-service value.
func (s SettingSource) newLockedError(setting string, unlockArguments ...string) error {
	if s.Layer == LayerSetup {
		return brokererrors.NewSettingStated(setting, s.Namespace.Path)
	}
	return brokererrors.NewSettingRestrictedByGroup(setting, s.Namespace.Path).WithRemedy(s.getRemedy(unlockArguments...))
}

// FindLock returns the source that prevents setting key to value in c[0], or nil: the setup file must not state key
// there, and no group above may have a stricter value. The empty string stands for the least strict value.
func (c SettingsChain) FindLock(key SettingKey, value string) *SettingSource {
	switch {
	case key.IsOperatorOnly():
		return new(c.ResolveSetting(key))
	case c[0].Stated.HasKey(key):
		return &SettingSource{Layer: LayerSetup, Namespace: c[0]}
	case len(c) == 1:
		return nil
	}
	inherited := c[1:].ResolveSetting(key)
	if inherited.GetValues().GetStrictness(key) > max(key.getStrictness(value), 0) {
		return &inherited
	}
	return nil
}

// AuthorizeValue returns SETTING_LOCKED if FindLock finds a lock for key and value.
func (c SettingsChain) AuthorizeValue(key SettingKey, value string) error {
	switch lock := c.FindLock(key, value); {
	case lock == nil:
		return nil
	case key.IsOperatorOnly():
		return brokererrors.NewSettingOperatorOnly(string(key), lock.Namespace.Path)
	default:
		return lock.newLockedError(string(key), "settings", "unset", string(key))
	}
}

// AuthorizeFlowChoice returns SETTING_LOCKED unless c[0] can enable the flow flowName, whose state there is setting.
func (c SettingsChain) AuthorizeFlowChoice(flowName string, setting FlowSetting) error {
	if setting.Source.Editor != c[0] {
		return setting.Source.newLockedError("the flow "+flowName, buildFlowCommand("reset", flowName)...)
	}
	return nil
}
