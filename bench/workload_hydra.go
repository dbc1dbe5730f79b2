package main

import "context"

// hydraTokenTable is the table in which Hydra stores access tokens.
const hydraTokenTable = "hydra_oauth2_access"

var hydraTokenEndpoint = newPostEndpoint("/oauth2/token", contentTypeForm)

// hydraWorkloads measure the reference server, Ory Hydra: a Go token service on Postgres that authenticates a client,
// writes a row and signs a JWT.
var hydraWorkloads = []workload{
	newWorkload("hydra-issue", benchmarkHydraIssue),
	newWorkload("hydra-introspect", benchmarkHydraIntrospect),
	newWorkload("hydra-issue-alone", withConnections(1, benchmarkHydraIssue)),
	newWorkload("hydra-introspect-alone", withConnections(1, benchmarkHydraIntrospect)),
}

// requestHydraToken requests an access token with the client credentials grant.
func (c *connection) requestHydraToken() response {
	return c.call(hydraTokenEndpoint, "", "grant_type=client_credentials&client_id=bench&client_secret=bench-secret")
}

// benchmarkHydraIssue measures Hydra's token endpoint.
func benchmarkHydraIssue(ctx context.Context, run *benchmarkRun) (result, error) {
	hydra, err := run.startHydra(ctx)
	if err != nil {
		return nil, err
	}
	load, err := run.generateLoad(ctx, hydra.process, hydraPublicAddress, func(conn *connection, _ int) error {
		return conn.requestHydraToken().expectOK(`"access_token":"` + jwtPrefix)
	})
	if err != nil {
		return nil, err
	}
	return load.metrics, hydra.database.verifyRowCount(ctx, hydraTokenTable, load.operationCount)
}

// benchmarkHydraIntrospect measures Hydra's introspection endpoint, on as many tokens as benchmarkIntrospect uses.
func benchmarkHydraIntrospect(ctx context.Context, run *benchmarkRun) (result, error) {
	hydra, err := run.startHydra(ctx)
	if err != nil {
		return nil, err
	}
	tokens := make([]string, runningSessionCount)
	err = runUntimed(ctx, hydraPublicAddress, len(tokens), func(conn *connection, index int) (err error) {
		tokens[index], err = conn.requestHydraToken().extractField("access_token")
		return err
	})
	if err != nil {
		return nil, hydra.process.attachLogTail(err)
	}
	// Without statistics, Postgres may scan the new table sequentially, which would slow down Hydra unfairly.
	if err := hydra.database.execSQL(ctx, "ANALYZE "+hydraTokenTable); err != nil {
		return nil, err
	}
	introspectEndpoint := newPostEndpoint("/admin/oauth2/introspect", contentTypeForm)
	load, err := run.generateLoad(ctx, hydra.process, hydraAdminAddress, func(conn *connection, index int) error {
		return conn.call(introspectEndpoint, "", "token=%s", tokens[index%len(tokens)]).expectOK(`"active":true`)
	})
	if err != nil {
		return nil, err
	}
	return load.metrics, hydra.database.verifyRowCount(ctx, hydraTokenTable, len(tokens))
}
