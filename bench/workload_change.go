package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"
)

// metricSlowdown is the latency of the first start after a change, divided by that of an ordinary start.
var metricSlowdown = metric{name: "slowdown", unit: "x", decimalPlaces: 1, direction: lowerIsBetter}

var changeWorkloads = []workload{
	newChangeWorkload("setting", 20, changeSetting),
	newChangeWorkload("entry", 5, changeEntry),
	newChangeWorkload("halt", 20, changeHalt),
	newChangeWorkload("key", 3, rotateKeys),
}

// changeFunc makes change number index as the admin. The change must not prevent a start of callerFlow.
type changeFunc func(conn *connection, index int) response

// newChangeWorkload returns a workload that calls change changeCount times on largeDirectory, and measures the start
// that follows each call. A replica learns of a change only from its next request, so one replica represents all.
func newChangeWorkload(name string, changeCount int, change changeFunc) workload {
	benchmark := func(ctx context.Context, _ *benchmarkRun, broker *brokerServer) (result, error) {
		var firstMillis, ordinaryMillis []float64
		err := runOnConnection(ctx, broker.address, func(conn *connection) error {
			for index := range changeCount {
				ordinary, err := measureStarts(conn, broker.seed.getUser(0), 20)
				if err != nil {
					return err
				}
				if err := change(conn, index).expectOK(); err != nil {
					return err
				}
				first, err := measureStarts(conn, broker.seed.getUser(0), 1)
				if err != nil {
					return err
				}
				firstMillis, ordinaryMillis = append(firstMillis, first...), append(ordinaryMillis, ordinary...)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		p50 := computeMedian(firstMillis)
		return result{metricP50: p50, metricSlowdown: p50 / computeMedian(ordinaryMillis)}, nil
	}
	return newWorkload(largePrefix+"change-"+name, withLargeDirectory(benchmark), newMaximum(metricSlowdown, 5))
}

// measureStarts starts startCount sessions of owner in sequence, and returns their latencies in milliseconds.
func measureStarts(conn *connection, owner *user, startCount int) ([]float64, error) {
	latencies := make([]float64, startCount)
	for index := range latencies {
		startTime := time.Now()
		started := conn.startSession(owner.token, owner.project, callerFlow, index)
		latencies[index] = time.Since(startTime).Seconds() * 1000
		if err := started.expectStarted(owner, index); err != nil {
			return nil, err
		}
	}
	return latencies, nil
}

func changeSetting(conn *connection, index int) response {
	return conn.call(newRPCEndpoint("SettingsService/UpdateSettings"), adminToken,
		`{"group":"%s","set":{"beta_features":"%t"}}`, getNamespacePath(0, 0), index%2 == 0)
}

func changeEntry(conn *connection, index int) response {
	setupFile := fmt.Appendf(nil, "users: [{ id: 2, username: user1, name: Name %d, email: user1@example.com }]", index)
	return conn.call(newRPCEndpoint("AdminService/Apply"), adminToken,
		`{"content":"%s"}`, base64.StdEncoding.EncodeToString(setupFile))
}

func changeHalt(conn *connection, index int) response {
	methods := []string{"AdminService/Halt", "AdminService/Resume"}
	return conn.call(newRPCEndpoint(methods[index%2]), adminToken, `{"flow":"%s"}`, workerFlow)
}

func rotateKeys(conn *connection, _ int) response {
	return conn.call(newRPCEndpoint("AdminService/RotateKeys"), adminToken, "{}")
}
