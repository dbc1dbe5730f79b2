package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
)

const (
	goalPrefix = "Find out why this pipeline fails, and propose a fix: "
	// jwtPrefix is the start of every JWT: the base64 encoding of `{"`.
	jwtPrefix = "eyJ"
	// tokenFieldPrefix is the start of a JSON field that holds a session token.
	tokenFieldPrefix = `"token":"` + jwtPrefix
	// runningSessionCount is the number of sessions that startRunningSessions starts.
	runningSessionCount = 1_000
)

var (
	startSessionEndpoint = newRPCEndpoint("SessionService/StartSession")
	mcpEndpoint          = newPostEndpoint("/api/v4/mcp", contentTypeJSON).
				withHeader("Accept", "application/json, text/event-stream")
)

// runningSession is a running session of callerFlow.
type runningSession struct {
	id    string
	token string
	owner *user
}

// newRPCEndpoint returns the endpoint of the broker's RPC method, in the Connect protocol with JSON.
func newRPCEndpoint(method string) endpoint {
	return newPostEndpoint("/broker.v1."+method, contentTypeJSON)
}

// formatGoal returns a session goal that is unique to index.
func formatGoal(index int) string {
	return goalPrefix + strconv.Itoa(index)
}

// scatterIndex multiplies index by a prime. Modulo the size of a table, consecutive indexes then select distant rows,
// and every row is still selected.
func scatterIndex(index int) int {
	return index * 7919
}

// startSession calls StartSession with token, project, flow and the goal for index.
func (c *connection) startSession(token, project, flow string, index int) response {
	const bodyFormat = `{"project":"%s","flow":"%s","goal":"%s%d"}`
	return c.call(startSessionEndpoint, token, bodyFormat, project, flow, goalPrefix, index)
}

// callTool calls the MCP tool toolName at target. Its JSON arguments are fmt.Sprintf(argumentsFormat, args...).
func (c *connection) callTool(target endpoint, token, toolName, argumentsFormat string, args ...any) response {
	const bodyFormat = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"%s","arguments":%s}}`
	return c.call(target, token, bodyFormat, toolName, fmt.Sprintf(argumentsFormat, args...))
}

// startRunningSession starts a session of callerFlow for owner, with the goal for index.
func (c *connection) startRunningSession(owner *user, index int) (runningSession, error) {
	started := c.startSession(owner.token, owner.project, callerFlow, index)
	id, idErr := started.extractField("id")
	token, tokenErr := started.extractField("token")
	return runningSession{id: id, token: token, owner: owner}, errors.Join(idErr, tokenErr)
}

// startRunningSessions starts runningSessionCount sessions, whose owners are spread over the whole directory.
func (b *brokerServer) startRunningSessions(ctx context.Context) ([]runningSession, error) {
	sessions := make([]runningSession, runningSessionCount)
	err := runUntimed(ctx, b.address, len(sessions), func(conn *connection, index int) (err error) {
		sessions[index], err = conn.startRunningSession(b.seed.getUser(scatterIndex(index)), index)
		return err
	})
	return sessions, err
}
