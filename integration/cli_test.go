package integration

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// byteOrderMark starts a text file that was saved on Windows.
const byteOrderMark = "\ufeff"

// TestDevCommand_PrintedInstructionsWork follows each instruction in the startup banner of `broker dev`.
func TestDevCommand_PrintedInstructionsWork(t *testing.T) {
	t.Parallel()
	dataDirectory := t.TempDir()
	broker := startDevServer(t, dataDirectory)

	t.Run("curl commands", func(t *testing.T) {
		pattern := `curl -s \S+?(/broker\S+) -H 'Authorization: ([^']+)' -H 'Content-Type: ([^']+)' -d '([^']+)'`
		commands := regexp.MustCompile(pattern).FindAllStringSubmatch(broker.Process.Stdout.String(), -1)
		require.Len(t, commands, 2)
		for index, expected := range []string{brokertest.NoSessionGuidance + `"`, `"SESSION_STATUS_CREATED"`} {
			command := commands[index]
			path, authorization, contentType, body := command[1], command[2], command[3], command[4]
			response := broker.ForTest(t).SendRequest(http.MethodPost, path, body,
				"Authorization", authorization, "Content-Type", contentType)
			assert.Contains(t, response.Body, expected)
		}
	})

	t.Run("MCP configuration", func(t *testing.T) {
		type mcpConfig struct {
			MCPServers map[string]struct {
				URL     string
				Headers struct{ Authorization string }
			}
		}
		server := brokertest.DecodeJSON[mcpConfig](t, broker.Process.WaitForStdout(`{"mcpServers".*`)).MCPServers["broker"]
		tools := brokertest.ConnectMCP(t, server.URL, "Authorization", server.Headers.Authorization)

		finished := callToolAndWait(tools, "start_duo_session", `{"project_id": "acme/web/shop", "goal": "Say hello."}`)
		assert.Equal(t, "Committed the goal.\n"+
			"Author: Duo Developer <duo-developer@example.com>\n"+
			"Committer: Example Developer <developer@example.com>", finished.Answer)

		asked := callToolAndWait(tools, "start_duo_session",
			`{"project_id": "acme/web/shop", "goal": "Ask me.", "flow": "ask"}`)
		assert.Equal(t, "Which branch should I start from?", asked.Answer)
		input := brokertest.BuildWorkflowArguments(asked.WorkflowID, `, "human_approval": false, "human_message": "main"`)
		assert.Equal(t, `You answered "main"`, callToolAndWait(tools, "send_duo_session_input", input).Answer)
	})

	t.Run("example service", func(t *testing.T) {
		env := []string{"BROKER_URL=" + broker.URL, "BROKER_TOKEN=" + getPrintedToken(broker, "chatops")}
		output := brokertest.StartProgram(t, brokertest.GetProgramPath(t, "service"), env).RequireSuccess()
		assert.Regexp(t, `(?s)^reporter was refused with ROLE_TOO_LOW.*developer is finished.\nCommitted the goal`, output)
	})

	const goal = "Run by the caller."
	start := broker.RunCLI(getPrintedToken(broker, "developer"),
		"session", "start", "--project", brokertest.ShopPath, "--flow", "triage", "--goal", goal)
	broker.VerifyJWT(start.WaitForStdout(`Token +(\S+)`), &sessionClaims{})

	stopBroker(broker)
	restarted := startDevServer(t, dataDirectory)
	sessions := restarted.RunCLI(getPrintedToken(restarted, "developer"), "session", "list").RequireSuccess()
	assert.Contains(t, sessions, goal, "the data persists across a restart")
	stopBroker(restarted)
}

// startDevServer starts `broker dev` in dataDirectory and waits for the end of its startup banner.
func startDevServer(t *testing.T, dataDirectory string) *brokertest.Broker {
	t.Helper()
	process := brokertest.StartCommand(t, nil, "dev", "--listen=127.0.0.1:0", "--data-dir", dataDirectory)
	process.WaitForStdout("Ctrl-C")
	return &brokertest.Broker{T: t, Process: process, URL: process.WaitForStdout(`serving (\S+),`)}
}

// getPrintedToken returns the token that the startup banner of devServer shows for the user or service name.
func getPrintedToken(devServer *brokertest.Broker, name string) string {
	return devServer.Process.WaitForStdout(name + ` +(brk_\w+)`)
}

// callToolAndWait calls tool with arguments, then polls the session until it ends or asks a question.
func callToolAndWait(tools brokertest.MCPClient, tool, arguments string) brokertest.ToolResult {
	result := tools.Call(tool, arguments)
	for result.Status == "created" || result.Status == "running" {
		result = tools.Call("get_duo_session", brokertest.BuildWorkflowArguments(result.WorkflowID, `, "wait_seconds": 25`))
	}
	return result
}

func TestServerCommands_RefuseUnsafeSettings(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	const databasePassword = "hunter2"
	const invalidDatabaseURL = "postgres://u:" + databasePassword + "@h:x/"
	for _, test := range []struct{ name, variable, expectedError string }{
		{"no secret", "BROKER_SECRET=", "BROKER_SECRET is required"},
		{"wrong secret", "BROKER_SECRET=" + strings.ToUpper(brokertest.Secret), "BROKER_SECRET does not decrypt"},
		{"short admin token", "BROKER_ADMIN_TOKEN=short", "32 characters or more"},
		{"public URL without a scheme", "BROKER_PUBLIC_URL=broker.example.com", "--public-url must be an address"},
		{"invalid database URL", "BROKER_DATABASE_URL=" + invalidDatabaseURL, "database URL is malformed"},
	} {
		t.Run("serve with "+test.name, func(t *testing.T) {
			env := append(slices.Clone(broker.Deployment.Env), test.variable)
			stderr := brokertest.StartCommand(t, env, "serve").RequireExitCode(brokertest.ExitFailure)
			assert.Contains(t, stderr, test.expectedError)
			assert.NotContains(t, stderr, databasePassword)
		})
	}

	t.Run("dev with a database that has another setup", func(t *testing.T) {
		broker.ForTest(t).RequireNoWrites(func() {
			dev := brokertest.StartCommand(t, broker.Deployment.Env, "dev", "--data-dir", t.TempDir())
			assert.Contains(t, dev.RequireExitCode(brokertest.ExitFailure), "already contains another setup")
		})
	})

	t.Run("dev on an address that is not loopback", func(t *testing.T) {
		dev := brokertest.StartCommand(t, nil, "dev", "--listen=0.0.0.0:0")
		assert.Contains(t, dev.RequireExitCode(brokertest.ExitFailure), "loopback")
	})
}

const newUserSetup = "users: [{ id: 200, username: new, email: new@example.com }]\n"

// runApplyCommand starts `broker apply` with token and flags, for a file that contains setup.
func runApplyCommand(broker *brokertest.Broker, token, setup string, flags ...string) *brokertest.Process {
	broker.T.Helper()
	path := brokertest.WriteTempFile(broker.T, setup)
	return broker.RunCLI(token, append([]string{"apply", "-f", path}, flags...)...)
}

func TestApplyCommand_WritesNothingUnlessItAppliesChanges(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	developerToken := broker.GetToken("developer")
	changedSetup := newUserSetup + brokertest.BuildShopSetup("", "version: 1.0.0")

	broker.RequireNoWrites(func() {
		t.Run("dry run", func(t *testing.T) {
			output := runApplyCommand(broker.ForTest(t), brokertest.AdminToken, changedSetup, "--dry-run").RequireSuccess()
			assert.Regexp(t, `(?s)added +user new\nchanged +project acme/web/shop\n.*kept .*`+
				`warning +triage in acme/web/shop: COMPOSITE_IDENTITY_REQUIRED.*dry run`, output)
		})
		t.Run("unknown member", func(t *testing.T) {
			setup := changedSetup + "\ngroups: [{ id: 12, path: acme/x, members: { nobody: owner } }]"
			stderr := runApplyCommand(broker.ForTest(t), brokertest.AdminToken, setup).RequireExitCode(brokertest.ExitRefused)
			assert.Contains(t, stderr, `line 3: there is no user or service account "nobody"`)
		})
		t.Run("same setup with a byte order mark and CRLF", func(t *testing.T) {
			setup := byteOrderMark + strings.ReplaceAll(brokertest.BaseSetup, "\n", "\r\n")
			output := runApplyCommand(broker.ForTest(t), brokertest.AdminToken, setup).RequireSuccess()
			assert.Contains(t, output, "0 added, 0 changed, 0 removed")
		})
		t.Run("caller is not an admin", func(t *testing.T) {
			stderr := runApplyCommand(broker.ForTest(t), developerToken, changedSetup).RequireExitCode(brokertest.ExitRefused)
			assert.Contains(t, stderr, "TOKEN_NOT_ALLOWED")
		})
	})
}

func TestApplyCommand_PruneKeepsHistoryAndRevokesTokens(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	colleague := broker.NewClientAs("colleague")

	output := runApplyCommand(broker, brokertest.AdminToken, newUserSetup, "--prune").RequireSuccess()
	assert.Contains(t, output, "removed  project acme/web/shop")
	assert.Equal(t, brokertest.ShopPath, broker.GetSession(run.SessionID).ProjectPath, "a session outlives its project")
	audit := broker.RunCLI(brokertest.AdminToken, "audit", "--project", brokertest.ShopPath, "--user", "developer")
	assert.Contains(t, audit.RequireSuccess(), "session.started")

	// Adding a removed user again does not restore their token.
	broker.ApplySetup(brokertest.BaseSetup)
	_, err := colleague.Sessions.ListSessions(t.Context(), &brokerv1.ListSessionsRequest{})
	brokertest.RequireReason(t, err, brokerv1.Reason_UNAUTHENTICATED)
}

func TestTokenCommands_CreateListAndRevoke(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	runTokenCommand := func(args ...string) *brokertest.Process {
		return broker.RunCLI(brokertest.AdminToken, append([]string{"token"}, args...)...)
	}

	output := runTokenCommand("create", "--user", "Developer", "--scope", "read_api").RequireSuccess()
	require.Regexp(t, `^brk_\w+\n$`, output)
	token := strings.TrimSpace(output)
	assert.NotContains(
		t,
		strings.Join(broker.DumpDatabase(), ""),
		strings.TrimPrefix(token, "brk_"),
		"only a hash is stored",
	)

	tokenFile := brokertest.WriteTempFile(t, byteOrderMark+token+"\r\n")
	env := []string{"BROKER_URL=" + broker.URL, "BROKER_TOKEN_FILE=" + tokenFile}
	brokertest.StartCommand(t, env, "session", "list").RequireSuccess()

	assert.Regexp(t, `1 +developer +read_api +active`, runTokenCommand("list").RequireSuccess())
	assert.Regexp(t, `1 +developer +read_api +revoked`, runTokenCommand("revoke", "1").RequireSuccess())
	assert.Contains(t, broker.RunCLI(token, "session", "list").RequireExitCode(brokertest.ExitRefused), "was revoked")

	for commandLine, expectedError := range map[string]string{
		"create --user duo":                    "is a service account",
		"create --service nobody":              "is not in the directory",
		"create --user developer --scope sudo": "must be api",
		"revoke":                               "only one of them",
		"revoke 99":                            "is not that of any token",
	} {
		stderr := runTokenCommand(strings.Fields(commandLine)...).RequireExitCode(brokertest.ExitRefused)
		assert.Contains(t, stderr, expectedError, commandLine)
	}
}

func TestSessionCommands_RunSessionAndRecordAuditEvents(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	serviceToken := broker.GetToken("chat-service")

	// A service starts session 1, with a goal that contains an escape sequence.
	goalFile := brokertest.WriteTempFile(t, byteOrderMark+"Red \x1b[31malert\r\nSecond line\r\n")
	start := broker.RunCLI(serviceToken,
		"session", "start", "--project", "7", "--on-behalf-of", "developer", "--goal-file", goalFile)
	assert.NotContains(t, start.RequireSuccess(), "\x1b", "a goal cannot send escape sequences to the terminal")
	assert.Equal(t, "Red \x1b[31malert\nSecond line", broker.GetSession(1).Goal)

	// The job asks for approval, with an invisible character in its message.
	claim, err := broker.ClaimSession("worker-service", 1)
	require.NoError(t, err)
	report := broker.RunCLI(claim.Credentials.Token, "session", "report", "--status", "plan_approval_required",
		"-m", "A plan.\U000E0041", "--artifact", "note,https://h/1,One, two")
	assert.Empty(t, report.RequireSuccess())
	assert.Regexp(t, `(?s)https://h/1 One, two.*A plan.<U\+E0041>.*broker session send 1 --pending-id 1 --approve`,
		broker.RunCLI(serviceToken, "session", "get", "1").RequireSuccess())

	// The service approves, and a maintainer cancels.
	broker.RunCLI(serviceToken, "session", "send", "1").RequireExitCode(brokertest.ExitUsage)
	broker.RunCLI(serviceToken, "session", "send", "1", "--approve").RequireSuccess()
	broker.RunCLI(broker.GetToken("maintainer"), "session", "cancel", "1").RequireSuccess()
	stoppedSessions := broker.RunCLI(serviceToken, "session", "list", "--status", "stopped", "--json").RequireSuccess()
	assert.Contains(t, stoppedSessions, `"endReason":"END_REASON_CANCELED"`)

	t.Run("audit events", func(t *testing.T) {
		auditor := broker.ForTest(t).NewClientAs("audit-service")
		response, err := auditor.Admin.ListAuditEvents(t.Context(), &brokerv1.ListAuditEventsRequest{SessionId: 1})
		require.NoError(t, err)
		var actions []string
		for _, event := range response.Events {
			actions = append(actions, event.Action+" "+event.Actor)
			assert.Equal(t, "developer", event.User.Username)
			assert.Equal(t, "chat-service", event.Service)
			assert.Equal(t, "duo", event.ServiceAccount.Username)
			assert.EqualValues(t, 1, event.SessionId)
		}
		assert.Equal(t, []string{
			"session.ended user:maintainer",
			"session.answered service:chat-service",
			"session.asked job",
			"session.claimed service:worker-service",
			"session.started service:chat-service",
		}, actions)
	})

	t.Run("audit command", func(t *testing.T) {
		broker := broker.ForTest(t)
		runAudit := func(flags ...string) string {
			return broker.RunCLI(brokertest.AdminToken, append([]string{"audit"}, flags...)...).RequireSuccess()
		}
		assert.Contains(t, runAudit("--user", "maintainer", "--since", "1h"), "session.ended")
		assert.Contains(t, runAudit("--until", "2020-01-01"), "no events")

		firstPageFlags := []string{"--session=1", "--since=1h", "--limit=1"}
		_, nextPageFlags, _ := strings.Cut(runAudit(firstPageFlags...), "or add ")
		assert.Contains(t, runAudit(append(firstPageFlags, strings.Fields(nextPageFlags)...)...), "session.answered")

		broker.RunCLI(serviceToken, "audit").RequireExitCode(brokertest.ExitRefused)
	})
}

func TestHaltCommands_HaltExplainAndResume(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	runAsAdmin := func(args ...string) string { return broker.RunCLI(brokertest.AdminToken, args...).RequireSuccess() }

	assert.Equal(t, "Halted: flow triage.\n", runAsAdmin("halt", "--flow", "TRIAGE"))
	assert.Regexp(t,
		`(?s)developer/v1 1.0.0, run by the worker, can start.*triage.*cannot start\n  FAIL  no halt covers it\n +HALTED`,
		runAsAdmin("explain", "--project", brokertest.ShopPath, "--user", "developer"))
	assert.Equal(t, "Nothing is halted.\n", runAsAdmin("resume", "--flow", "triage"))

	// A user cannot explain the access of another user.
	explain := broker.RunCLI(
		broker.GetToken("developer"),
		"explain",
		"--project",
		brokertest.ShopPath,
		"--user",
		"maintainer",
	)
	explain.RequireExitCode(brokertest.ExitRefused)

	// An environment variable does not narrow the target of a halt.
	env := []string{"BROKER_URL=" + broker.URL, "BROKER_TOKEN=" + brokertest.AdminToken, "BROKER_FLOW=triage"}
	assert.Equal(t, "Halted: everything.\n", brokertest.StartCommand(t, env, "halt").RequireSuccess())
}
