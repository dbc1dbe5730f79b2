package admin

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/pagination"
	"example.com/broker/internal/platform/postgres/store"
)

// AuditEvent is one entry of the audit trail. A field is zero if the event has no such party.
type AuditEvent struct {
	ID            int64
	HappenedAt    time.Time
	Action, Actor string
	// UserID and Username identify the user that the event concerns, such as the owner of the session.
	UserID   int64
	Username string
	Service  string

	ServiceAccountID       int64
	ServiceAccountUsername string
	ProjectID              int64
	ProjectPath            string
	SessionID              int64
	Detail                 string
}

// AuditFilter restricts the result of ListAuditEvents. Every field is optional.
type AuditFilter struct {
	Since, Until *time.Time
	// User is a username, or a user ID such as "#2".
	User string
	// UserID selects a user by ID, and takes precedence over User.
	UserID  int64
	Project string
	// Group is the full path of a group. A user must set Group or Project.
	Group string
	// Action is a value of AuditEvent.Action.
	Action string
	// Actor is a value of AuditEvent.Actor. The prefix "user:" or "service:" is optional.
	Actor     string
	SessionID int64
}

// ListAuditActions returns every value of AuditEvent.Action.
func ListAuditActions() []string { return store.ListAuditActions() }

// ListAuditEvents returns one page of the events that match filter, newest first.
func (s *Service) ListAuditEvents(
	ctx context.Context, caller *identity.Caller, filter AuditFilter, pageRequest pagination.Request,
) (events []AuditEvent, nextPageToken string, err error) {
	scope, err := filter.resolveScope(ctx, caller)
	if err != nil {
		return nil, "", err
	}
	query, err := filter.buildQuery(ctx, caller.View)
	if err != nil {
		return nil, "", err
	}
	if err := scope.restrictQuery(ctx, caller, &query); err != nil {
		return nil, "", err
	}
	cursor, err := pagination.ParseCursor(pageRequest, filter)
	if err != nil {
		return nil, "", err
	}
	query.BeforeID, query.MaxRows = cursor.GetUpperBoundID(), cursor.GetRowLimit()
	rows, err := query.listEvents(ctx, s.db)
	if err != nil {
		return nil, "", err
	}
	rows, nextPageToken = cursor.TrimPage(rows, func(row store.AuditEvent) int64 { return row.ID })
	events = make([]AuditEvent, len(rows))
	for i, row := range rows {
		events[i] = AuditEvent{
			ID: row.ID, HappenedAt: row.HappenedAt, Action: row.Action, Actor: row.Actor,
			UserID: row.UserID, Username: row.Username, Service: row.Service,
			ServiceAccountID: row.AccountID, ServiceAccountUsername: row.AccountUsername,
			ProjectID: row.ProjectID, ProjectPath: row.ProjectPath, SessionID: row.SessionID, Detail: row.Detail,
		}
	}
	return events, nextPageToken, nil
}

// buildQuery converts f to a query. It filters by ID if the user or the project is in view, because an ID
// survives a rename. Other names are resolved from the events.
func (f AuditFilter) buildQuery(ctx context.Context, view *directory.View) (auditQuery, error) {
	query := auditQuery{
		Since: f.Since, Until: f.Until, UserID: f.UserID, SessionID: f.SessionID, Action: f.Action, Actor: f.Actor}
	var violations brokererrors.Violations
	violations.CheckName("user", f.User)
	violations.CheckProject(f.Project)
	violations.CheckName("actor", f.Actor)
	if f.Action != "" && !slices.Contains(ListAuditActions(), f.Action) {
		violations.Add("action", "must be one of "+strings.Join(ListAuditActions(), ", "))
	}
	if len(violations) > 0 {
		return query, violations.ToError()
	}

	if f.User != "" && f.UserID == 0 {
		userID, found, err := view.ResolveUserID(ctx, f.User)
		switch {
		case err != nil:
			return query, err
		case found:
			query.UserID = userID
		default:
			query.recordedUsername = f.User
		}
	}
	reference, err := view.NormalizeProjectReference(f.Project)
	if err != nil {
		return query, err
	}
	if projectID, err := strconv.ParseInt(reference, 10, 64); err == nil && projectID != 0 {
		query.ProjectID = projectID
	} else if reference != "" {
		project, found, err := view.FindProject(ctx, reference)
		switch {
		case err != nil:
			return query, err
		case found:
			query.ProjectID = project.ID
		default:
			query.recordedProjectPath = reference
		}
	}
	return query, nil
}
