package orbittest

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
)

// invalidResponse cannot be decoded as any of Orbit's responses: its field 1 is neither a message nor UTF-8.
var invalidResponse = wrapperspb.Bytes([]byte{0xff, 0xff, 0xff})

// newServiceDescription maps the RPCs of OrbitService to the handlers of o.
func (o *Orbit) newServiceDescription() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{
		ServiceName: "orbit.v1.OrbitService",
		Methods: []grpc.MethodDesc{
			{MethodName: "ListAgentCommands", Handler: o.newUnaryHandler(o.listCommands)},
			{MethodName: "InvokeAgentCommand", Handler: o.newUnaryHandler(o.invokeCommand)},
			{MethodName: "GetClusterHealth", Handler: o.newUnaryHandler(getClusterHealth)},
		},
		Streams: []grpc.StreamDesc{
			{StreamName: "ExecuteQuery", Handler: o.executeQuery, ServerStreams: true, ClientStreams: true},
		},
	}
}

// newUnaryHandler returns a handler that injects the faults, authenticates and decodes a request, and passes it to
// handleRequest.
func (o *Orbit) newUnaryHandler[Request any](
	handleRequest func(Claims, *Request) (proto.Message, error),
) grpc.MethodHandler {
	return func(_ any, ctx context.Context, decodeRequest func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		faults := o.getFaults()
		claims, err := o.beginRPC(ctx, faults)
		if err != nil {
			return nil, err
		}
		if faults.InvalidResponse {
			return invalidResponse, nil
		}
		request := new(Request)
		if err := decodeRequest(request); err != nil {
			return nil, err
		}
		return handleRequest(claims, request)
	}
}

// beginRPC applies faults.Delay and faults.RateLimited, and then returns the claims of the token in ctx.
func (o *Orbit) beginRPC(ctx context.Context, faults Faults) (Claims, error) {
	if err := waitForDelay(ctx, faults.Delay); err != nil {
		return Claims{}, err
	}
	if faults.RateLimited {
		return Claims{}, status.Error(codes.ResourceExhausted, "too many requests")
	}
	return o.authenticateRPC(ctx)
}

// waitForDelay blocks for delay. It returns a gRPC status if ctx is done first.
func waitForDelay(ctx context.Context, delay time.Duration) error {
	if delay == 0 {
		return nil
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// getClusterHealth implements GetClusterHealth. It always reports a healthy cluster.
func getClusterHealth(Claims, *orbitv1.GetClusterHealthRequest) (proto.Message, error) {
	return &orbitv1.GetClusterHealthResponse{Content: &orbitv1.GetClusterHealthResponse_Structured{
		Structured: &orbitv1.StructuredClusterHealth{
			Status:  orbitv1.ClusterStatus_CLUSTER_STATUS_HEALTHY,
			Version: Version,
		},
	}}, nil
}
