package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
)

// settingsTargetFlags select the project or the group of a command. They have dedicated environment variables, so that
// a BROKER_PROJECT that is set for another command does not conflict with --group.
type settingsTargetFlags struct {
	Project string `env:"BROKER_SETTINGS_PROJECT" placeholder:"PATH" help:"The project: its full path, ID or URL."`
	Group   string `env:"BROKER_SETTINGS_GROUP" placeholder:"PATH" help:"The group or subgroup, in place of --project."`
}

// Validate requires exactly one of the flags. kong calls it after parsing.
func (f settingsTargetFlags) Validate() error {
	if (f.Project == "") == (f.Group == "") {
		return errors.New("exactly one of --project and --group is required")
	}
	return nil
}

type settingsCommands struct {
	Show  showSettingsCommand  `cmd:"" help:"Show each setting, its source, and who can change it."`
	Set   setSettingsCommand   `cmd:"" help:"Set values, as a Maintainer of the project or an Owner of the group."`
	Unset unsetSettingsCommand `cmd:"" help:"Remove values, so that the inherited or default ones apply."`
}

type showSettingsCommand struct {
	settingsTargetFlags
	rpcFlags
}

func (c *showSettingsCommand) Run(ctx context.Context, broker *client.Client) error {
	response, err := broker.Settings.ListSettings(ctx, &brokerv1.ListSettingsRequest{Project: c.Project, Group: c.Group})
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printSettings(response.GetSettings()) })
}

type setSettingsCommand struct {
	Assignments []string `arg:"" name:"key=value" sep:"none" help:"Such as duo=false or tool_rules.run_command=ask."`
	settingsTargetFlags
	rpcFlags
}

func (*setSettingsCommand) Help() string {
	return `Makes all of the changes, or none. A value that the setup file states is locked, and no value can be less
strict than that of a group above. A list is separated by commas, and [] is the empty list.`
}

func (c *setSettingsCommand) Run(ctx context.Context, broker *client.Client) error {
	values := map[string]string{}
	for _, assignment := range c.Assignments {
		key, value, hasValue := strings.Cut(assignment, "=")
		if !hasValue {
			return fmt.Errorf("expected an argument of the form KEY=VALUE, got %q", assignment)
		}
		if _, isDuplicate := values[key]; isDuplicate {
			return fmt.Errorf("key %q is given more than once", key)
		}
		values[key] = value
	}
	return c.updateSettings(ctx, broker, &brokerv1.UpdateSettingsRequest{Project: c.Project, Group: c.Group, Set: values})
}

type unsetSettingsCommand struct {
	Keys []string `arg:"" name:"key" help:"Such as duo or tool_rules.run_command."`
	settingsTargetFlags
	rpcFlags
}

func (c *unsetSettingsCommand) Run(ctx context.Context, broker *client.Client) error {
	request := &brokerv1.UpdateSettingsRequest{Project: c.Project, Group: c.Group, Unset: c.Keys}
	return c.updateSettings(ctx, broker, request)
}

// updateSettings sends request, and prints the changed settings.
func (f outputFlags) updateSettings(
	ctx context.Context, broker *client.Client, request *brokerv1.UpdateSettingsRequest,
) error {
	response, err := broker.Settings.UpdateSettings(ctx, request)
	if err != nil {
		return err
	}
	return f.printResponse(response, func(p *printer) { p.printSettings(response.GetSettings()) })
}

// printSettings prints a table of settings, followed by a line for each value that has no effect.
func (p *printer) printSettings(settings []*brokerv1.Setting) {
	var rows [][]string
	for _, setting := range settings {
		source := setting.GetSource()
		rows = append(rows, []string{setting.GetKey(), setting.GetValue(), formatSource(source), formatEditor(source)})
	}
	p.printList("settings", []string{"KEY", "VALUE", "SOURCE", "WHO CAN CHANGE IT"}, rows)
	for _, setting := range settings {
		if ownValue := setting.GetOwnValue(); ownValue != "" && ownValue != setting.GetValue() {
			p.printLine("%s: The value %s is set here, and is overridden.", setting.GetKey(), ownValue)
		}
		if setting.GetWarning() != "" {
			p.printLine("%s: %s", setting.GetKey(), setting.GetWarning())
		}
	}
}

// formatSource returns where the value that source describes comes from.
func formatSource(source *brokerv1.SettingSource) string {
	switch source.GetLayer() {
	case brokerv1.SettingLayer_SETTING_LAYER_SETUP:
		return "setup file, in " + source.GetPath()
	case brokerv1.SettingLayer_SETTING_LAYER_SELF_SERVICE:
		return "set in " + source.GetPath()
	default:
		return client.Word(source.GetLayer())
	}
}

// formatEditor returns who can change the value that source describes.
func formatEditor(source *brokerv1.SettingSource) string {
	switch brokererrors.ResponsibleParty(source.GetChangeableBy()) {
	case brokererrors.FixedByProjectMaintainer:
		return "Maintainers of " + source.GetChangeableIn()
	case brokererrors.FixedByGroupOwner:
		return "Owners of " + source.GetChangeableIn()
	default:
		return source.GetChangeableBy()
	}
}
