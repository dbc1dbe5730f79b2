package main

import (
	"context"
	"errors"
	"log"
)

// seededSessionsPerUser is the same for every directory size, so that a user's session list has the same length.
const seededSessionsPerUser = 10

// seedSessionsSQL inserts, for each user, one session that ended $10 days ago, and its audit events.
const seedSessionsSQL = `
WITH seeded AS (
    INSERT INTO sessions (
        status, end_reason, group_id, project_id, project_path, consumer_id, flow_id, flow_name, flow_version, runner,
        owner_id, owner_username, account_id, account_username, started_by, source, request_id, goal, message,
        token_id, token_level, token_expires_at, created_at, updated_at, touched_at, ended_at
    )
    SELECT 'finished', 'completed', group_id, project_id, path, consumer_id, 1, $6, '1.0.0', 'caller',
           owner_id, username, $7, $8, '', 'rpc', '', $9 || owner_id, 'Done.',
           gen_random_uuid(), 30, end_time, end_time, end_time, end_time, end_time
    FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[])
             WITH ORDINALITY AS owners (username, path, project_id, group_id, consumer_id, owner_id),
         LATERAL (SELECT now() - make_interval(days => $10) AS end_time) AS timestamps
    ORDER BY owner_id
    RETURNING *
)
INSERT INTO audit_events (
    happened_at, action, actor, user_id, username, account_id, account_username, project_id, project_path, session_id
)
SELECT ended_at, action, 'user:' || owner_username, owner_id, owner_username, account_id, account_username,
       project_id, project_path, id
FROM seeded, unnest(ARRAY['session.started', 'session.ended']) AS action`

var createTokenEndpoint = newRPCEndpoint("AdminService/CreateToken")

// databaseTemplate is a database that is seeded once, and copied for each run.
type databaseTemplate struct {
	database database
	seed     seedData
}

// seedData describes the content of a template database.
type seedData struct {
	users        []user
	workerToken  string
	gatewayToken string
	// sessionCount is the number of seeded sessions. Their IDs start at 1, and session i+1 belongs to getUser(i).
	sessionCount int
	// lastEventID is the ID of the last seeded audit event.
	lastEventID int
}

// getUser returns the user at index, modulo the number of users.
func (s *seedData) getUser(index int) *user {
	return &s.users[index%len(s.users)]
}

// loadTemplate returns the template for spec, and creates it on first use. The zero spec has an empty database.
func (r *benchmarkRun) loadTemplate(ctx context.Context, spec directorySpec) (*databaseTemplate, error) {
	if spec == (directorySpec{}) {
		return &databaseTemplate{database: emptyDatabase}, nil
	}
	if template, found := r.env.brokerTemplates[spec]; found {
		return template, nil
	}
	template, err := r.createTemplate(ctx, spec)
	if err != nil {
		return nil, err
	}
	r.env.brokerTemplates[spec] = template
	return template, nil
}

// createTemplate creates a database with the directory of spec, a token for each user and service, and ended sessions.
//
// Both variants run on copies of the same template, so their data is identical. The baseline, if any, creates it: the
// baseline is normally the older binary, and a broker can migrate an older schema but not a newer one.
func (r *benchmarkRun) createTemplate(ctx context.Context, spec directorySpec) (*databaseTemplate, error) {
	seed := seedData{users: spec.generateUsers(), sessionCount: spec.userCount * seededSessionsPerUser}
	log.Printf("preparing %d users, %d projects and %d ended sessions",
		spec.userCount, spec.projectCount, seed.sessionCount)
	db, err := r.env.copyDatabase(ctx, emptyDatabase)
	if err != nil {
		return nil, err
	}
	variant := variantCurrent
	if r.env.options.Baseline != "" {
		variant = variantBaseline
	}
	setupFile, _ := spec.generateSetupFile()
	broker, err := r.startBrokerOnDatabase(ctx, variant, db, brokerConfig{setupFile: setupFile})
	if err != nil {
		return nil, err
	}
	if err := seed.createTokens(ctx, broker.address); err != nil {
		return nil, broker.process.attachLogTail(err)
	}
	broker.process.stop()
	if err := seed.insertSessions(ctx, db); err != nil {
		return nil, err
	}
	return &databaseTemplate{database: db, seed: seed}, nil
}

// createTokens creates an API token for each service and user through the broker at address, and stores it in s.
func (s *seedData) createTokens(ctx context.Context, address string) error {
	createToken := func(conn *connection, ownerKind, ownerName string) (string, error) {
		return conn.call(createTokenEndpoint, adminToken, `{"%s":"%s"}`, ownerKind, ownerName).extractField("secret")
	}
	err := runOnConnection(ctx, address, func(conn *connection) error {
		var workerErr, gatewayErr error
		s.workerToken, workerErr = createToken(conn, "service", workerService)
		s.gatewayToken, gatewayErr = createToken(conn, "service", gatewayService)
		return errors.Join(workerErr, gatewayErr)
	})
	if err != nil {
		return err
	}
	return runUntimed(ctx, address, len(s.users), func(conn *connection, index int) (err error) {
		s.users[index].token, err = createToken(conn, "user", s.users[index].username)
		return err
	})
}

// insertSessions inserts the ended sessions into db, and sets s.lastEventID. It uses SQL, because creating a million
// sessions through the API would take longer than all rounds.
func (s *seedData) insertSessions(ctx context.Context, db database) error {
	var usernames, projectPaths []string
	var projectIDs, groupIDs, consumerIDs []int
	for _, owner := range s.users {
		usernames = append(usernames, owner.username)
		projectPaths = append(projectPaths, owner.project)
		projectIDs = append(projectIDs, getProjectID(owner.projectIndex))
		groupIDs = append(groupIDs, getGroupID(owner.projectIndex, 0))
		consumerIDs = append(consumerIDs, getCallerConsumerID(owner.projectIndex))
	}
	for daysAgo := seededSessionsPerUser; daysAgo > 0; daysAgo-- {
		err := db.execSQL(ctx, seedSessionsSQL, usernames, projectPaths, projectIDs, groupIDs, consumerIDs,
			callerFlow, serviceAccountID, serviceAccountName, goalPrefix, daysAgo)
		if err != nil {
			return err
		}
	}
	// Otherwise autovacuum would run during a measurement.
	err := db.execSQL(ctx, "VACUUM ANALYZE")
	if err != nil {
		return err
	}
	s.lastEventID, err = db.queryValue[int](ctx, "SELECT max(id) FROM audit_events")
	return err
}
