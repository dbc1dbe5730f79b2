package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"example.com/broker/internal/gateway/modelproxy/modeltest"
)

const (
	// These addresses are free in a new network namespace.
	portkeyPort    = "8787"
	portkeyAddress = "127.0.0.1:" + portkeyPort
	nginxAddress   = "127.0.0.1:8080"
	// nginxConfigFormat takes the address of the provider. It selects nginx's fastest configuration that does not buffer
	// a response: a worker for each core, persistent connections, request bodies in memory, and no access log.
	nginxConfigFormat = `
daemon off;
worker_processes auto;
pid nginx.pid;
events { worker_connections 4096; }
http {
	access_log off;
	keepalive_requests 100000000;
	client_body_buffer_size 128k;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	upstream provider { server %s; keepalive 256; keepalive_requests 100000000; }
	server {
		listen ` + nginxAddress + ` reuseport;
		location = /ready { return 200; }
		location / {
			proxy_pass http://provider;
			proxy_http_version 1.1;
			proxy_buffering off;
			proxy_set_header Connection "";
			proxy_set_header Authorization "";
			proxy_set_header X-Api-Key ` + modeltest.Key + `;
		}
	}
}
`
)

// benchmarkPortkey measures plain requests through the Portkey gateway, which fails every streamed request.
func benchmarkPortkey(ctx context.Context, run *benchmarkRun) (result, error) {
	if err := requireOnlyLoopback(); err != nil {
		return nil, err
	}
	scriptPath, err := getPortkeyScriptPath()
	if err != nil {
		return nil, err
	}
	exchange := run.startModelExchange(false)
	cmd := exec.CommandContext(ctx, "node", scriptPath, "--headless", "--port="+portkeyPort)
	cmd.Dir = run.tempDirectory
	cmd.Env = []string{"HOME=" + run.tempDirectory, "NODE_ENV=production", "DO_NOT_TRACK=1", "NO_UPDATE_NOTIFIER=1"}
	portkey, err := run.startServerProcess(ctx, cmd, "http://"+portkeyAddress)
	if err != nil {
		return nil, err
	}
	target := newMessagesEndpoint("").
		withHeader("X-Portkey-Provider", "anthropic").
		withHeader("X-Portkey-Custom-Host", exchange.provider.URL+"/v1")
	load, err := run.generateLoad(ctx, portkey, portkeyAddress, func(conn *connection, _ int) error {
		return exchange.callModel(conn, target, modeltest.Key)
	})
	return load.metrics, err
}

// benchmarkNginx measures streamed requests through nginx, which only replaces the key.
func benchmarkNginx(ctx context.Context, run *benchmarkRun) (result, error) {
	if err := requireOnlyLoopback(); err != nil {
		return nil, err
	}
	directory, err := run.createSharedDirectory()
	if err != nil {
		return nil, err
	}
	exchange := run.startModelExchange(true)
	configPath := filepath.Join(directory, "nginx.conf")
	config := fmt.Appendf(nil, nginxConfigFormat, exchange.provider.Listener.Addr())
	if err := os.WriteFile(configPath, config, 0o644); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "nginx", "-p", directory, "-c", configPath, "-e", "stderr")
	cmd.Env = []string{"HOME=" + directory}
	nginx, err := run.startServerProcess(ctx, cmd, "http://"+nginxAddress+"/ready")
	if err != nil {
		return nil, err
	}
	target := newMessagesEndpoint("")
	load, err := run.generateLoad(ctx, nginx, nginxAddress, func(conn *connection, _ int) error {
		return exchange.callModel(conn, target, "")
	})
	delete(load.metrics, metricMemory) // It is that of the master process, which serves no request.
	return load.metrics, err
}
