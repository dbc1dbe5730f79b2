package directory

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres/store"
)

// SelfServiceEntry holds what the Maintainers of a project or the Owners of a group have set.
type SelfServiceEntry struct {
	Kind access.NamespaceKind `json:"kind"`
	ID   int64                `json:"id"`
	// GitLabTopGroupID is the top-level group at the time of the last change if GitLab is the directory, and otherwise 0.
	// A project of GitLab remains usable without an entry in the setup, so its settings are pruned with that group.
	GitLabTopGroupID int64                `json:"gitlab_top_group_id,omitempty"`
	Values           access.SettingValues `json:"values"`
}

// namespaceKey identifies a group or a project, whose IDs can be equal.
type namespaceKey struct {
	kind access.NamespaceKind
	id   int64
}

// applySelfService stores entries in v, which must not be shared yet. It removes those without values.
func (v *View) applySelfService(entries []*SelfServiceEntry) {
	if len(entries) == 0 {
		return
	}
	v.selfService = new(v.selfService.clone())
	for _, entry := range entries {
		key := namespaceKey{kind: entry.Kind, id: entry.ID}
		if entry.Values.IsEmpty() {
			entry = nil
		}
		v.selfService.set(key, entry)
	}
}

// getSelfServiceValues returns the values that are set for the group or the project with the given kind and id.
func (v *View) getSelfServiceValues(kind access.NamespaceKind, id int64) access.SettingValues {
	if entry := v.selfService.get(namespaceKey{kind: kind, id: id}); entry != nil {
		return entry.Values
	}
	return access.SettingValues{}
}

func readSelfServiceEntries(ctx context.Context, queries *store.Queries) ([]*SelfServiceEntry, error) {
	definitions, err := queries.ListSelfServiceSettings(ctx)
	if err != nil {
		return nil, err
	}
	entries := make([]*SelfServiceEntry, len(definitions))
	for i, definition := range definitions {
		if err := json.Unmarshal(definition, &entries[i]); err != nil {
			return nil, fmt.Errorf("read a row of self_service_settings: %w", err)
		}
	}
	return entries, nil
}

// LockSelfService acquires LockName, and returns the stored entry of chain[0], for the caller to modify and to pass to
// PublishSelfService. found is false if an apply has pruned the group or project since v was current.
func (v *View) LockSelfService(
	ctx context.Context, queries *store.Queries, chain access.SettingsChain,
) (entry *SelfServiceEntry, found bool, err error) {
	if err := queries.AcquireAdvisoryLock(ctx, LockName); err != nil {
		return nil, false, err
	}
	namespace, requiredEntry := chain[0], chain[0]
	entry = &SelfServiceEntry{Kind: namespace.Kind, ID: namespace.ID}
	if v.UsesGitLab() {
		requiredEntry = chain.GetTopGroup()
		entry.GitLabTopGroupID = requiredEntry.ID
	}
	found, err = queries.HasDirectoryEntry(ctx, string(requiredEntry.Kind), strconv.FormatInt(requiredEntry.ID, 10))
	if err != nil || !found {
		return nil, false, err
	}
	definition, err := queries.GetSelfServiceSettings(ctx, string(entry.Kind), entry.ID)
	if err != nil {
		return nil, false, err
	}
	var stored SelfServiceEntry
	if err := json.Unmarshal(definition, &stored); err != nil {
		return nil, false, fmt.Errorf("read the settings of the %s %d: %w", entry.Kind, entry.ID, err)
	}
	entry.Values = stored.Values
	return entry, true, nil
}

// PublishSelfService stores entry, a result of LockSelfService, and makes every replica use it. Call it last, as for
// postgres.IncrementRevision.
func PublishSelfService(ctx context.Context, queries *store.Queries, entry *SelfServiceEntry) error {
	if err := writeSelfServiceEntry(ctx, queries, entry); err != nil {
		return err
	}
	return publishDelta(ctx, queries, &delta{SelfService: []*SelfServiceEntry{entry}})
}

func writeSelfServiceEntry(ctx context.Context, queries *store.Queries, entry *SelfServiceEntry) error {
	if entry.Values.IsEmpty() {
		return queries.DeleteSelfServiceSettings(ctx, string(entry.Kind), entry.ID)
	}
	return queries.UpsertSelfServiceSettings(ctx, store.UpsertSelfServiceSettingsParams{
		Kind: string(entry.Kind), NamespaceID: entry.ID, Definition: encodeEntry(entry),
	})
}

// pruneSelfService deletes the self-service values that refer to an entry that d removes, because they would apply to a
// later entry with the same ID. It returns the changed entries.
func pruneSelfService(ctx context.Context, queries *store.Queries, d *delta) ([]*SelfServiceEntry, error) {
	if !hasRemoval(d.Accounts) && !hasRemoval(d.Flows) && !hasRemoval(d.Groups) && !hasRemoval(d.Projects) {
		return nil, nil
	}
	entries, err := readSelfServiceEntries(ctx, queries)
	if err != nil {
		return nil, err
	}
	var changed []*SelfServiceEntry
	for _, entry := range entries {
		oldDefinition := encodeEntry(entry)
		entry.deleteRemovedReferences(d)
		if bytes.Equal(oldDefinition, encodeEntry(entry)) {
			continue
		}
		if err := writeSelfServiceEntry(ctx, queries, entry); err != nil {
			return nil, err
		}
		changed = append(changed, entry)
	}
	return changed, nil
}

// deleteRemovedReferences deletes the values of e that refer to an entry that d removes.
func (e *SelfServiceEntry) deleteRemovedReferences(d *delta) {
	if e.isRemovedBy(d) {
		e.Values = access.SettingValues{}
		return
	}
	maps.DeleteFunc(e.Values.Flows, func(id int64, _ access.FlowChoice) bool { return isRemoved(d.Flows, id) })
	for key, ids := range e.Values.Allowlists {
		e.Values.Allowlists[key] = slices.DeleteFunc(ids, func(id int64) bool {
			if key == access.SettingSeats {
				return e.GitLabTopGroupID == 0 && isRemoved(d.Accounts, id)
			}
			return isRemoved(d.Flows, id)
		})
	}
}

func (e *SelfServiceEntry) isRemovedBy(d *delta) bool {
	switch {
	case e.GitLabTopGroupID != 0:
		return isRemoved(d.Groups, e.GitLabTopGroupID)
	case e.Kind == access.NamespaceGroup:
		return isRemoved(d.Groups, e.ID)
	}
	return isRemoved(d.Projects, e.ID)
}

// isRemoved reports whether changes, a map of a delta, removes the entry with the given id.
func isRemoved[Entry any](changes map[int64]*Entry, id int64) bool {
	entry, isChanged := changes[id]
	return isChanged && entry == nil
}

func hasRemoval[Entry any](changes map[int64]*Entry) bool {
	for _, entry := range changes {
		if entry == nil {
			return true
		}
	}
	return false
}
