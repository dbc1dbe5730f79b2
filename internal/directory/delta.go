package directory

import (
	"bytes"
	"reflect"
	"slices"

	"example.com/broker/internal/access"
)

// delta is the difference between two consecutive revisions of the directory. Its JSON is a payload in revision_log. In
// each map of entries, nil represents a removed entry.
type delta struct {
	Accounts       map[int64]*access.Account        `json:"accounts,omitempty"`
	Services       map[string]*access.Service       `json:"services,omitempty"`
	ModelProviders map[string]*access.ModelProvider `json:"model_providers,omitempty"`
	Flows          map[int64]*access.Flow           `json:"flows,omitempty"`
	// Groups and Projects have no members, because one entry can list every user. GroupMembers and ProjectMembers have
	// the changed roles instead, by the ID of the entry.
	Groups         map[int64]*Group          `json:"groups,omitempty"`
	Projects       map[int64]*Project        `json:"projects,omitempty"`
	GroupMembers   map[int64]levelsByAccount `json:"group_members,omitempty"`
	ProjectMembers map[int64]levelsByAccount `json:"project_members,omitempty"`
	// SameSeatsGroupIDs lists the Groups whose seats are omitted for the same reason, and have not changed.
	SameSeatsGroupIDs []int64 `json:"same_seats_group_ids,omitempty"`

	// SelfService has empty values for a removed entry.
	SelfService []*SelfServiceEntry `json:"self_service,omitempty"`
	// Halts is nil if the halts have not changed, and otherwise lists all of them.
	Halts *[]Halt `json:"halts,omitempty"`
	// WithdrawnVersions is nil if no flow has changed, and otherwise lists all of them.
	WithdrawnVersions *[]versionKey `json:"withdrawn_versions,omitempty"`
}

// computeDelta returns the delta that turns before into after.
func computeDelta(before, after *Entries) *delta {
	d := &delta{
		Accounts:       selectChangedEntries(before.Accounts, after.Accounts),
		Services:       selectChangedEntries(before.Services, after.Services),
		ModelProviders: selectChangedEntries(before.ModelProviders, after.ModelProviders),
		Flows:          selectChangedEntries(before.Flows, after.Flows),
		Groups:         selectChangedEntries(before.Groups, after.Groups),
		Projects:       selectChangedEntries(before.Projects, after.Projects),
		GroupMembers:   map[int64]levelsByAccount{},
		ProjectMembers: map[int64]levelsByAccount{},
	}
	extractMemberChanges(before.Groups, d.Groups, d.GroupMembers)
	extractMemberChanges(before.Projects, d.Projects, d.ProjectMembers)
	for id, group := range d.Groups {
		if seats := getSeats(group); len(seats) > 0 && slices.Equal(seats, getSeats(before.Groups[id])) {
			group.Settings = new(*group.Settings)
			group.Settings.Seats = nil
			d.SameSeatsGroupIDs = append(d.SameSeatsGroupIDs, id)
		}
	}
	return d
}

// getSeats returns the seats of group, which may be nil.
func getSeats(group *Group) access.IDAllowlist {
	if group == nil || group.Settings == nil {
		return nil
	}
	return group.Settings.Seats
}

// selectChangedEntries returns a shallow copy of each entry of after that is not in before or differs from it, and nil
// for each key that only before has.
func selectChangedEntries[Key comparable, Entry any](before, after map[Key]*Entry) map[Key]*Entry {
	changed := map[Key]*Entry{}
	for key, entry := range after {
		// DeepEqual is the faster test, but it distinguishes some nil and empty values whose stored forms are equal.
		if old := before[key]; !reflect.DeepEqual(old, entry) && !bytes.Equal(encodeEntry(old), encodeEntry(entry)) {
			changed[key] = new(*entry)
		}
	}
	for key := range before {
		if after[key] == nil {
			changed[key] = nil
		}
	}
	return changed
}

// namespaceEntry is *Group or *Project.
type namespaceEntry interface {
	comparable
	getNamespace() *Namespace
}

func (n *Namespace) getNamespace() *Namespace { return n }

// extractMemberChanges removes the members of each of changed, and stores how they differ from before in
// memberChanges.
func extractMemberChanges[Entry namespaceEntry](
	before, changed map[int64]Entry, memberChanges map[int64]levelsByAccount,
) {
	var absent Entry
	for id, entry := range changed {
		if entry == absent {
			continue
		}
		var oldMembers Members
		if old := before[id]; old != absent {
			oldMembers = old.getNamespace().Members
		}
		namespace := entry.getNamespace()
		memberChanges[id] = oldMembers.computeChanges(namespace.Members)
		namespace.Members = Members{}
	}
}

// restoreMembers reverses extractMemberChanges. getOld returns the previous entry with an ID, or nil.
func restoreMembers[Entry namespaceEntry](
	getOld func(int64) Entry, changed map[int64]Entry, memberChanges map[int64]levelsByAccount,
) {
	var absent Entry
	for id, entry := range changed {
		if entry == absent {
			continue
		}
		var oldMembers Members
		if old := getOld(id); old != absent {
			oldMembers = old.getNamespace().Members
		}
		entry.getNamespace().Members = oldMembers.withChanges(memberChanges[id])
	}
}

// applyDelta changes v, which must not be shared yet, and takes ownership of d. It copies only the affected shards.
func (v *View) applyDelta(d *delta) {
	restoreMembers(v.GetGroup, d.Groups, d.GroupMembers)
	restoreMembers(v.GetProject, d.Projects, d.ProjectMembers)
	for _, id := range d.SameSeatsGroupIDs {
		d.Groups[id].Settings.Seats = getSeats(v.GetGroup(id))
	}
	v.accounts = v.accounts.withChanges(d.Accounts)
	v.services = v.services.withChanges(d.Services)
	v.modelProviders = v.modelProviders.withChanges(d.ModelProviders)
	v.flows = v.flows.withChanges(d.Flows)
	v.groups = v.groups.withChanges(d.Groups)
	v.projects = v.projects.withChanges(d.Projects)
	v.applySelfService(d.SelfService)
	if d.WithdrawnVersions != nil {
		v.withdrawnVersions = *d.WithdrawnVersions
	}
	if d.Halts != nil {
		v.Halts = *d.Halts
	}
}
