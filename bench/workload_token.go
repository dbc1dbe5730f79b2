package main

import "context"

var tokenWorkloads = []workload{
	newWorkload("introspect", withSmallDirectory(benchmarkIntrospect),
		newMinimum(metricRate, 10).withReference("hydra-introspect"),
		memoryTarget),
	newWorkload("authorize", withSmallDirectory(benchmarkAuthorize),
		newMinimum(metricRate, 10).withReference("hydra-introspect")),
	newWorkload("introspect-alone", withConnections(1, withSmallDirectory(benchmarkIntrospect)),
		newMaximum(metricP50, 1).withReference("hydra-introspect-alone")),
}

// benchmarkIntrospect measures /oauth/introspect on the tokens of running sessions.
func benchmarkIntrospect(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	introspectEndpoint := newPostEndpoint("/oauth/introspect", contentTypeForm)
	return broker.measureSessionReads(ctx, run, func(conn *connection, session runningSession) error {
		introspected := conn.call(introspectEndpoint, broker.seed.gatewayToken, "token=%s", session.token)
		return introspected.expectOK(`"active":true`, "duo_workflow:"+session.id+`"`)
	})
}

// benchmarkAuthorize measures the Authorize RPC on the tokens of running sessions.
func benchmarkAuthorize(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	const bodyFormat = `{"token":"%s","project":"%s","minimumAccessLevel":30}`
	authorizeEndpoint := newRPCEndpoint("IdentityService/Authorize")
	return broker.measureSessionReads(ctx, run, func(conn *connection, session runningSession) error {
		authorized := conn.call(
			authorizeEndpoint,
			broker.seed.gatewayToken,
			bodyFormat,
			session.token,
			session.owner.project,
		)
		return authorized.expectOK(formatJSONField("sessionId", session.id), `"accessLevel":30`)
	})
}
