package directory

import (
	"strings"

	"example.com/broker/internal/access"
)

// ResolvedProject is a project together with the groups from which it inherits flows and members.
type ResolvedProject struct {
	access.Project
	// namespaces holds the project itself, followed by its groups in the setup, nearest first.
	namespaces []*Namespace
}

func (p *ResolvedProject) listGroups() []*Namespace { return p.namespaces[1:] }

// ResolvedGroup is a group together with its ancestors. With GitLab as the directory, the setup need list only the
// top-level group.
type ResolvedGroup struct {
	// Settings holds the group itself, followed by its ancestors, nearest first.
	Settings access.SettingsChain
	// namespaces holds those of the same groups that the setup lists.
	namespaces []*Namespace
}

// groupLocation is a group at its current path.
type groupLocation struct {
	id   int64
	path string
	// stored is nil if the setup does not list the group.
	stored *Group
}

// listStoredGroups returns the stored group with the given id followed by its ancestors, nearest first.
func (v *View) listStoredGroups(id int64) []groupLocation {
	var groups []groupLocation
	for group := v.GetGroup(id); group != nil; group = v.GetGroup(group.ParentID) {
		groups = append(groups, groupLocation{id: group.ID, path: v.GetFullPath(&group.Namespace), stored: group})
	}
	return groups
}

// resolveStoredProject combines project with its stored ancestors.
func (v *View) resolveStoredProject(project *Project) *ResolvedProject {
	attributes := access.Project{
		ID:         project.ID,
		Path:       v.GetFullPath(&project.Namespace),
		Visibility: project.Visibility,
		Archived:   project.Archived,
	}
	return v.resolveProject(attributes, project, v.listStoredGroups(project.ParentID))
}

// resolveProject adds to attributes, which has the fields that the backend supplies, the settings of stored and of
// groups. groups is ordered nearest first, and ends with a top-level group of the setup.
func (v *View) resolveProject(attributes access.Project, stored *Project, groups []groupLocation) *ResolvedProject {
	own := v.newNamespaceSettings(access.NamespaceProject, attributes.ID, attributes.Path, &stored.Namespace)
	own.Stated.Switches = stored.GetStatedSwitches()
	project := &ResolvedProject{Project: attributes}
	chain := append(make(access.SettingsChain, 0, len(groups)+1), own)
	namespaces := append(make([]*Namespace, 0, len(groups)+1), &stored.Namespace)
	chain, project.namespaces = v.appendGroups(chain, namespaces, groups)
	project.Group = v.getTopGroup(chain.GetTopGroup().ID)
	project.ApplySettings(chain)
	return project
}

// resolveGroup returns groups[0]. The other elements are its ancestors, as for resolveProject.
func (v *View) resolveGroup(groups []groupLocation) *ResolvedGroup {
	chain, namespaces := v.appendGroups(nil, nil, groups)
	return &ResolvedGroup{Settings: chain, namespaces: namespaces}
}

// appendGroups appends the settings of groups to chain, and those of groups that the setup lists to namespaces.
func (v *View) appendGroups(
	chain access.SettingsChain, namespaces []*Namespace, groups []groupLocation,
) (access.SettingsChain, []*Namespace) {
	for _, group := range groups {
		if group.stored == nil {
			chain = append(chain, v.newNamespaceSettings(access.NamespaceGroup, group.id, group.path, &Namespace{}))
			continue
		}
		settings := v.getStoredGroupSettings(group.stored)
		if !strings.EqualFold(settings.Path, group.path) { // the group was renamed in GitLab
			settings = new(*settings)
			settings.Path = group.path
		}
		chain, namespaces = append(chain, settings), append(namespaces, &group.stored.Namespace)
	}
	return chain, namespaces
}

// newNamespaceSettings returns both layers of a group or a project, except what only a Group or a Project states.
func (v *View) newNamespaceSettings(
	kind access.NamespaceKind, id int64, path string, stored *Namespace,
) *access.NamespaceSettings {
	return &access.NamespaceSettings{
		Kind: kind, ID: id, Path: path,
		Stated:             access.SettingValues{SessionVisibility: stored.SessionVisibility, ToolRules: stored.ToolRules},
		SelfService:        v.getSelfServiceValues(kind, id),
		Consumers:          stored.Consumers,
		AvailableConsumers: stored.AvailableConsumers,
	}
}

// getStoredGroupSettings returns both layers of group. It computes them once for each view.
func (v *View) getStoredGroupSettings(group *Group) *access.NamespaceSettings {
	if settings, isCached := v.memo.groupSettings.Load(group.ID); isCached {
		return settings
	}
	settings := v.newNamespaceSettings(access.NamespaceGroup, group.ID, v.GetFullPath(&group.Namespace), &group.Namespace)
	settings.Stated.Switches, settings.Stated.Allowlists = group.GetStatedSwitches(), group.getStatedAllowlists()
	v.memo.groupSettings.Store(group.ID, settings)
	return settings
}

// getTopGroup returns the effective settings of the stored top-level group id. It computes them once for each view.
func (v *View) getTopGroup(id int64) *access.TopGroup {
	if topGroup, isCached := v.memo.topGroups.Load(id); isCached {
		return topGroup
	}
	group := v.GetGroup(id)
	topGroup := access.NewTopGroup(*group.Settings, v.getStoredGroupSettings(group))
	v.memo.topGroups.Store(id, topGroup)
	return topGroup
}
