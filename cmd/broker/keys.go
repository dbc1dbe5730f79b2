package main

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

type keysCommands struct {
	Rotate rotateKeysCommand `cmd:"" help:"Publish a new signing key. The broker also rotates keys every 30 days."`
}

type rotateKeysCommand struct {
	SignAfter time.Duration `default:"${sign_after}" help:"Delay before the key signs, so that verifiers can fetch it."`
	rpcFlags
}

func (c *rotateKeysCommand) Run(ctx context.Context, broker *client.Client) error {
	response, err := broker.Admin.RotateKeys(ctx, &brokerv1.RotateKeysRequest{SignAfter: durationpb.New(c.SignAfter)})
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) {
		p.printLine("Key %s is published, and signs from %s. Older keys stay until their last token has expired.",
			response.GetKeyId(), formatLocalTime(response.GetSignTime()))
	})
}
