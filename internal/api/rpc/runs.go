package rpc

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/session"
)

// runServer implements broker.v1.RunService.
type runServer struct {
	runs      *session.RunService
	publicURL string
}

func (s runServer) ClaimSession(
	ctx context.Context, request *brokerv1.ClaimSessionRequest,
) (*brokerv1.ClaimSessionResponse, error) {
	var run *session.Run
	var err error
	if request.SessionId != 0 {
		run, err = s.runs.Claim(ctx, getCaller(ctx), request.SessionId)
	} else {
		waitTimeout := time.Duration(request.WaitSeconds) * time.Second
		run, err = s.runs.ClaimNext(ctx, getCaller(ctx), waitTimeout, request.Sandboxed)
	}
	if errors.Is(err, session.ErrNoQueuedRun) {
		return &brokerv1.ClaimSessionResponse{}, nil
	}
	if err != nil {
		return nil, err
	}
	var provider access.ModelProvider
	if found := getCaller(ctx).View.FindModelProvider(run.Version.ModelProvider); found != nil {
		provider = *found
	}
	return &brokerv1.ClaimSessionResponse{
		Session:              toProtoSession(run.Session, s.publicURL),
		Credentials:          toProtoCredentials(run.Credentials),
		Command:              run.Version.Command,
		Env:                  run.Version.Env,
		SecretEnv:            run.Version.SecretEnv,
		AllowedHosts:         run.Version.AllowedHosts,
		Exchanges:            mapSlice(run.Exchanges, toProtoExchange),
		OmittedExchangeCount: run.OmittedExchangeCount,
		HeartbeatInterval:    durationpb.New(run.HeartbeatInterval),
		ModelProvider:        provider.Name,
		ModelApi:             string(provider.API),
	}, nil
}

func (s runServer) ReportSession(
	ctx context.Context, request *brokerv1.ReportSessionRequest,
) (*brokerv1.ReportSessionResponse, error) {
	result, err := s.runs.RecordReport(ctx, getCaller(ctx), session.Report{
		Status:    statuses.toDomain[request.Status],
		Message:   request.Message,
		Artifacts: mapSlice(request.Artifacts, fromProtoArtifact),
	})
	if err != nil {
		return nil, err
	}
	return &brokerv1.ReportSessionResponse{Session: toProtoSession(result, s.publicURL)}, nil
}
