package main

import (
	"context"
	"errors"
	"os"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

type sessionCommands struct {
	Start  startSessionCommand  `cmd:"" help:"Start an agent session in a project."`
	Get    getSessionCommand    `cmd:"" help:"Show a session, with its result or pending question."`
	List   listSessionsCommand  `cmd:"" help:"List sessions, newest first."`
	Watch  watchSessionCommand  `cmd:"" help:"Print each change of a session until it ends."`
	Logs   sessionLogsCommand   `cmd:"" help:"Print the output of a session's jobs."`
	Send   sendInputCommand     `cmd:"" help:"Send input to a session that is waiting for it."`
	Cancel cancelSessionCommand `cmd:"" help:"Stop a session, and invalidate its token."`
	Report reportSessionCommand `cmd:"" help:"Report progress, a question or the result from inside a job."`
}

type sessionIDArgument struct {
	ID int64 `arg:"" help:"Session ID."`
}

type startSessionCommand struct {
	Project    string       `required:"" placeholder:"PATH" help:"Full path or numeric ID of the project."`
	Goal       string       `required:"" xor:"goal" placeholder:"TEXT" help:"Task for the agent."`
	GoalFile   textFileFlag `required:"" xor:"goal" placeholder:"FILE" help:"File with the goal, or - for stdin."`
	Flow       string       `xor:"flow" placeholder:"NAME" help:"Name of the flow. Defaults to developer/v1."`
	FlowID     int64        `xor:"flow" placeholder:"ID" help:"ID of the flow."`
	ConsumerID int64        `xor:"flow" placeholder:"ID" help:"Consumer ID under which the flow is enabled."`
	RequestID  string       `placeholder:"TEXT" help:"Idempotency key. A repeated ID returns the existing session."`
	OnBehalfOf string       `placeholder:"USER" help:"User who owns the session, if the caller is a service."`
	DryRun     bool         `aliases:"validate-only" help:"Run the checks without starting a session."`
	rpcFlags
}

func (*startSessionCommand) Help() string {
	return `    broker session start --project acme/web/shop --goal 'Fix the failing checkout test.'

If the runner of the flow is "caller", the output includes the session token. Use it to run the agent and to report
the result.`
}

func (c *startSessionCommand) Run(ctx context.Context, broker *client.Client) error {
	response, err := broker.Sessions.StartSession(ctx, &brokerv1.StartSessionRequest{
		Project:      c.Project,
		Goal:         c.Goal + string(c.GoalFile), // The flags are mutually exclusive.
		Flow:         c.Flow,
		FlowId:       c.FlowID,
		ConsumerId:   c.ConsumerID,
		RequestId:    c.RequestID,
		OnBehalfOf:   c.OnBehalfOf,
		ValidateOnly: c.DryRun,
	})
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) {
		session := response.GetSession()
		if session.GetId() == 0 {
			p.printLine("The flow %s can start in %s. This was a dry run: no session was started.",
				session.GetFlow(), session.GetProjectPath())
			p.printStatusDetail(session, "")
			return
		}
		p.printSession(session, response.GetCredentials())
	})
}

type getSessionCommand struct {
	sessionIDArgument
	rpcFlags
}

func (c *getSessionCommand) Run(ctx context.Context, broker *client.Client) error {
	response, err := broker.Sessions.GetSession(ctx, &brokerv1.GetSessionRequest{SessionId: c.ID})
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) {
		p.printSession(response.GetSession(), nil)
		if response.GetSession().GetStatus() == brokerv1.SessionStatus_SESSION_STATUS_FAILED {
			p.printLine("\nFor the output of its jobs, run: broker session logs %d --tail 50", c.ID)
		}
	})
}

type listSessionsCommand struct {
	Project      string       `placeholder:"PATH" help:"Only this project. A Maintainer sees the sessions of all users."`
	Owner        string       `placeholder:"NAME" help:"Only sessions of this user, by username or #ID."`
	Flow         string       `env:"BROKER_LIST_FLOW" placeholder:"NAME" help:"Only sessions of this flow."`
	Status       []statusFlag `placeholder:"STATUS" help:"Only these statuses, such as running,failed."`
	UpdatedAfter timeFlag     `placeholder:"TIME" help:"Only sessions updated after this time, such as 2h or 2027-01-31."`
	paginationFlags
	rpcFlags
}

func (c *listSessionsCommand) Run(ctx context.Context, broker *client.Client) error {
	var statuses []brokerv1.SessionStatus
	for _, status := range c.Status {
		statuses = append(statuses, brokerv1.SessionStatus(status))
	}
	fetchPage := func(pageSize int32, pageToken string) ([]*brokerv1.Session, string, error) {
		response, err := broker.Sessions.ListSessions(ctx, &brokerv1.ListSessionsRequest{
			Project:      c.Project,
			Statuses:     statuses,
			UpdatedAfter: c.UpdatedAfter.timestamp,
			Owner:        c.Owner,
			Flow:         c.Flow,
			PageSize:     pageSize,
			PageToken:    pageToken,
		})
		return response.GetSessions(), response.GetNextPageToken(), err
	}
	sessions, nextPageToken, err := c.fetchPages(fetchPage)
	if err != nil {
		return err
	}
	response := &brokerv1.ListSessionsResponse{Sessions: sessions, NextPageToken: nextPageToken}
	return c.printResponse(response, func(p *printer) {
		p.printSessionList(sessions)
		p.printNextPageHint(nextPageToken, c.UpdatedAfter.formatArgument("--updated-after"))
	})
}

type watchSessionCommand struct {
	sessionIDArgument
	rpcFlags
}

func (c *watchSessionCommand) Run(ctx context.Context, broker *client.Client) error {
	_, err := broker.Watch(ctx, c.ID, func(session *brokerv1.Session) error {
		response := &brokerv1.WatchSessionResponse{Session: session}
		return c.printResponse(response, func(p *printer) { p.printSessionUpdate(session) })
	})
	return err
}

type sendInputCommand struct {
	sessionIDArgument
	Approve   bool   `xor:"decision" help:"Approve the pending plan or tool call."`
	Reject    bool   `xor:"decision" help:"Reject it. The session continues, and the agent receives the message."`
	Message   string `short:"m" placeholder:"TEXT" help:"Answer, or reason for the decision. Does not imply --approve."`
	PendingID int64  `placeholder:"ID" help:"ID of the input that must still be pending. Required to approve a tool call."`
	rpcFlags
}

func (*sendInputCommand) Help() string {
	return `Without --pending-id, the input applies to whatever is pending. In a terminal, --approve then shows a plan and
asks for confirmation.`
}

func (c *sendInputCommand) Validate() error {
	if !c.Approve && !c.Reject && c.Message == "" {
		return errors.New("one of --approve, --reject or --message is required")
	}
	return nil
}

func (c *sendInputCommand) Run(ctx context.Context, broker *client.Client) error {
	if c.Approve && c.PendingID == 0 && isInteractive() {
		current, err := broker.Sessions.GetSession(ctx, &brokerv1.GetSessionRequest{SessionId: c.ID})
		if err != nil {
			return err
		}
		if c.PendingID, err = confirmPendingPlan(ctx, current.GetSession(), os.Stdin, os.Stderr); err != nil {
			return err
		}
	}
	response, err := broker.Sessions.SendSessionInput(ctx, &brokerv1.SendSessionInputRequest{
		SessionId: c.ID,
		Approved:  &c.Approve,
		Message:   c.Message,
		PendingId: c.PendingID,
	})
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) {
		p.printLine("Session %d received the input, and continues.", c.ID)
		p.printStatusDetail(response.GetSession(), "")
	})
}

type cancelSessionCommand struct {
	sessionIDArgument
	rpcFlags
}

func (c *cancelSessionCommand) Run(ctx context.Context, broker *client.Client) error {
	response, err := broker.Sessions.CancelSession(ctx, &brokerv1.CancelSessionRequest{SessionId: c.ID})
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printCanceledSession(response) })
}
