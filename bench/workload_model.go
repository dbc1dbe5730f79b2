package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/broker/internal/gateway/modelproxy/modeltest"
)

const (
	// modelSetupFormat takes the URL of the provider.
	modelSetupFormat = `
model_providers:
  - name: fake
    api: anthropic
    url: %s
    key_env: BROKER_MODEL_KEY_FAKE
    models: [{ name: large, input: 5, output: 25, cache_read: 0.5, cache_write: 10 }]
flows: [{ id: 1, name: ` + callerFlow + `, foundational: true, versions: [{ version: 1.0.0, model_provider: fake }] }]`
	// replyCostMicrousd is the cost of the usage of modeltest.DefaultReply at those prices.
	replyCostMicrousd = 100*5 + 1000/2 + 200*10 + 50*25

	// These are the numbers of text events in a response.
	typicalChunkCount = 50
	shortChunkCount   = 200
	longChunkCount    = 4_000

	portkeyWorkloadName = "peer-portkey"
)

var (
	metricDirectFirstByte = metric{name: "direct first byte", unit: " ms", decimalPlaces: 2}
	metricAddedFirstByte  = metric{name: "added to first byte", unit: " ms", decimalPlaces: 2}
	metricMemoryPerStream = metric{name: "memory per stream", unit: " KiB", direction: lowerIsBetter}

	modelGatewayEndpoint = newMessagesEndpoint("/models/fake")
)

var modelWorkloads = []workload{
	newWorkload(portkeyWorkloadName, benchmarkPortkey).markWithoutBaseline(),
	newWorkload("model-plain", newModelLoadBenchmark(false),
		newMinimum(metricRate, 3).withReference(portkeyWorkloadName)).markWithoutBaseline(),
	newWorkload("peer-nginx", benchmarkNginx).markWithoutBaseline(),
	newWorkload("model-stream", newModelLoadBenchmark(true),
		newMinimum(metricRate, 0.25).withReference("peer-nginx")).markWithoutBaseline(),
	newWorkload("model-first-byte", benchmarkFirstByte).markWithoutBaseline(),
	newWorkload("model-open-short", newOpenStreamsBenchmark(shortChunkCount)).markWithoutBaseline(),
	// The margin allows for the phase of the garbage collector. The long streams are 20 times as long.
	newWorkload("model-open-long", newOpenStreamsBenchmark(longChunkCount),
		newMaximum(metricMemory, 1.25).withReference("model-open-short")).markWithoutBaseline(),
}

// newMessagesEndpoint returns the endpoint of Anthropic's Messages API under pathPrefix.
func newMessagesEndpoint(pathPrefix string) endpoint {
	return newPostEndpoint(pathPrefix+messagesPath, contentTypeJSON).withHeader("Anthropic-Version", "2023-06-01")
}

// modelExchange is the request of a workload, and the provider that responds to it.
type modelExchange struct {
	provider      *httptest.Server
	requestBody   []byte
	expectedReply []byte
}

// startModelExchange starts a provider whose response has typicalChunkCount chunks.
func (r *benchmarkRun) startModelExchange(isStream bool) modelExchange {
	parts := formatModelReply(typicalChunkCount, isStream)
	return modelExchange{
		provider:      r.startModelProvider(newReplyHandler(parts, isStream)),
		requestBody:   formatAgentRequest(isStream),
		expectedReply: []byte(strings.Join(parts, "")),
	}
}

// callModel sends the request to target with token, and verifies that the response is the provider's, byte for byte.
func (e modelExchange) callModel(conn *connection, target endpoint, token string) error {
	if err := conn.sendRequest(target, token, e.requestBody); err != nil {
		return err
	}
	return e.verifyReply(conn.readResponse())
}

// verifyReply returns an error unless actual is the provider's response.
func (e modelExchange) verifyReply(actual response) error {
	if err := actual.expectOK(); err != nil {
		return err
	}
	if string(actual.body) != string(e.expectedReply) {
		return fmt.Errorf("expected the response %.2000q, got %.2000q", e.expectedReply, actual.body)
	}
	return nil
}

// measureFirstByte is callModel, and also returns the time until the first byte of the response in milliseconds.
func (e modelExchange) measureFirstByte(conn *connection, target endpoint, token string) (float64, error) {
	startTime := time.Now()
	if err := conn.sendRequest(target, token, e.requestBody); err != nil {
		return 0, err
	}
	if _, err := conn.reader.Peek(1); err != nil {
		return 0, err
	}
	elapsed := time.Since(startTime)
	return elapsed.Seconds() * 1000, e.verifyReply(conn.readResponse())
}

// startModelGateway starts a broker whose running sessions may call the provider at providerURL.
func (r *benchmarkRun) startModelGateway(
	ctx context.Context, providerURL string,
) (*brokerServer, []runningSession, error) {
	broker, err := r.startBroker(ctx, brokerConfig{
		directory: smallDirectory,
		setupFile: fmt.Sprintf(modelSetupFormat, providerURL),
		env:       []string{"BROKER_MODEL_KEY_FAKE=" + modeltest.Key},
	})
	if err != nil {
		return nil, nil, err
	}
	sessions, err := broker.startRunningSessions(ctx)
	return broker, sessions, err
}

// verifyCharges returns an error unless exactly requestCount requests have been charged, each at replyCostMicrousd.
func (b *brokerServer) verifyCharges(ctx context.Context, requestCount int) error {
	actualCost, err := b.database.queryValue[int](ctx, "SELECT sum(cost_microusd)::bigint FROM sessions")
	if expectedCost := requestCount * replyCostMicrousd; err == nil && actualCost != expectedCost {
		err = fmt.Errorf("expected a recorded cost of %d microdollars, got %d", expectedCost, actualCost)
	}
	return errors.Join(err,
		b.database.verifyRowCount(ctx, "model_requests WHERE NOT is_estimate", requestCount),
		b.database.verifyRowCount(ctx, "model_reservations", 0))
}

// newModelLoadBenchmark returns a benchmark of plain or streamed requests, which come from each session in turn.
func newModelLoadBenchmark(isStream bool) benchmarkFunc {
	return func(ctx context.Context, run *benchmarkRun) (result, error) {
		exchange := run.startModelExchange(isStream)
		broker, sessions, err := run.startModelGateway(ctx, exchange.provider.URL)
		if err != nil {
			return nil, err
		}
		load, err := broker.measureLoad(ctx, run, func(conn *connection, index int) error {
			return exchange.callModel(conn, modelGatewayEndpoint, sessions[index%len(sessions)].token)
		})
		if err != nil {
			return nil, err
		}
		return load.metrics, broker.verifyCharges(ctx, load.operationCount)
	}
}

// benchmarkFirstByte alternates between a direct streamed request and one through the gateway, with one client, and
// compares their median times to the first byte.
func benchmarkFirstByte(ctx context.Context, run *benchmarkRun) (result, error) {
	exchange := run.startModelExchange(true)
	broker, sessions, err := run.startModelGateway(ctx, exchange.provider.URL)
	if err != nil {
		return nil, err
	}
	directConn, err := dialConnection(ctx, exchange.provider.Listener.Addr().String())
	if err != nil {
		return nil, err
	}
	directEndpoint := newMessagesEndpoint("").withHeader("X-Api-Key", modeltest.Key)
	var directMillis, gatewayMillis []float64
	run.connectionCount = 1
	load, err := broker.measureLoad(ctx, run, func(conn *connection, index int) error {
		direct, directErr := exchange.measureFirstByte(directConn, directEndpoint, "")
		gateway, gatewayErr := exchange.measureFirstByte(conn, modelGatewayEndpoint, sessions[index%len(sessions)].token)
		directMillis, gatewayMillis = append(directMillis, direct), append(gatewayMillis, gateway)
		return errors.Join(directErr, gatewayErr)
	})
	if err != nil {
		return nil, err
	}
	directMedian, gatewayMedian := computeMedian(directMillis), computeMedian(gatewayMillis)
	measured := result{
		metricP50: gatewayMedian, metricDirectFirstByte: directMedian, metricAddedFirstByte: gatewayMedian - directMedian,
	}
	return measured, broker.verifyCharges(ctx, load.operationCount)
}

// newOpenStreamsBenchmark returns a benchmark of the broker's peak memory while each session opens a stream, which
// delivers chunkCount chunks and then stays open until all have done so.
func newOpenStreamsBenchmark(chunkCount int) benchmarkFunc {
	return func(ctx context.Context, run *benchmarkRun) (result, error) {
		parts := formatModelReply(chunkCount, true)
		events, finalEvents := strings.Join(parts[:len(parts)-1], ""), parts[len(parts)-1]
		openCtx, endStreams := context.WithTimeout(ctx, 2*responseTimeout)
		defer endStreams()
		provider := run.startModelProvider(func(writer http.ResponseWriter, _ *http.Request) {
			writeEvents(writer, events)
			<-openCtx.Done()
			writeEvents(writer, finalEvents)
		})
		broker, sessions, err := run.startModelGateway(ctx, provider.URL)
		if err != nil {
			return nil, err
		}
		// Without a restart, the streams would reuse the heap that the starts freed.
		broker.process.stop()
		if err := broker.startProcess(ctx, run); err != nil {
			return nil, err
		}
		before, err := broker.readIdleUsage(ctx)
		if err != nil {
			return nil, err
		}
		var streams []*connection
		peakMiB, err := broker.process.measurePeakMiB(func() (err error) {
			streams, err = broker.openModelStreams(ctx, sessions, len(events))
			time.Sleep(idleDelay)
			return errors.Join(err, openCtx.Err())
		})
		if err != nil {
			return nil, err
		}
		endStreams()
		for _, stream := range streams {
			if err := errors.Join(stream.readStreamUntil("message_stop"), stream.readAllChunks()); err != nil {
				return nil, broker.process.attachLogTail(err)
			}
		}
		perStreamKiB := (peakMiB - before.residentMiB) * 1024 / float64(len(streams))
		return result{metricMemory: peakMiB, metricMemoryPerStream: perStreamKiB}, broker.verifyCharges(ctx, len(streams))
	}
}

// openModelStreams opens a stream for each of sessions on a new connection, and reads its first byteCount bytes.
func (b *brokerServer) openModelStreams(
	ctx context.Context, sessions []runningSession, byteCount int,
) ([]*connection, error) {
	requestBody := formatAgentRequest(true)
	streams := make([]*connection, len(sessions))
	var group errgroup.Group
	group.SetLimit(untimedConnectionCount)
	for index, session := range sessions {
		group.Go(func() (err error) {
			if streams[index], err = dialConnection(ctx, b.address); err != nil {
				return err
			}
			if err := streams[index].sendRequest(modelGatewayEndpoint, session.token, requestBody); err != nil {
				return err
			}
			return streams[index].discardStreamBytes(byteCount)
		})
	}
	return streams, group.Wait()
}

// discardStreamBytes reads the header of a streamed response, and discards chunks until it has read byteCount bytes.
func (c *connection) discardStreamBytes(byteCount int) error {
	header, err := c.readHeader()
	if err != nil {
		return err
	}
	if header.statusCode != http.StatusOK {
		return fmt.Errorf("expected status 200 for a stream, got %d", header.statusCode)
	}
	for ; byteCount > 0; byteCount -= len(c.responseBody) {
		c.responseBody = c.responseBody[:0]
		isLast, err := c.readChunk()
		if err != nil {
			return err
		}
		if isLast {
			return fmt.Errorf("expected %d more bytes before the end of the stream", byteCount)
		}
	}
	return nil
}
