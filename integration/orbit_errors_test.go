package integration

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/gateway/orbit/orbittest"
)

func TestOrbit_ReportsQueryErrors(t *testing.T) {
	t.Parallel()
	broker, orbit := newBrokerWithOrbit(t)
	token := broker.GetToken("developer")

	t.Run("invalid query", func(t *testing.T) {
		result := broker.ForTest(t).ConnectMCP(token).Call("query_graph", `{"query": {"query_type": "invalid"}}`)
		assert.Contains(t, result.Text, "compile_error")
	})

	t.Run("caller sets source_type", func(t *testing.T) {
		result := broker.ForTest(t).ConnectMCP(token).Call("query_graph", `{"query": {}, "source_type": "dws"}`)
		assert.Equal(t, "INVALID_ARGUMENT", result.JoinReasons())
	})

	testCases := []struct {
		name     string
		faults   orbittest.Faults
		expected string
	}{
		{"stream without a result", orbittest.Faults{NoResult: true}, "no_result"},
		{"credits exhausted", orbittest.Faults{CreditsExhausted: true}, "credits_exhausted"},
		{"invalid response", orbittest.Faults{InvalidResponse: true}, "cannot reach Orbit"},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			orbit.SetFaults(testCase.faults)
			defer orbit.SetFaults(orbittest.Faults{})
			result := queryOrbit(broker.ForTest(t), token)
			assert.True(t, result.IsError)
			assert.Contains(t, result.Text, testCase.expected)
		})
	}

	t.Run("oversized result", func(t *testing.T) {
		// JSON encoding doubles the size of these 3 MiB of quotation marks.
		orbit.SetRows(orbittest.Row{Text: strings.Repeat(`"`, 3<<20), Path: "1/10/"})
		assert.Contains(t, queryOrbit(broker.ForTest(t), token).Text, "result_too_large")
	})

	t.Run("canceled call closes the stream", func(t *testing.T) {
		orbit.SetFaults(orbittest.Faults{ResultDelay: time.Hour})
		mcpClient := broker.ForTest(t).ConnectMCP(token)
		params := &mcp.CallToolParams{Name: "query_graph", Arguments: json.RawMessage(orbitTraversalQuery)}
		callCtx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var group sync.WaitGroup
		group.Go(func() { _, _ = mcpClient.CallTool(callCtx, params) })
		brokertest.WaitUntil(t, "the query stream is open", func() bool { return orbit.CountOpenStreams() == 1 })

		cancel()

		brokertest.WaitUntil(t, "the query stream is closed", func() bool { return orbit.CountOpenStreams() == 0 })
		group.Wait()
	})
}

func TestOrbit_OutageAffectsOnlyOrbitTools(t *testing.T) {
	t.Parallel()
	const sessionToolCount, orbitToolCount = 7, 4
	broker, orbit := newBrokerWithOrbit(t)
	token := broker.GetToken("developer")
	mcpClient := connectWithToolset(broker, token, "all")
	hasAllTools := func(mcpClient brokertest.MCPClient) bool {
		return len(mcpClient.ListToolNames()) == sessionToolCount+orbitToolCount
	}
	brokertest.WaitUntil(t, "the Orbit tools are listed", func() bool { return hasAllTools(mcpClient) })
	assert.Regexp(t, `ok +Orbit +version`, brokertest.StartCommand(t, broker.Deployment.Env, "doctor").RequireSuccess())

	orbit.Stop()

	assert.True(t, hasAllTools(mcpClient), "the replica must keep the last command list that it loaded")
	assert.Equal(t, "DEPENDENCY_UNAVAILABLE", mcpClient.Call("get_query_dsl", "{}").JoinReasons())
	doctor := brokertest.StartCommand(t, broker.Deployment.Env, "doctor")
	doctor.RequireExitCode(brokertest.ExitFailure)
	assert.Regexp(t, `failed +Orbit`, doctor.Stdout.String())
	newReplicaClient := connectWithToolset(broker.StartReplica(), token, "all")
	assert.Len(t, newReplicaClient.ListToolNames(), sessionToolCount)

	require.NoError(t, orbit.Restart())

	brokertest.WaitUntil(t, "the new replica lists the Orbit tools", func() bool { return hasAllTools(newReplicaClient) })
}
