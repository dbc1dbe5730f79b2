package rpc

import (
	"context"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/session"
)

func (s runServer) AppendSessionLog(
	ctx context.Context, request *brokerv1.AppendSessionLogRequest,
) (*brokerv1.AppendSessionLogResponse, error) {
	err := s.runs.AppendLog(ctx, getCaller(ctx), session.LogAppend{
		StreamID: request.StreamId, Offset: request.Offset, Content: request.Content, IsLast: request.Last,
		BlockedHosts: request.BlockedHosts,
	})
	if err != nil {
		return nil, err
	}
	return &brokerv1.AppendSessionLogResponse{}, nil
}

func (s sessionServer) ReadSessionLog(
	ctx context.Context, request *brokerv1.ReadSessionLogRequest,
) (*brokerv1.ReadSessionLogResponse, error) {
	page, err := s.sessions.ReadLog(ctx, getCaller(ctx), session.LogQuery{
		SessionID: request.SessionId, Offset: request.Offset, TailLines: int64(request.TailLines),
		WaitTimeout: time.Duration(request.WaitSeconds) * time.Second,
	})
	if err != nil {
		return nil, err
	}
	return &brokerv1.ReadSessionLogResponse{
		Content: page.Content, NextOffset: page.NextOffset, Complete: page.IsComplete, EndOffset: page.EndOffset,
	}, nil
}
