package directory

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"example.com/broker/internal/access"
)

// maxPendingMemberChanges bounds Members.pending, which each change copies.
const maxPendingMemberChanges = 1024

// levelsByAccount maps account IDs to roles.
type levelsByAccount = map[int64]access.Level

// Members holds the direct members of a group or a project. It is immutable. It is stored as a JSON object that maps
// account IDs to levels.
type Members struct {
	// sorted is ordered by account ID. It uses half the memory of a map.
	sorted []member
	// pending overrides sorted, so that a change of a few roles does not copy all of them. NoAccess is a removal.
	pending levelsByAccount
}

type member struct {
	accountID int64
	level     access.Level
}

func compareAccountIDs(a, b member) int { return cmp.Compare(a.accountID, b.accountID) }

// NewMembers converts levelsByAccountID to Members.
func NewMembers(levelsByAccountID map[int64]access.Level) Members {
	members := make([]member, 0, len(levelsByAccountID))
	for accountID, level := range levelsByAccountID {
		members = append(members, member{accountID: accountID, level: level})
	}
	slices.SortFunc(members, compareAccountIDs)
	return Members{sorted: members}
}

// GetLevel returns the role of accountID, or NoAccess if it is not a member.
func (m Members) GetLevel(accountID int64) access.Level {
	if level, isPending := m.pending[accountID]; isPending {
		return level
	}
	if index, found := slices.BinarySearchFunc(m.sorted, member{accountID: accountID}, compareAccountIDs); found {
		return m.sorted[index].level
	}
	return access.NoAccess
}

// GetLevels returns the role of each member by account ID, in a new map.
func (m Members) GetLevels() map[int64]access.Level {
	levels := make(levelsByAccount, len(m.sorted))
	for _, member := range m.sorted {
		levels[member.accountID] = member.level
	}
	maps.Copy(levels, m.pending)
	maps.DeleteFunc(levels, func(_ int64, level access.Level) bool { return level == access.NoAccess })
	return levels
}

// IsZero reports whether the stored form of an entry omits m.
func (m Members) IsZero() bool { return len(m.sorted)+len(m.pending) == 0 }

// computeChanges returns the roles in which other differs from m, with NoAccess for each removed member.
func (m Members) computeChanges(other Members) levelsByAccount {
	changes := other.GetLevels()
	for accountID, level := range m.GetLevels() {
		if newLevel := changes[accountID]; newLevel == level {
			delete(changes, accountID)
		} else {
			changes[accountID] = newLevel
		}
	}
	return changes
}

// withChanges returns m with changes, a result of computeChanges, applied.
func (m Members) withChanges(changes levelsByAccount) Members {
	if len(changes) == 0 {
		return m
	}
	changed := Members{sorted: m.sorted, pending: make(levelsByAccount, len(m.pending)+len(changes))}
	maps.Copy(changed.pending, m.pending)
	maps.Copy(changed.pending, changes)
	if len(changed.pending) > maxPendingMemberChanges {
		return NewMembers(changed.GetLevels())
	}
	return changed
}

// MarshalJSON returns the stored form.
func (m Members) MarshalJSON() ([]byte, error) { return json.Marshal(m.GetLevels()) }

// UnmarshalJSON parses the stored form.
func (m *Members) UnmarshalJSON(data []byte) error {
	var levelsByAccountID map[int64]access.Level
	err := json.Unmarshal(data, &levelsByAccountID)
	*m = NewMembers(levelsByAccountID)
	return err
}
