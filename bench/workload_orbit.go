package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"github.com/golang-jwt/jwt/v5"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
	"example.com/broker/internal/gateway/orbit/gen/orbit/v1/orbitv1connect"
	"example.com/broker/internal/gateway/orbit/orbittest"
)

const (
	orbitSecret = "benchmark-only-orbit-0123456789abcdef"
	// orbitCommand is the command that orbit-call invokes. The fake's output starts with orbitCommandOutput.
	orbitCommand       = "get_query_dsl"
	orbitCommandOutput = "get_query_dsl ran with"
	// listedCommandCount is the number of commands that orbit-list adds to the fake.
	listedCommandCount = 1_500
	// Every user can read the projects of the shared group, whose IDs follow sharedGroupID.
	sharedGroupID      = 500_000
	sharedProjectCount = 1_000
	// No user can read the hidden project. Its group has the same ID.
	hiddenProjectID = 600_000
)

var (
	metricAddedP50          = metric{name: "p50 overhead", unit: " ms", decimalPlaces: 2}
	metricStatementsPerCall = metric{name: "statements per call", decimalPlaces: 2, direction: lowerIsBetter}

	orbitEndpoint = mcpEndpoint.withHeader("X-Gitlab-Enabled-Mcp-Server-Toolsets", "orbit")
)

var orbitWorkloads = []workload{
	newWorkload("orbit-call", withOrbit(0, benchmarkOrbitCall), newMaximum(metricAddedP50, 1)),
	// The margin above one statement is for the broker's background jobs, whose statements are also counted.
	newWorkload("orbit-redact", withOrbit(0, benchmarkOrbitRedaction), newMaximum(metricStatementsPerCall, 1.5)),
	newWorkload("orbit-list", withOrbit(listedCommandCount, benchmarkOrbitToolList)),
}

// orbitBenchmarkFunc measures one round against a broker that is connected to the fake Orbit.
type orbitBenchmarkFunc func(
	ctx context.Context,
	run *benchmarkRun,
	broker *brokerServer,
	fake *orbittest.Orbit,
) (result, error)

// withOrbit returns a benchmarkFunc that calls benchmark with one connection, and with a fake Orbit that has
// extraCommandCount commands in addition to its default ones.
func withOrbit(extraCommandCount int, benchmark orbitBenchmarkFunc) benchmarkFunc {
	const (
		commandDescription = "Finds the definitions that depend on a file, and says where each is used."
		commandSchema      = `{"type":"object","properties":{"path":{"type":"string"},"depth":{"type":"integer"}},` +
			`"required":["path"]}`
	)
	return withConnections(1, func(ctx context.Context, run *benchmarkRun) (result, error) {
		fake, err := orbittest.New(orbitSecret)
		if err != nil {
			return nil, err
		}
		run.addCleanup(fake.Close)
		for index := range extraCommandCount {
			fake.PutCommand(fmt.Sprint("extra_", index), commandDescription, commandSchema)
		}
		broker, err := run.startBroker(ctx, brokerConfig{
			directory: smallDirectory,
			setupFile: generateOrbitSetupFile(),
			flags:     []string{"--orbit-address", fake.URL.String()},
			env:       []string{"BROKER_ORBIT_SECRET=" + orbitSecret},
		})
		if err != nil {
			return nil, err
		}
		return benchmark(ctx, run, broker, fake)
	})
}

// generateOrbitSetupFile returns a setup file with the shared group, its projects, and the hidden project.
func generateOrbitSetupFile() string {
	var members, projects strings.Builder
	for _, user := range smallDirectory.generateUsers() {
		fmt.Fprintf(&members, "%s: reporter, ", user.username)
	}
	for index := range sharedProjectCount {
		fmt.Fprintf(&projects, "{ id: %d, path: shared/project%d }, ", sharedGroupID+1+index, index)
	}
	const setupFormat = "groups: [{ id: %d, path: shared, members: { %s} }, { id: %d, path: hidden }]\n" +
		"projects: [%s{ id: %[3]d, path: hidden/project }]"
	return fmt.Sprintf(setupFormat, sharedGroupID, &members, hiddenProjectID, &projects)
}

// benchmarkOrbitCall measures orbitCommand directly on the fake and then through the broker, and reports the overhead.
func benchmarkOrbitCall(
	ctx context.Context,
	run *benchmarkRun,
	broker *brokerServer,
	fake *orbittest.Orbit,
) (result, error) {
	direct, err := measureDirectOrbitCall(ctx, run, broker, fake.URL.String())
	if err != nil {
		return nil, err
	}
	measured, err := broker.measureReads(ctx, run, 0, func(conn *connection, index int) error {
		toolResult := conn.callTool(orbitEndpoint, broker.seed.getUser(index).token, orbitCommand, "{}")
		return toolResult.expectOK(orbitCommandOutput)
	})
	if err != nil {
		return nil, err
	}
	measured[metricAddedP50] = measured[metricP50] - direct[metricP50]
	return measured, nil
}

// measureDirectOrbitCall measures orbitCommand over gRPC on the fake at orbitURL, while broker is idle.
func measureDirectOrbitCall(
	ctx context.Context,
	run *benchmarkRun,
	broker *brokerServer,
	orbitURL string,
) (result, error) {
	token, err := signOrbitToken(broker.seed.getUser(0))
	if err != nil {
		return nil, err
	}
	httpTransport := &http.Transport{Protocols: new(http.Protocols)}
	httpTransport.Protocols.SetUnencryptedHTTP2(true)
	defer httpTransport.CloseIdleConnections()
	grpcTransport := connecthttp.NewTransport(&http.Client{Transport: httpTransport}, orbitURL, connecthttp.WithGRPC())
	client := orbitv1connect.NewOrbitServiceClient(connect.NewClient(grpcTransport))

	load, err := broker.measureLoad(ctx, run, func(*connection, int) error {
		callCtx, callInfo := connect.NewClientContext(ctx)
		callInfo.RequestHeader().Set("Authorization", "Bearer "+token)
		request := &orbitv1.InvokeAgentCommandRequest{CommandName: orbitCommand, ParametersJson: "{}"}
		response, err := client.InvokeAgentCommand(callCtx, request)
		if err != nil {
			return err
		}
		if !strings.HasPrefix(response.GetFormattedText(), orbitCommandOutput) {
			return fmt.Errorf("expected the prefix %q from the fake Orbit, got %v", orbitCommandOutput, response)
		}
		return nil
	})
	return load.metrics, err
}

// signOrbitToken returns a JWT that the fake Orbit accepts for caller.
func signOrbitToken(caller *user) (string, error) {
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"iss":             "gitlab",
		"aud":             "gitlab-knowledge-graph",
		"sub":             fmt.Sprint("user:", caller.id),
		"user_id":         caller.id,
		"username":        caller.username,
		"source_type":     "mcp",
		"organization_id": 1,
		"iat":             now.Unix(),
		"exp":             now.Add(24 * time.Hour).Unix(),
	}).SignedString([]byte(orbitSecret))
}

// benchmarkOrbitRedaction measures a query that returns one row per shared project, and one row in the hidden project
// that the broker must redact. It also counts the database statements per call.
func benchmarkOrbitRedaction(
	ctx context.Context,
	run *benchmarkRun,
	broker *brokerServer,
	fake *orbittest.Orbit,
) (result, error) {
	const (
		rowText          = "a row of the graph"
		queryArguments   = `{"query":{"query_type":"traversal"}}`
		countedCallCount = 200
	)
	newRow := func(projectID int) orbittest.Row {
		return orbittest.Row{
			Text:      rowText,
			Path:      fmt.Sprintf("1/%d/", sharedGroupID),
			Resources: []orbittest.Resource{{Type: "project", Ability: "read_code", ID: int64(projectID)}},
		}
	}
	rows := []orbittest.Row{newRow(hiddenProjectID)}
	for index := range sharedProjectCount {
		rows = append(rows, newRow(sharedGroupID+1+index))
	}
	fake.SetRows(rows...)

	queryGraph := func(conn *connection, index int) error {
		toolResult := conn.callTool(orbitEndpoint, broker.seed.getUser(index).token, "query_graph", queryArguments)
		return toolResult.expectOccurrences(rowText, sharedProjectCount)
	}
	measured, err := broker.measureReads(ctx, run, 0, queryGraph)
	if err != nil {
		return nil, err
	}
	// The calls are sequential, because concurrent calls can share a statement.
	statementCount, err := run.env.countStatements(ctx, func() error {
		return runOnConnection(ctx, broker.address, func(conn *connection) error {
			for index := range countedCallCount {
				if err := queryGraph(conn, index); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	measured[metricStatementsPerCall] = float64(statementCount) / countedCallCount
	return measured, nil
}

// benchmarkOrbitToolList measures tools/list, and verifies that one page has all listedCommandCount commands.
func benchmarkOrbitToolList(
	ctx context.Context,
	run *benchmarkRun,
	broker *brokerServer,
	_ *orbittest.Orbit,
) (result, error) {
	const requestBody = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	return broker.measureReads(ctx, run, 0, func(conn *connection, index int) error {
		page := conn.call(orbitEndpoint, broker.seed.getUser(index).token, requestBody)
		return errors.Join(
			page.expectOccurrences(`"name":"extra_`, listedCommandCount),
			page.expectOccurrences(`"nextCursor"`, 0),
		)
	})
}
