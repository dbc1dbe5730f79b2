package admin

import (
	"context"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/setup"
)

// Export returns the stored setup as a setup file in YAML.
func (s *Service) Export(ctx context.Context, caller *identity.Caller) (string, error) {
	if err := caller.Authorize(access.ActionAdminister); err != nil {
		return "", err
	}
	entries, err := s.db.ReadSnapshot(ctx, directory.ReadEntries)
	if err != nil {
		return "", err
	}
	var gitLabUsernames map[int64]string
	if s.gitLab != nil {
		gitLabUsernames, err = s.findGitLabUsernames(gitlab.WithoutLookupLimit(ctx), setup.ListSeatIDs(entries))
		if err != nil {
			return "", err
		}
	}
	return setup.Export(entries, gitLabUsernames)
}
