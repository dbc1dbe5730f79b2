package identity

import (
	"context"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// tokenOfOtherOwner does not quote the name, because a misconfigured client can send its secret as the name.
const tokenOfOtherOwner brokererrors.TokenProblem = "is not an API token of the service that the username names"

// AuthenticateService returns the service serviceName as a caller, if token is one of its API tokens. It rejects any
// other kind of token without a lookup, so that a password is never sent to GitLab.
func (a *Authenticator) AuthenticateService(ctx context.Context, serviceName, token string) (*Caller, error) {
	if !strings.HasPrefix(token, apiTokenPrefix) {
		return nil, brokererrors.NewInvalidServiceToken(tokenOfOtherOwner)
	}
	caller, err := a.Authenticate(ctx, token, access.SourceRPC)
	if err != nil {
		return nil, err
	}
	if caller.Service == nil || !strings.EqualFold(caller.Service.Name, serviceName) {
		return nil, brokererrors.NewInvalidServiceToken(tokenOfOtherOwner)
	}
	return caller, nil
}
