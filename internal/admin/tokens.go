package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/pagination"
	"example.com/broker/internal/platform/postgres/store"
)

// The default and maximum lifetime of an API token.
const (
	DefaultTokenLifetime = 720 * time.Hour
	maxTokenLifetime     = 10 * 366 * 24 * time.Hour
)

// TokenOwner names a user or a service.
type TokenOwner struct {
	User, Service string
}

// CreateToken creates a token for owner that expires after lifetime, and returns it with its secret, which is not
// stored. scope applies only to a user's token, and defaults to api.
func (s *Service) CreateToken(
	ctx context.Context, caller *identity.Caller, owner TokenOwner, scope access.TokenScope, lifetime time.Duration,
) (token identity.APIToken, secret string, err error) {
	if err := caller.Authorize(access.ActionAdminister); err != nil {
		return identity.APIToken{}, "", err
	}
	if err := validateNewToken(owner, scope, lifetime); err != nil {
		return identity.APIToken{}, "", err
	}
	userID, serviceName, err := owner.resolve(ctx, caller.View)
	if err != nil {
		return identity.APIToken{}, "", err
	}
	template := identity.APIToken{UserID: userID, Service: serviceName, ExpiresAt: time.Now().Add(lifetime)}
	if userID != 0 {
		template.Scope = cmp.Or(scope, access.ScopeAPI)
	}
	secret, err = s.db.Transact(ctx, func(ctx context.Context, queries *store.Queries) (secret string, err error) {
		if err := lockTokenOwner(ctx, queries, caller.View, template); err != nil {
			return "", err
		}
		token, secret, err = newTokenStore(queries, caller, caller.View.GetStoredAccount, owner).CreateToken(ctx, template)
		return secret, err
	})
	return token, secret, err
}

// lockTokenOwner prevents the removal of the owner of token until the transaction ends, so that an apply that removes
// the owner also revokes token. It returns a refusal if the owner was removed after view was read.
func lockTokenOwner(ctx context.Context, queries *store.Queries, view *directory.View, token identity.APIToken) error {
	var err error
	field, exists := "user", true
	if token.Service != "" {
		field = "service"
		exists, err = directory.LockService(ctx, queries, token.Service)
	} else if view.GetStoredAccount(token.UserID) != nil { // a user from GitLab is not stored
		exists, err = directory.LockUser(ctx, queries, token.UserID)
	}
	if err != nil || exists {
		return err
	}
	return brokererrors.NewInvalidField(field, "was removed from the directory during this request")
}

func validateNewToken(owner TokenOwner, scope access.TokenScope, lifetime time.Duration) error {
	var violations brokererrors.Violations
	if brokererrors.CountTrue(owner.User != "", owner.Service != "") != 1 {
		violations.Add("user", "or service must be given, and only one of them")
	}
	if scope != "" && owner.Service != "" {
		violations.Add("scope", `is only for a user's token: the setup key "can" sets the permissions of a service`)
	}
	if !slices.Contains([]access.TokenScope{"", access.ScopeAPI, access.ScopeReadAPI, access.ScopeMCP}, scope) {
		violations.Add("scope", "must be api, read_api or mcp")
	}
	if lifetime <= 0 || lifetime > maxTokenLifetime {
		violations.Add("expiresIn",
			fmt.Sprintf("must be greater than 0s and at most %.0fh, got %s", maxTokenLifetime.Hours(), lifetime))
	}
	return violations.ToError()
}

// ListTokens returns one page of the tokens of owner, newest first. An empty owner lists all tokens.
func (s *Service) ListTokens(
	ctx context.Context, caller *identity.Caller, owner TokenOwner, pageRequest pagination.Request,
) (tokens []identity.APIToken, nextPageToken string, err error) {
	if err := caller.Authorize(access.ActionAdminister); err != nil {
		return nil, "", err
	}
	userID, serviceName, err := owner.resolve(ctx, caller.View)
	if err != nil {
		return nil, "", err
	}
	params := store.ListTokensParams{UserID: userID, Service: serviceName}
	cursor, err := pagination.ParseCursor(pageRequest, params)
	if err != nil {
		return nil, "", err
	}
	params.BeforeID, params.MaxRows = cursor.GetUpperBoundID(), cursor.GetRowLimit()
	tokens, err = s.db.ReadWithCustomPlan(
		ctx,
		func(ctx context.Context, queries *store.Queries) ([]identity.APIToken, error) {
			return newTokenStore(queries, caller, caller.View.GetStoredAccount, owner).ListTokens(ctx, params)
		},
	)
	if err != nil {
		return nil, "", err
	}
	tokens, nextPageToken = cursor.TrimPage(tokens, func(token identity.APIToken) int64 { return token.ID })
	return tokens, nextPageToken, nil
}

// RevokeTokens revokes either the token tokenID or all tokens of owner. It returns those that were not already revoked.
func (s *Service) RevokeTokens(
	ctx context.Context, caller *identity.Caller, tokenID int64, owner TokenOwner,
) ([]identity.APIToken, error) {
	if err := caller.Authorize(access.ActionAdminister); err != nil {
		return nil, err
	}
	if brokererrors.CountTrue(tokenID != 0, owner.User != "", owner.Service != "") != 1 {
		return nil, brokererrors.NewInvalidField("id", "or user or service must be given, and only one of them")
	}
	userID, serviceName, err := owner.resolve(ctx, caller.View)
	if err != nil {
		return nil, err
	}
	selector := identity.TokenSelector{TokenID: tokenID}
	if userID != 0 {
		selector.UserIDs = []int64{userID}
	}
	if serviceName != "" {
		selector.Services = []string{serviceName}
	}
	return s.db.Transact(ctx, func(ctx context.Context, queries *store.Queries) ([]identity.APIToken, error) {
		if tokenID != 0 {
			exists, err := queries.HasToken(ctx, tokenID)
			if err != nil {
				return nil, err
			}
			if !exists {
				return nil, brokererrors.NewInvalidField("id", "is not that of any token")
			}
		}
		return newTokenStore(queries, caller, caller.View.GetStoredAccount, owner).RevokeTokens(ctx, selector)
	})
}

// resolve returns the user ID and the normalized service name of o. An empty field of o yields a zero value.
func (o TokenOwner) resolve(ctx context.Context, view *directory.View) (userID int64, serviceName string, err error) {
	var violations brokererrors.Violations
	violations.CheckName("user", o.User)
	violations.CheckName("service", o.Service)
	if len(violations) > 0 {
		return 0, "", violations.ToError()
	}
	if o.Service != "" && view.FindService(o.Service) == nil {
		violations.Add("service", fmt.Sprintf("%q is not in the directory", o.Service))
	}
	if o.User != "" {
		account, found, err := view.FindAccountByName(ctx, o.User)
		switch {
		case err != nil:
			return 0, "", err
		case !found:
			violations.Add("user", fmt.Sprintf("%q is not in the directory", o.User))
		case account.IsServiceAccount:
			violations.Add("user", fmt.Sprintf("%q is a service account, which acts only with a session's token", o.User))
		default:
			userID = account.ID
		}
	}
	return userID, directory.NormalizeName(o.Service), violations.ToError()
}

// newTokenStore returns a TokenStore whose audit events name caller. It takes usernames from getAccount, or else from
// owner, or else shows the ID. It never asks GitLab, whose rate limit on lookups by ID is too low for a list.
func newTokenStore(
	queries *store.Queries, caller *identity.Caller, getAccount func(int64) *access.Account, owner TokenOwner,
) identity.TokenStore {
	getUsername := func(userID int64) string {
		if account := getAccount(userID); account != nil {
			return account.Username
		}
		return cmp.Or(owner.User, fmt.Sprint("#", userID))
	}
	return identity.TokenStore{Queries: queries, Actor: caller.String(), GetUsername: getUsername}
}
