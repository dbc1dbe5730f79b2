// Package directory provides the data on which authorization is based: users, services, groups, projects, roles, flows
// and halts. Entries is the stored form, and View is the indexed form that requests read.
package directory

import (
	"maps"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/tool"
)

// Entries holds the stored directory. Entries refer to each other by ID, so a rename breaks no reference.
type Entries struct {
	Accounts map[int64]*access.Account
	// Services is keyed by normalized name.
	Services map[string]*access.Service
	// ModelProviders is keyed by normalized name.
	ModelProviders map[string]*access.ModelProvider
	Flows          map[int64]*access.Flow
	Groups         map[int64]*Group
	Projects       map[int64]*Project
}

// Namespace holds the fields that groups and projects share.
type Namespace struct {
	ID int64 `json:"id"`
	// ParentID is the ID of the nearest listed group, or 0 for a top-level group.
	ParentID int64 `json:"parent_id"`
	// Slug is the path relative to the parent. It contains a slash if the setup omits a group in between.
	Slug      string            `json:"slug"`
	Members   Members           `json:"members,omitzero"`
	Consumers []access.Consumer `json:"consumers,omitempty"`
	ToolRules tool.Rules        `json:"tool_rules,omitempty"`
	// AvailableConsumers enable their flows only where a Maintainer or an Owner has selected them.
	AvailableConsumers []access.Consumer `json:"available_consumers,omitempty"`
	// SessionVisibility is empty unless the setup file states it.
	SessionVisibility access.SessionVisibility `json:"session_visibility,omitempty"`
	// StatedDefaults lists, in sorted order, the boolean settings that the setup file states with their default values.
	// Any other value is stated by definition, so an entry that predates this field needs no migration.
	StatedDefaults []access.SettingKey `json:"stated_defaults,omitempty"`
}

// Group is a stored group.
type Group struct {
	Namespace
	// Settings is nil except in a top-level group.
	Settings *access.GroupSettings `json:"settings,omitempty"`
}

// Project is a stored project.
type Project struct {
	Namespace
	Visibility access.Visibility `json:"visibility"`
	Archived   bool              `json:"archived"`
	Duo        bool              `json:"duo"`
}

// NewEntries returns an empty directory.
func NewEntries() *Entries {
	return &Entries{
		Accounts:       map[int64]*access.Account{},
		Services:       map[string]*access.Service{},
		ModelProviders: map[string]*access.ModelProvider{},
		Flows:          map[int64]*access.Flow{},
		Groups:         map[int64]*Group{},
		Projects:       map[int64]*Project{},
	}
}

// Clone returns a shallow copy of e: the maps are new, and the entries in them are shared.
func (e *Entries) Clone() *Entries {
	return &Entries{
		Accounts:       maps.Clone(e.Accounts),
		Services:       maps.Clone(e.Services),
		ModelProviders: maps.Clone(e.ModelProviders),
		Flows:          maps.Clone(e.Flows),
		Groups:         maps.Clone(e.Groups),
		Projects:       maps.Clone(e.Projects),
	}
}

// GetFullPath returns the full path of a group or a project.
func (e *Entries) GetFullPath(namespace *Namespace) string {
	return buildFullPath(namespace, func(id int64) *Group { return e.Groups[id] })
}

// buildFullPath returns the full path of namespace, whose ancestors getGroup returns by ID.
func buildFullPath(namespace *Namespace, getGroup func(int64) *Group) string {
	if namespace.ParentID == 0 {
		return namespace.Slug
	}
	return buildFullPath(&getGroup(namespace.ParentID).Namespace, getGroup) + "/" + namespace.Slug
}

// NormalizeName returns the form in which names and paths are compared. As in GitLab, they are case-insensitive.
func NormalizeName(name string) string { return strings.ToLower(name) }
