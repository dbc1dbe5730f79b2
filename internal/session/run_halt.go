package session

import "context"

// IsRunHalted reports whether a halt covers the session sessionID, in which case its queued run cannot be claimed.
func (s *RunService) IsRunHalted(ctx context.Context, sessionID int64) (bool, error) {
	view, err := s.authenticator.GetCurrentView(ctx)
	if err != nil || len(view.Halts) == 0 {
		return false, err
	}
	session, err := s.store.getSession(ctx, sessionID)
	if err != nil {
		return false, err
	}
	for _, halt := range view.Halts {
		if isCovered, err := view.HaltCoversSession(ctx, halt, session.getBinding()); isCovered || err != nil {
			return isCovered, err
		}
	}
	return false, nil
}
