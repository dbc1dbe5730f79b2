package main

import "context"

var toolWorkloads = []workload{
	newWorkload("tool-call", withSmallDirectory(benchmarkToolCall)),
	newWorkload("tool-call-200-rules", withToolRules(benchmarkToolCall),
		newMaximum(metricP50, 1.1).withReference("tool-call")),
	newWorkload("connection-config", withToolRules(benchmarkConnectionConfig)),
}

// withToolRules returns a benchmarkFunc that calls benchmark with a broker that has smallDirectory and tool rules.
func withToolRules(benchmark brokerBenchmarkFunc) benchmarkFunc {
	spec := smallDirectory
	spec.hasToolRules = true
	return withBroker(brokerConfig{directory: spec}, benchmark)
}

// benchmarkToolCall measures a session's call of get_duo_session on itself. That tool calls no upstream service, so
// rule evaluation has its largest share of the time.
func benchmarkToolCall(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	sessions, err := broker.startRunningSessions(ctx)
	if err != nil {
		return nil, err
	}
	if broker.config.directory.hasToolRules {
		// The comparison with the workload without rules is valid only if the rules are enforced.
		err := runOnConnection(ctx, broker.address, func(conn *connection) error {
			return conn.callTool(mcpEndpoint, sessions[0].token, deniedTool, "{}").expectOK("TOOL_DENIED")
		})
		if err != nil {
			return nil, err
		}
	}
	return broker.measureReads(ctx, run, len(sessions), func(conn *connection, index int) error {
		session := sessions[index%len(sessions)]
		toolResult := conn.callTool(mcpEndpoint, session.token, "get_duo_session", `{"workflow_id":%s}`, session.id)
		return toolResult.expectOK(`"workflow_id":`+session.id, formatJSONField("status", "running"))
	})
}

// benchmarkConnectionConfig measures /connection-config with the tokens of running sessions.
func benchmarkConnectionConfig(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	configEndpoint := newGetEndpoint("/connection-config")
	return broker.measureSessionReads(ctx, run, func(conn *connection, session runningSession) error {
		config := conn.call(configEndpoint, session.token, "")
		return config.expectOK(`"authorization":"Bearer `+jwtPrefix, `"Tools":["get_duo_session"`, session.token)
	})
}
