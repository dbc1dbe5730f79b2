package session

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres/store"
)

// queueQuery selects the queued runs that one worker may claim.
type queueQuery = store.ListQueuedRunsParams

// listQueuedSessions returns the oldest session of each owner that matches query, ordered by owner ID.
func (s *sessionStore) listQueuedSessions(ctx context.Context, query queueQuery) ([]*Session, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]*Session, error) {
		rows, err := queries.ListQueuedRuns(ctx, query)
		return convertRows(rows), err
	})
}

// listQueuedBindings returns each distinct pair of ProjectID and FlowID that has a queued run whose claim timeout
// started at least minAge ago.
func (s *sessionStore) listQueuedBindings(
	ctx context.Context, minAge time.Duration,
) ([]directory.SessionBinding, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]directory.SessionBinding, error) {
		rows, err := queries.ListQueuedBindings(ctx, minAge.Seconds())
		bindings := make([]directory.SessionBinding, len(rows))
		for i, row := range rows {
			bindings[i] = directory.SessionBinding{ProjectID: row.ProjectID, FlowID: row.FlowID, OwnerID: row.OwnerID}
		}
		return bindings, err
	})
}

// renewQueuedRuns restarts the claim timeouts that started at least minAge ago, of the queued runs with the project,
// the flow and the owner of one of bindings.
func (s *sessionStore) renewQueuedRuns(
	ctx context.Context, bindings []directory.SessionBinding, minAge time.Duration,
) error {
	params := store.RenewQueuedRunsParams{MinAgeSeconds: minAge.Seconds()}
	for _, binding := range bindings {
		params.ProjectIds = append(params.ProjectIds, binding.ProjectID)
		params.FlowIds = append(params.FlowIds, binding.FlowID)
		params.OwnerIds = append(params.OwnerIds, binding.OwnerID)
	}
	return s.db.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return queries.RenewQueuedRuns(ctx, params)
	})
}

// slotUsage is the number of live runs of one owner on the workers of one service.
type slotUsage = store.ListSlotUsageRow

func (s *sessionStore) listSlotUsage(ctx context.Context) ([]slotUsage, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]slotUsage, error) {
		return queries.ListSlotUsage(ctx)
	})
}

// queuedProject is a project with the top-level group for whose workers one of its runs is queued.
type queuedProject = store.ListQueuedProjectsRow

// listQueuedProjects returns the projects with a run that has waited for a worker for at least minAge, in random order.
func (s *sessionStore) listQueuedProjects(ctx context.Context, minAge time.Duration) ([]queuedProject, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]queuedProject, error) {
		return queries.ListQueuedProjects(ctx, minAge.Seconds())
	})
}

// moveQueuedRuns offers the queued runs of project to the workers of its current top-level group.
func (s *sessionStore) moveQueuedRuns(ctx context.Context, project *access.Project) error {
	defer s.notifier.Publish(workerQueueTopic)
	return s.db.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return queries.MoveQueuedRuns(ctx, store.MoveQueuedRunsParams{
			ProjectID: project.ID, GroupID: project.Group.ID, ProjectPath: project.Path,
		})
	})
}

// pruneSupersededVersions deletes the superseded versions that no open session uses.
func (s *sessionStore) pruneSupersededVersions(ctx context.Context) error {
	return s.db.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return queries.PruneSupersededVersions(ctx)
	})
}

// updateProject stores the path and the top-level group of project in session, and notifies the runners.
func (s *sessionStore) updateProject(ctx context.Context, session *Session, project *access.Project) error {
	defer s.notifyRunners(session)
	return s.db.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return queries.UpdateSessionProject(ctx, store.UpdateSessionProjectParams{
			ID: session.ID, GroupID: project.Group.ID, ProjectPath: project.Path,
		})
	})
}

// getSupersededVersion returns the last definition of the version of session, which the setup does not list.
func (s *sessionStore) getSupersededVersion(ctx context.Context, session *Session) (*access.Version, error) {
	definition, err := s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (string, error) {
		return queries.GetSupersededVersion(ctx, session.Flow.ID, session.Flow.Version)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		location := brokererrors.FlowLocation{Project: session.Project.Path, Flow: session.Flow.Name}
		return nil, brokererrors.NewSessionVersionUnavailable(location, session.Flow.Version)
	}
	if err != nil {
		return nil, err
	}
	var version access.Version
	if err := json.Unmarshal([]byte(definition), &version); err != nil {
		return nil, err
	}
	return &version, nil
}
