package session

import (
	"context"
	"log/slog"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/platform/cache"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

const (
	// presenceWriteInterval is the minimum time between two writes of one replica for the polls of one workerKey.
	presenceWriteInterval = 10 * time.Second
	// presenceTimeout is how long a worker counts as connected after its last recorded poll or heartbeat. It exceeds
	// presenceWriteInterval plus keepaliveInterval, which is the longest gap between two writes for an idle worker.
	presenceTimeout = 30 * time.Second
	// presenceCacheTTL is how long a replica reuses the list of connected workers.
	presenceCacheTTL = time.Second
	maxWorkerKeys    = 10_000
)

// workerKey identifies the workers that share a row of the table worker_presence.
type workerKey struct {
	serviceIdentity string
	isSandboxed     bool
}

// presenceSnapshot holds the connected workers of all replicas. isKnown is false if they could not be read.
type presenceSnapshot struct {
	workers []store.ListConnectedWorkersRow
	isKnown bool
}

// workerPresence records which workers are connected. It only informs guidance and never a decision, so it logs a
// failure of the database and does not return it.
type workerPresence struct {
	db           *postgres.DB
	logger       *slog.Logger
	recentWrites cache.Cache[workerKey, struct{}]
	snapshots    cache.Cache[struct{}, presenceSnapshot]
}

func newWorkerPresence(db *postgres.DB, logger *slog.Logger) *workerPresence {
	return &workerPresence{
		db: db, logger: logger,
		recentWrites: cache.New[workerKey](cache.Options[struct{}]{
			MaxEntries: maxWorkerKeys, GetTTL: func(struct{}) time.Duration { return presenceWriteInterval },
		}),
		snapshots: cache.New[struct{}](cache.Options[presenceSnapshot]{
			MaxEntries: 1, GetTTL: func(presenceSnapshot) time.Duration { return presenceCacheTTL },
		}),
	}
}

// recordPoll records that a worker of service has asked for a run, at most once in presenceWriteInterval.
func (p *workerPresence) recordPoll(ctx context.Context, service *access.Service, isSandboxed bool) {
	key := workerKey{serviceIdentity: service.GetIdentity(), isSandboxed: isSandboxed}
	_, _ = p.recentWrites.GetOrLoad(ctx, key, func(ctx context.Context) (struct{}, error) {
		p.logFailure(ctx, p.writePoll(ctx, key))
		p.snapshots.Delete(struct{}{})
		return struct{}{}, nil
	})
}

// recordBusyWorkers keeps the workers connected that do not poll, as long as their jobs send heartbeats.
func (p *workerPresence) recordBusyWorkers(ctx context.Context) {
	p.logFailure(ctx, p.writeBusyWorkers(ctx))
}

// workerAvailability describes the connected workers that may claim the runs of one flow in one top-level group.
type workerAvailability struct {
	// isAbsent reports that there is none, and isBusy that there are some and none of them asks for a run. Both are
	// false if the workers could not be read.
	isAbsent, isBusy bool
	hasUnsandboxed   bool
}

// getAvailability returns the availability of workers for flowID in topGroupID, with the services of view.
func (p *workerPresence) getAvailability(
	ctx context.Context, view *directory.View, topGroupID, flowID int64,
) workerAvailability {
	snapshot, _ := p.snapshots.GetOrLoad(ctx, struct{}{}, func(ctx context.Context) (presenceSnapshot, error) {
		workers, err := p.listConnectedWorkers(ctx)
		p.logFailure(ctx, err)
		return presenceSnapshot{workers: workers, isKnown: err == nil}, nil
	})
	var isConnected, isPolling, hasUnsandboxed bool
	for _, worker := range snapshot.workers {
		if isWorkerFor(view.FindServiceByIdentity(worker.Service), topGroupID, flowID) {
			isConnected = true
			isPolling = isPolling || worker.IsPolling
			hasUnsandboxed = hasUnsandboxed || !worker.Sandboxed
		}
	}
	return workerAvailability{
		isAbsent: snapshot.isKnown && !isConnected, isBusy: isConnected && !isPolling, hasUnsandboxed: hasUnsandboxed,
	}
}

func (p *workerPresence) logFailure(ctx context.Context, err error) {
	if err != nil {
		p.logger.WarnContext(ctx, "failed to access the table worker_presence", "cause", err)
	}
}
