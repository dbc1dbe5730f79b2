package console

import (
	"strconv"

	"example.com/broker/internal/session"
)

// sendSessionInput sends the posted answer to the session. The form must contain the ID of the pending input that the
// page displayed, so that the answer cannot apply to a later question.
func (c *console) sendSessionInput(r *pageRequest) error {
	sessionID, err := parseSessionID(r)
	if err != nil {
		return err
	}
	pendingID, err := parseID("pendingId", r.getFormValue("pending"))
	if err != nil {
		return err
	}
	input := session.Input{SessionID: sessionID, PendingID: pendingID, Message: r.getFormValue("message")}
	if isApproved, err := strconv.ParseBool(r.getFormValue("approved")); err == nil {
		input.Approved = &isApproved
	}
	if _, sendErr := c.config.Sessions.SendInput(r.getContext(), r.caller, input); sendErr != nil {
		// A double click posts the form twice, and the browser displays only the second response.
		isRepeat, err := c.config.Sessions.IsInputRecorded(r.getContext(), r.caller, input)
		if err != nil || !isRepeat {
			return c.renderRefusedInput(r, input, sendErr)
		}
	}
	r.redirectTo(formatSessionPath(sessionID))
	return nil
}

// renderRefusedInput responds with the form of input, its message and sendErr, so that the user can send it again. If
// that form is not available, it returns sendErr.
func (c *console) renderRefusedInput(r *pageRequest, input session.Input, sendErr error) error {
	page, err := c.loadSessionPage(r, input.SessionID)
	if err != nil || !page.CanAnswer || page.Session.Pending == nil || page.Session.Pending.ID != input.PendingID {
		return sendErr
	}
	page.InputRefusal, page.UnsentMessage = c.recordRefusal(r, sendErr), input.Message
	return c.renderPage(r, pageSession, page, page.InputRefusal)
}

// unsentInput is the message of a refused answer. A page repeats it, so that it is not lost.
type unsentInput struct{ SessionID, PendingID, Message string }

// readUnsentInput returns the text that r posted to a session or to the settings page, or nil if there is none.
func readUnsentInput(r *pageRequest) *unsentInput {
	if r.request.URL.Path == settingsPath {
		return readUnsentSettings(r)
	}
	sessionID := r.request.PathValue("id")
	if sessionID == "" || r.parseForm() != nil || r.getFormValue("message") == "" {
		return nil
	}
	return &unsentInput{SessionID: sessionID, PendingID: r.getFormValue("pending"), Message: r.getFormValue("message")}
}
