package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"google.golang.org/protobuf/types/known/timestamppb"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/gen/broker/v1/brokerv1connect"
	"example.com/broker/internal/api/rpc"
	brokererrors "example.com/broker/internal/errors"
)

var (
	createdSession  = newSession(brokerv1.SessionStatus_SESSION_STATUS_CREATED, 1)
	runningSession  = newSession(brokerv1.SessionStatus_SESSION_STATUS_RUNNING, 2)
	finishedSession = newSession(brokerv1.SessionStatus_SESSION_STATUS_FINISHED, 3)

	errUnavailable = connect.NewError(connect.CodeUnavailable, "restarting")
)

func newSession(status brokerv1.SessionStatus, updateUnixSeconds int64) *brokerv1.Session {
	return &brokerv1.Session{Id: 42, Status: status, UpdateTime: timestamppb.New(time.Unix(updateUnixSeconds, 0))}
}

// streamScript is the behavior of one WatchSession stream: it sends sessions, waits for delay, and returns err.
type streamScript struct {
	sessions []*brokerv1.Session
	delay    time.Duration
	err      error
}

// fakeBroker is a SessionService with fixed responses.
type fakeBroker struct {
	brokerv1connect.UnimplementedSessionServiceHandler
	// streams has one script per WatchSession call. The last script is repeated for further calls.
	streams    []streamScript
	watchCount atomic.Int64
	getCount   atomic.Int64
}

// startFakeBroker starts the server for the examples. The caller must close it.
func startFakeBroker() *httptest.Server {
	broker := &fakeBroker{
		streams: []streamScript{{sessions: []*brokerv1.Session{createdSession, runningSession, finishedSession}}},
	}
	return httptest.NewServer(broker.newHandler())
}

func (b *fakeBroker) newHandler() http.Handler {
	server := connect.NewServer()
	brokerv1connect.RegisterSessionServiceHandler(server, b)
	mux := http.NewServeMux()
	connecthttp.Mount(mux, server)
	return mux
}

// StartSession refuses the user "reporter", and otherwise returns createdSession.
func (b *fakeBroker) StartSession(
	_ context.Context,
	request *brokerv1.StartSessionRequest,
) (*brokerv1.StartSessionResponse, error) {
	if request.GetOnBehalfOf() == "reporter" {
		return nil, rpc.ToConnectError(brokererrors.NewRoleTooLow("reporter", brokererrors.RoleMismatch{}))
	}
	return &brokerv1.StartSessionResponse{Session: createdSession}, nil
}

// GetSession fails the first call with a transient error, and then returns runningSession.
func (b *fakeBroker) GetSession(context.Context, *brokerv1.GetSessionRequest) (*brokerv1.GetSessionResponse, error) {
	if b.getCount.Add(1) == 1 {
		return nil, errUnavailable
	}
	return &brokerv1.GetSessionResponse{Session: runningSession}, nil
}

func (b *fakeBroker) WatchSession(
	ctx context.Context,
	_ *brokerv1.WatchSessionRequest,
	stream brokerv1connect.SessionServiceWatchSessionServerStream,
) error {
	script := b.streams[min(int(b.watchCount.Add(1)), len(b.streams))-1]
	for _, session := range script.sessions {
		if err := stream.Send(&brokerv1.WatchSessionResponse{Session: session}); err != nil {
			return err
		}
	}
	select {
	case <-time.After(script.delay):
		return script.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
