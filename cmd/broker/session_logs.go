package main

import (
	"context"
	"os"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/platform/logtext"
)

type sessionLogsCommand struct {
	sessionIDArgument
	Follow  bool   `short:"f" help:"Print new output until the session has ended and its log is complete."`
	Tail    *int32 `placeholder:"LINES" help:"Start this many lines before the end."`
	NoColor bool   `help:"Remove colors. A non-empty NO_COLOR has the same effect."`
	rpcFlags
}

func (*sessionLogsCommand) Help() string {
	return `The log has the standard output and the standard error of all runs, with secrets masked. With --json, each line is
one response of ReadSessionLog.`
}

func (c *sessionLogsCommand) Validate() error {
	if c.Tail == nil {
		return nil
	}
	return checkMinimum("--tail", *c.Tail, 0)
}

func (c *sessionLogsCommand) Run(ctx context.Context, broker *client.Client) error {
	options := client.LogOptions{Follow: c.Follow}
	// The API has no value for zero lines, so that case reads one line and discards it.
	skipsPage := c.Tail != nil && *c.Tail == 0
	if c.Tail != nil {
		options.TailLines = max(*c.Tail, 1)
	}
	removesColors := c.NoColor || os.Getenv("NO_COLOR") != ""
	needsReset := false
	err := broker.ReadLog(ctx, c.ID, options, func(page *brokerv1.ReadSessionLogResponse) error {
		if skipsPage {
			page.Content, skipsPage = "", page.GetNextOffset() < page.GetEndOffset()
		}
		// The terminal is protected even if the server is not a broker.
		page.Content = logtext.Sanitize(page.GetContent())
		if removesColors {
			page.Content = logtext.RemoveStyles(page.GetContent())
		}
		return c.printResponse(page, func(p *printer) {
			p.buffer.WriteString(page.GetContent())
			needsReset = logtext.IsStyledAfter(page.GetContent(), needsReset)
		})
	})
	if needsReset {
		_, _ = os.Stdout.WriteString(logtext.ResetStyle)
	}
	if c.Follow && ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is the normal way to stop following.
	}
	return err
}
