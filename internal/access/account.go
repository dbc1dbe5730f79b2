package access

import (
	"fmt"
	"slices"
	"strconv"

	brokererrors "example.com/broker/internal/errors"
)

// Level is GitLab's access level, the numeric form of a role. A higher level has more permissions. A level that has no
// name here is also valid.
type Level int32

// GitLab's roles.
const (
	NoAccess        Level = 0
	Guest           Level = 10
	Planner         Level = 15
	Reporter        Level = 20
	SecurityManager Level = 25
	Developer       Level = 30
	Maintainer      Level = 40
	Owner           Level = 50
)

// RoleNames maps each level to the name of its role.
var RoleNames = map[Level]string{
	Guest: "Guest", Planner: "Planner", Reporter: "Reporter", SecurityManager: "Security Manager",
	Developer: "Developer", Maintainer: "Maintainer", Owner: "Owner",
}

// String returns the name of the role.
func (l Level) String() string {
	if l == NoAccess {
		return "none"
	}
	if name, ok := RoleNames[l]; ok {
		return name
	}
	return fmt.Sprintf("level %d", int32(l))
}

// Account is a user or a service account. Both kinds share one namespace of IDs and usernames.
type Account struct {
	ID                int64  `json:"id"`
	Username          string `json:"username"`
	Name              string `json:"name"`
	Email             string `json:"email"`
	Blocked           bool   `json:"blocked,omitempty"`
	IsServiceAccount  bool   `json:"service_account,omitempty"`
	CompositeIdentity bool   `json:"composite_identity,omitempty"`
	GitLabTokenEnv    string `json:"gitlab_token_env,omitempty"`
	// Locked is set while GitLab locks a user after failed sign-ins. Anyone can cause a lock and it expires by itself, so
	// it refuses the user's calls and starts, and does not affect the sessions that have started.
	Locked bool `json:"-"`
	// BlockedMessage is GitLab's explanation of Blocked, if it gave one.
	BlockedMessage string `json:"-"`
	// TokenProblem is set if the GitLab token of a service account is unusable.
	TokenProblem brokererrors.AccountTokenProblem `json:"-"`
}

// IsActiveUser reports whether a is a user who is not blocked. It is false for nil and for a service account.
func (a *Account) IsActiveUser() bool { return a != nil && !a.IsServiceAccount && !a.Blocked }

// checkUserState refuses a user who may not call the broker or start a session.
func (a *Account) checkUserState() *brokererrors.Refusal {
	switch {
	case a.Blocked && a.BlockedMessage != "":
		return brokererrors.NewUserRejectedByGitLab(a.BlockedMessage)
	case a.Blocked:
		return brokererrors.NewUserBlocked(a.Username)
	case a.Locked:
		return brokererrors.NewUserLocked(a.Username)
	}
	return nil
}

// Permission is a value of a service's setup key "can".
type Permission string

// The permissions.
const (
	PermissionDelegate   Permission = "delegate"
	PermissionAnswer     Permission = "answer"
	PermissionIntrospect Permission = "introspect"
	PermissionWork       Permission = "work"
	PermissionAdmin      Permission = "admin"
	PermissionAudit      Permission = "audit"
)

// Permissions lists the permissions.
var Permissions = []Permission{
	PermissionDelegate, PermissionAnswer, PermissionIntrospect, PermissionWork, PermissionAdmin, PermissionAudit,
}

// Service is a program that calls the broker with its own token.
type Service struct {
	Name        string       `json:"name"`
	Permissions []Permission `json:"can"`
	// GroupIDs are the top-level groups in which the service may act.
	GroupIDs []int64     `json:"groups"`
	Flows    IDAllowlist `json:"flows"`
	// Generation is the number of removed services that had Name before this one was added.
	Generation int32 `json:"generation,omitempty"`
}

// GenerationSeparator precedes the ordinal in the identity of a service. A name cannot contain it.
const GenerationSeparator = "#"

// GetIdentity returns the string that identifies s in sessions and audit events: Name for the first service with that
// name, and "NAME#2" for the second. A new service therefore inherits nothing from a removed one.
func (s *Service) GetIdentity() string {
	if s.Generation == 0 {
		return s.Name
	}
	return s.Name + GenerationSeparator + strconv.Itoa(int(s.Generation)+1)
}

// HasGroup reports whether the service may act in the top-level group topGroupID.
func (s *Service) HasGroup(topGroupID int64) bool { return slices.Contains(s.GroupIDs, topGroupID) }
