package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/usage"
)

// getSession returns the session sessionID, or a refusal if the ID is invalid or unknown.
func (s *sessionStore) getSession(ctx context.Context, sessionID int64) (*Session, error) {
	if sessionID <= 0 {
		return nil, brokererrors.NewInvalidField("sessionId", "is missing")
	}
	row, err := s.reads.Submit(ctx, sessionID)
	if errors.Is(err, postgres.ErrNotFound) {
		return nil, brokererrors.NewSessionNotFound(sessionID)
	}
	if err != nil {
		return nil, err
	}
	return convertRow(row), nil
}

func (s *sessionStore) listRowsByID(ctx context.Context, sessionIDs []int64) ([]store.Session, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]store.Session, error) {
		return queries.ListSessionsByID(ctx, sessionIDs)
	})
}

// getSessionByRequestID returns the session of ownerID that the service startedBy, or the owner if it is empty, started
// with requestID. It returns postgres.ErrNotFound if there is none.
func (s *sessionStore) getSessionByRequestID(
	ctx context.Context, ownerID int64, startedBy, requestID string,
) (*Session, error) {
	row, err := s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (store.Session, error) {
		return queries.GetSessionByRequestID(ctx, store.GetSessionByRequestIDParams{
			OwnerID: ownerID, StartedBy: startedBy, RequestID: requestID,
		})
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, postgres.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	return convertRow(&row), nil
}

func (s *sessionStore) countActiveSessions(ctx context.Context, ownerID int64) (int32, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (int32, error) {
		return queries.CountActiveSessions(ctx, ownerID)
	})
}

// readMonthlySpending returns what the user and the top-level group of membership have spent in the current month.
func (s *sessionStore) readMonthlySpending(
	ctx context.Context, membership access.ProjectMembership,
) (access.Spending, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (access.Spending, error) {
		return usage.ReadMonthlySpending(ctx, queries, membership.Project.Group.ID, membership.User.ID)
	})
}

// getPipelineID returns the CI pipeline of the latest run of session, or 0 if none is recorded.
func (s *sessionStore) getPipelineID(ctx context.Context, session *Session) (int64, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (int64, error) {
		return queries.GetPipelineID(ctx, session.ID, session.runIndex)
	})
}

// listQuestionExchanges returns the latest exchanges of sessionID other than tool approvals, oldest first.
func (s *sessionStore) listQuestionExchanges(ctx context.Context, sessionID int64) ([]Exchange, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]Exchange, error) {
		rows, err := queries.ListQuestionExchanges(ctx, sessionID)
		exchanges := make([]Exchange, len(rows))
		for i, row := range rows {
			exchanges[i] = Exchange{
				Status:   Status(row.Status),
				Question: row.Question,
				Approved: row.Approved,
				Answer:   row.Answer,
			}
		}
		return exchanges, err
	})
}

// hasExchange reports whether the run of job asked a question that put its session in status.
func (s *sessionStore) hasExchange(ctx context.Context, job *access.Job, status Status) (bool, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (bool, error) {
		return queries.HasExchange(ctx, store.HasExchangeParams{
			SessionID: job.SessionID, TokenID: job.TokenID, Status: store.Status(status),
		})
	})
}

// readTimeline returns the latest maxTimelineEvents events of sessionID, oldest first.
func (s *sessionStore) readTimeline(ctx context.Context, sessionID int64) ([]TimelineEvent, error) {
	return s.db.ReadSnapshot(ctx, func(ctx context.Context, queries *store.Queries) ([]TimelineEvent, error) {
		events, err := queries.ListSessionEvents(ctx, sessionID, maxTimelineEvents)
		if err != nil {
			return nil, err
		}
		exchanges, err := queries.ListLatestExchanges(ctx, store.ListLatestExchangesParams{
			SessionID: sessionID, MaxCharacters: MaxTimelineCharacters + 1, MaxRows: maxTimelineEvents,
		})
		return buildTimeline(events, exchanges), err
	})
}

// buildTimeline matches events to exchanges, which are both ordered newest first, and returns them oldest first. Each
// exchange has one "asked" event, followed by at most one "answered" event before the next exchange.
func buildTimeline(events []store.ListSessionEventsRow, exchanges []store.ListLatestExchangesRow) []TimelineEvent {
	timeline := make([]TimelineEvent, len(events))
	for i, event := range events {
		action := TimelineAction(event.Action)
		timeline[i] = TimelineEvent{HappenedAt: event.HappenedAt, Action: action, Actor: event.Actor, Detail: event.Detail}
		if len(exchanges) == 0 || (action != TimelineAsked && action != TimelineAnswered) {
			continue
		}
		row := exchanges[0]
		timeline[i].Exchange = &Exchange{
			Status: Status(row.Status), Tool: row.Tool, Question: row.Question, Approved: row.Approved, Answer: row.Answer,
		}
		if action == TimelineAsked {
			exchanges = exchanges[1:]
		}
	}
	slices.Reverse(timeline)
	return timeline
}

// listExpiredSessions records an expiration pass, and returns sessions that have exceeded a timeout of limits. It uses
// the database's clock, which also wrote the timestamps.
func (s *sessionStore) listExpiredSessions(ctx context.Context, limits Limits) ([]expiredSession, error) {
	// A gap of several intervals between two passes indicates an outage.
	outageThreshold := max(3*limits.GetExpirationInterval(), 2*time.Second)
	return s.db.Transact(ctx, func(ctx context.Context, queries *store.Queries) ([]expiredSession, error) {
		if err := queries.RequireWritableSessions(ctx); err != nil {
			return nil, err
		}
		clock, err := queries.UpdateSweepClock(ctx, outageThreshold.Seconds())
		if err != nil {
			return nil, err
		}
		// getCutoff returns nil, which suspends timeout, during the grace period after an outage.
		getCutoff := func(timeout time.Duration) *time.Time {
			if clock.SweptAt.Sub(clock.SteadySince) < min(timeout, limits.HeartbeatTimeout) {
				return nil
			}
			return new(clock.SweptAt.Add(-timeout))
		}
		rows, err := queries.ListExpiredSessions(ctx, store.ListExpiredSessionsParams{
			Now:             clock.SweptAt,
			HeartbeatCutoff: getCutoff(limits.HeartbeatTimeout),
			ClaimCutoff:     getCutoff(limits.ClaimTimeout),
			WaitCutoff:      getCutoff(limits.WaitTimeout),
		})
		expired := make([]expiredSession, len(rows))
		for i, row := range rows {
			snapshot := RunSnapshot{SessionID: row.ID, Status: Status(row.Status), TouchedAt: row.TouchedAt}
			expired[i] = expiredSession{RunSnapshot: snapshot, timeout: row.Timeout}
		}
		return expired, err
	})
}
