package session

import (
	"context"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
)

// authorizeNextRun checks everything that a start of session would check in view, except the limits and the pinned
// version. The grant holds the full definition of the session's version, even if the setup has replaced it.
func authorizeNextRun(
	ctx context.Context, store *sessionStore, view *directory.View, session *Session,
) (*access.Grant, error) {
	binding := session.getBinding()
	if flow := view.GetFlow(binding.FlowID); flow != nil && flow.FindVersion(binding.FlowVersion) == nil {
		var err error
		if binding.SupersededVersion, err = store.getSupersededVersion(ctx, session); err != nil {
			return nil, err
		}
	}
	grant, err := view.AuthorizeSession(ctx, binding)
	if err != nil {
		return nil, err
	}
	starter := view.FindServiceByIdentity(session.StartedBy)
	if err := grant.AuthorizeNextRun(session.Runner, session.StartedBy, starter); err != nil {
		return nil, err
	}
	return grant, nil
}

// authorizeQueuedSession is authorizeNextRun, and confirms a denial against the current directory. The session may have
// been queued at a newer revision than that of view, and a denial ends it permanently. It also stores the current path
// and top-level group of the project, which determine the job's environment and the eligible workers.
func (s *RunService) authorizeQueuedSession(
	ctx context.Context, view *directory.View, session *Session,
) (*access.Grant, error) {
	grant, err := authorizeNextRun(ctx, s.store, view, session)
	if brokererrors.IsDenial(err) {
		if view, err = s.authenticator.GetCurrentView(ctx); err != nil {
			return nil, err
		}
		grant, err = authorizeNextRun(ctx, s.store, view, session)
	}
	if err != nil {
		return nil, err
	}
	project := grant.GetProject()
	if project.Path != session.Project.Path || project.Group.ID != session.Project.TopGroupID {
		if err := s.store.updateProject(ctx, session, project); err != nil {
			return nil, err
		}
	}
	return grant, nil
}

// isHalted reports whether err is the refusal of a halt, which suspends a queued run and does not end it.
func isHalted(err error) bool { return brokererrors.GetReason(err) == brokerv1.Reason_HALTED }
