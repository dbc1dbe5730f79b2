package main

import (
	"context"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

type auditCommand struct {
	Since   timeFlag `placeholder:"TIME" help:"Only events at or after this time, such as 2h or 2027-01-31."`
	Until   timeFlag `placeholder:"TIME" help:"Only events before this time."`
	User    string   `placeholder:"NAME" help:"Only events that involve this user or service account. #ID selects a user by ID."`
	Project string   `placeholder:"PATH" help:"Only events in this project. A Maintainer must give it."`
	Group   string   `placeholder:"PATH" help:"Only events in this group and below it. An Owner must give it or --project."`
	Session int64    `placeholder:"ID" help:"Only events of this session."`
	Action  string   `placeholder:"ACTION" help:"Only this action, such as broker.halted."`
	Actor   string   `placeholder:"NAME" help:"Only events caused by this actor, such as user:NAME, service:NAME or job."`
	paginationFlags
	rpcFlags
}

func (c *auditCommand) Run(ctx context.Context, broker *client.Client) error {
	fetchPage := func(pageSize int32, pageToken string) ([]*brokerv1.AuditEvent, string, error) {
		response, err := broker.Admin.ListAuditEvents(ctx, &brokerv1.ListAuditEventsRequest{
			Since:     c.Since.timestamp,
			Until:     c.Until.timestamp,
			User:      c.User,
			Project:   c.Project,
			Group:     c.Group,
			SessionId: c.Session,
			Action:    c.Action,
			Actor:     c.Actor,
			PageSize:  pageSize,
			PageToken: pageToken,
		})
		return response.GetEvents(), response.GetNextPageToken(), err
	}
	events, nextPageToken, err := c.fetchPages(fetchPage)
	if err != nil {
		return err
	}
	response := &brokerv1.ListAuditEventsResponse{Events: events, NextPageToken: nextPageToken}
	return c.printResponse(response, func(p *printer) {
		p.printAuditEvents(events)
		p.printNextPageHint(nextPageToken, c.Since.formatArgument("--since"), c.Until.formatArgument("--until"))
	})
}

func (p *printer) printAuditEvents(events []*brokerv1.AuditEvent) {
	header := []string{"TIME", "ACTION", "BY", "SESSION", "PERSON", "SERVICE", "ACCOUNT", "PROJECT", "DETAIL"}
	var rows [][]string
	for _, event := range events {
		sessionID := ""
		if event.GetSessionId() != 0 {
			sessionID = formatID(event.GetSessionId())
		}
		rows = append(rows, []string{
			formatLocalTime(event.GetTime()),
			event.GetAction(),
			event.GetActor(),
			sessionID,
			event.GetUser().GetUsername(),
			event.GetService(),
			event.GetServiceAccount().GetUsername(),
			event.GetProjectPath(),
			event.GetDetail(),
		})
	}
	p.printList("events", header, rows)
}
