// Package store executes the SQL in db/queries. sqlc generates every file except types.go and audit.go.
//
// Its row types must not appear in the exported API of a domain package: convert them to domain types.
package store

// Artifact is an element of the JSON array in sessions.artifacts.
type Artifact struct {
	Kind  string `json:"kind"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

// IsFinal reports whether a session in status s has ended.
func (s Status) IsFinal() bool { return s == StatusFinished || s == StatusFailed || s == StatusStopped }

// HasLiveRun reports whether a session in status s has a run with a valid token. The SQL predicates
// "status IN ('running', 'tool_call_approval_required')" must agree with it.
func (s Status) HasLiveRun() bool { return s == StatusRunning || s == StatusToolCallApprovalRequired }
