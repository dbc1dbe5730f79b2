package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// egressScript runs curl against the origin $1 through $http_proxy, and prints the rate of each kind of request. It is
// the client of both the egress proxy and Squid, because only a job can reach the former.
const egressScript = `
origin=$1
measure() {
	count=$1 path=$2; shift 2
	start=$(date +%s%N)
	actual=$(curl -s --no-progress-meter --noproxy '' --parallel --parallel-immediate --parallel-max 32 \
		-o /dev/null -w '%{http_code}\n' "$@" "$origin/$path?[1-$count]" | grep -c 200)
	[ "$actual" = "$count" ] || { echo "expected $count responses, got $actual" >&2; exit 1; }
	echo $((count * 1000000000000 / ($(date +%s%N) - start)))
}
requests=$(measure 20000 small)
tunnels=$(measure 4000 small --proxytunnel -H 'Connection: close')
downloads=$(measure 32 large --proxytunnel)
echo "rates in thousandths: $requests $tunnels $downloads"`

const (
	smallResponseBytes = 1024
	largeResponseMiB   = 64
	// squidAddress is free in a new network namespace.
	squidAddress = "127.0.0.1:3128"
	// squidConfig selects Squid's fastest configuration for an allowlist: no cache and no access log.
	squidConfig = `
http_port ` + squidAddress + `
acl origin dst 127.0.0.1
http_access allow origin
http_access deny all
cache deny all
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
shutdown_lifetime 0 seconds
visible_hostname localhost
`
)

var (
	metricTunnelRate = metric{name: "new tunnels", unit: "/s", direction: higherIsBetter}
	metricThroughput = metric{name: "tunnel throughput", unit: " MiB/s", direction: higherIsBetter}
)

var egressWorkloads = []workload{
	newWorkload("peer-squid", benchmarkSquid).markWithoutBaseline(),
	newWorkload("egress", withSmallDirectory(benchmarkEgressProxy),
		newMinimum(metricRate, 1).withReference("peer-squid"),
		newMinimum(metricTunnelRate, 1).withReference("peer-squid"),
		newMinimum(metricThroughput, 1).withReference("peer-squid"),
	).markWithoutBaseline(),
}

// startOrigin starts the server behind the proxy, for the rest of the run.
func (r *benchmarkRun) startOrigin() *httptest.Server {
	content := make([]byte, bytesPerMiB)
	origin := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/large" {
			_, _ = writer.Write(content[:smallResponseBytes])
			return
		}
		writer.Header().Set("Content-Length", strconv.Itoa(largeResponseMiB*bytesPerMiB))
		for range largeResponseMiB {
			_, _ = writer.Write(content)
		}
	}))
	r.addCleanup(origin.Close)
	return origin
}

// benchmarkEgressProxy measures the egress proxy of a worker, from inside a sandbox.
func benchmarkEgressProxy(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	origin := run.startOrigin()
	versionKeys := fmt.Sprintf("command: [sh, -ec, %q, egress, %q], allowed_hosts: [%q]",
		egressScript, origin.URL, origin.Listener.Addr().String())
	worker, err := broker.startWorker(ctx, run, versionKeys)
	if err != nil {
		return nil, err
	}
	return measureEgress(worker, func() (string, error) { return broker.runJob(ctx) })
}

// benchmarkSquid measures Squid with the same client and origin as benchmarkEgressProxy.
func benchmarkSquid(ctx context.Context, run *benchmarkRun) (result, error) {
	if err := requireOnlyLoopback(); err != nil {
		return nil, err
	}
	origin := run.startOrigin()
	directory, err := run.createSharedDirectory()
	if err != nil {
		return nil, err
	}
	configPath := filepath.Join(directory, "squid.conf")
	if err := os.WriteFile(configPath, []byte(squidConfig), 0o644); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "squid", "-N", "-f", configPath)
	cmd.Env = []string{"HOME=" + directory}
	// Squid serves its own icons without a proxy request.
	squid, err := run.startServerProcess(ctx, cmd, "http://"+squidAddress+"/squid-internal-static/icons/SN.png")
	if err != nil {
		return nil, err
	}
	client := exec.CommandContext(ctx, "sh", "-ec", egressScript, "egress", origin.URL)
	client.Env = []string{"PATH=" + os.Getenv("PATH"), "http_proxy=http://" + squidAddress}
	return measureEgress(squid, func() (string, error) { return captureOutput(client) })
}

// measureEgress calls runScript, which returns the output of egressScript, and samples the memory of proxy meanwhile.
func measureEgress(proxy *serverProcess, runScript func() (string, error)) (result, error) {
	var output string
	peakMiB, err := proxy.measurePeakMiB(func() (err error) {
		output, err = runScript()
		return err
	})
	if err != nil {
		return nil, err
	}
	var requests, tunnels, downloads float64
	_, rates, _ := strings.Cut(output, "rates in thousandths:")
	if _, err := fmt.Sscan(rates, &requests, &tunnels, &downloads); err != nil {
		return nil, fmt.Errorf("parse the output of the client: %w\n%s", err, output)
	}
	return result{
		metricRate:       requests / 1000,
		metricTunnelRate: tunnels / 1000,
		metricThroughput: downloads / 1000 * largeResponseMiB,
		metricMemory:     peakMiB,
	}, nil
}
