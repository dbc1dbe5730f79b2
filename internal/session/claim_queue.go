package session

import (
	"context"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
)

// claimQueue selects queued runs for the workers of one replica, in round-robin order of their owners. It only reads
// the database: each worker authorizes its own run, so a slow lookup in GitLab delays no other worker.
type claimQueue struct {
	claimExclusions
	store      *sessionStore
	selections *postgres.Batcher[queueRequest, *Session]
	// lastOwnerIDs maps a service's name to the owner of its latest run. Only the batch function accesses it.
	lastOwnerIDs map[string]int64
}

// queueScope determines the runs that a worker can claim. Workers with equal scopes share one query.
type queueScope struct {
	worker *access.Service
	view   *directory.View
}

type queueRequest struct {
	scope queueScope
	done  <-chan struct{}
}

func newClaimQueue(ctx context.Context, store *sessionStore) *claimQueue {
	queue := &claimQueue{claimExclusions: newClaimExclusions(), store: store, lastOwnerIDs: map[string]int64{}}
	queue.selections = postgres.NewBatcher(ctx, queue.selectBatch)
	return queue
}

// reserveSession returns the next queued session for worker, or ErrNoQueuedRun. Until ctx is done, no other worker of
// this replica receives that session.
func (q *claimQueue) reserveSession(ctx context.Context, worker *identity.Caller) (*Session, error) {
	scope := queueScope{worker: worker.Service, view: worker.View}
	return q.selections.Submit(ctx, queueRequest{scope: scope, done: ctx.Done()})
}

// selectBatch is the batch function of reserveSession.
func (q *claimQueue) selectBatch(
	ctx context.Context, requests []queueRequest, results []postgres.BatchResult[*Session],
) {
	indexesByScope := map[queueScope][]int{}
	for i, request := range requests {
		indexesByScope[request.scope] = append(indexesByScope[request.scope], i)
	}
	for scope, indexes := range indexesByScope {
		for len(indexes) > 0 {
			sessions, err := q.listNextSessions(ctx, scope, len(indexes))
			if err != nil {
				for _, index := range indexes {
					results[index].Err = err
				}
				break
			}
			for i, session := range sessions {
				results[indexes[i]].Value = session
				q.addReservation(session.ID, requests[indexes[i]].done)
			}
			indexes = indexes[len(sessions):]
		}
	}
}

// listNextSessions returns the oldest session of each of the next 1 to maxCount owners, or ErrNoQueuedRun.
func (q *claimQueue) listNextSessions(ctx context.Context, scope queueScope, maxCount int) ([]*Session, error) {
	query := scope.buildQuery()
	query.MaxRows = int32(maxCount) //nolint:gosec // at most the size of a batch
	query.ExcludedIds, query.ExcludedKeys = q.listExclusions()
	serviceName := scope.worker.Name
	for {
		query.AfterOwnerID = q.lastOwnerIDs[serviceName]
		sessions, err := q.store.listQueuedSessions(ctx, query)
		switch {
		case err != nil:
			return nil, err
		case len(sessions) > 0:
			q.lastOwnerIDs[serviceName] = sessions[len(sessions)-1].Owner.ID
			return sessions, nil
		case query.AfterOwnerID == 0:
			return nil, ErrNoQueuedRun
		}
		delete(q.lastOwnerIDs, serviceName) // wraps around to the first owner
	}
}

// buildQuery returns the query for the groups and flows of the worker, without those that are halted. The halt of a
// subgroup, a project or a user is detected only when a run is authorized.
func (s queueScope) buildQuery() queueQuery {
	query := queueQuery{GroupIds: s.worker.GroupIDs, FlowIds: s.worker.Flows}
	for _, halt := range s.view.Halts {
		switch halt.Scope {
		case directory.HaltEverything:
			query.GroupIds = nil
		case directory.HaltGroup:
			query.HaltedGroupIds = append(query.HaltedGroupIds, halt.TargetID)
		case directory.HaltFlow:
			query.HaltedFlowIds = append(query.HaltedFlowIds, halt.TargetID)
		case directory.HaltProject, directory.HaltUser:
		}
	}
	return query
}
