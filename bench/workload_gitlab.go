package main

import (
	"context"
	"fmt"

	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

var metricGitLabRequests = metric{name: "requests to GitLab", direction: lowerIsBetter}

var gitLabWorkloads = []workload{
	newWorkload("start-gitlab", withGitLab(benchmarkCachedGitLabStart),
		newMinimum(metricRate, 0.8).withReference("start"),
		newMaximum(metricGitLabRequests, 1)),
	newWorkload("proxy-read", withGitLab(benchmarkProxyRead)),
	newWorkload("proxy-push", withGitLab(benchmarkProxyPush),
		newMaximum(metricRatioToDirectPush, 1.3),
		newMaximum(metricMemoryGrowth, 20)),
}

// gitLabFixture is a fake GitLab that holds smallDirectory. It runs in the process of the load generator.
type gitLabFixture struct {
	fake *gitlabtest.GitLab
	// users hold tokens issued by the fake.
	users []user
	// readerToken is the broker's token for directory lookups.
	readerToken         string
	serviceAccountToken string
}

// gitLabBenchmarkFunc measures one round against a broker that uses gitLab as its directory.
type gitLabBenchmarkFunc func(
	ctx context.Context,
	run *benchmarkRun,
	broker *brokerServer,
	gitLab *gitLabFixture,
) (result, error)

// withGitLab returns a benchmarkFunc that calls benchmark with a broker that has the database of withSmallDirectory,
// but looks up users and roles in a fake GitLab.
func withGitLab(benchmark gitLabBenchmarkFunc) benchmarkFunc {
	const (
		tokenVariable = "BROKER_ACCOUNT_TOKEN_DUO"
		setupFormat   = "service_accounts: [{ id: %d, username: %s, email: duo@example.com, gitlab_token_env: %s }]"
	)
	return func(ctx context.Context, run *benchmarkRun) (result, error) {
		fake, err := gitlabtest.New()
		if err != nil {
			return nil, err
		}
		run.addCleanup(fake.Close)
		gitLab := &gitLabFixture{fake: fake}
		gitLab.loadDirectory(smallDirectory)
		broker, err := run.startBroker(ctx, brokerConfig{
			directory: smallDirectory,
			setupFile: fmt.Sprintf(setupFormat, serviceAccountID, serviceAccountName, tokenVariable),
			flags:     []string{"--gitlab-url", fake.URL},
			env: []string{
				"BROKER_GITLAB_TOKEN=" + gitLab.readerToken,
				tokenVariable + "=" + gitLab.serviceAccountToken,
			},
		})
		if err != nil {
			return nil, err
		}
		broker.seed.users = gitLab.users
		return benchmark(ctx, run, broker, gitLab)
	}
}

// loadDirectory adds the groups, projects, users and memberships of spec to the fake, and stores the tokens in g.
func (g *gitLabFixture) loadDirectory(spec directorySpec) {
	const readerID = serviceAccountID + 1
	g.readerToken = g.addUser(gitlabtest.User{ID: readerID, Username: "broker", Bot: true}, "read_api")
	serviceAccount := gitlabtest.User{ID: serviceAccountID, Username: serviceAccountName, Bot: true}
	g.serviceAccountToken = g.addUser(serviceAccount, "api")
	for projectIndex := range spec.projectCount {
		for depth := range projectDepth {
			groupID := int64(getGroupID(projectIndex, depth))
			g.fake.PutGroup(gitlabtest.Group{ID: groupID, Path: getNamespacePath(projectIndex, depth)})
		}
		g.fake.PutProject(gitlabtest.Project{ID: int64(getProjectID(projectIndex)), Path: getProjectPath(projectIndex)})
		topLevelPath := getNamespacePath(projectIndex, 0)
		g.fake.PutMember(topLevelPath, gitlabtest.Member{UserID: readerID, Level: gitlabtest.Reporter})
		g.fake.PutMember(topLevelPath, gitlabtest.Member{UserID: serviceAccountID, Level: gitlabtest.Developer})
	}
	g.users = spec.generateUsers()
	for index, user := range g.users {
		userID := int64(user.id)
		g.users[index].token = g.addUser(gitlabtest.User{ID: userID, Username: user.username, Name: user.username}, "api")
		g.fake.PutMember(user.membershipPath, gitlabtest.Member{UserID: userID, Level: gitlabtest.Developer})
		g.fake.PutMember(user.reporterProject, gitlabtest.Member{UserID: userID, Level: gitlabtest.Reporter})
	}
}

// addUser adds user to the fake, and returns a new token of that user with scope.
func (g *gitLabFixture) addUser(user gitlabtest.User, scope string) string {
	g.fake.PutUser(user)
	return g.fake.NewToken(gitlabtest.Token{UserID: user.ID, Scopes: []string{scope}})
}

// benchmarkCachedGitLabStart measures StartSession after one dry run per user has filled the broker's GitLab cache. A
// round that is longer than --gitlab-cache-age causes requests to GitLab.
func benchmarkCachedGitLabStart(
	ctx context.Context,
	run *benchmarkRun,
	broker *brokerServer,
	gitLab *gitLabFixture,
) (result, error) {
	const dryRunFormat = `{"project":"%s","flow":"%s","goal":"Warm up.","validateOnly":true}`
	err := runUntimed(ctx, broker.address, len(broker.seed.users), func(conn *connection, index int) error {
		caller := broker.seed.getUser(index)
		return conn.call(startSessionEndpoint, caller.token, dryRunFormat, caller.project, callerFlow).expectOK()
	})
	if err != nil {
		return nil, broker.process.attachLogTail(err)
	}
	gitLab.fake.ResetRequests()
	measured, err := benchmarkStart(ctx, run, broker)
	if err != nil {
		return nil, err
	}
	measured[metricGitLabRequests] = float64(len(gitLab.fake.ListRequests()))
	return measured, nil
}

// benchmarkProxyRead measures a session's REST request for an issue through the GitLab proxy.
func benchmarkProxyRead(
	ctx context.Context,
	run *benchmarkRun,
	broker *brokerServer,
	gitLab *gitLabFixture,
) (result, error) {
	issueEndpoints := make([]endpoint, smallDirectory.projectCount)
	for projectIndex := range issueEndpoints {
		projectID := getProjectID(projectIndex)
		issueIID := gitLab.fake.AddIssue(int64(projectID), getProjectPath(projectIndex), formatGoal(projectIndex))
		issueEndpoints[projectIndex] = newGetEndpoint(fmt.Sprintf("/api/v4/projects/%d/issues/%d", projectID, issueIID))
	}
	return broker.measureSessionReads(ctx, run, func(conn *connection, session runningSession) error {
		issue := conn.call(issueEndpoints[session.owner.projectIndex], session.token, "")
		return issue.expectOK(formatJSONField("title", session.owner.project))
	})
}
