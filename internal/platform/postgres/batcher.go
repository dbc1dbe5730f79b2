package postgres

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/telemetry"
)

const (
	maxBatchSize = 256
	// targetBatchSize is the queue length at which collectBatch stops yielding to other goroutines and runs the batch.
	// Waiting for more calls would leave the database idle.
	targetBatchSize = 12
	// stallThreshold is the duration above which a failed batch also fails the calls that are queued behind it.
	stallThreshold = 5 * time.Second
)

var errQueuedBehindStall = brokererrors.NewUnavailable(brokererrors.DependencyTimeout, nil)

// BatchResult is the result of one call in a batch.
type BatchResult[Output any] struct {
	Value Output
	Err   error
}

// BatchFunc executes one batch. It stores the result for each element of inputs at the same index of results.
type BatchFunc[Input, Output any] func(ctx context.Context, inputs []Input, results []BatchResult[Output])

// Batcher combines concurrent calls into one database round trip. It runs one batch at a time, and the calls that
// arrive meanwhile form the next batch, so a single call is never delayed. Unlike with singleflight, a call never joins
// a running batch, so it never receives data that was read before the call was made.
type Batcher[Input, Output any] struct {
	lifetimeCtx context.Context
	queue       chan batchCall[Input, Output]
}

type batchCall[Input, Output any] struct {
	ctx    context.Context
	input  Input
	result chan BatchResult[Output]
}

// NewBatcher returns a Batcher that executes its batches with runBatch until ctx is done.
func NewBatcher[Input, Output any](ctx context.Context, runBatch BatchFunc[Input, Output]) *Batcher[Input, Output] {
	batcher := &Batcher[Input, Output]{lifetimeCtx: ctx, queue: make(chan batchCall[Input, Output], maxBatchSize)}
	go batcher.processQueue(runBatch)
	return batcher
}

// ErrNotFound is the result of a lookup whose key has no row.
var ErrNotFound = errors.New("no row has the requested key")

// NewLookupBatcher returns a Batcher that reads rows by key with listRows, and matches them to the calls with getKey. A
// call whose key has no row returns ErrNotFound. Calls for the same key share one row, so they must not modify it.
func NewLookupBatcher[Key comparable, Row any](
	ctx context.Context, listRows func(context.Context, []Key) ([]Row, error), getKey func(*Row) Key,
) *Batcher[Key, *Row] {
	return NewBatcher(ctx, func(ctx context.Context, keys []Key, results []BatchResult[*Row]) {
		rows, err := listRows(ctx, keys)
		rowsByKey := IndexRows(rows, getKey)
		for i, key := range keys {
			results[i] = BatchResult[*Row]{Value: rowsByKey[key], Err: err}
			if err == nil && results[i].Value == nil {
				results[i].Err = ErrNotFound
			}
		}
	})
}

// IndexRows returns a map from the result of getKey to a pointer into rows.
func IndexRows[Key comparable, Row any](rows []Row, getKey func(*Row) Key) map[Key]*Row {
	rowsByKey := make(map[Key]*Row, len(rows))
	for i := range rows {
		rowsByKey[getKey(&rows[i])] = &rows[i]
	}
	return rowsByKey
}

// Submit adds input to the next batch and waits for its result. If ctx is done first, input may still be executed.
func (b *Batcher[Input, Output]) Submit(ctx context.Context, input Input) (Output, error) {
	defer telemetry.StartClientSpan(ctx, "Postgres, in a batch").End()
	call := batchCall[Input, Output]{ctx: ctx, input: input, result: make(chan BatchResult[Output], 1)}
	queue := b.queue
	var zero Output
	for {
		select {
		case queue <- call:
			queue = nil // disables this case
		case result := <-call.result:
			return result.Value, result.Err
		case <-ctx.Done():
			return zero, ctx.Err()
		case <-b.lifetimeCtx.Done():
			return zero, b.lifetimeCtx.Err()
		}
	}
}

// SubmitWrite is Submit for a write. If ctx is done first, it returns OUTCOME_UNKNOWN, because the write may still run.
func (b *Batcher[Input, Output]) SubmitWrite(ctx context.Context, input Input) (Output, error) {
	output, err := b.Submit(ctx, input)
	isContextError := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if isContextError && !brokererrors.IsRefusal(err) {
		return output, brokererrors.NewOutcomeUnknown(brokererrors.DependencyDatabase, err)
	}
	return output, err
}

// processQueue executes batches with runBatch until the batcher's context is done.
func (b *Batcher[Input, Output]) processQueue(runBatch BatchFunc[Input, Output]) {
	for {
		select {
		case <-b.lifetimeCtx.Done():
			return
		case firstCall := <-b.queue:
			if calls := b.collectBatch(firstCall); len(calls) > 0 {
				b.executeBatch(calls, runBatch)
			}
		}
	}
}

// collectBatch returns call and the calls that are queued behind it, omitting those whose context is done.
func (b *Batcher[Input, Output]) collectBatch(call batchCall[Input, Output]) []batchCall[Input, Output] {
	// Yield while the queue grows, so that runnable requests can join. Without any, this returns immediately.
	for previousLength := -1; len(b.queue) > previousLength && len(b.queue) < targetBatchSize; {
		previousLength = len(b.queue)
		runtime.Gosched()
	}
	calls := make([]batchCall[Input, Output], 0, len(b.queue)+1)
	for {
		if call.ctx.Err() == nil {
			calls = append(calls, call)
		}
		if len(b.queue) == 0 || len(calls) == maxBatchSize {
			return calls
		}
		call = <-b.queue
	}
}

// executeBatch passes the inputs of calls to runBatch, and delivers each result.
func (b *Batcher[Input, Output]) executeBatch(calls []batchCall[Input, Output], runBatch BatchFunc[Input, Output]) {
	inputs := make([]Input, len(calls))
	for i, call := range calls {
		inputs[i] = call.input
	}
	results := make([]BatchResult[Output], len(calls))
	startTime := time.Now()
	runBatch.runWithRecovery(b.lifetimeCtx, inputs, results)
	if time.Since(startTime) >= stallThreshold && brokererrors.IsRefusal(results[0].Err) {
		b.rejectQueuedCalls()
	}
	for i, call := range calls {
		call.result <- results[i]
	}
}

// runWithRecovery calls f, and converts a panic to an error for each call, so that it does not end the process.
func (f BatchFunc[Input, Output]) runWithRecovery(ctx context.Context, inputs []Input, results []BatchResult[Output]) {
	defer func() {
		if value := recover(); value != nil {
			err := fmt.Errorf("panic in a batch function: %v\n%s", value, debug.Stack())
			for i := range results {
				results[i] = BatchResult[Output]{Err: err}
			}
		}
	}()
	f(ctx, inputs, results)
}

// rejectQueuedCalls fails the calls that waited behind a stalled batch. Otherwise each following batch would add
// another timeout to their latency.
func (b *Batcher[Input, Output]) rejectQueuedCalls() {
	for len(b.queue) > 0 {
		call := <-b.queue
		call.result <- BatchResult[Output]{Err: errQueuedBehindStall}
	}
}
