package rpc

import (
	"context"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
)

// identityServer implements broker.v1.IdentityService.
type identityServer struct{ authenticator *identity.Authenticator }

func (s identityServer) Authorize(
	ctx context.Context, request *brokerv1.AuthorizeRequest,
) (*brokerv1.AuthorizeResponse, error) {
	minLevel := access.Level(request.MinimumAccessLevel)
	verified, err := s.authenticator.AuthorizeToken(ctx, getCaller(ctx), request.Token, request.Project, minLevel)
	if err != nil {
		return nil, err
	}
	grant := verified.Grant
	return &brokerv1.AuthorizeResponse{
		Owner:          toProtoPrincipal(grant.GetOwner().ID, grant.GetOwner().Username),
		ServiceAccount: toProtoPrincipal(grant.GetServiceAccount().ID, grant.GetServiceAccount().Username),
		AccessLevel:    int32(grant.GetLevel()),
		SessionId:      verified.SessionID,
		ProjectId:      grant.GetProject().ID,
		ProjectPath:    grant.GetProject().Path,
	}, nil
}
