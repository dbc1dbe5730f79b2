package main

import (
	"context"
	"strings"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

// haltTargetFlags select the target of a halt. They have dedicated environment variables, so that a BROKER_FLOW that
// is set for another command does not narrow an emergency stop.
type haltTargetFlags struct {
	Group   string `xor:"target" env:"BROKER_HALT_GROUP" placeholder:"PATH" help:"Only this group and its descendants."`
	Project string `xor:"target" env:"BROKER_HALT_PROJECT" placeholder:"PATH" help:"Only this project."`
	Flow    string `xor:"target" env:"BROKER_HALT_FLOW" placeholder:"NAME" help:"Only this flow."`
	User    string `xor:"target" env:"BROKER_HALT_USER" placeholder:"NAME" help:"Only the sessions of this person."`
}

type haltCommand struct {
	haltTargetFlags
	Reason string `env:"BROKER_HALT_REASON" placeholder:"TEXT" help:"Why. It is shown to everyone whom the halt refuses."`
	rpcFlags
}

func (*haltCommand) Help() string {
	return `Without a target, the halt applies to all sessions. A Maintainer can halt their project, and an Owner their
group. A running job is stopped at its next heartbeat and is not restarted; a queued run waits. A run that sends no
reports is only suspended: cancel its session to invalidate its token permanently. Only "broker resume" removes a halt.`
}

func (c *haltCommand) Run(ctx context.Context, broker *client.Client) error {
	request := &brokerv1.HaltRequest{Group: c.Group, Project: c.Project, Flow: c.Flow, User: c.User, Reason: c.Reason}
	response, err := broker.Admin.Halt(ctx, request)
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printHalts(response.GetDetails()) })
}

type resumeCommand struct {
	haltTargetFlags
	rpcFlags
}

func (*resumeCommand) Help() string {
	return `Removes the halt that was created with the same target, and prints the remaining halts. A Maintainer cannot
remove the halt of an Owner, and neither can remove that of an operator.`
}

func (c *resumeCommand) Run(ctx context.Context, broker *client.Client) error {
	request := &brokerv1.ResumeRequest{Group: c.Group, Project: c.Project, Flow: c.Flow, User: c.User}
	response, err := broker.Admin.Resume(ctx, request)
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printHalts(response.GetDetails()) })
}

func (p *printer) printHalts(halts []*brokerv1.HaltDetails) {
	if len(halts) == 0 {
		p.printLine("Nothing is halted.")
		return
	}
	descriptions := make([]string, len(halts))
	for i, halt := range halts {
		if descriptions[i] = halt.GetTarget(); halt.GetReason() != "" {
			descriptions[i] += " (" + halt.GetReason() + ")"
		}
	}
	p.printLine("Halted: %s.", strings.Join(descriptions, ", "))
}
