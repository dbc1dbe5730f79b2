// Package identity authenticates callers, stores API tokens, manages the signing keys, and issues and verifies the
// composite-identity tokens of sessions.
package identity

import (
	"context"
	"net/http"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/text"
)

// Caller is an authenticated caller, with the view of the directory in which it was authenticated.
type Caller struct {
	access.Caller
	View *directory.View

	token string
	// apiToken is nil unless token is stored in the table tokens.
	apiToken *apiTokenState
	// isCached is set if the database has not confirmed the token and the view. See AuthenticateCached.
	isCached bool
	// canReadGitLab is set if token is a GitLab token whose scopes allow it to read projects.
	canReadGitLab bool
	// isLogWriter is set by AuthenticateLogWriter.
	isLogWriter bool
}

// UsesGitLab reports whether c was authenticated in a directory that reads from GitLab.
func (c *Caller) UsesGitLab() bool { return c.View != nil && c.View.UsesGitLab() }

// AttributeLookups returns a context whose lookups in GitLab count toward the limit of c, and in which GitLab also
// checks the access of c to a project with the token of c. An admin has no limit, because an apply may name any number
// of users. The sessions of one user share a limit, so that starting more of them does not raise it.
func (c *Caller) AttributeLookups(ctx context.Context) context.Context {
	var requester gitlab.Requester
	switch {
	case c.HasPermission(access.PermissionAdmin):
	case c.Job != nil && c.Job.Grant != nil:
		requester.LimitKey = "sessions:" + c.Job.Grant.GetOwner().Username
	default:
		requester.LimitKey = c.GetLimitKey()
	}
	if c.canReadGitLab {
		requester.UserID, requester.Token = c.User.ID, c.token
	}
	return gitlab.WithRequester(ctx, requester)
}

// GetToken returns the token that the caller presented.
func (c *Caller) GetToken() string { return c.token }

// MaskToken replaces each occurrence of the caller's token in value.
func (c *Caller) MaskToken(value string) string {
	return strings.ReplaceAll(value, c.token, text.MaskedSecret)
}

// ExtractBearerToken returns the token in the header Authorization or Private-Token, or the empty string.
func ExtractBearerToken(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return header.Get("Private-Token")
}
