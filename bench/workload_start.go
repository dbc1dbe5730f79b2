package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
)

const (
	// maxUnrefusedConnections is the number of connections that the broker serves without a refusal.
	maxUnrefusedConnections = 512
	overloadConnectionCount = 10 * maxUnrefusedConnections
	// overloadBackoff is the retry delay that an overloaded broker requests.
	overloadBackoff = time.Second
)

var (
	metricRefusalRate = metric{name: "refusal rate", unit: "/s"}
	metricRefusalP50  = metric{name: "refusal p50", unit: " ms", direction: lowerIsBetter}

	memoryTarget = newMaximum(metricMemory, 100)
)

var startWorkloads = []workload{
	newWorkload("start", withSmallDirectory(benchmarkStart),
		newMinimum(metricRate, 10).withReference("hydra-issue"),
		newMaximum(metricP99, 0.2).withReference("hydra-issue"),
		memoryTarget),
	newWorkload("start-grpc", withSmallDirectory(benchmarkGRPCStart),
		newMinimum(metricRate, 10).withReference("hydra-issue")),
	newWorkload("start-mcp", withSmallDirectory(benchmarkMCPStart),
		newMinimum(metricRate, 6).withReference("hydra-issue")),
	newWorkload("start-refused", withSmallDirectory(benchmarkRefusedStart),
		newMinimum(metricRate, 12).withReference("hydra-issue")),
	newWorkload("start-alone", withConnections(1, withSmallDirectory(benchmarkStart)),
		newMaximum(metricP50, 1).withReference("hydra-issue-alone")),
	newWorkload("start-one-user", withSmallDirectory(benchmarkSingleUserStart),
		newMinimum(metricRate, 0.5).withReference("start")),
	newWorkload("start-512", withConnections(maxUnrefusedConnections, withSmallDirectory(benchmarkStart)),
		newMinimum(metricRate, 0.8).withReference("start"),
		memoryTarget),
	newWorkload("start-flood", withConnections(overloadConnectionCount, withSmallDirectory(benchmarkOverloadedStart)),
		newMinimum(metricRate, 0.8).withReference("start")),
	newWorkload("start-largest-goal", withSmallDirectory(benchmarkLargestGoalStart)),
}

// expectStarted returns an error unless r is a successful start for owner, with the goal for index and a session token.
func (r response) expectStarted(owner *user, index int) error {
	goalField := formatJSONField("goal", formatGoal(index))
	return r.expectOK(goalField, formatJSONField("username", owner.username), tokenFieldPrefix)
}

// benchmarkStart measures StartSession with a different user in each request.
func benchmarkStart(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	return broker.measureWrites(ctx, run, "running", 1, func(conn *connection, index int) error {
		owner := broker.seed.getUser(index)
		return conn.startSession(owner.token, owner.project, callerFlow, index).expectStarted(owner, index)
	})
}

// benchmarkSingleUserStart measures StartSession with the same user and project in every request.
func benchmarkSingleUserStart(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	owner := broker.seed.getUser(0)
	return broker.measureWrites(ctx, run, "running", 1, func(conn *connection, index int) error {
		return conn.startSession(owner.token, owner.project, callerFlow, index).expectStarted(owner, index)
	})
}

// benchmarkLargestGoalStart measures StartSession with a goal at both size limits, 65,536 characters and 130,048 bytes.
// The goal is the index padded to 1,024 digits, followed by random letters, which hardly compress.
func benchmarkLargestGoalStart(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	const bodyFormat = `{"project":"%s","flow":"%s","goal":"%01024d%s"}`
	letters := make([]rune, 65_536-1024)
	for index := range letters {
		letters[index] = 'А' + rand.Int32N(64) // Cyrillic letters have two bytes in UTF-8.
	}
	goalSuffix := string(letters)
	return broker.measureWrites(ctx, run, "running", 1, func(conn *connection, index int) error {
		owner := broker.seed.getUser(index)
		started := conn.call(startSessionEndpoint, owner.token, bodyFormat, owner.project, callerFlow, index, goalSuffix)
		return started.expectOK(strconv.Itoa(index)+goalSuffix+`"`, tokenFieldPrefix)
	})
}

// benchmarkGRPCStart measures StartSession over gRPC.
func benchmarkGRPCStart(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	return broker.measureWrites(ctx, run, "running", 1, func(conn *connection, index int) error {
		owner := broker.seed.getUser(index)
		request := &brokerv1.StartSessionRequest{Project: owner.project, Flow: callerFlow, Goal: formatGoal(index)}
		started := conn.callGRPC("SessionService/StartSession", owner.token, request)
		return started.expectOK(request.GetGoal(), owner.username, jwtPrefix)
	})
}

// benchmarkMCPStart measures the MCP tool start_duo_session. It starts workerFlow, because MCP returns no token.
func benchmarkMCPStart(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	const argumentsFormat = `{"project_id":"%s","flow":"%s","goal":"%s"}`
	return broker.measureWrites(ctx, run, "created", 1, func(conn *connection, index int) error {
		owner := broker.seed.getUser(index)
		started := conn.callTool(mcpEndpoint, owner.token, "start_duo_session",
			argumentsFormat, owner.project, workerFlow, formatGoal(index))
		return started.expectOK(`"workflow_id":`, formatJSONField("status", "created"))
	})
}

// benchmarkRefusedStart measures StartSession in a project where the user's role is too low.
func benchmarkRefusedStart(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	return broker.measureReads(ctx, run, 0, func(conn *connection, index int) error {
		caller := broker.seed.getUser(index)
		refused := conn.startSession(caller.token, caller.reporterProject, callerFlow, index)
		return refused.expectStatus(http.StatusForbidden, "ROLE_TOO_LOW", caller.reporterProject)
	})
}

// benchmarkOverloadedStart measures the starts that an overloaded broker accepts, and separately its refusals. A client
// that is refused waits for overloadBackoff.
func benchmarkOverloadedStart(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	var mutex sync.Mutex
	var refusalLatencies []time.Duration
	startTime := time.Now()
	load, err := broker.measureLoad(ctx, run, func(conn *connection, index int) error {
		owner := broker.seed.getUser(index)
		started := conn.startSession(owner.token, owner.project, callerFlow, index)
		if started.statusCode != http.StatusServiceUnavailable {
			return started.expectStarted(owner, index)
		}
		mutex.Lock()
		refusalLatencies = append(refusalLatencies, time.Since(conn.operationStart))
		mutex.Unlock()
		conn.backoffUntil = time.Now().Add(overloadBackoff)
		return started.expectStatus(http.StatusServiceUnavailable, "too busy")
	})
	if err != nil {
		return nil, err
	}
	refusalCount := len(refusalLatencies)
	load.metrics[metricRefusalRate] = float64(refusalCount) / time.Since(startTime).Seconds()
	if refusalCount > 0 {
		slices.Sort(refusalLatencies)
		load.metrics[metricRefusalP50] = getPercentileMillis(refusalLatencies, 50)
	}
	expected := expectedWrites{sessionCount: load.operationCount - refusalCount, status: "running", eventsPerSession: 1}
	return load.metrics, broker.verifyWrites(ctx, expected)
}
