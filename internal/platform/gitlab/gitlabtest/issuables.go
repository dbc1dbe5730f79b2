package gitlabtest

import (
	"cmp"
	"time"
)

// issuableKind is the URL segment of a type of issuable.
type issuableKind string

const (
	kindIssue        issuableKind = "issues"
	kindMergeRequest issuableKind = "merge_requests"

	stateOpened = "opened"
)

// issuable is GitLab's term for an issue or a merge request. The source and target fields of an issue are empty.
type issuable struct {
	MergeRequest
	id        int64
	kind      issuableKind
	createdAt time.Time
}

// addIssuable appends an issuable with the given kind and fields to list, in which it has the index IID - 1.
func (g *GitLab) addIssuable(list *[]*issuable, kind issuableKind, fields MergeRequest) *issuable {
	fields.IID = int64(len(*list) + 1)
	fields.State = cmp.Or(fields.State, stateOpened)
	added := &issuable{MergeRequest: fields, id: g.generateID(), kind: kind, createdAt: getTimestamp()}
	*list = append(*list, added)
	return added
}

// formatPath returns the path of i relative to its project, such as "issues/1".
func (i *issuable) formatPath() string { return string(i.kind) + "/" + formatInt(i.IID) }

// handleIssuable sets r.issuable to the element of list whose IID is in the path, and calls next.
func handleIssuable(r *apiRequest, list []*issuable, next apiHandler) *response {
	iid := r.getPathID("iid")
	if iid < 1 || iid > int64(len(list)) {
		return newRecordNotFoundResponse()
	}
	r.issuable = list[iid-1]
	return next(r)
}

// filterIssuables applies the filters and the sort order that the list and search routes share to list.
func (r *apiRequest) filterIssuables(list []*issuable) []*issuable {
	return r.applySortOrder(filterSlice(list, func(i *issuable) bool {
		matchesState := r.params.Get("state") == "all" || r.matchesFilter("state", i.State)
		matchesBranches := r.matchesFilter("source_branch", i.SourceBranch) &&
			r.matchesFilter("target_branch", i.TargetBranch)
		return matchesState && matchesBranches && r.matchesSearch(i.Title+"\n"+i.Description)
	}))
}

type issuableJSON struct {
	ID          int64         `json:"id"`
	IID         int64         `json:"iid"`
	ProjectID   int64         `json:"project_id"`
	Title       string        `json:"title"`
	Description string        `json:"description"`
	State       string        `json:"state"`
	Labels      []string      `json:"labels"`
	Author      basicUserJSON `json:"author"`
	CreatedAt   time.Time     `json:"created_at"`
	WebURL      string        `json:"web_url"`
}

func (g *GitLab) buildIssuableJSON(p *project, i *issuable) issuableJSON {
	return issuableJSON{
		ID: i.id, IID: i.IID, ProjectID: p.ID, Title: i.Title, Description: i.Description, State: i.State,
		Labels: []string{}, Author: g.buildBasicUserJSON(i.AuthorID), CreatedAt: i.createdAt,
		WebURL: g.getWebURL(p) + "/-/" + i.formatPath(),
	}
}
