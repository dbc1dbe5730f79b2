package main

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	warmUpDuration = time.Second
	// responseTimeout is how long after the end of a measurement a response may still arrive.
	responseTimeout = time.Minute
	// untimedConnectionCount is the maximum number of connections that runUntimed uses.
	untimedConnectionCount = 16
)

// operationFunc performs one operation on conn, and checks its responses. index is unique among the calls of one
// generateLoad or runUntimed.
type operationFunc func(conn *connection, index int) error

// loadResult is the result of generateLoad.
type loadResult struct {
	metrics result
	// operationCount includes the warm-up and the refused operations, so that callers can verify row counts.
	operationCount int
}

// loadGenerator holds the state that the connections of one measurement share.
type loadGenerator struct {
	operation operationFunc
	// measurementStart is the end of the warm-up. No operation starts after measurementEnd.
	measurementStart time.Time
	measurementEnd   time.Time
	operationCount   atomic.Int64
}

// generateLoad calls operation in a closed loop on r.connectionCount connections to address, and measures the
// throughput, the latency and the peak memory of server. It stops at the first error.
func (r *benchmarkRun) generateLoad(
	ctx context.Context,
	server *serverProcess,
	address string,
	operation operationFunc,
) (loadResult, error) {
	generator := &loadGenerator{operation: operation, measurementStart: time.Now().Add(warmUpDuration)}
	generator.measurementEnd = generator.measurementStart.Add(r.env.options.getRoundDuration())
	ctx, cancel := context.WithDeadline(ctx, generator.measurementEnd.Add(responseTimeout))
	defer cancel()

	latenciesByConnection := make([][]time.Duration, r.connectionCount)
	peakMiB, err := server.measurePeakMiB(func() error {
		return runOnConnections(ctx, address, r.connectionCount, func(conn *connection, connectionIndex int) (err error) {
			latenciesByConnection[connectionIndex], err = generator.runLoop(conn)
			return err
		})
	})
	if err != nil {
		return loadResult{}, err
	}
	// The operations in flight at measurementEnd are included, with the time they took, or a stall would go undetected.
	elapsed := time.Since(generator.measurementStart)
	latencies := slices.Concat(latenciesByConnection...)
	if len(latencies) == 0 {
		return loadResult{}, errors.New("no operation completed after the warm-up; increase --seconds")
	}
	slices.Sort(latencies)
	metrics := result{
		metricRate:   float64(len(latencies)) / elapsed.Seconds(),
		metricP50:    getPercentileMillis(latencies, 50),
		metricP99:    getPercentileMillis(latencies, 99),
		metricMemory: peakMiB,
	}
	return loadResult{metrics: metrics, operationCount: int(generator.operationCount.Load())}, nil
}

// runLoop calls the operation on conn until measurementEnd. It returns the latencies of the operations that completed
// after the warm-up and were not refused.
func (g *loadGenerator) runLoop(conn *connection) ([]time.Duration, error) {
	var latencies []time.Duration
	now := time.Now()
	for now.Before(g.measurementEnd) {
		conn.operationStart = now
		index := int(g.operationCount.Add(1) - 1)
		if err := g.operation(conn, index); err != nil {
			return nil, err
		}
		now = time.Now()
		switch {
		case conn.backoffUntil.After(now):
			time.Sleep(min(conn.backoffUntil.Sub(now), g.measurementEnd.Sub(now)))
			now = time.Now()
		case now.After(g.measurementStart):
			latencies = append(latencies, now.Sub(conn.operationStart))
		}
	}
	return latencies, nil
}

// runUntimed calls operation concurrently with each index from 0 to operationCount-1, on connections to address.
func runUntimed(ctx context.Context, address string, operationCount int, operation operationFunc) error {
	connectionCount := min(operationCount, untimedConnectionCount)
	return runOnConnections(ctx, address, connectionCount, func(conn *connection, connectionIndex int) error {
		for index := connectionIndex; index < operationCount; index += connectionCount {
			if err := operation(conn, index); err != nil {
				return err
			}
		}
		return nil
	})
}

// runOnConnection calls fn with a new connection to address, and then closes the connection.
func runOnConnection(ctx context.Context, address string, fn func(conn *connection) error) error {
	return runOnConnections(ctx, address, 1, func(conn *connection, _ int) error { return fn(conn) })
}

// runOnConnections opens connectionCount connections to address, and calls fn concurrently with each. All connections
// are closed at the first error, or when every call has returned.
func runOnConnections(
	ctx context.Context,
	address string,
	connectionCount int,
	fn func(conn *connection, connectionIndex int) error,
) error {
	group, groupCtx := errgroup.WithContext(ctx)
	for connectionIndex := range connectionCount {
		group.Go(func() error {
			conn, err := dialConnection(groupCtx, address)
			if err != nil {
				return err
			}
			return fn(conn, connectionIndex)
		})
	}
	return group.Wait()
}
