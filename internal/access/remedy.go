package access

import (
	"slices"
	"strings"

	brokererrors "example.com/broker/internal/errors"
)

// This file derives the remedy of a refusal from the layers of a setting.

// AllowlistAdditionPrefix marks a value of an allowlist setting that adds one element, as in "seats=+ada".
const AllowlistAdditionPrefix = "+"

// getRemedy returns the remedy that changes the value that s describes: the broker command with arguments if the value
// has an editor, and otherwise the setup file.
func (s SettingSource) getRemedy(arguments ...string) brokererrors.Remedy {
	if s.Editor == nil {
		return brokererrors.FixInSetupFile()
	}
	namespace := brokererrors.Namespace{Path: s.Editor.Path, IsGroup: s.Editor.Kind == NamespaceGroup}
	return brokererrors.FixInSettings(namespace, arguments...)
}

// getSetRemedy returns the remedy that gives key the effective value in c[0].
func (c SettingsChain) getSetRemedy(key SettingKey, value string) brokererrors.Remedy {
	return c.ResolveSetting(key).getRemedy("settings", "set", string(key)+"="+value)
}

// getUnsetRemedy returns the remedy that removes the effective value of key in c[0].
func (c SettingsChain) getUnsetRemedy(key SettingKey) brokererrors.Remedy {
	return c.ResolveSetting(key).getRemedy("settings", "unset", string(key))
}

// GetEnableRemedy returns the remedy that enables flow in c[0] at a released version. flow may be nil.
func (c SettingsChain) GetEnableRemedy(flow *Flow) brokererrors.Remedy {
	if flow == nil {
		return brokererrors.FixInSetupFile()
	}
	setting, _ := c.ResolveFlow(flow.ID)
	if version := flow.FindVersion(setting.Consumer.Version); version != nil && !version.Draft {
		return setting.Source.getRemedy(buildFlowCommand("enable", flow.Name)...)
	}
	for _, version := range slices.Backward(flow.Versions) {
		if !version.Draft {
			return setting.Source.getRemedy(buildFlowCommand("enable", flow.Name, "--version="+version.Name)...)
		}
	}
	return brokererrors.FixInSetupFile()
}

// buildFlowCommand returns the arguments of "broker flow", in an order in which flowName cannot be parsed as a flag.
func buildFlowCommand(subcommand, flowName string, flags ...string) []string {
	if strings.HasPrefix(flowName, "-") {
		return slices.Concat([]string{"flow", subcommand}, flags, []string{"--", flowName})
	}
	return append([]string{"flow", subcommand, flowName}, flags...)
}
