package identity

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres/store"
)

// apiTokenPrefix lets secret scanners recognize a leaked token.
const apiTokenPrefix = "brk_"

// APIToken is the record of a user's or a service's token. The database stores only a hash of the secret.
type APIToken struct {
	ID int64
	// UserID, Username and Scope are set for a user's token. The database does not store Username.
	UserID   int64
	Username string
	Scope    access.TokenScope
	// Service is the normalized name of the owner of a service's token.
	Service              string
	CreatedAt, ExpiresAt time.Time
	RevokedAt            *time.Time
}

// TokenSelector selects the token with TokenID, and all tokens of the listed users and services.
type TokenSelector struct {
	TokenID  int64
	UserIDs  []int64
	Services []string
}

// TokenStore reads and writes API tokens in one transaction. Each change also inserts its audit event.
type TokenStore struct {
	Queries *store.Queries
	// Actor is the actor of the audit events. AuditNote, if set, is appended to their detail.
	Actor, AuditNote string
	// GetUsername returns the name to display for the user userID.
	GetUsername func(userID int64) string
}

// CreateToken stores a new token with the UserID, Service, Scope and ExpiresAt of template. It returns the record and
// the secret.
func (s TokenStore) CreateToken(ctx context.Context, template APIToken) (token APIToken, secret string, err error) {
	secret = apiTokenPrefix + rand.Text()
	hash := hashToken(secret)
	row, err := s.Queries.InsertToken(ctx, store.InsertTokenParams{
		Hash: hash[:], UserID: template.UserID, Service: template.Service,
		Scope: string(template.Scope), ExpiresAt: template.ExpiresAt,
	})
	if err != nil {
		return APIToken{}, "", err
	}
	tokens := s.convertRows(row)
	return tokens[0], secret, s.recordEvents(ctx, store.AuditTokenCreated, tokens)
}

// RevokeTokens revokes the tokens that selector matches, and returns those that were not already revoked.
func (s TokenStore) RevokeTokens(ctx context.Context, selector TokenSelector) ([]APIToken, error) {
	rows, err := s.Queries.RevokeTokens(ctx, store.RevokeTokensParams{
		ID: selector.TokenID, UserIds: selector.UserIDs, Services: selector.Services,
	})
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	tokens := s.convertRows(rows...)
	return tokens, s.recordEvents(ctx, store.AuditTokenRevoked, tokens)
}

// ListTokens returns the tokens that match params, newest first.
func (s TokenStore) ListTokens(ctx context.Context, params store.ListTokensParams) ([]APIToken, error) {
	rows, err := s.Queries.ListTokens(ctx, params)
	return s.convertRows(rows...), err
}

func (s TokenStore) convertRows(rows ...store.Token) []APIToken {
	tokens := make([]APIToken, len(rows))
	for i, row := range rows {
		tokens[i] = APIToken{
			ID: row.ID, UserID: row.UserID, Scope: access.TokenScope(row.Scope), Service: row.Service,
			CreatedAt: row.CreatedAt, ExpiresAt: row.ExpiresAt, RevokedAt: row.RevokedAt,
		}
		if row.UserID != 0 {
			tokens[i].Username = s.GetUsername(row.UserID)
		}
	}
	return tokens
}

// recordEvents inserts one audit event with the given action for each of tokens.
func (s TokenStore) recordEvents(ctx context.Context, action string, tokens []APIToken) error {
	events := make([]store.InsertAuditEventsParams, len(tokens))
	for i, token := range tokens {
		events[i] = store.InsertAuditEventsParams{
			Action: action, Actor: s.Actor, UserID: token.UserID, Username: token.Username, Service: token.Service,
			Detail: fmt.Sprintf("token %d", token.ID),
		}
		if s.AuditNote != "" {
			events[i].Detail += ", " + s.AuditNote
		}
	}
	return s.Queries.RecordAuditEvents(ctx, events...)
}
