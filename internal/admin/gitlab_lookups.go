package admin

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/setup"
)

const (
	maxConcurrentLookups = 8
	// maxRecheckedNamespaces limits the lookups of groups and projects whose ID and path are already stored, so that a
	// large setup does not exhaust GitLab's rate limit on every apply.
	maxRecheckedNamespaces = 200
	// maxRemovedSeatLookups limits the lookups whose only purpose is to name a user in a diff.
	maxRemovedSeatLookups = 20
)

// lookUpAll calls lookUp concurrently for each of keys, until one call fails. It returns the successful results in any
// case.
func lookUpAll[Key comparable, Value any](
	ctx context.Context, keys []Key, lookUp func(context.Context, Key) (Value, error),
) (map[Key]Value, error) {
	values := make(map[Key]Value, len(keys))
	var mutex sync.Mutex
	lookups, lookupCtx := errgroup.WithContext(ctx)
	lookups.SetLimit(maxConcurrentLookups)
	for _, key := range keys {
		lookups.Go(func() error {
			if err := lookupCtx.Err(); err != nil {
				return err
			}
			value, err := lookUp(lookupCtx, key)
			if err != nil {
				return err
			}
			mutex.Lock()
			defer mutex.Unlock()
			values[key] = value
			return nil
		})
	}
	err := lookups.Wait()
	return values, err
}

// findGitLabUserIDs maps each of usernames to its ID in GitLab, or to 0 if GitLab has no such user.
func (s *Service) findGitLabUserIDs(ctx context.Context, usernames []string) (map[string]int64, error) {
	return lookUpAll(ctx, usernames, func(ctx context.Context, username string) (int64, error) {
		id, _, err := s.gitLab.FindUserID(ctx, username)
		return id, err
	})
}

// findGitLabUsernames maps each of userIDs to its username in GitLab, or to "" if GitLab has no such user.
func (s *Service) findGitLabUsernames(ctx context.Context, userIDs []int64) (map[int64]string, error) {
	return lookUpAll(ctx, userIDs, func(ctx context.Context, id int64) (string, error) {
		user, _, err := s.gitLab.FindUser(ctx, id)
		return user.Username, err
	})
}

// findChangedSeatNames returns the usernames of the seats that plan states or removes, by ID. It returns nil unless
// GitLab is the directory.
func (s *Service) findChangedSeatNames(ctx context.Context, plan *applyPlan) map[int64]string {
	if s.gitLab == nil {
		return nil
	}
	remainingIDs := setup.ListSeatIDs(plan.after)
	removedIDs := slices.DeleteFunc(setup.ListSeatIDs(plan.before), func(id int64) bool {
		_, isRemaining := slices.BinarySearch(remainingIDs, id)
		return isRemaining
	})
	// After an error, the diff shows the ID in place of the username.
	usernames, _ := s.findGitLabUsernames(ctx, removedIDs[:min(len(removedIDs), maxRemovedSeatLookups)])
	for username, id := range plan.options.GitLabUsers {
		usernames[id] = username
	}
	return usernames
}

// findGitLabNamespaces looks up references in GitLab. The result lacks a reference that view already has, if GitLab is
// unavailable or has neither its ID nor its path. Otherwise an outage or one deleted project would block every change.
func (s *Service) findGitLabNamespaces(
	ctx context.Context, view *directory.View, references []setup.NamespaceReference,
) (map[setup.NamespaceReference]setup.GitLabNamespace, error) {
	var storedReferences, newReferences []setup.NamespaceReference
	for _, reference := range references {
		if isStoredReference(view, reference) {
			storedReferences = append(storedReferences, reference)
		} else {
			newReferences = append(newReferences, reference)
		}
	}
	namespaces, err := lookUpAll(ctx, newReferences, s.findGitLabNamespace)
	if err != nil {
		return nil, err
	}
	storedReferences = storedReferences[:min(len(storedReferences), maxRecheckedNamespaces)]
	rechecked, _ := lookUpAll(ctx, storedReferences, s.findGitLabNamespace)
	maps.DeleteFunc(rechecked, func(_ setup.NamespaceReference, namespace setup.GitLabNamespace) bool {
		return namespace == setup.GitLabNamespace{}
	})
	maps.Copy(namespaces, rechecked)
	return namespaces, nil
}

// isStoredReference reports whether view has an entry with both the ID and the path of reference.
func isStoredReference(view *directory.View, reference setup.NamespaceReference) bool {
	if reference.Kind == access.NamespaceGroup {
		group := view.FindGroup(reference.Path)
		return group != nil && group.ID == reference.ID
	}
	project := view.GetProject(reference.ID)
	return project != nil && strings.EqualFold(view.GetFullPath(&project.Namespace), reference.Path)
}

// findGitLabNamespace looks up reference by ID, and by path unless that confirms it. The ID comes first, because GitLab
// cannot look up a group whose path has only digits.
func (s *Service) findGitLabNamespace(
	ctx context.Context, reference setup.NamespaceReference,
) (namespace setup.GitLabNamespace, err error) {
	if reference.ID != 0 {
		if namespace.CurrentPath, err = s.findGitLabPath(ctx, reference.Kind, reference.ID); err != nil {
			return namespace, err
		}
		if strings.EqualFold(namespace.CurrentPath, reference.Path) {
			namespace.IDAtPath = reference.ID
			return namespace, nil
		}
	}
	if reference.Kind == access.NamespaceGroup {
		group, _, err := s.gitLab.FindGroup(ctx, reference.Path)
		namespace.IDAtPath = group.ID
		return namespace, err
	}
	project, _, err := s.gitLab.FindProject(ctx, reference.Path)
	if strings.EqualFold(project.Path, reference.Path) {
		namespace.IDAtPath = project.ID
	} else if namespace.CurrentPath == "" {
		namespace.CurrentPath = project.Path // reference has a former path
	}
	return namespace, err
}

// findGitLabPath returns the path of the group or project with the given kind and id, or "" if GitLab has none.
func (s *Service) findGitLabPath(ctx context.Context, kind access.NamespaceKind, id int64) (string, error) {
	if kind == access.NamespaceGroup {
		group, _, err := s.gitLab.FindGroupByID(ctx, id)
		return group.FullPath, err
	}
	project, _, err := s.gitLab.FindProject(ctx, strconv.FormatInt(id, 10))
	return project.Path, err
}
