package main

import (
	"cmp"
	"context"
	"slices"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

type explainCommand struct {
	Project  string `required:"" placeholder:"PATH" help:"Full path or numeric ID of the project."`
	Flow     string `placeholder:"NAME" help:"Explain only this flow. Defaults to all flows enabled in the project."`
	User     string `placeholder:"NAME" help:"User to run the checks for. Requires a Maintainer, an admin or a service."`
	AllTools bool   `help:"Also list the native tools of the agent that no rule matches."`
	rpcFlags
}

func (c *explainCommand) Run(ctx context.Context, broker *client.Client) error {
	request := &brokerv1.ExplainStartRequest{Project: c.Project, Flow: c.Flow, OnBehalfOf: c.User}
	response, err := broker.Sessions.ExplainStart(ctx, request)
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) {
		p.printLine("%s", c.Project)
		p.printExplanation(response, c.AllTools)
	})
}

// printExplanation prints the project checks of response, and then the checks and tools of each flow.
func (p *printer) printExplanation(response *brokerv1.ExplainStartResponse, includeAllTools bool) {
	p.printChecks(response.GetChecks())
	hasFailedCheck := slices.ContainsFunc(response.GetChecks(), func(check *brokerv1.Check) bool {
		return !check.GetPassed()
	})
	if !hasFailedCheck && len(response.GetFlows()) == 0 {
		p.printLine("\nNo flow is enabled in the project.")
	}
	for _, explanation := range response.GetFlows() {
		flow := explanation.GetFlow()
		result := "cannot start"
		if flow.GetCanStart() {
			result = "can start"
		}
		p.printLine("\n%s %s, run by the %s, %s", flow.GetName(), flow.GetVersion(), client.Word(flow.GetRunner()), result)
		p.printChecks(explanation.GetChecks())
		for _, note := range explanation.GetNotes() {
			p.printLine("  note  %s", note)
		}
		p.printTools(explanation.GetTools(), includeAllTools)
	}
}

// printChecks prints the result of each check, with the reason and guidance if it failed.
func (p *printer) printChecks(checks []*brokerv1.Check) {
	for _, check := range checks {
		if check.GetPassed() {
			p.printLine("  ok    %s", check.GetRequirement())
		} else {
			p.printLine("  FAIL  %s\n        %s: %s", check.GetRequirement(), check.GetReason(), check.GetGuidance())
		}
	}
}

// printTools prints tools as an indented table. It omits native tools that no rule matches, unless includeAll is set.
func (p *printer) printTools(tools []*brokerv1.ToolVerdict, includeAll bool) {
	rows := [][]string{{"", "TOOL", "VERDICT", "PRE-APPROVED", "THE BROKER", "RULE"}}
	omittedCount := 0
	for _, tool := range tools {
		isNativeWithoutRule := !tool.GetServed() && tool.GetVerdict() == ""
		if isNativeWithoutRule && !includeAll {
			omittedCount++
			continue
		}
		rows = append(rows, formatToolRow(tool))
	}
	p.printLine("")
	p.printTable(rows)
	if omittedCount > 0 {
		p.printLine("  No rule matches the agent's %d other tools, which --all-tools lists.", omittedCount)
	}
}

func formatToolRow(tool *brokerv1.ToolVerdict) []string {
	preApproved := "no"
	if tool.GetPreApproved() {
		preApproved = "yes"
	}
	enforcement := "only tells the agent"
	if tool.GetEnforced() {
		enforcement = "enforces it"
	}
	return []string{"", tool.GetName(), cmp.Or(tool.GetVerdict(), "no rule"), preApproved, enforcement, tool.GetRule()}
}
