// Package limit enforces the rate limits and concurrency limits of one replica. Its state is in memory.
package limit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	brokererrors "example.com/broker/internal/errors"
)

const (
	// maxReservedBodyBytes is the total size of the large request bodies in memory. Decoding a body allocates several
	// times its size.
	maxReservedBodyBytes = 16 << 20
	// bodyReservationTimeout is how long a large body waits for memory, so that a short burst is queued and not refused.
	bodyReservationTimeout = 2 * time.Second
)

var errOverloaded = brokererrors.NewOverloaded()

// ConcurrencyLimits configure a ConcurrencyLimiter. Every field must be positive.
type ConcurrencyLimits struct {
	Connections int
	// Requests limits the in-flight requests, excluding the long-running ones.
	Requests int
	// LongRunning and LongRunningPerCaller limit the open streams and long polls.
	LongRunning, LongRunningPerCaller int
}

// ConcurrencyLimiter counts the connections, requests and large request bodies of a replica.
type ConcurrencyLimiter struct {
	limits          ConcurrencyLimits
	connectionCount atomic.Int64
	requestCount    atomic.Int64
	bodyMemory      *semaphore.Weighted

	mu                  sync.Mutex
	longRunningCount    int
	longRunningByCaller map[string]int
}

// NewConcurrencyLimiter returns a limiter that enforces limits.
func NewConcurrencyLimiter(limits ConcurrencyLimits) *ConcurrencyLimiter {
	return &ConcurrencyLimiter{
		limits:              limits,
		bodyMemory:          semaphore.NewWeighted(maxReservedBodyBytes),
		longRunningByCaller: map[string]int{},
	}
}

// AddConnection counts a new connection, and reports whether it is within the limit. Call RemoveConnection when the
// connection closes, regardless of the result.
func (l *ConcurrencyLimiter) AddConnection() bool {
	return l.connectionCount.Add(1) <= int64(l.limits.Connections)
}

// RemoveConnection reverses one call of AddConnection.
func (l *ConcurrencyLimiter) RemoveConnection() { l.connectionCount.Add(-1) }

// CountConnections returns the number of open connections.
func (l *ConcurrencyLimiter) CountConnections() int { return int(l.connectionCount.Load()) }

// CountRequests returns the number of in-flight requests, excluding the long-running ones.
func (l *ConcurrencyLimiter) CountRequests() int { return int(l.requestCount.Load()) }

// CountLongRunning returns the number of open streams and long polls.
func (l *ConcurrencyLimiter) CountLongRunning() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.longRunningCount
}

// Permit records the capacity that one request holds. Only the goroutine of the request's handler may use it.
type Permit struct {
	// ReleasesBodyWhenLongRunning makes MarkLongRunning release the reserved body memory. Set it if the handler keeps
	// only the decoded message.
	ReleasesBodyWhenLongRunning bool

	limiter       *ConcurrencyLimiter
	reservedBytes int64
	// longRunningCaller is empty until MarkLongRunning succeeds.
	longRunningCaller string
}

// AcquirePermit admits one request. It returns DEPENDENCY_UNAVAILABLE without waiting if the request limit is reached.
func (l *ConcurrencyLimiter) AcquirePermit() (*Permit, error) {
	if l.requestCount.Add(1) > int64(l.limits.Requests) {
		l.requestCount.Add(-1)
		return nil, errOverloaded
	}
	return &Permit{limiter: l}, nil
}

type permitKey struct{}

// WithPermit returns a copy of ctx that carries permit, for MarkLongRunning.
func WithPermit(ctx context.Context, permit *Permit) context.Context {
	return context.WithValue(ctx, permitKey{}, permit)
}

// ReserveBodyMemory reserves byteCount bytes until Release. It does nothing if p already has a reservation.
func (p *Permit) ReserveBodyMemory(ctx context.Context, byteCount int64) error {
	if p.reservedBytes > 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, bodyReservationTimeout)
	defer cancel()
	if p.limiter.bodyMemory.Acquire(ctx, byteCount) != nil {
		return errOverloaded
	}
	p.reservedBytes = byteCount
	return nil
}

// MarkLongRunning moves the request of ctx from the request limit to the long-running limits of callerKey, so that idle
// streams do not block other requests. It does nothing if ctx has no permit, or if the request is already marked.
func MarkLongRunning(ctx context.Context, callerKey string) error {
	permit, hasPermit := ctx.Value(permitKey{}).(*Permit)
	if !hasPermit || permit.longRunningCaller != "" {
		return nil
	}
	l := permit.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.longRunningByCaller[callerKey] >= l.limits.LongRunningPerCaller {
		return brokererrors.NewTooManyWaits(l.limits.LongRunningPerCaller)
	}
	if l.longRunningCount >= l.limits.LongRunning {
		return errOverloaded
	}
	permit.longRunningCaller = callerKey
	l.longRunningByCaller[callerKey]++
	l.longRunningCount++
	l.requestCount.Add(-1)
	if permit.ReleasesBodyWhenLongRunning {
		permit.releaseBodyMemory()
	}
	return nil
}

// Release returns all the capacity that p holds. Call it once, when the request ends.
func (p *Permit) Release() {
	l := p.limiter
	p.releaseBodyMemory()
	if p.longRunningCaller == "" {
		l.requestCount.Add(-1)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.longRunningCount--
	l.longRunningByCaller[p.longRunningCaller]--
	if l.longRunningByCaller[p.longRunningCaller] == 0 {
		delete(l.longRunningByCaller, p.longRunningCaller)
	}
}

func (p *Permit) releaseBodyMemory() {
	if p.reservedBytes > 0 {
		p.limiter.bodyMemory.Release(p.reservedBytes)
		p.reservedBytes = 0
	}
}
