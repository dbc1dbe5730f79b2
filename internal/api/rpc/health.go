package rpc

import (
	"context"
	"net/http"
	"slices"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/grpcreflect/v2"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"example.com/broker/internal/access"
	"example.com/broker/internal/api/middleware"
	"example.com/broker/internal/identity"
)

// maxStandardMessageBytes limits one message of the health and reflection services.
const maxStandardMessageBytes = 64 << 10

// listStandardRoutes returns the public routes of gRPC health and reflection.
func listStandardRoutes(checkReadiness func(context.Context) error) []middleware.Route {
	server := connect.NewServer()
	registerHealthCheck(server, checkReadiness)
	grpcreflect.Register(server, grpcreflect.WithNamer(grpcreflect.NamerFunc(func() []string {
		return append([]string{healthv1.Health_ServiceDesc.ServiceName}, serviceNames...)
	})))
	handlers := listProcedureHandlers(server, connecthttp.WithReadMaxBytes(maxStandardMessageBytes))

	var routes []middleware.Route
	for spec := range server.Specs() {
		handler := handlers[spec.Procedure]
		route := middleware.Route{
			Pattern:      "POST " + spec.Procedure,
			Name:         spec.Procedure,
			Admission:    middleware.AdmissionExempt,
			Body:         middleware.BodyPolicy{MaxBytes: access.MaxRequestBytes},
			WriteRefusal: writeRefusal,
			Handler: func(w http.ResponseWriter, r *http.Request, _ *identity.Caller) error {
				handler.ServeHTTP(w, r)
				return nil
			},
		}
		if spec.StreamType != connect.StreamTypeUnary { // anyone can open a reflection stream and leave it open
			route.Admission = middleware.AdmissionAnonymousStream
		}
		routes = append(routes, route)
	}
	return routes
}

// registerHealthCheck adds the gRPC health check to server. The status is SERVING while checkReadiness returns nil.
func registerHealthCheck(server *connect.Server, checkReadiness func(context.Context) error) {
	server.Register(connect.Method{
		Spec: connect.Spec{Procedure: healthv1.Health_Check_FullMethodName, StreamType: connect.StreamTypeUnary},
		Handler: func(ctx context.Context, _ connect.Spec, stream connect.ServerStream) error {
			var request healthv1.HealthCheckRequest
			if err := stream.Receive(&request); err != nil {
				return err
			}
			if request.Service != "" && !slices.Contains(serviceNames, request.Service) {
				return connect.NewError(connect.CodeNotFound, "the broker has no such service")
			}
			status := healthv1.HealthCheckResponse_SERVING
			if checkReadiness(ctx) != nil {
				status = healthv1.HealthCheckResponse_NOT_SERVING
			}
			return stream.Send(&healthv1.HealthCheckResponse{Status: status})
		},
	})
}
