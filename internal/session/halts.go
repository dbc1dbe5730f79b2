package session

import (
	"context"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/identity"
)

// ListCoveringHalts returns the active halts that cover at least one of sessions, which caller must have read. A halt
// of everything is returned even if sessions is empty.
func ListCoveringHalts(ctx context.Context, caller *identity.Caller, sessions ...*Session) ([]directory.Halt, error) {
	var halts []directory.Halt
	for _, halt := range caller.View.Halts {
		isCovering := halt.Scope == directory.HaltEverything
		for index := 0; index < len(sessions) && !isCovering; index++ {
			var err error
			if isCovering, err = caller.View.HaltCoversSession(ctx, halt, sessions[index].getBinding()); err != nil {
				return halts, err
			}
		}
		if isCovering {
			isOwnHalt := caller.User != nil && caller.User.ID == halt.TargetID
			if !isOwnHalt && caller.Authorize(access.ActionAudit) != nil {
				halt = halt.WithoutPrivateReason()
			}
			halts = append(halts, halt)
		}
	}
	return halts, nil
}
