package access

import brokererrors "example.com/broker/internal/errors"

// AuthorizeNextRun checks what a start checks in addition to AuthorizeRunningSession: the runner, and the service that
// started the session. startedBy is empty if the owner started it, and starter is nil if that service was removed.
func (g *Grant) AuthorizeNextRun(runner Runner, startedBy string, starter *Service) error {
	if g.consumer.Runner != runner {
		return brokererrors.NewTokenNotAllowed("The runner "+string(runner), "continue this session",
			"a new session, because the flow's runner has changed to "+string(g.consumer.Runner))
	}
	if startedBy == "" {
		return nil
	}
	canStart := Caller{Service: starter}.hasServicePermission(ActionStart) &&
		starter.HasGroup(g.project.Group.ID) && starter.Flows.Allows(g.flow.ID)
	if !canStart {
		return brokererrors.NewTokenNotAllowed("The service "+startedBy, "continue the session that it started",
			"the permission delegate for the session's group and flow")
	}
	return nil
}
