package gitlabtest

import (
	"net/http"
	"slices"
	"time"
)

// Note is a comment on an issue or a merge request.
//
//nolint:misspell // This is GitLab's spelling.
type Note struct {
	ID       int64
	AuthorID int64
	Noteable string // The path of the issue or merge request, such as "issues/1" or "merge_requests/2".
	Body     string
	Internal bool
}

type note struct {
	Note
	issuable     *issuable
	discussionID string
	createdAt    time.Time
}

// ListNotes returns the notes of projectID, oldest first.
func (g *GitLab) ListNotes(projectID int64) []Note {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return mapSlice(g.mustFindProject(projectID).notes, func(n *note) Note { return n.Note })
}

//nolint:misspell // This is GitLab's spelling.
type noteJSON struct {
	ID           int64         `json:"id"`
	Body         string        `json:"body"`
	Author       basicUserJSON `json:"author"`
	System       bool          `json:"system"`
	Internal     bool          `json:"internal"`
	NoteableID   int64         `json:"noteable_id"`
	NoteableIID  int64         `json:"noteable_iid"`
	NoteableType string        `json:"noteable_type"`
	CreatedAt    time.Time     `json:"created_at"`
}

func (g *GitLab) buildNoteJSON(n *note) noteJSON {
	issuableType := "MergeRequest"
	if n.issuable.kind == kindIssue {
		issuableType = "Issue"
	}
	return noteJSON{
		ID: n.ID, Body: n.Body, Author: g.buildBasicUserJSON(n.AuthorID), Internal: n.Internal,
		NoteableID: n.issuable.id, NoteableIID: n.issuable.IID, NoteableType: issuableType, CreatedAt: n.createdAt,
	}
}

// listVisibleNotes returns the notes that r.user may read, oldest first. They belong to r.issuable if it is set, and to
// all of r.project otherwise.
func (r *apiRequest) listVisibleNotes() []*note {
	canReadInternalNotes := r.project.getMemberLevel(r.user.ID) >= Reporter
	return filterSlice(r.project.notes, func(n *note) bool {
		isSelected := r.issuable == nil || n.issuable == r.issuable
		canReadIssuable := n.issuable.kind == kindIssue || r.accessLevel >= Reporter
		return isSelected && canReadIssuable && (!n.Internal || canReadInternalNotes)
	})
}

func (g *GitLab) listNotes(r *apiRequest) *response {
	notes := filterSlice(r.listVisibleNotes(), func(n *note) bool { return r.matchesSearch(n.Body) })
	return r.newPageResponse(mapSlice(r.applySortOrder(notes), g.buildNoteJSON))
}

type discussionJSON struct {
	ID             string     `json:"id"`
	IndividualNote bool       `json:"individual_note"`
	Notes          []noteJSON `json:"notes"`
}

func (g *GitLab) listDiscussions(r *apiRequest) *response {
	var discussions []discussionJSON
	for _, n := range r.listVisibleNotes() {
		index := slices.IndexFunc(discussions, func(d discussionJSON) bool { return d.ID == n.discussionID })
		if index < 0 {
			index = len(discussions)
			discussions = append(discussions, discussionJSON{ID: n.discussionID})
		}
		discussion := &discussions[index]
		discussion.Notes = append(discussion.Notes, g.buildNoteJSON(n))
		discussion.IndividualNote = len(discussion.Notes) == 1
	}
	return r.newPageResponse(discussions)
}

// quickActionsJSON is the response to a note that contains only quick actions.
type quickActionsJSON struct {
	Changes struct{} `json:"commands_changes"`
	Summary []string `json:"summary"`
}

// createNote adds a note to the discussion in the path, or starts a discussion if the path has none.
func (g *GitLab) createNote(r *apiRequest) *response {
	if rejection := r.requireParams("body"); rejection != nil {
		return rejection
	}
	discussionID, isInternal := r.PathValue("discussion"), r.params.Get("internal") == "true"
	if discussionID == "" {
		discussionID = generateHex(20)
	} else {
		thread := filterSlice(r.listVisibleNotes(), func(n *note) bool { return n.discussionID == discussionID })
		if len(thread) == 0 {
			return newNotFoundResponse("Discussion")
		}
		isInternal = thread[0].Internal
	}
	body, actions := g.extractQuickActions(r.params.Get("body"))
	switch {
	case body == "" && len(actions) > 0:
		return newJSONResponse(http.StatusAccepted, quickActionsJSON{Summary: actions})
	case body == "":
		return newMessageResponse(http.StatusBadRequest, `400 Bad request - Note {:note=>["can't be blank"]}`)
	}
	created := &note{
		ID:           g.generateID(),
		AuthorID:     r.user.ID,
		Body:         body,
		Internal:     isInternal,
		issuable:     r.issuable,
		discussionID: discussionID,
		createdAt:    getTimestamp(),
	}
	created.Noteable = r.issuable.formatPath() //nolint:misspell // This is GitLab's spelling.
	r.project.notes = append(r.project.notes, created)
	return newJSONResponse(http.StatusCreated, g.buildNoteJSON(created))
}
