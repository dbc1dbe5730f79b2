package main

import (
	"context"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

type exportCommand struct {
	rpcFlags
}

func (*exportCommand) Help() string {
	return `Applying the output changes nothing. It includes the values of env, and excludes tokens, halts and the
settings of Maintainers and Owners. Requires an admin token.`
}

func (c *exportCommand) Run(ctx context.Context, broker *client.Client) error {
	response, err := broker.Admin.Export(ctx, &brokerv1.ExportRequest{})
	if err != nil {
		return err
	}
	// The content is not sanitized, which would alter values. Its YAML encoding escapes all control characters.
	return c.printResponse(response, func(p *printer) { p.buffer.WriteString(response.GetContent()) })
}
