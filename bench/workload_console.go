package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// listConsoleWorkloads returns two workloads for each page of the console: one per directory size.
func listConsoleWorkloads() []workload {
	pages := []struct {
		workloadName string
		benchmark    brokerBenchmarkFunc
	}{
		{"console-list", newPageBenchmark("/", "Finished")},
		{"console-waiting", newPageBenchmark("/?status=waiting", "No session here matches")},
		{"console-session", benchmarkSessionPages},
		{"console-activity", newPageBenchmark("/admin", "Starts in 24 hours")},
		{"console-audit", newPageBenchmark("/admin/audit", "session.ended")},
	}
	latencyTarget := newMaximum(metricP50, 50)
	var workloads []workload
	for _, page := range pages {
		workloads = append(workloads,
			newWorkload(page.workloadName, withConnections(1, withSmallDirectory(page.benchmark)), latencyTarget),
			newWorkload(largePrefix+page.workloadName, withConnections(1, withLargeDirectory(page.benchmark)), latencyTarget),
		)
	}
	return workloads
}

// newPageBenchmark returns a benchmark of the page at path, which must contain expectedText.
func newPageBenchmark(path, expectedText string) brokerBenchmarkFunc {
	return func(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
		getPath := func(int) string { return path }
		return broker.measurePages(ctx, run, getPath, expectedText)
	}
}

// benchmarkSessionPages measures the pages of the seeded sessions.
func benchmarkSessionPages(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	getPath := func(index int) string {
		sessionID, _ := broker.seed.selectSession(index)
		return "/sessions/" + sessionID
	}
	return broker.measurePages(ctx, run, getPath, "Timeline")
}

// measurePages measures requests for the page at getPath(index), which must contain expectedText. It signs in
// as the admin, whose pages query the sessions of all users.
func (b *brokerServer) measurePages(
	ctx context.Context,
	run *benchmarkRun,
	getPath func(index int) string,
	expectedText string,
) (result, error) {
	cookie, err := b.signInAsAdmin(ctx)
	if err != nil {
		return nil, err
	}
	return b.measureReads(ctx, run, 0, func(conn *connection, index int) error {
		return conn.call(newGetEndpoint(getPath(index)).withHeader("Cookie", cookie), "", "").expectOK(expectedText)
	})
}

// signInAsAdmin signs in to the console with adminToken, and returns the cookie as name=value.
func (b *brokerServer) signInAsAdmin(ctx context.Context) (string, error) {
	form := url.Values{"token": {adminToken}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.getURL()+"/sign-in", strings.NewReader(form))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", contentTypeForm)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
	if cookie == "" {
		return "", fmt.Errorf("sign in to the console: expected a cookie, got status %s without one", response.Status)
	}
	return cookie, nil
}
