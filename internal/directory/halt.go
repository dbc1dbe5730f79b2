package directory

import (
	"context"
	"math"
	"slices"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres/store"
)

// HaltScope is the kind of target that a halt covers. Its values are stored in halts.scope.
type HaltScope string

// The scopes of a halt.
const (
	HaltEverything HaltScope = "everything"
	HaltGroup      HaltScope = "group"
	HaltProject    HaltScope = "project"
	HaltFlow       HaltScope = "flow"
	HaltUser       HaltScope = "user"
)

// HaltAuthority is the role in which a caller created a halt. Its values are stored in halts.authority.
type HaltAuthority string

// The authorities of a halt.
const (
	HaltByOperator   HaltAuthority = "operator"
	HaltByOwner      HaltAuthority = "owner"
	HaltByMaintainer HaltAuthority = "maintainer"
)

// withheldReason replaces the reason of a user's halt for everyone but that user and the operator.
const withheldReason = "shown only to that person"

// Halt is an emergency stop. It refuses new sessions and invalidates session tokens within its scope.
type Halt struct {
	// ID distinguishes a stored halt from an earlier or later one with the same target.
	ID    int64
	Scope HaltScope
	// TargetID is the ID of the target, and Name is its name at the time of the halt. Both are unset for HaltEverything.
	TargetID int64
	Name     string
	Reason   string

	Authority HaltAuthority
	// OwnerGroupID is the highest group above the target that the creator owned, if Authority is HaltByOwner.
	OwnerGroupID int64
}

// String returns a description such as "everything", "group acme" or "flow triage".
func (h Halt) String() string {
	if h.Scope == HaltEverything {
		return string(HaltEverything)
	}
	return string(h.Scope) + " " + h.Name
}

// GetRank returns the index in chain of the namespace whose managers can lift h, or math.MaxInt if only an operator
// can. Those of a higher index can too. If the target has left the group of its Owner, the top-level group counts.
func (h Halt) GetRank(chain access.SettingsChain) int {
	if h.Authority == HaltByMaintainer {
		return 0
	}
	if h.Authority != HaltByOwner {
		return math.MaxInt
	}
	index := slices.IndexFunc(chain, func(namespace *access.NamespaceSettings) bool {
		return namespace.Kind == access.NamespaceGroup && namespace.ID == h.OwnerGroupID
	})
	if index < 0 {
		return len(chain) - 1
	}
	return index
}

// GetResponsibleParty returns the least powerful party that can lift h.
func (h Halt) GetResponsibleParty() brokererrors.ResponsibleParty {
	switch h.Authority {
	case HaltByMaintainer:
		return brokererrors.FixedByProjectMaintainer
	case HaltByOwner:
		return brokererrors.FixedByGroupOwner
	case HaltByOperator:
	}
	return brokererrors.FixedByOperator
}

// WithoutPrivateReason returns h without its reason, if that is about a user. Maintainers can read what a session of
// their project is told.
func (h Halt) WithoutPrivateReason() Halt {
	if h.Scope == HaltUser && h.Reason != "" {
		h.Reason = withheldReason
	}
	return h
}

// describe returns the details of h for a refusal in the project that chain starts with.
func (h Halt) describe(chain access.SettingsChain) *brokererrors.HaltDetails {
	details := &brokererrors.HaltDetails{
		Scope: string(h.Scope), Name: h.Name, Reason: h.Reason, IsReasonPrivate: h.Scope == HaltUser,
		LiftedBy: h.GetResponsibleParty(),
	}
	if h.Authority == HaltByOwner {
		details.OwnerGroup = chain[h.GetRank(chain)].Path
	}
	for _, namespace := range chain { // the remedy must use the current path
		if target := NewNamespaceHalt(namespace); target.Scope == h.Scope && target.TargetID == h.TargetID {
			details.Name = target.Name
		}
	}
	return details
}

// NewNamespaceHalt returns a halt of the project or the group namespace, with only its target set.
func NewNamespaceHalt(namespace *access.NamespaceSettings) Halt {
	scope := HaltGroup
	if namespace.Kind == access.NamespaceProject {
		scope = HaltProject
	}
	return Halt{Scope: scope, TargetID: namespace.ID, Name: namespace.Path}
}

// ReadHalts returns the active halts, ordered by scope and name.
func ReadHalts(ctx context.Context, queries *store.Queries) ([]Halt, error) {
	rows, err := queries.ListHalts(ctx)
	halts := make([]Halt, len(rows))
	for i, row := range rows {
		halts[i] = Halt{
			ID: row.ID, Scope: HaltScope(row.Scope), TargetID: row.TargetID, Name: row.Name, Reason: row.Reason,
			Authority: HaltAuthority(row.Authority), OwnerGroupID: row.OwnerGroupID,
		}
	}
	return halts, err
}
