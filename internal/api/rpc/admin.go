package rpc

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/pagination"
)

// adminServer implements broker.v1.AdminService.
type adminServer struct{ admin *admin.Service }

func (s adminServer) CreateToken(
	ctx context.Context, request *brokerv1.CreateTokenRequest,
) (*brokerv1.CreateTokenResponse, error) {
	owner := admin.TokenOwner{User: request.User, Service: request.Service}
	lifetime := getDurationOrDefault(request.ExpiresIn, admin.DefaultTokenLifetime)
	token, secret, err := s.admin.CreateToken(ctx, getCaller(ctx), owner, access.TokenScope(request.Scope), lifetime)
	if err != nil {
		return nil, err
	}
	return &brokerv1.CreateTokenResponse{Secret: secret, Token: toProtoToken(token)}, nil
}

func (s adminServer) ListTokens(
	ctx context.Context, request *brokerv1.ListTokensRequest,
) (*brokerv1.ListTokensResponse, error) {
	owner := admin.TokenOwner{User: request.User, Service: request.Service}
	pageRequest := pagination.Request{Size: request.PageSize, Token: request.PageToken}
	tokens, nextPageToken, err := s.admin.ListTokens(ctx, getCaller(ctx), owner, pageRequest)
	if err != nil {
		return nil, err
	}
	return &brokerv1.ListTokensResponse{Tokens: mapSlice(tokens, toProtoToken), NextPageToken: nextPageToken}, nil
}

func (s adminServer) RevokeTokens(
	ctx context.Context, request *brokerv1.RevokeTokensRequest,
) (*brokerv1.RevokeTokensResponse, error) {
	owner := admin.TokenOwner{User: request.User, Service: request.Service}
	tokens, err := s.admin.RevokeTokens(ctx, getCaller(ctx), request.Id, owner)
	if err != nil {
		return nil, err
	}
	response := &brokerv1.RevokeTokensResponse{Tokens: mapSlice(tokens, toProtoToken)}
	if request.User != "" && getCaller(ctx).UsesGitLab() {
		response.Warning = fmt.Sprintf("%[1]s can still start sessions with GitLab's tokens, which the broker cannot "+
			`revoke. To prevent that, run "broker halt --user %[1]s".`, request.User)
	}
	return response, nil
}

func (s adminServer) Halt(ctx context.Context, request *brokerv1.HaltRequest) (*brokerv1.HaltResponse, error) {
	target := admin.HaltTarget{Group: request.Group, Project: request.Project, Flow: request.Flow, User: request.User}
	halts, err := s.admin.Halt(ctx, getCaller(ctx), target, request.Reason)
	if err != nil {
		return nil, err
	}
	return &brokerv1.HaltResponse{
		Halts: mapSlice(halts, directory.Halt.String), Details: mapSlice(halts, toProtoHalt),
	}, nil
}

func (s adminServer) Resume(ctx context.Context, request *brokerv1.ResumeRequest) (*brokerv1.ResumeResponse, error) {
	target := admin.HaltTarget{Group: request.Group, Project: request.Project, Flow: request.Flow, User: request.User}
	halts, err := s.admin.Resume(ctx, getCaller(ctx), target)
	if err != nil {
		return nil, err
	}
	return &brokerv1.ResumeResponse{
		Halts: mapSlice(halts, directory.Halt.String), Details: mapSlice(halts, toProtoHalt),
	}, nil
}

func toProtoHalt(halt directory.Halt) *brokerv1.HaltDetails {
	return &brokerv1.HaltDetails{Target: halt.String(), Reason: halt.Reason, HaltedBy: string(halt.GetResponsibleParty())}
}

func (s adminServer) ListAuditEvents(
	ctx context.Context, request *brokerv1.ListAuditEventsRequest,
) (*brokerv1.ListAuditEventsResponse, error) {
	var violations brokererrors.Violations
	filter := admin.AuditFilter{
		Since:     fromProtoTimestamp(&violations, "since", request.Since),
		Until:     fromProtoTimestamp(&violations, "until", request.Until),
		User:      request.User,
		Project:   request.Project,
		Group:     request.Group,
		SessionID: request.SessionId,
		Action:    request.Action,
		Actor:     request.Actor,
	}
	if err := violations.ToError(); err != nil {
		return nil, err
	}
	pageRequest := pagination.Request{Size: request.PageSize, Token: request.PageToken}
	events, nextPageToken, err := s.admin.ListAuditEvents(ctx, getCaller(ctx), filter, pageRequest)
	if err != nil {
		return nil, err
	}
	return &brokerv1.ListAuditEventsResponse{
		Events:        mapSlice(events, toProtoAuditEvent),
		NextPageToken: nextPageToken,
	}, nil
}

func (s adminServer) RotateKeys(
	ctx context.Context, request *brokerv1.RotateKeysRequest,
) (*brokerv1.RotateKeysResponse, error) {
	signAfter := getDurationOrDefault(request.SignAfter, admin.DefaultSignAfter)
	keyID, signsFrom, err := s.admin.RotateKeys(ctx, getCaller(ctx), signAfter)
	if err != nil {
		return nil, err
	}
	return &brokerv1.RotateKeysResponse{KeyId: keyID, SignTime: timestamppb.New(signsFrom)}, nil
}

func getDurationOrDefault(value *durationpb.Duration, defaultValue time.Duration) time.Duration {
	if value == nil {
		return defaultValue
	}
	return value.AsDuration()
}

func toProtoWarning(warning *directory.Warning) *brokerv1.Warning {
	message := &brokerv1.Warning{
		Path: warning.Path, Flow: warning.Flow, Rule: warning.Rule, Reasons: warning.Reasons, Guidance: warning.Guidance,
	}
	if warning.OtherProjectCount > 0 {
		message.Guidance += fmt.Sprintf(" The same holds in %d more projects.", warning.OtherProjectCount)
	}
	return message
}

func toProtoToken(token identity.APIToken) *brokerv1.Token {
	return &brokerv1.Token{
		Id:         token.ID,
		User:       token.Username,
		Service:    token.Service,
		Scope:      string(token.Scope),
		CreateTime: toProtoTimestamp(&token.CreatedAt),
		ExpireTime: toProtoTimestamp(&token.ExpiresAt),
		RevokeTime: toProtoTimestamp(token.RevokedAt),
	}
}

func toProtoAuditEvent(event admin.AuditEvent) *brokerv1.AuditEvent {
	return &brokerv1.AuditEvent{
		Id:             event.ID,
		Time:           timestamppb.New(event.HappenedAt),
		Action:         event.Action,
		Actor:          event.Actor,
		User:           toProtoPrincipal(event.UserID, event.Username),
		Service:        event.Service,
		ServiceAccount: toProtoPrincipal(event.ServiceAccountID, event.ServiceAccountUsername),
		ProjectId:      event.ProjectID,
		ProjectPath:    event.ProjectPath,
		SessionId:      event.SessionID,
		Detail:         event.Detail,
	}
}
