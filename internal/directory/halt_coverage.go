package directory

import (
	"context"
	"slices"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// haltKey identifies a target by its ID or by its normalized name. The other field is zero.
type haltKey struct {
	scope HaltScope
	id    int64
	name  string
}

func (h Halt) getIDKey() haltKey   { return haltKey{scope: h.Scope, id: h.TargetID} }
func (h Halt) getNameKey() haltKey { return haltKey{scope: h.Scope, name: NormalizeName(h.Name)} }

// IsHaltOf reports whether halt applies to exactly target, of which only the scope, the ID and the name are read.
func (v *View) IsHaltOf(halt, target Halt) bool {
	return halt.getIDKey() == target.getIDKey() || (v.matchesByName(halt) && halt.getNameKey() == target.getNameKey())
}

// matchesByName reports whether halt also applies to whatever has its recorded name now, so that it survives when the
// setup gives that name a new ID. It never does for a name in GitLab, which anyone can take over. The halt of a
// Maintainer or an Owner does only after its own target is removed, because they must not affect another one.
func (v *View) matchesByName(halt Halt) bool {
	switch {
	case halt.Scope == HaltEverything || (v.UsesGitLab() && halt.Scope != HaltFlow):
		return false
	case halt.GetResponsibleParty() == brokererrors.FixedByOperator:
		return true
	case halt.Scope == HaltProject:
		return v.GetProject(halt.TargetID) == nil
	}
	return v.GetGroup(halt.TargetID) == nil
}

// getHaltIndex returns the halts of v by each key that they match, so that the cost of a start does not depend on their
// number. It computes the index once for each view.
func (v *View) getHaltIndex() map[haltKey][]Halt {
	v.memo.haltIndexOnce.Do(func() {
		index := make(map[haltKey][]Halt, len(v.Halts))
		for _, halt := range v.Halts {
			index[halt.getIDKey()] = append(index[halt.getIDKey()], halt)
			if v.matchesByName(halt) {
				index[halt.getNameKey()] = append(index[halt.getNameKey()], halt)
			}
		}
		v.memo.haltIndex = index
	})
	return v.memo.haltIndex
}

// appendNamespaceTargets appends the targets whose halts cover all of chain[0]: everything, and each element of chain.
func appendNamespaceTargets(targets []Halt, chain access.SettingsChain) []Halt {
	targets = append(targets, Halt{Scope: HaltEverything})
	for _, namespace := range chain {
		targets = append(targets, NewNamespaceHalt(namespace))
	}
	return targets
}

// findHalt returns the halt with the highest rank that covers flow for user in project, or nil. user may be nil. Unless
// isForUser is set, the result lacks a reason that only user may read.
func (v *View) findHalt(
	project *ResolvedProject, flow *access.Flow, user *access.Account, isForUser bool,
) *brokererrors.HaltDetails {
	if len(v.Halts) == 0 {
		return nil
	}
	targets := appendNamespaceTargets(make([]Halt, 0, 8), project.Settings)
	targets = append(targets, Halt{Scope: HaltFlow, TargetID: flow.ID, Name: flow.Name})
	if user != nil {
		targets = append(targets, Halt{Scope: HaltUser, TargetID: user.ID, Name: user.Username})
	}
	index := v.getHaltIndex()
	var covering []Halt
	for _, target := range targets {
		covering = append(append(covering, index[target.getIDKey()]...), index[target.getNameKey()]...)
	}
	if len(covering) == 0 {
		return nil
	}
	halt := slices.MaxFunc(covering, func(a, b Halt) int {
		return a.GetRank(project.Settings) - b.GetRank(project.Settings)
	})
	if !isForUser {
		halt = halt.WithoutPrivateReason()
	}
	return halt.describe(project.Settings)
}

// HaltCoversNamespace reports whether halt covers every session in the project or the group that chain starts with.
func (v *View) HaltCoversNamespace(halt Halt, chain access.SettingsChain) bool {
	targets := appendNamespaceTargets(nil, chain)
	return slices.ContainsFunc(targets, func(target Halt) bool { return v.IsHaltOf(halt, target) })
}

// HaltCoversSession reports whether halt covers the session with binding, of which it reads the IDs of the project, the
// flow and the owner. It asks GitLab only for the halt of a group.
func (v *View) HaltCoversSession(ctx context.Context, halt Halt, binding SessionBinding) (bool, error) {
	target := Halt{Scope: halt.Scope}
	switch halt.Scope {
	case HaltEverything:
	case HaltFlow:
		target.TargetID = binding.FlowID
		if flow := v.GetFlow(binding.FlowID); flow != nil {
			target.Name = flow.Name
		}
	case HaltUser:
		target.TargetID = binding.OwnerID
		if owner := v.GetStoredAccount(binding.OwnerID); owner != nil {
			target.Name = owner.Username
		}
	case HaltProject:
		target.TargetID = binding.ProjectID
		if project := v.GetProject(binding.ProjectID); project != nil {
			target.Name = v.GetFullPath(&project.Namespace)
		}
	case HaltGroup:
		project, found, err := v.FindProjectByID(ctx, binding.ProjectID)
		return found && v.HaltCoversNamespace(halt, project.Settings), err
	}
	return v.IsHaltOf(halt, target), nil
}
