package main

import (
	"context"
	"strings"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

type flowCommands struct {
	List    listFlowsCommand   `cmd:"" help:"List the flows that are enabled or available."`
	Enable  enableFlowCommand  `cmd:"" help:"Enable an available flow, or pin another of its versions."`
	Disable disableFlowCommand `cmd:"" help:"Disable an available flow. In a group, no project below can enable it."`
	Reset   resetFlowCommand   `cmd:"" help:"Undo enable and disable, so that the choice of a group above applies."`
}

type listFlowsCommand struct {
	settingsTargetFlags
	rpcFlags
}

func (c *listFlowsCommand) Run(ctx context.Context, broker *client.Client) error {
	request := &brokerv1.ListFlowSettingsRequest{Project: c.Project, Group: c.Group}
	response, err := broker.Settings.ListFlowSettings(ctx, request)
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printFlowSettings(response.GetFlows()...) })
}

// flowChangeFlags are the arguments of every command that changes one flow.
type flowChangeFlags struct {
	Name string `arg:"" help:"The name of the flow."`
	settingsTargetFlags
	rpcFlags
}

type enableFlowCommand struct {
	flowChangeFlags
	Version string `env:"BROKER_SETTINGS_VERSION" help:"The released version to pin. Defaults to the current one."`
}

func (c *enableFlowCommand) Run(ctx context.Context, broker *client.Client) error {
	request := &brokerv1.EnableFlowRequest{Project: c.Project, Group: c.Group, Flow: c.Name, Version: c.Version}
	response, err := broker.Settings.EnableFlow(ctx, request)
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printFlowSettings(response.GetFlow()) })
}

type disableFlowCommand struct{ flowChangeFlags }

func (c *disableFlowCommand) Run(ctx context.Context, broker *client.Client) error {
	request := &brokerv1.DisableFlowRequest{Project: c.Project, Group: c.Group, Flow: c.Name}
	response, err := broker.Settings.DisableFlow(ctx, request)
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printFlowSettings(response.GetFlow()) })
}

type resetFlowCommand struct{ flowChangeFlags }

func (c *resetFlowCommand) Run(ctx context.Context, broker *client.Client) error {
	request := &brokerv1.ResetFlowRequest{Project: c.Project, Group: c.Group, Flow: c.Name}
	response, err := broker.Settings.ResetFlow(ctx, request)
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printFlowSettings(response.GetFlow()) })
}

func (p *printer) printFlowSettings(flows ...*brokerv1.FlowSetting) {
	var rows [][]string
	for _, flow := range flows {
		state := "disabled"
		if flow.GetEnabled() {
			state = "enabled"
		}
		rows = append(rows, []string{
			flow.GetName(), state, flow.GetVersion(), strings.Join(flow.GetReleasedVersions(), ", "),
			formatSource(flow.GetSource()), formatEditor(flow.GetSource()),
		})
	}
	p.printList("flows", []string{"FLOW", "STATE", "VERSION", "RELEASED", "SOURCE", "WHO CAN CHANGE IT"}, rows)
}
