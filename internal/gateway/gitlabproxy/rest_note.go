package gitlabproxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/session"
)

// maxNoteTitleCharacters is the length of the prefix of a note's body that becomes the title of its artifact.
const maxNoteTitleCharacters = 1000

// NoteableType is the type of resource to which a note belongs. Its value is the path segment of that type's routes.
type NoteableType string

// The values of NoteableType.
const (
	Issue        NoteableType = "issues"
	MergeRequest NoteableType = "merge_requests"
)

// Note is a comment to create. Its JSON encoding is the body of the request to GitLab.
type Note struct {
	NoteableType NoteableType `json:"-"`
	// IID is the number of the issue or merge request within the project.
	IID int64 `json:"-"`
	// Discussion is the ID of the discussion to reply to, or empty.
	Discussion string `json:"-"`
	Body       string `json:"body"`
	Internal   bool   `json:"internal,omitempty"`
}

var discussionIDPattern = regexp.MustCompile(`^[[:xdigit:]]{1,64}$`)

// BuildNoteCall validates note, and returns the call that creates it and records it as an artifact of the session.
func (s *SessionClient) BuildNoteCall(note Note) (*Call, error) {
	if err := validateNote(note); err != nil {
		return nil, err
	}
	note.Body = s.caller.MaskToken(note.Body)

	tools := mergeRequestNoteTools
	if note.NoteableType == Issue {
		tools = issueNoteTools
	}
	noteableType, iid := string(note.NoteableType), strconv.FormatInt(note.IID, 10)
	segments := []string{noteableType, iid}
	if note.Discussion != "" {
		tools = addNativeTool(tools, discussionReplyTool)
		segments = append(segments, "discussions", note.Discussion)
	}
	noteableURL := s.config.GitLab.URL.JoinPath(s.grant.GetProject().Path, "-", noteableType, iid).String()
	return s.newWriteCall(restWrite[Note]{
		method:   http.MethodPost,
		segments: append(segments, "notes"),
		body:     note,
		tools:    tools,
		minLevel: access.Reporter,
		transformResponse: func(body []byte) (transformedResponse, error) {
			return extractNoteArtifact(body, noteableURL, note.Body)
		},
	}), nil
}

// validateNote refuses a note that has invalid fields or contains a quick action.
func validateNote(note Note) error {
	var violations brokererrors.Violations
	if strings.TrimSpace(note.Body) == "" {
		violations.Add("body", "is missing")
	}
	isReply := note.Discussion != ""
	if isReply && !discussionIDPattern.MatchString(note.Discussion) {
		violations.Add("discussion_id", "must be 1 to 64 hexadecimal digits")
	}
	if isReply && note.Internal {
		violations.Add("internal", "cannot be set on a reply, which has the visibility of its discussion")
	}
	if err := violations.ToError(); err != nil {
		return err
	}
	return checkNoQuickAction(note.Body)
}

// extractNoteArtifact returns responseBody unchanged, with the artifact of the note that it describes. noteableURL is
// the web page of the issue or merge request, and noteBody is the text of the note.
func extractNoteArtifact(responseBody []byte, noteableURL, noteBody string) (transformedResponse, error) {
	var created struct {
		ID int64 `json:"id"`
	}
	if err := json.Unmarshal(responseBody, &created); err != nil {
		return transformedResponse{}, fmt.Errorf("decode the note in the response: %w", err)
	}
	if created.ID == 0 {
		return transformedResponse{}, errors.New(`the note in the response has no "id"`)
	}
	return transformedResponse{body: responseBody, artifact: &session.Artifact{
		Kind:  "note",
		Title: fmt.Sprintf("%.*s", maxNoteTitleCharacters, noteBody),
		URL:   fmt.Sprintf("%s#note_%d", noteableURL, created.ID),
	}}, nil
}
