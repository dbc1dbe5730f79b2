package main

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

type tokenCommands struct {
	Create createTokenCommand  `cmd:"" help:"Create an API token and print it. It cannot be retrieved later."`
	List   listTokensCommand   `cmd:"" help:"List API tokens, newest first, without their secrets."`
	Revoke revokeTokensCommand `cmd:"" help:"Revoke one API token, or all tokens of a user or service."`
}

type tokenOwnerFlags struct {
	User    string `placeholder:"NAME" help:"User who owns the token."`
	Service string `placeholder:"NAME" help:"Service that owns the token."`
}

type createTokenCommand struct {
	tokenOwnerFlags
	Scope     string        `placeholder:"api" help:"Scope of a user token: api (default), read_api, or mcp (MCP only)."`
	ExpiresIn time.Duration `default:"${token_lifetime}" help:"Lifetime of the token."`
	rpcFlags
}

func (c *createTokenCommand) Run(ctx context.Context, broker *client.Client) error {
	response, err := broker.Admin.CreateToken(ctx, &brokerv1.CreateTokenRequest{
		User:      c.User,
		Service:   c.Service,
		Scope:     c.Scope,
		ExpiresIn: durationpb.New(c.ExpiresIn),
	})
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printLine("%s", response.GetSecret()) })
}

type listTokensCommand struct {
	tokenOwnerFlags
	paginationFlags
	rpcFlags
}

func (c *listTokensCommand) Run(ctx context.Context, broker *client.Client) error {
	fetchPage := func(pageSize int32, pageToken string) ([]*brokerv1.Token, string, error) {
		response, err := broker.Admin.ListTokens(ctx, &brokerv1.ListTokensRequest{
			User:      c.User,
			Service:   c.Service,
			PageSize:  pageSize,
			PageToken: pageToken,
		})
		return response.GetTokens(), response.GetNextPageToken(), err
	}
	tokens, nextPageToken, err := c.fetchPages(fetchPage)
	if err != nil {
		return err
	}
	response := &brokerv1.ListTokensResponse{Tokens: tokens, NextPageToken: nextPageToken}
	return c.printResponse(response, func(p *printer) {
		p.printTokens("tokens", tokens)
		p.printNextPageHint(nextPageToken)
	})
}

type revokeTokensCommand struct {
	ID int64 `arg:"" optional:"" help:"Token ID, from \"broker token list\"."`
	tokenOwnerFlags
	rpcFlags
}

func (c *revokeTokensCommand) Run(ctx context.Context, broker *client.Client) error {
	request := &brokerv1.RevokeTokensRequest{Id: c.ID, User: c.User, Service: c.Service}
	response, err := broker.Admin.RevokeTokens(ctx, request)
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) {
		p.printTokens("newly revoked tokens", response.GetTokens())
		if warning := response.GetWarning(); warning != "" {
			p.printLine("Warning: %s", warning)
		}
	})
}

// printTokens prints tokens as a table. pluralName describes them in the notice for an empty list.
func (p *printer) printTokens(pluralName string, tokens []*brokerv1.Token) {
	var rows [][]string
	for _, token := range tokens {
		rows = append(rows, []string{
			formatID(token.GetId()),
			cmp.Or(token.GetUser(), token.GetService()),
			cmp.Or(token.GetScope(), "service"),
			formatTokenState(token),
			formatLocalTime(token.GetCreateTime()),
			formatLocalTime(token.GetExpireTime()),
		})
	}
	p.printList(pluralName, []string{"ID", "HOLDER", "SCOPE", "STATE", "CREATED", "EXPIRES"}, rows)
}

func formatTokenState(token *brokerv1.Token) string {
	switch {
	case token.GetRevokeTime() != nil:
		return "revoked"
	case token.GetExpireTime().AsTime().Before(time.Now()):
		return "expired"
	default:
		return "active"
	}
}
