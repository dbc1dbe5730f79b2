package directory

import (
	"context"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
)

// databaseBackend is the backend for the users, projects and roles that "broker apply" stored. It performs no I/O.
type databaseBackend struct {
	view *View
}

func (b databaseBackend) FindAccount(_ context.Context, id int64) (*access.Account, bool, error) {
	account := b.view.GetStoredAccount(id)
	return account, account != nil, nil
}

func (b databaseBackend) FindAccountByName(_ context.Context, username string) (*access.Account, bool, error) {
	account := b.view.accounts.byName.get(NormalizeName(username))
	return account, account != nil, nil
}

func (b databaseBackend) FindProject(_ context.Context, reference string) (*ResolvedProject, bool, error) {
	key := NormalizeName(reference)
	if project, isCached := b.view.memo.projects.Load(key); isCached {
		return project, true, nil
	}
	var stored *Project
	if id, err := strconv.ParseInt(key, 10, 64); err == nil && strconv.FormatInt(id, 10) == key {
		stored = b.view.GetProject(id)
	} else {
		stored = b.view.findDescendant(b.view.projects, 0, key)
	}
	if stored == nil {
		return nil, false, nil
	}
	project := b.view.resolveStoredProject(stored)
	b.view.memo.projects.Store(strings.Clone(key), project) // key may be a part of a large request
	return project, true, nil
}

func (b databaseBackend) ResolveGroup(_ context.Context, path string) (*ResolvedGroup, bool, error) {
	group, found := b.view.ResolveStoredGroup(path)
	return group, found, nil
}

func (databaseBackend) GetProjectLevel(
	_ context.Context, project *ResolvedProject, accountID int64,
) (access.Level, error) {
	return getHighestStoredLevel(project.namespaces, accountID), nil
}

func (databaseBackend) GetGroupLevel(
	_ context.Context, _ int64, groups []*Namespace, accountID int64,
) (access.Level, error) {
	return getHighestStoredLevel(groups, accountID), nil
}

// getHighestStoredLevel returns the highest role that accountID has in any of namespaces.
func getHighestStoredLevel(namespaces []*Namespace, accountID int64) access.Level {
	level := access.NoAccess
	for _, namespace := range namespaces {
		level = max(level, namespace.Members.GetLevel(accountID))
	}
	return level
}
