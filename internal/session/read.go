package session

import (
	"context"
	"slices"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/pagination"
	"example.com/broker/internal/platform/text"
)

// Get returns the session sessionID. A session that caller may not read gets the same refusal as a missing one.
func (s *Service) Get(ctx context.Context, caller *identity.Caller, sessionID int64) (*Session, error) {
	if err := caller.Authorize(access.ActionRead); err != nil {
		return nil, err
	}
	session, err := s.getReadableSession(ctx, caller, sessionID)
	if err != nil {
		return nil, err
	}
	return s.withWait(ctx, caller, session), nil
}

// getReadableSession is Get without the check of the action, and without Session.Wait.
func (s *Service) getReadableSession(ctx context.Context, caller *identity.Caller, sessionID int64) (*Session, error) {
	session, err := s.store.getSession(ctx, sessionID)
	if err != nil {
		return nil, err
	}
	if err := authorizeRead(ctx, caller, session); err != nil {
		return nil, err
	}
	return session, nil
}

// ListFilter restricts the result of List. Every field is optional.
type ListFilter struct {
	// Project is a full path, a numeric ID or a URL. A user who can read all of its sessions gets those of all users,
	// unless OnlyOwn is set.
	Project      string
	OnlyOwn      bool
	Statuses     []Status
	UpdatedAfter *time.Time
	// Owner is a username, or a user ID such as "#2".
	Owner string
	// Flow is the name that the flow had when the session started.
	Flow string
}

// List returns one page of the sessions that match filter and that Get would return, newest first.
func (s *Service) List(
	ctx context.Context, caller *identity.Caller, filter ListFilter, pageRequest pagination.Request,
) (sessions []*Session, nextPageToken string, err error) {
	if err := caller.Authorize(access.ActionRead); err != nil {
		return nil, "", err
	}
	query, err := newListQuery(ctx, caller, filter)
	if err != nil {
		return nil, "", err
	}
	canMatch, err := restrictToOwner(ctx, caller, &query, filter.Owner)
	if err != nil || !canMatch {
		return nil, "", err
	}
	cursor, err := pagination.ParseCursor(pageRequest, query)
	if err != nil {
		return nil, "", err
	}
	query.BeforeID, query.MaxRows = cursor.GetUpperBoundID(), cursor.GetRowLimit()
	if caller.Job != nil { // a job reads only its own session
		query.BeforeID, query.MaxRows = caller.Job.SessionID+1, 1
	}
	candidates, err := s.store.listPage(ctx, query)
	if err != nil {
		return nil, "", err
	}
	candidates, nextPageToken = cursor.TrimPage(candidates, func(session *Session) int64 { return session.ID })
	sessions = make([]*Session, 0, len(candidates))
	for _, candidate := range candidates {
		canRead, err := canReadSession(ctx, caller, candidate)
		if err != nil {
			return nil, "", err
		}
		if canRead {
			sessions = append(sessions, s.withWait(ctx, caller, candidate))
		}
	}
	return sessions, nextPageToken, nil
}

// restrictToOwner narrows query to the sessions of owner, unless owner is empty. canMatch is false if owner is unknown,
// or if query is already restricted to another user.
func restrictToOwner(
	ctx context.Context, caller *identity.Caller, query *pageQuery, owner string,
) (canMatch bool, err error) {
	if owner == "" {
		return true, nil
	}
	var violations brokererrors.Violations
	violations.CheckName("owner", owner)
	if err := violations.ToError(); err != nil {
		return false, err
	}
	ownerID, found, err := caller.View.ResolveUserID(ctx, owner)
	if err != nil || !found || (query.OwnerID != 0 && query.OwnerID != ownerID) {
		return false, err
	}
	query.OwnerID = ownerID
	return true, nil
}

// newListQuery resolves filter, and restricts it to the sessions that caller can read.
func newListQuery(ctx context.Context, caller *identity.Caller, filter ListFilter) (pageQuery, error) {
	var violations brokererrors.Violations
	violations.CheckName("flow", filter.Flow)
	if err := violations.ToError(); err != nil {
		return pageQuery{}, err
	}
	statuses := text.ToStrings(filter.Statuses)
	slices.Sort(statuses) // a page token is valid for the same statuses in any order
	query := pageQuery{Statuses: slices.Compact(statuses), UpdatedAfter: filter.UpdatedAfter, FlowName: filter.Flow}
	if caller.User != nil {
		query.OwnerID = caller.User.ID
	} else if !caller.HasPermission(access.PermissionAdmin) {
		query.StartedBy = getServiceName(caller)
	}
	if filter.Project == "" {
		return query, nil
	}

	violations.CheckProject(filter.Project)
	if err := violations.ToError(); err != nil {
		return pageQuery{}, err
	}
	membership, err := caller.View.LoadMembership(ctx, caller.User, filter.Project)
	if err != nil {
		return pageQuery{}, err
	}
	if !caller.CanSeeProject(membership) {
		return pageQuery{}, brokererrors.NewProjectNotFound(filter.Project)
	}
	query.ProjectID = membership.Project.ID
	if membership.Level >= membership.Project.SessionVisibility.GetReaderLevel() && !filter.OnlyOwn {
		query.OwnerID = 0
	}
	return query, nil
}
