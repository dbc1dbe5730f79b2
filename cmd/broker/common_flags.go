package main

import (
	"errors"
	"log/slog"
	"os"

	"example.com/broker/client"
)

// rpcFlags are the flags of every command that calls an RPC and prints the response.
type rpcFlags struct {
	connectionFlags
	outputFlags
}

// connectionFlags configure the connection to a running broker.
type connectionFlags struct {
	URL string `default:"http://127.0.0.1:8080" help:"Broker URL. The token comes from BROKER_TOKEN or BROKER_TOKEN_FILE."`
}

// ProvideClient returns a client for --url and BROKER_TOKEN. kong calls it for a Run method that has a
// *client.Client parameter.
func (f connectionFlags) ProvideClient() (*client.Client, error) {
	brokerURL, token, err := f.loadURLAndToken()
	if err != nil {
		return nil, err
	}
	return client.New(nil, brokerURL, token), nil
}

// loadURLAndToken returns --url and the value of BROKER_TOKEN. It returns an error if the URL is invalid or the token
// is not set.
func (f connectionFlags) loadURLAndToken() (brokerURL, token string, err error) {
	if _, err := parseURLFlag("--url", f.URL); err != nil {
		return "", "", err
	}
	if token, err = readSecretFromEnv(tokenVariable); err != nil {
		return "", "", err
	}
	if token == "" {
		return "", "", errors.New(`BROKER_TOKEN is not set. Set it to an API token: ` +
			`an operator creates one with "broker token create", and "broker dev" prints example tokens`)
	}
	return f.URL, token, nil
}

// loggingFlags configure the log of a long-running command.
type loggingFlags struct {
	LogLevel  slog.Level `default:"info" placeholder:"info" help:"debug, info, warn or error. Refusals log at info."`
	LogFormat string     `default:"json" enum:"json,text" help:"json or text."`
}

// newLogger returns a logger that writes to standard error.
func (f loggingFlags) newLogger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "text" {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}
