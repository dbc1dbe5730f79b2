package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/postgres/embedded"
	"example.com/broker/internal/server"
	"example.com/broker/internal/session"
)

// serverOptions are the parameters of runServer that differ between `broker serve` and `broker dev`.
type serverOptions struct {
	logger *slog.Logger
	// certificate enables TLS if it is not nil.
	certificate *server.Certificate
	// generateSecrets stores generated values in the data directory for the server secrets that are not set.
	generateSecrets bool
	// onReady is called once the server accepts requests. The server does not stop before onReady returns.
	onReady func(context.Context, server.Config) error
}

func (c *serveCommand) Run(ctx context.Context) error {
	options := serverOptions{logger: c.newLogger(), generateSecrets: c.DatabaseURL == "", onReady: c.logStartup}
	if c.TLSCert != "" {
		var err error
		if options.certificate, err = server.LoadCertificate(c.TLSCert, c.TLSKey, options.logger); err != nil {
			return fmt.Errorf("read --tls-cert and --tls-key: %w", err)
		}
	}
	return c.runServer(ctx, options)
}

// logStartup logs the addresses of the server, and the path of the admin token if the token was generated.
func (c *serveCommand) logStartup(_ context.Context, config server.Config) error {
	config.Logger.Info("serving",
		"url", config.PublicURL.String(), "listen", config.Listener.Addr().String(), "version", config.Version)
	isAdminTokenSet := os.Getenv(adminTokenVariable) != "" || os.Getenv(adminTokenVariable+fileVariableSuffix) != ""
	if c.DatabaseURL == "" && !isAdminTokenSet {
		config.Logger.Info("the bootstrap admin token is stored in a file",
			"path", filepath.Join(c.getDataDir(), adminTokenFileName))
	}
	return nil
}

// runServer opens the listeners, starts the embedded Postgres if --database-url is not set, and serves until ctx is
// canceled or a listener fails.
func (c *serveCommand) runServer(ctx context.Context, options serverOptions) error {
	config, err := c.buildServerConfig(options)
	if err != nil {
		return err
	}
	if config.Listener, err = openListener(ctx, "--listen", c.Listen); err != nil {
		return err
	}
	defer config.Listener.Close()
	if config.PublicURL, err = c.resolvePublicURL(config.Listener.Addr()); err != nil {
		return err
	}
	if c.MetricsListen != "" {
		if config.MetricsListener, err = openListener(ctx, "--metrics-listen", c.MetricsListen); err != nil {
			return err
		}
		defer config.MetricsListener.Close()
	}
	if c.DatabaseURL == "" {
		database, err := embedded.Start(ctx, c.getDataDir())
		if err != nil {
			return err
		}
		defer database.Stop()
		config.DatabaseURL = database.URL
	}
	if config.Secret, config.AdminToken, err = c.loadServerSecrets(options.generateSecrets); err != nil {
		return err
	}

	go server.TuneGCPercent(ctx)
	broker, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	defer broker.Stop()
	if err := options.onReady(ctx, config); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		options.logger.Info("shutting down")
		return nil
	case err := <-broker.ServeErrors:
		return err
	}
}

// buildServerConfig returns the part of the configuration that needs no listener, database or data directory.
func (c *serveCommand) buildServerConfig(options serverOptions) (config server.Config, err error) {
	config = server.Config{
		DatabaseURL:       c.DatabaseURL,
		OperatorContact:   strings.TrimSpace(c.OperatorContact),
		InstanceID:        c.InstanceID,
		Version:           getVersion(),
		Logger:            options.logger,
		Certificate:       options.certificate,
		ClientTimeout:     c.ClientTimeout,
		ShutdownDelay:     c.ShutdownDelay,
		RetentionPeriod:   c.Retention,
		MCPCallsPerMinute: c.MCPCallsPerMinute,
		SessionLimits: session.Limits{
			StartsPerMinute:       c.StartsPerMinute,
			ActiveSessionsPerUser: c.ActiveSessionsPerUser,
			ClaimTimeout:          c.ClaimTimeout,
			HeartbeatTimeout:      c.HeartbeatTimeout,
			WaitTimeout:           c.WaitTimeout,
			MaxLogBytes:           c.MaxLogBytes,
		},
		ConcurrencyLimits: limit.ConcurrencyLimits{
			Connections:          c.MaxConnections,
			Requests:             c.MaxRequests,
			LongRunning:          c.MaxWaits,
			LongRunningPerCaller: c.MaxWaitsPerCaller,
		},
	}
	if config.PreviousSecret, err = readServerSecret(previousSecretVariable); err != nil {
		return config, err
	}
	if config.GitLab, err = c.buildGitLabConfig(); err != nil {
		return config, err
	}
	if config.SignIn, err = c.buildSignInConfig(); err != nil {
		return config, err
	}
	if config.Orbit, err = c.buildOrbitConfig(); err != nil {
		return config, err
	}
	if c.WorkflowServiceURL != "" {
		config.WorkflowServiceURL, err = parseURLFlag("--workflow-service-url", c.WorkflowServiceURL)
	}
	return config, err
}

// resolvePublicURL returns --public-url, or the local URL of boundAddress if the flag is not set.
func (c *serveCommand) resolvePublicURL(boundAddress net.Addr) (*url.URL, error) {
	publicURL, err := parseURLFlag("--public-url", cmp.Or(c.PublicURL, getLocalURL(c.Listen, boundAddress)))
	if err != nil {
		return nil, err
	}
	if publicURL.Path != "" {
		return nil, fmt.Errorf("--public-url cannot have a path, got %q: gRPC clients would drop it; "+
			"use a dedicated host name or port", publicURL.Path)
	}
	if c.PublicURL == "" && c.TLSCert != "" {
		publicURL.Scheme = "https"
	}
	return publicURL, nil
}

// loadServerSecrets returns the values of BROKER_SECRET and BROKER_ADMIN_TOKEN. If generateSecrets is true, a value
// that is not set comes from the data directory. Otherwise secret is required, and adminToken may be "".
func (c *serveCommand) loadServerSecrets(generateSecrets bool) (secret, adminToken string, err error) {
	loadSecret := func(variableName, fileName string) (string, error) {
		if generateSecrets {
			return loadOrGenerateServerSecret(variableName, filepath.Join(c.getDataDir(), fileName))
		}
		return readServerSecret(variableName)
	}
	if secret, err = loadSecret(secretVariable, secretFileName); err != nil {
		return "", "", err
	}
	if secret == "" {
		return "", "", errors.New(`with --database-url, BROKER_SECRET is required: ` +
			`generate it with "openssl rand -hex 32", and keep it for the lifetime of the database`)
	}
	adminToken, err = loadSecret(adminTokenVariable, adminTokenFileName)
	return secret, adminToken, err
}

// openListener listens on the TCP address, which is the value of the flag flagName.
func openListener(ctx context.Context, flagName, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flagName)
	}
	return listener, nil
}

// getLocalURL returns the HTTP URL of a listener for clients on the same host. The host comes from listenAddress,
// with 127.0.0.1 for a wildcard. The port comes from boundAddress, because listenAddress may have port 0.
func getLocalURL(listenAddress string, boundAddress net.Addr) string {
	host, _, _ := net.SplitHostPort(listenAddress)
	_, port, _ := net.SplitHostPort(boundAddress.String())
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return (&url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}).String()
}
