package rpc

import (
	"context"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/gen/broker/v1/brokerv1connect"
	"example.com/broker/internal/access"
	"example.com/broker/internal/admin"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/pagination"
	"example.com/broker/internal/session"
)

// sessionServer implements broker.v1.SessionService.
type sessionServer struct {
	sessions  *session.Service
	admin     *admin.Service
	publicURL string
}

func (s sessionServer) toProto(source *session.Session) *brokerv1.Session {
	return toProtoSession(source, s.publicURL)
}

func (s sessionServer) StartSession(
	ctx context.Context, request *brokerv1.StartSessionRequest,
) (*brokerv1.StartSessionResponse, error) {
	result, err := s.sessions.Start(ctx, getCaller(ctx), session.StartRequest{
		Target: access.Target{
			Project:    request.Project,
			Flow:       access.FlowSelector{Name: request.Flow, FlowID: request.FlowId, ConsumerID: request.ConsumerId},
			OnBehalfOf: request.OnBehalfOf,
		},
		Goal:      request.Goal,
		RequestID: request.RequestId,
		DryRun:    request.ValidateOnly,
	})
	if err != nil {
		return nil, err
	}
	return &brokerv1.StartSessionResponse{
		Session: s.toProto(result.Session), Credentials: toProtoCredentials(result.Credentials),
	}, nil
}

func (s sessionServer) GetSession(
	ctx context.Context, request *brokerv1.GetSessionRequest,
) (*brokerv1.GetSessionResponse, error) {
	result, err := s.sessions.Get(ctx, getCaller(ctx), request.SessionId)
	if err != nil {
		return nil, err
	}
	return &brokerv1.GetSessionResponse{Session: s.toProto(result)}, nil
}

func (s sessionServer) ListSessions(
	ctx context.Context, request *brokerv1.ListSessionsRequest,
) (*brokerv1.ListSessionsResponse, error) {
	var violations brokererrors.Violations
	filter := session.ListFilter{
		Project: request.Project, UpdatedAfter: fromProtoTimestamp(&violations, "updatedAfter", request.UpdatedAfter),
		Owner: request.Owner, Flow: request.Flow,
	}
	for _, protoStatus := range request.Statuses {
		status, isKnown := statuses.toDomain[protoStatus]
		if !isKnown {
			violations.Add("statuses", "contains a value that is not a status")
			break
		}
		filter.Statuses = append(filter.Statuses, status)
	}
	if err := violations.ToError(); err != nil {
		return nil, err
	}
	pageRequest := pagination.Request{Size: request.PageSize, Token: request.PageToken}
	sessions, nextPageToken, err := s.sessions.List(ctx, getCaller(ctx), filter, pageRequest)
	if err != nil {
		return nil, err
	}
	return &brokerv1.ListSessionsResponse{Sessions: mapSlice(sessions, s.toProto), NextPageToken: nextPageToken}, nil
}

func (s sessionServer) WatchSession(
	ctx context.Context, request *brokerv1.WatchSessionRequest,
	stream brokerv1connect.SessionServiceWatchSessionServerStream,
) error {
	send := func(current *session.Session, isKeepalive bool) error {
		return stream.Send(&brokerv1.WatchSessionResponse{Session: s.toProto(current), Keepalive: isKeepalive})
	}
	return s.sessions.Watch(ctx, getCaller(ctx), request.SessionId, send)
}

func (s sessionServer) SendSessionInput(
	ctx context.Context, request *brokerv1.SendSessionInputRequest,
) (*brokerv1.SendSessionInputResponse, error) {
	result, err := s.sessions.SendInput(ctx, getCaller(ctx), session.Input{
		SessionID: request.SessionId, Approved: request.Approved, Message: request.Message, PendingID: request.PendingId,
	})
	if err != nil {
		return nil, err
	}
	return &brokerv1.SendSessionInputResponse{Session: s.toProto(result)}, nil
}

func (s sessionServer) CancelSession(
	ctx context.Context, request *brokerv1.CancelSessionRequest,
) (*brokerv1.CancelSessionResponse, error) {
	result, err := s.sessions.Cancel(ctx, getCaller(ctx), request.SessionId)
	if err != nil {
		return nil, err
	}
	return &brokerv1.CancelSessionResponse{Session: s.toProto(result.Session), PushedBranches: result.PushedBranches}, nil
}

func (s sessionServer) ListFlows(
	ctx context.Context, request *brokerv1.ListFlowsRequest,
) (*brokerv1.ListFlowsResponse, error) {
	target := access.Target{Project: request.Project, OnBehalfOf: request.OnBehalfOf}
	evaluations, err := s.sessions.ListFlows(ctx, getCaller(ctx), target)
	if err != nil {
		return nil, err
	}
	return &brokerv1.ListFlowsResponse{Flows: mapSlice(evaluations, toProtoFlow)}, nil
}

func (s sessionServer) ExplainStart(
	ctx context.Context, request *brokerv1.ExplainStartRequest,
) (*brokerv1.ExplainStartResponse, error) {
	explanation, err := s.sessions.ExplainStart(ctx, getCaller(ctx), access.Target{
		Project: request.Project, Flow: access.FlowSelector{Name: request.Flow}, OnBehalfOf: request.OnBehalfOf,
	})
	if err != nil {
		return nil, err
	}
	return &brokerv1.ExplainStartResponse{
		Checks: mapSlice(explanation.Checks, toProtoCheck), Flows: mapSlice(explanation.Flows, toProtoExplainedFlow),
	}, nil
}
