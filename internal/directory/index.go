package directory

import (
	"cmp"
	"maps"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/tool"
)

// index holds the stored data of a View. No row is derived from more than one entry, so a change to an entry, even the
// rename of a top-level group, changes only that entry's rows.
type index struct {
	accounts       *indexedTable[int64, string, access.Account]
	services       *indexedTable[string, string, access.Service]
	modelProviders *indexedTable[string, string, access.ModelProvider]
	flows          *indexedTable[int64, string, access.Flow]
	groups         *indexedTable[int64, childName, Group]
	projects       *indexedTable[int64, childName, Project]
	selfService    *shardedMap[namespaceKey, SelfServiceEntry]
}

// childName identifies a group or a project by its parent and its normalized slug.
type childName struct {
	parentID int64
	slug     string
}

func (n *Namespace) getChildName() childName {
	return childName{parentID: n.ParentID, slug: NormalizeName(n.Slug)}
}

func newIndex(entries *Entries) index {
	return index{
		accounts: newIndexedTable(
			entries.Accounts,
			func(a *access.Account) string { return NormalizeName(a.Username) },
		),
		services:       newIndexedTable(entries.Services, func(s *access.Service) string { return NormalizeName(s.Name) }),
		flows:          newIndexedTable(entries.Flows, func(f *access.Flow) string { return NormalizeName(f.Name) }),
		modelProviders: newIndexedTable(entries.ModelProviders, func(p *access.ModelProvider) string { return p.Name }),
		groups:         newIndexedTable(entries.Groups, (*Group).getChildName),
		projects:       newIndexedTable(entries.Projects, (*Project).getChildName),
		selfService:    &shardedMap[namespaceKey, SelfServiceEntry]{},
	}
}

// GetStoredAccount returns the account with the given id in the setup, or nil. It never asks GitLab.
func (x *index) GetStoredAccount(id int64) *access.Account { return x.accounts.byKey.get(id) }

// GetFlow returns the flow with the given id, or nil.
func (x *index) GetFlow(id int64) *access.Flow { return x.flows.byKey.get(id) }

// GetGroup returns the group with the given id in the setup, or nil.
func (x *index) GetGroup(id int64) *Group { return x.groups.byKey.get(id) }

// GetProject returns the project with the given id in the setup, or nil.
func (x *index) GetProject(id int64) *Project { return x.projects.byKey.get(id) }

// FindService returns the service with the given name, or nil.
func (x *index) FindService(name string) *access.Service {
	return x.services.byName.get(NormalizeName(name))
}

// FindModelProvider returns the model provider with the given name, or nil.
func (x *index) FindModelProvider(name string) *access.ModelProvider {
	return x.modelProviders.byName.get(NormalizeName(name))
}

// FindFlow returns the flow with the given name, or nil.
func (x *index) FindFlow(name string) *access.Flow { return x.flows.byName.get(NormalizeName(name)) }

// FindGroup returns the group with the given full path in the setup, or nil.
func (x *index) FindGroup(path string) *Group {
	return x.findDescendant(x.groups, 0, NormalizeName(path))
}

// findDescendant returns the entry of table at the normalized path, which is relative to the group parentID, or nil. It
// tries each prefix of path as a group, because a slug can have several segments.
func (x *index) findDescendant[Entry any](
	table *indexedTable[int64, childName, Entry], parentID int64, path string,
) *Entry {
	if entry := table.byName.get(childName{parentID: parentID, slug: path}); entry != nil {
		return entry
	}
	for offset := range len(path) {
		if path[offset] != '/' {
			continue
		}
		if group := x.groups.byName.get(childName{parentID: parentID, slug: path[:offset]}); group != nil {
			if entry := x.findDescendant(table, group.ID, path[offset+1:]); entry != nil {
				return entry
			}
		}
	}
	return nil
}

// GetFullPath returns the full path of a group or a project.
func (x *index) GetFullPath(namespace *Namespace) string {
	return buildFullPath(namespace, x.GetGroup)
}

// listWithAncestors returns namespace followed by its ancestor groups, nearest first.
func (x *index) listWithAncestors(namespace *Namespace) []*Namespace {
	namespaces := []*Namespace{namespace}
	for namespace.ParentID != 0 {
		namespace = &x.GetGroup(namespace.ParentID).Namespace
		namespaces = append(namespaces, namespace)
	}
	return namespaces
}

// listGroups returns the groups of the setup, ordered by ID.
func (x *index) listGroups() []*Group {
	return slices.SortedFunc(x.groups.byKey.iterateValues(), func(a, b *Group) int { return cmp.Compare(a.ID, b.ID) })
}

// listProjects returns the projects of the setup, ordered by ID.
func (x *index) listProjects() []*Project {
	return slices.SortedFunc(x.projects.byKey.iterateValues(), func(a, b *Project) int { return cmp.Compare(a.ID, b.ID) })
}

// ListToolNames returns the sorted names of the tools that any rule or flow refers to.
func (x *index) ListToolNames() []tool.ConfiguredName {
	var names []tool.ConfiguredName
	for flow := range x.flows.byKey.iterateValues() {
		names = append(names, flow.Tools...)
	}
	for group := range x.groups.byKey.iterateValues() {
		names = slices.AppendSeq(names, maps.Keys(group.ToolRules))
	}
	for project := range x.projects.byKey.iterateValues() {
		names = slices.AppendSeq(names, maps.Keys(project.ToolRules))
	}
	for entry := range x.selfService.iterateValues() {
		names = slices.AppendSeq(names, maps.Keys(entry.Values.ToolRules))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
