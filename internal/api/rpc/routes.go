// Package rpc serves the API in proto/broker/v1 over Connect, gRPC and gRPC-Web. It only converts messages: the services
// authorize each call.
package rpc

import (
	"context"
	"net/http"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"example.com/broker/gen/broker/v1/brokerv1connect"
	"example.com/broker/internal/access"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/telemetry"
	"example.com/broker/internal/session"
	"example.com/broker/internal/settings"
	"example.com/broker/internal/setup"
)

const (
	// envelopePrefixBytes is the size of the prefix of a gRPC or streaming message.
	envelopePrefixBytes = 5
	// minCompressedBytes leaves a typical response uncompressed, because compressing it takes longer than sending it.
	minCompressedBytes = 16 << 10
)

// Config holds the dependencies of the RPCs.
type Config struct {
	PublicURL      string
	Authenticator  *identity.Authenticator
	Sessions       *session.Service
	Runs           *session.RunService
	Admin          *admin.Service
	Settings       *settings.Service
	CheckReadiness func(context.Context) error
	Refusals       *telemetry.RefusalLog
}

// serviceNames lists the services of the API.
var serviceNames = []string{
	brokerv1connect.SessionServiceName, brokerv1connect.RunServiceName,
	brokerv1connect.IdentityServiceName, brokerv1connect.AdminServiceName, brokerv1connect.SettingsServiceName,
}

// ListRoutes returns one route for each RPC of the API, and the routes of gRPC health and reflection.
func ListRoutes(config Config) []middleware.Route {
	errorHandler := &errorInterceptor{authenticator: config.Authenticator, refusals: config.Refusals}
	server := connect.NewServer(errorHandler.wrap)
	brokerv1connect.RegisterSessionServiceHandler(server, sessionServer{config.Sessions, config.Admin, config.PublicURL})
	brokerv1connect.RegisterRunServiceHandler(server, runServer{config.Runs, config.PublicURL})
	brokerv1connect.RegisterIdentityServiceHandler(server, identityServer{config.Authenticator})
	brokerv1connect.RegisterAdminServiceHandler(server, adminServer{config.Admin})
	brokerv1connect.RegisterSettingsServiceHandler(server, settingsServer{config.Settings})
	handlers := listProcedureHandlers(server,
		connecthttp.WithCodecs(newStrictBinaryCodec(), newStrictJSONCodec()),
		connecthttp.WithCompressMinBytes(minCompressedBytes),
		connecthttp.WithConditionalOptions(func(spec connect.Spec) []connecthttp.Option {
			return []connecthttp.Option{connecthttp.WithReadMaxBytes(int(getMaxMessageBytes(spec.Procedure)))}
		}),
	)

	routes := listStandardRoutes(config.CheckReadiness)
	for spec := range server.Specs() {
		routes = append(routes, newProcedureRoute(spec, handlers[spec.Procedure], config.Authenticator, errorHandler))
	}
	return routes
}

// newProcedureRoute returns the route of the RPC spec, which handler serves.
func newProcedureRoute(
	spec connect.Spec, handler http.Handler, authenticator *identity.Authenticator, errorHandler *errorInterceptor,
) middleware.Route {
	maxMessageBytes := getMaxMessageBytes(spec.Procedure)
	route := middleware.Route{
		Pattern:   "POST " + spec.Procedure,
		Name:      spec.Procedure,
		Streaming: spec.StreamType != connect.StreamTypeUnary,
		// Connect's message limit is not enough: it reads an oversized message to its end before it refuses it.
		Body: middleware.BodyPolicy{
			MaxBytes: maxMessageBytes + envelopePrefixBytes, ReservesMemory: true, IsDiscardedAfterDecoding: true,
		},
		Authenticate: middleware.NewBearerAuthenticator(authenticator.Authenticate, access.SourceRPC),
		// A session token is used here by the runner, whose refusals end the run or its log.
		OmitsJobRefusals: true,
		WriteRefusal:     writeRefusal,
		Handler: func(w http.ResponseWriter, r *http.Request, caller *identity.Caller) error {
			if r.ContentLength > maxMessageBytes {
				tooLarge := brokererrors.NewBodyTooLarge(maxMessageBytes)
				return errorHandler.explainUndecodedRequest(r.Context(), spec, caller, tooLarge)
			}
			handler.ServeHTTP(w, r.WithContext(withCaller(r.Context(), caller)))
			return nil
		},
	}
	switch spec.Procedure {
	case brokerv1connect.SessionServiceStartSessionProcedure:
		route.Authenticate = middleware.NewBearerAuthenticator(authenticator.AuthenticateCached, access.SourceRPC)
		route.WriteRefusal = writeStartRefusal
	case brokerv1connect.RunServiceAppendSessionLogProcedure:
		route.Authenticate = middleware.NewBearerAuthenticator(authenticator.AuthenticateLogWriter, access.SourceRPC)
	case brokerv1connect.AdminServiceApplyProcedure:
		// A setup file can exceed the shared memory limit and the fixed deadlines, so only an admin may send one.
		route.Action = access.ActionAdminister
		route.Body.ReservesMemory = false
		route.Streaming = true
	case brokerv1connect.AdminServiceExportProcedure:
		// A large setup can exceed the fixed deadlines.
		route.Action = access.ActionAdminister
		route.Streaming = true
	}
	return route
}

// getMaxMessageBytes returns the size limit of a request message of procedure, before and after decompression.
func getMaxMessageBytes(procedure string) int64 {
	if procedure == brokerv1connect.AdminServiceApplyProcedure {
		return setup.MaxBytes * 3 / 2 // JSON encodes the file in base64
	}
	return access.MaxRequestBytes
}

// procedureHandlers maps the path of each procedure to its handler. It implements connecthttp.ServeMux.
type procedureHandlers map[string]http.Handler

func (h procedureHandlers) Handle(pattern string, handler http.Handler) { h[pattern] = handler }

// listProcedureHandlers returns the HTTP handlers of the procedures of server.
func listProcedureHandlers(server *connect.Server, options ...connecthttp.Option) procedureHandlers {
	handlers := procedureHandlers{}
	connecthttp.Mount(handlers, server, options...)
	return handlers
}

type callerKey struct{}

func withCaller(ctx context.Context, caller *identity.Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// getCaller returns the caller that the route authenticated.
func getCaller(ctx context.Context) *identity.Caller {
	caller, _ := ctx.Value(callerKey{}).(*identity.Caller)
	return caller
}
