package directory

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres/store"
)

// EntryLabel names an entry in the output of "broker apply".
type EntryLabel struct {
	Kind, Name string
	// ID is 0 for a service or a model provider.
	ID int64
}

// The values of EntryLabel.Kind.
const (
	KindUser           = "user"
	KindServiceAccount = "service account"
	KindService        = kindService
	KindModelProvider  = "model provider"
	KindFlow           = kindFlow
	KindGroup          = kindGroup
	KindProject        = kindProject
)

// IsAccount reports whether l names a user or a service account.
func (l EntryLabel) IsAccount() bool { return l.Kind == KindUser || l.Kind == KindServiceAccount }

// Changes is the difference between two versions of the directory.
type Changes struct {
	Added, Changed, Removed []EntryLabel
	// Kept lists the entries that the new version inherits without defining them again.
	Kept []EntryLabel
	// UnchangedCount is the number of entries that the new version defines again identically.
	UnchangedCount int

	upserts                   store.UpsertDirectoryEntriesParams
	deletedKinds, deletedKeys []string
}

// CompareEntries returns the changes that turn before into after.
func CompareEntries(before, after *Entries) *Changes {
	changes := &Changes{}
	changes.compareKind(kindAccount, before, after, before.Accounts, after.Accounts, labelAccount)
	changes.compareKind(kindService, before, after, before.Services, after.Services, labelService)
	changes.compareKind(kindModelProvider, before, after, before.ModelProviders, after.ModelProviders, labelModelProvider)
	changes.compareKind(kindFlow, before, after, before.Flows, after.Flows, labelFlow)
	changes.compareKind(kindGroup, before, after, before.Groups, after.Groups, labelGroup)
	changes.compareKind(kindProject, before, after, before.Projects, after.Projects, labelProject)
	return changes
}

// compareKind adds the differences between oldEntries and newEntries, which are the entries of one kind in before and
// in after. label receives an entry and the version of the directory that contains it.
func (c *Changes) compareKind[Key int64 | string, Entry any](
	kind string, before, after *Entries, oldEntries, newEntries map[Key]*Entry, label func(*Entries, *Entry) EntryLabel,
) {
	for _, key := range slices.Sorted(maps.Keys(newEntries)) {
		oldEntry, newEntry := oldEntries[key], newEntries[key]
		if oldEntry == newEntry {
			c.Kept = append(c.Kept, label(after, newEntry))
			continue
		}
		definition := encodeEntry(newEntry)
		switch {
		case oldEntry == nil:
			c.Added = append(c.Added, label(after, newEntry))
		case bytes.Equal(definition, encodeEntry(oldEntry)):
			c.UnchangedCount++
			continue
		default:
			c.Changed = append(c.Changed, label(after, newEntry))
		}
		c.upserts.Kinds = append(c.upserts.Kinds, kind)
		c.upserts.Keys = append(c.upserts.Keys, fmt.Sprint(key))
		c.upserts.Definitions = append(c.upserts.Definitions, definition)
	}
	for _, key := range slices.Sorted(maps.Keys(oldEntries)) {
		if newEntries[key] == nil {
			c.Removed = append(c.Removed, label(before, oldEntries[key]))
			c.deletedKinds = append(c.deletedKinds, kind)
			c.deletedKeys = append(c.deletedKeys, fmt.Sprint(key))
		}
	}
}

func labelAccount(_ *Entries, account *access.Account) EntryLabel {
	if account.IsServiceAccount {
		return EntryLabel{Kind: KindServiceAccount, Name: account.Username, ID: account.ID}
	}
	return EntryLabel{Kind: KindUser, Name: account.Username, ID: account.ID}
}

func labelService(_ *Entries, service *access.Service) EntryLabel {
	return EntryLabel{Kind: KindService, Name: service.Name}
}

func labelModelProvider(_ *Entries, provider *access.ModelProvider) EntryLabel {
	return EntryLabel{Kind: KindModelProvider, Name: provider.Name}
}

func labelFlow(_ *Entries, flow *access.Flow) EntryLabel {
	return EntryLabel{Kind: KindFlow, Name: flow.Name, ID: flow.ID}
}

func labelGroup(entries *Entries, group *Group) EntryLabel {
	return EntryLabel{Kind: KindGroup, Name: entries.GetFullPath(&group.Namespace), ID: group.ID}
}

func labelProject(entries *Entries, project *Project) EntryLabel {
	return EntryLabel{Kind: KindProject, Name: entries.GetFullPath(&project.Namespace), ID: project.ID}
}

// IsEmpty reports whether Write would change nothing.
func (c *Changes) IsEmpty() bool { return len(c.upserts.Keys) == 0 && len(c.deletedKeys) == 0 }

// Write stores the changes. The caller must call postgres.IncrementRevision in the same transaction.
func (c *Changes) Write(ctx context.Context, queries *store.Queries) error {
	if err := queries.DeleteDirectoryEntries(ctx, c.deletedKinds, c.deletedKeys); err != nil {
		return err
	}
	return queries.UpsertDirectoryEntries(ctx, c.upserts)
}
