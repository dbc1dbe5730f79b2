// Package admin implements the operator's tasks: apply a setup file, manage tokens and signing keys, halt sessions, read
// the audit trail, and delete old data. Each method that takes a caller authorizes it.
package admin

import (
	"context"
	"fmt"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/tool"
)

// Config holds the dependencies of a Service.
type Config struct {
	DB    *postgres.DB
	Keys  *identity.KeyManager
	Tools *tool.Registry
	// GitLab is nil unless GitLab is the directory.
	GitLab *gitlab.CachingClient
}

// Service implements the admin API.
type Service struct {
	db     *postgres.DB
	keys   *identity.KeyManager
	tools  *tool.Registry
	gitLab *gitlab.CachingClient

	haltLimiter *limit.RateLimiter
}

// NewService returns a Service that uses the dependencies in config.
func NewService(config Config) *Service {
	return &Service{
		db: config.DB, keys: config.Keys, tools: config.Tools, gitLab: config.GitLab,
		haltLimiter: limit.NewRateLimiter(haltChangesPerMinute, "changes of halts"),
	}
}

const (
	// DefaultSignAfter leaves verifiers several cache lifetimes in which to fetch a new key.
	DefaultSignAfter = 5 * identity.JWKSMaxAge
	maxSignAfter     = 7 * 24 * time.Hour
)

// RotateKeys publishes a new signing key that starts to sign after the delay signAfter.
func (s *Service) RotateKeys(
	ctx context.Context, caller *identity.Caller, signAfter time.Duration,
) (keyID string, signsFrom time.Time, err error) {
	if err := caller.Authorize(access.ActionAdminister); err != nil {
		return "", time.Time{}, err
	}
	if signAfter < 0 || signAfter > maxSignAfter {
		rule := fmt.Sprintf("must be from 0s to %.0fh, got %s", maxSignAfter.Hours(), signAfter)
		return "", time.Time{}, brokererrors.NewInvalidField("signAfter", rule)
	}
	signsFrom = time.Now().Add(signAfter)
	keyID, err = s.keys.RotateKeys(ctx, caller.String(), signsFrom)
	return keyID, signsFrom, err
}
