package integration

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/gateway/modelproxy/modeltest"
	"example.com/broker/internal/gateway/orbit/orbittest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

const (
	operatorContact = "#duo-support"
	// directoryAccountID is the account of BROKER_GITLAB_TOKEN.
	directoryAccountID = 901
)

// userIDsByName has the users of a remedyDeployment, and its service account duo.
var userIDsByName = map[string]int64{"developer": 101, "outsider": 103, "maintainer": 104, "owner": 106, "duo": 900}

// remedyDeployment is the broker that the remedy cases of one kind of directory share.
type remedyDeployment struct {
	sharedBroker *brokertest.Broker
	// gitLab is nil with the built-in directory.
	gitLab *gitlabtest.GitLab
	orbit  *orbittest.Orbit
	// providerURL is the URL of a fake model provider.
	providerURL  string
	fixtureCount int64
}

func startRemedyDeployment(t *testing.T, usesGitLab bool) *remedyDeployment {
	t.Helper()
	orbit, env := brokertest.StartOrbit(t)
	provider := httptest.NewServer(modeltest.NewProvider())
	t.Cleanup(provider.Close)
	env = append(env, brokertest.ModelKeyEnv...)
	deployment := &remedyDeployment{orbit: orbit, providerURL: provider.URL}
	flags := []string{"--operator-contact", operatorContact, "--active-sessions-per-user=1000"}
	if !usesGitLab {
		deployment.sharedBroker = brokertest.NewDeployment(t, env, flags...).StartReplica(t)
		return deployment
	}
	fixture := brokertest.NewGitLabFixture(t, append(flags, brokertest.DisableGitLabCacheFlag)...)
	ownerID := userIDsByName["owner"]
	fixture.GitLab.PutUser(gitlabtest.User{ID: ownerID, Username: "owner"})
	fixture.Deployment.Tokens.Store("owner",
		fixture.GitLab.NewToken(gitlabtest.Token{UserID: ownerID, Scopes: []string{"api"}}))
	fixture.GitLab.PutGroup(gitlabtest.Group{ID: 20, Path: "publisher"})
	fixture.GitLab.PutMember("publisher", gitlabtest.Member{UserID: directoryAccountID, Level: gitlabtest.Reporter})
	fixture.Process.Kill()
	fixture.Deployment.Env = append(fixture.Deployment.Env, env...)
	deployment.sharedBroker, deployment.gitLab = fixture.Restart(), fixture.GitLab
	return deployment
}

// remedyFixture is the state of one case. It has its own group, project and flow, so that no case affects another.
type remedyFixture struct {
	*brokertest.Broker
	*remedyDeployment
	// id is the ID of the group, the project, the flow and the consumer.
	id                   int64
	group, project, flow string
	setup                remedySetup

	// token and request are those of startSession. The other calls also use token.
	token   string
	request *brokerv1.StartSessionRequest
	run     brokertest.Run
	worker  *brokertest.Process
	// closeWatch closes the stream that holdWatch has opened.
	closeWatch func()
	// refusal is set once the case has been refused.
	refusal *client.Refusal
}

// remedySetup is the setup file and the directory of a remedyFixture. Each string has YAML keys of one entry.
type remedySetup struct {
	group, project, flow, version, consumer, account, service string
	// flowList is the key of the group that has the consumer: "flows", "available_flows", or empty for none.
	flowList string
	// groupLevels and projectLevels have the access level of each member.
	groupLevels, projectLevels map[string]int
	isArchived, isUserBlocked  bool
}

const defaultRemedyConsumer = "version: 1.0.0, service_account: duo, runner: caller"

// newFixture applies a setup in which developer can start the flow.
func (d *remedyDeployment) newFixture(t *testing.T) *remedyFixture {
	t.Helper()
	d.fixtureCount++
	id := 1000 + d.fixtureCount
	f := &remedyFixture{
		Broker: d.sharedBroker.ForTest(t), remedyDeployment: d, id: id,
		group: fmt.Sprint("group", id), project: fmt.Sprintf("group%d/shop", id),
		flow: fmt.Sprintf("-it's $(exit) %d", id), // a command must pass this name as text
	}
	f.request = &brokerv1.StartSessionRequest{Project: f.project, Flow: f.flow, Goal: "Fix it."}
	f.setup = remedySetup{
		flowList: "flows", consumer: defaultRemedyConsumer, service: "can: [delegate, answer, introspect, work]",
		groupLevels:   map[string]int{"developer": gitlabtest.Developer, "duo": gitlabtest.Developer, "owner": 50},
		projectLevels: map[string]int{"maintainer": gitlabtest.Maintainer},
	}
	d.orbit.SetFaults(orbittest.Faults{})
	f.applySetup()
	f.token = f.GetToken("developer")
	return f
}

// editSetup returns a step that applies the setup after edit has changed it.
func editSetup(edit func(*remedySetup)) func(*remedyFixture) {
	return func(f *remedyFixture) {
		edit(&f.setup)
		f.applySetup()
	}
}

// runSteps returns a step that runs each of steps.
func runSteps(steps ...func(*remedyFixture)) func(*remedyFixture) {
	return func(f *remedyFixture) {
		for _, step := range steps {
			step(f)
		}
	}
}

// runCommandAs returns a step that runs the broker command with arguments as username, or as the admin if that is
// empty. The arguments GROUP, PROJECT and FLOW stand for the names of the fixture.
func runCommandAs(username string, arguments ...string) func(*remedyFixture) {
	return func(f *remedyFixture) {
		token := brokertest.AdminToken
		if username != "" {
			token = f.GetToken(username)
		}
		replacer, expanded := strings.NewReplacer("GROUP", f.group, "PROJECT", f.project, "FLOW", f.flow), []string{}
		for _, argument := range arguments {
			expanded = append(expanded, replacer.Replace(argument))
		}
		f.RunCLI(token, expanded...).RequireSuccess()
	}
}

// applySetup stores f.setup in the broker, and with GitLab as the directory its members in GitLab.
func (f *remedyFixture) applySetup() {
	s := f.setup
	var users, consumers, groupKeys, projectKeys, accountKeys string
	if !strings.Contains(s.flow, "group:") {
		s.flow = "group: " + f.group + ", " + s.flow
	}
	if s.flowList != "" {
		consumers = fmt.Sprintf("%s: [{ id: %d, flow: %q, %s }],", s.flowList, f.id, f.flow, s.consumer)
	}
	if f.gitLab != nil {
		f.updateGitLab()
		accountKeys = "gitlab_token_env: BROKER_ACCOUNT_TOKEN_DUO,"
	} else {
		groupKeys = formatMembers(s.groupLevels)
		projectKeys = fmt.Sprintf("archived: %t, %s", s.isArchived, formatMembers(s.projectLevels))
		users = fmt.Sprintf(`users:
  - { id: 101, username: developer, email: developer@example.com, blocked: %t }
  - { id: 103, username: outsider, email: outsider@example.com }
  - { id: 104, username: maintainer, email: maintainer@example.com }
  - { id: 106, username: owner, email: owner@example.com }`, s.isUserBlocked)
	}
	f.ApplySetup(users + fmt.Sprintf(`
service_accounts: [{ id: 900, username: duo, email: duo@example.com, %[4]s %[5]s }]
services: [{ name: remedy-service, groups: [%[2]s], %[6]s }]
flows: [{ id: %[1]d, name: %[3]q, versions: [{ version: 1.1.0 }, { version: 1.0.0, %[7]s }], %[8]s }]
groups:
  - { id: 20, path: publisher }
  - { id: %[1]d, path: %[2]s, %[9]s %[10]s %[11]s }
projects: [{ id: %[1]d, path: %[2]s/shop, %[12]s %[13]s }]`,
		f.id, f.group, f.flow, accountKeys, s.account, s.service, s.version, s.flow,
		consumers, groupKeys, s.group, projectKeys, s.project))
}

func formatMembers(levelsByName map[string]int) string {
	rolesByLevel := map[int]string{20: "reporter", 30: "developer", 40: "maintainer", 50: "owner"}
	var members []string
	for username, level := range levelsByName {
		members = append(members, username+": "+rolesByLevel[level])
	}
	return "members: { " + strings.Join(members, ", ") + " },"
}

// updateGitLab makes the changes in the fake GitLab that its pages would make.
func (f *remedyFixture) updateGitLab() {
	developer := gitlabtest.User{ID: userIDsByName["developer"], Username: "developer"}
	if f.setup.isUserBlocked {
		developer.State = "blocked"
	}
	f.gitLab.PutUser(developer)
	f.gitLab.PutGroup(gitlabtest.Group{ID: f.id, Path: f.group})
	f.gitLab.PutProject(gitlabtest.Project{ID: f.id, Path: f.project, Archived: f.setup.isArchived})
	f.gitLab.PutMember(f.group, gitlabtest.Member{UserID: directoryAccountID, Level: gitlabtest.Reporter})
	for path, levels := range map[string]map[string]int{f.group: f.setup.groupLevels, f.project: f.setup.projectLevels} {
		for username, userID := range userIDsByName {
			f.gitLab.RemoveMember(path, userID)
			if level, isMember := levels[username]; isMember {
				f.gitLab.PutMember(path, gitlabtest.Member{UserID: userID, Level: level})
			}
		}
	}
}

// useReplicaWith returns a step that sends the calls to a new replica, whose environment also has env.
func useReplicaWith(env ...string) func(*remedyFixture) {
	return func(f *remedyFixture) {
		deployment := &brokertest.Deployment{
			DatabaseURL: f.Deployment.DatabaseURL, Env: slices.Concat(f.Deployment.Env, env),
		}
		replica := deployment.StartReplica(f.T, "--operator-contact", operatorContact)
		replica.Deployment = f.Deployment
		f.Broker = replica
	}
}

// useSharedReplica sends the calls to the replica whose configuration is correct.
func (f *remedyFixture) useSharedReplica() { f.Broker = f.sharedBroker.ForTest(f.T) }

// useTokenOf returns a step that makes the user or service name the caller.
func useTokenOf(name string) func(*remedyFixture) {
	return func(f *remedyFixture) { f.token = f.GetToken(name) }
}

// toRefusal returns the refusal in the result of an RPC, or nil if it succeeded.
func (f *remedyFixture) toRefusal(err error) *client.Refusal {
	refusal := client.RefusalOf(err)
	require.Equal(f.T, err == nil, refusal == nil, "expected a refusal, got %v", err)
	return refusal
}

// decodeRefusal returns the refusal in the JSON body of an HTTP error, or in the error of an MCP result.
func (f *remedyFixture) decodeRefusal(body string) *client.Refusal {
	type refusalJSON struct {
		Reason, Message string
		FixedBy         string `json:"fixed_by"`
		FixCommand      string `json:"fix_command"`
		FixURL          string `json:"fix_url"`
		OperatorContact string `json:"operator_contact"`
	}
	decoded := brokertest.DecodeJSON[refusalJSON](f.T, body)
	return &client.Refusal{
		Reason: brokerv1.Reason(brokerv1.Reason_value[decoded.Reason]), Guidance: decoded.Message, FixedBy: decoded.FixedBy,
		FixCommand: decoded.FixCommand, FixURL: decoded.FixURL, OperatorContact: decoded.OperatorContact,
	}
}

// callTool calls tool over MCP with the JSON arguments.
func (f *remedyFixture) callTool(tool, arguments string) *client.Refusal {
	result := f.ConnectMCP(f.token).Call(tool, arguments)
	if !result.IsError {
		return nil
	}
	return f.decodeRefusal(strings.TrimPrefix(result.StructuredJSON, `{"error":`))
}

func (f *remedyFixture) startSession() *client.Refusal {
	return f.toRefusal(brokertest.DiscardResult(f.NewClient(f.token).Sessions.StartSession(f.Context(), f.request)))
}

// startRun starts a session of developer, and stores it in f.run.
func (f *remedyFixture) startRun() {
	response, err := f.NewClientAs("developer").Sessions.StartSession(f.Context(), f.request)
	require.NoError(f.T, err)
	f.run = brokertest.Run{SessionID: response.GetSession().GetId(), Token: response.GetCredentials().GetToken()}
}

// becomeJob is startRun, and makes the run's job the caller.
func (f *remedyFixture) becomeJob() {
	f.startRun()
	f.token = f.run.Token
}

func (f *remedyFixture) readSession() *client.Refusal {
	request := &brokerv1.GetSessionRequest{SessionId: f.run.SessionID}
	return f.toRefusal(brokertest.DiscardResult(f.NewClient(f.token).Sessions.GetSession(f.Context(), request)))
}

// reportStatus returns a step in which the job of f.run reports status.
func reportStatus(status brokerv1.SessionStatus) func(*remedyFixture) {
	return func(f *remedyFixture) { require.NoError(f.T, f.ReportStatus(f.run.Token, status, "Which one?")) }
}

// authorizeRunToken returns a call in which a service asks whether the token of f.run has minimumLevel in its project.
func authorizeRunToken(minimumLevel int32) func(*remedyFixture) *client.Refusal {
	return func(f *remedyFixture) *client.Refusal {
		request := &brokerv1.AuthorizeRequest{Token: f.run.Token, Project: f.project, MinimumAccessLevel: minimumLevel}
		return f.toRefusal(
			brokertest.DiscardResult(f.NewClientAs("remedy-service").Identity.Authorize(f.Context(), request)),
		)
	}
}
