// Package server constructs the services of a replica, serves them on one port, and shuts them down. It also implements
// the checks of "broker doctor".
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"example.com/broker/internal/api"
	"example.com/broker/internal/api/middleware"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/telemetry"
)

const (
	// shutdownTimeout is how long Stop waits for in-flight requests.
	shutdownTimeout = 20 * time.Second
	// maxHandlerDuration exceeds the longest long poll, and the timeout of a request to GitLab.
	maxHandlerDuration = 90 * time.Second
	readHeaderTimeout  = 10 * time.Second
	idleTimeout        = 2 * time.Minute
	maxHeaderBytes     = 64 << 10
)

// Server is a running replica.
type Server struct {
	// ServeErrors receives an error if a listener fails.
	ServeErrors chan error

	config     Config
	db         *postgres.DB
	dbHealth   *postgres.HealthChecker
	limiter    *limit.ConcurrencyLimiter
	httpServer *http.Server
	// isStopping fails the readiness probe. Closing shutdownSignal ends the streams and long polls.
	isStopping     atomic.Bool
	shutdownSignal chan struct{}
	// cleanupFuncs are called in reverse order after the last request.
	cleanupFuncs []func()
}

// Start migrates the database, starts the services, and returns once the replica accepts requests. ctx bounds only the
// startup. Call Stop to shut the replica down.
func Start(ctx context.Context, config Config) (*Server, error) {
	config.Logger = telemetry.NewContextLogger(config.Logger)
	s := &Server{
		ServeErrors:    make(chan error, 2), // one for each listener
		config:         config,
		limiter:        limit.NewConcurrencyLimiter(config.ConcurrencyLimits),
		shutdownSignal: make(chan struct{}),
	}
	handler, err := s.newHandler(ctx)
	if err != nil {
		s.runCleanupFuncs()
		return nil, err
	}
	s.startHTTPServer(handler)
	return s, nil
}

// newHandler starts the database, the telemetry and the services, and returns the router of the public port.
func (s *Server) newHandler(ctx context.Context) (http.Handler, error) {
	var err error
	if s.db, err = postgres.Open(ctx, s.config.DatabaseURL); err != nil {
		return nil, err
	}
	s.addCleanup(s.db.Close)
	if s.dbHealth, err = s.db.NewHealthChecker(ctx); err != nil {
		return nil, err
	}
	s.addCleanup(s.dbHealth.Close)
	instruments, err := s.startTelemetry(ctx)
	if err != nil {
		return nil, err
	}
	apiConfig, err := s.startServices(ctx, instruments)
	if err != nil {
		return nil, err
	}
	routerConfig := middleware.RouterConfig{
		Limiter:          s.limiter,
		Refusals:         instruments.refusals,
		RecordJobRefusal: apiConfig.Sessions.Tools.RecordRefusal,
		Observer:         instruments.observer,
		IdleTimeout:      s.config.ClientTimeout,
	}
	return middleware.NewRouter(routerConfig, api.ListRoutes(apiConfig)), nil
}

// startHTTPServer serves handler on the configured listener, in a new goroutine.
func (s *Server) startHTTPServer(handler http.Handler) {
	clientTimeout := s.config.ClientTimeout
	s.httpServer = &http.Server{
		Handler:           handler,
		Protocols:         &http.Protocols{},
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: clientTimeout, SendPingTimeout: time.Minute},
		ReadHeaderTimeout: min(readHeaderTimeout, clientTimeout),
		ReadTimeout:       clientTimeout,
		WriteTimeout:      clientTimeout + maxHandlerDuration,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         s.newConnectionLimitHook(),
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	s.httpServer.Protocols.SetHTTP1(true)
	if s.config.Certificate == nil {
		s.httpServer.Protocols.SetUnencryptedHTTP2(true)
		go func() { s.reportServeError(s.httpServer.Serve(s.config.Listener)) }()
		return
	}
	s.httpServer.Protocols.SetHTTP2(true)
	s.httpServer.TLSConfig = &tls.Config{GetCertificate: s.config.Certificate.getCurrent}
	go func() { s.reportServeError(s.httpServer.ServeTLS(s.config.Listener, "", "")) }()
}

// newConnectionLimitHook returns the hook that closes each new connection above the limit. An open connection uses
// memory even if all its requests are refused.
func (s *Server) newConnectionLimitHook() func(net.Conn, http.ConnState) {
	logRateLimiter := telemetry.NewFloodLogLimiter()
	return func(conn net.Conn, state http.ConnState) {
		switch {
		case state == http.StateClosed || state == http.StateHijacked:
			s.limiter.RemoveConnection()
		case state == http.StateNew && !s.limiter.AddConnection():
			_ = conn.Close()
			if logRateLimiter.Allow() {
				s.config.Logger.Warn("closed a connection past --max-connections")
			}
		}
	}
}

// reportServeError sends err, the result of http.Server.Serve, to ServeErrors unless the server was shut down.
func (s *Server) reportServeError(err error) {
	if !errors.Is(err, http.ErrServerClosed) {
		s.ServeErrors <- err
	}
}

// checkReadiness returns an error if the replica should receive no requests. Anonymous clients see the error's text.
func (s *Server) checkReadiness(ctx context.Context) error {
	if s.isStopping.Load() {
		return errors.New("shutting down")
	}
	if s.dbHealth.Ping(ctx) != nil {
		return errors.New("the database does not answer")
	}
	return nil
}

// Stop shuts the replica down. It fails the readiness probe and keeps serving for ShutdownDelay, so that load balancers
// notice. Then it ends the streams and long polls, so that their clients reconnect, and waits for the other requests.
func (s *Server) Stop() {
	s.isStopping.Store(true)
	time.Sleep(s.config.ShutdownDelay)
	close(s.shutdownSignal)
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if s.httpServer.Shutdown(ctx) != nil {
		_ = s.httpServer.Close()
	}
	s.runCleanupFuncs()
}

func (s *Server) addCleanup(cleanup func()) { s.cleanupFuncs = append(s.cleanupFuncs, cleanup) }

func (s *Server) runCleanupFuncs() {
	for _, cleanup := range slices.Backward(s.cleanupFuncs) {
		cleanup()
	}
}
