package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/session"
	"example.com/broker/internal/tool"
)

// toolCall is the input of a tool's handler.
type toolCall struct {
	toolName tool.ServedName
	args     *arguments
	caller   *identity.Caller
	// config supplies the services.
	config    *Config
	publicURL string
}

// callTool authorizes caller, and calls the handler of served with rawArguments. It returns a panic as an error.
func (e *endpoint) callTool(
	ctx context.Context, caller *identity.Caller, served *servedTool, rawArguments json.RawMessage,
) (result *protocol.CallToolResult, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panic: %v\n%s", recovered, debug.Stack())
		}
	}()
	call := &toolCall{
		toolName:  tool.ServedName(served.spec.Name),
		args:      decodeArguments(served.spec.InputSchema, rawArguments),
		caller:    caller,
		config:    &e.config,
		publicURL: e.publicURL,
	}
	if err := e.authorizeCaller(caller, served.action); err != nil {
		if served.action == access.ActionStart {
			return nil, e.config.Sessions.AnnotateRefusedStart(ctx, caller, readStartRequest(call.args), err)
		}
		return nil, err
	}

	// A "deny" rule takes precedence over invalid arguments, but an invalid call must not request an approval.
	if served.defersApproval || len(call.args.violations) > 0 {
		err = call.enforceDenyRules(ctx)
	} else {
		err = call.enforceAllRules(ctx)
	}
	if err != nil {
		return nil, err
	}
	return served.handle(ctx, call)
}

// authorizeCaller counts one call toward the rate limit of caller, and then authorizes action.
func (e *endpoint) authorizeCaller(caller *identity.Caller, action *access.Action) error {
	if err := e.callRateLimiter.Consume(caller.GetLimitKey()); err != nil {
		return err
	}
	return caller.Authorize(action)
}

// enforceDenyRules refuses the call if a "deny" rule applies. It ignores "ask" rules.
func (c *toolCall) enforceDenyRules(ctx context.Context) error { return c.enforceRules(ctx, nil) }

// enforceAllRules is enforceDenyRules, and also consumes or requests the approval that an "ask" rule requires.
func (c *toolCall) enforceAllRules(ctx context.Context) error {
	return c.enforceRules(ctx, c.args.formatCanonicalJSON)
}

// enforceRules applies the tool rules if the caller is a job. They do not apply to users. getArguments is
// session.ToolCall.GetArguments.
func (c *toolCall) enforceRules(ctx context.Context, getArguments func() string) error {
	if c.caller.Job == nil {
		return nil
	}
	return c.config.ToolAuthorizer.AuthorizeToolCall(ctx, c.caller, session.ToolCall{
		Uses:         []tool.Call{{Served: c.toolName}},
		GetArguments: getArguments,
	})
}
