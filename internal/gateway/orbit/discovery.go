package orbit

import (
	"context"
	"time"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
	"example.com/broker/internal/tool"
)

const (
	// initialWaitTimeout limits how long WaitForDiscovery waits for the first discovery attempt.
	initialWaitTimeout = 1500 * time.Millisecond
	// discoveryRetryInterval is the longest delay after a failed discovery attempt.
	discoveryRetryInterval = 2 * time.Second
)

// RunDiscovery refreshes the cached commands periodically until ctx is done, and then closes the idle connections. A
// failed attempt keeps the cached list. Call it once.
func (c *Client) RunDiscovery(ctx context.Context) {
	defer c.transport.CloseIdleConnections()
	compiler := &commandCompiler{isReservedName: c.config.IsReservedName, logger: c.config.Logger}
	wasFailing := false
	for {
		commands, err := c.fetchCommands(ctx, compiler)
		isFailing := err != nil
		if !isFailing && !commands.hasSameContent(c.GetCachedCommands()) {
			c.commands.Store(commands)
		}
		c.endInitialWait()

		switch {
		case ctx.Err() != nil:
			return
		case isFailing && !wasFailing:
			c.config.Logger.WarnContext(ctx, "cannot list Orbit's commands; keeping the cached list",
				"cause", c.explainRPCError(err))
		case wasFailing && !isFailing:
			c.config.Logger.InfoContext(ctx, "Orbit is reachable again", "commands", len(commands.Commands))
		}
		wasFailing = isFailing

		delay := c.config.RefreshInterval
		if isFailing {
			delay = min(delay, discoveryRetryInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// fetchCommands requests Orbit's tool definitions, and converts them with compiler.
func (c *Client) fetchCommands(ctx context.Context, compiler *commandCompiler) (*CommandList, error) {
	response, err := c.callUnary(ctx, brokerSubject, c.service.ListAgentCommands, &orbitv1.ListAgentCommandsRequest{})
	if err != nil {
		return nil, err
	}
	return compiler.compileCommands(response.GetCommands()), nil
}

// WaitForDiscovery implements tool.Source. It waits for the first discovery attempt, for at most initialWaitTimeout.
// Once one caller has reached that timeout, no later caller waits.
func (c *Client) WaitForDiscovery(ctx context.Context) {
	select {
	case <-c.initialWaitDone:
	case <-ctx.Done():
	case <-time.After(initialWaitTimeout):
		c.endInitialWait()
	}
}

// GetDiscovered implements tool.Source.
func (c *Client) GetDiscovered() *tool.Discovered { return c.GetCachedCommands().tools }

// GetCachedCommands returns the result of the last successful discovery attempt, without waiting. The pointer is never
// nil, and changes only when the content does.
func (c *Client) GetCachedCommands() *CommandList { return c.commands.Load() }
