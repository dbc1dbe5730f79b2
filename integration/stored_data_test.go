package integration

import (
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// Each release adds a directory to testdata/databases. It contains a dump of the release's database, the developer's
// token, and the responses that the release gave. Every later version must give the same responses from that dump.

const (
	dumpsDirectory = "testdata/databases"
	// waitingSessionID is the session of a dump that waits for an answer to dumpQuestion.
	waitingSessionID = 2
	dumpQuestion     = "Which branch?"
)

var newDumpName = flag.String("write-dump", "",
	"first add a dump of this version's database, under this name, to "+dumpsDirectory)

// dumpFlags keep the URLs in the responses constant, and keep the sessions of a dump from expiring.
var dumpFlags = []string{"--public-url=http://broker.example.com", "--claim-timeout=900000h", "--wait-timeout=900000h"}

func TestStoredData_OfEveryReleaseIsReadable(t *testing.T) {
	t.Parallel()
	if *newDumpName != "" {
		writeDump(t, filepath.Join(dumpsDirectory, *newDumpName))
	}
	directories, err := filepath.Glob(filepath.Join(dumpsDirectory, "*"))
	require.NoError(t, err)
	require.NotEmpty(t, directories)
	for _, directory := range directories {
		t.Run(filepath.Base(directory), func(t *testing.T) {
			broker := startBrokerFromDump(t, directory)
			assertRecordedResponses(broker, directory)
			assertRecordedKeysPublished(broker, directory)
			assertStoredStateIsUsable(broker, readDumpFile(t, directory, "token"))
		})
	}
}

// readDumpFile returns the content of the file name in directory.
func readDumpFile(t *testing.T, directory, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(directory, name))
	require.NoError(t, err)
	return string(content)
}

// startBrokerFromDump restores the dump in directory to a new database, and starts a broker, which migrates it.
func startBrokerFromDump(t *testing.T, directory string) *brokertest.Broker {
	t.Helper()
	deployment := brokertest.NewDeployment(t, nil, dumpFlags...)
	conn, err := pgx.Connect(t.Context(), deployment.DatabaseURL)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), readDumpFile(t, directory, "dump.sql"))
	require.NoError(t, err)
	require.NoError(t, conn.Close(t.Context()))
	return deployment.StartReplica(t)
}

// fetchRecordedResponses calls the RPCs whose responses a dump records, and returns the responses by file name.
func fetchRecordedResponses(broker *brokertest.Broker) map[string]proto.Message {
	t, admin := broker.T, broker.NewAdminClient()
	t.Helper()
	sessions, err := admin.Sessions.ListSessions(t.Context(), &brokerv1.ListSessionsRequest{})
	require.NoError(t, err)
	for _, session := range sessions.GetSessions() {
		session.StatusDetail = "" // It is computed for each response, and is not stored.
	}
	tokens, err := admin.Admin.ListTokens(t.Context(), &brokerv1.ListTokensRequest{})
	require.NoError(t, err)
	events, err := admin.Admin.ListAuditEvents(t.Context(), &brokerv1.ListAuditEventsRequest{PageSize: 100})
	require.NoError(t, err)
	return map[string]proto.Message{"sessions.json": sessions, "tokens.json": tokens, "audit.json": events}
}

// assertRecordedResponses compares the responses of broker with those in directory.
func assertRecordedResponses(broker *brokertest.Broker, directory string) {
	t := broker.T
	for name, actual := range fetchRecordedResponses(broker) {
		expected := actual.ProtoReflect().New().Interface()
		require.NoError(t, protojson.Unmarshal([]byte(readDumpFile(t, directory, name)), expected))
		if audit, isAudit := actual.(*brokerv1.ListAuditEventsResponse); isAudit {
			// Drop the events that are newer than the dump, because the broker may have rotated its keys at startup.
			recordedCount := len(expected.(*brokerv1.ListAuditEventsResponse).Events)
			audit.Events = audit.Events[len(audit.Events)-recordedCount:]
		}
		assert.True(t, proto.Equal(expected, actual), "the response differs from %s:\n%v", name, actual)
	}
}

// assertRecordedKeysPublished asserts that broker publishes each signing key that is recorded in directory.
func assertRecordedKeysPublished(broker *brokertest.Broker, directory string) {
	type keySet struct{ Keys []struct{ Kid string } }
	recorded := brokertest.DecodeJSON[keySet](broker.T, readDumpFile(broker.T, directory, "jwks.json"))
	published := broker.SendRequest(http.MethodGet, "/.well-known/jwks.json", "").Body
	for _, key := range recorded.Keys {
		assert.Contains(broker.T, published, key.Kid)
	}
}

// assertStoredStateIsUsable continues the waiting session of a dump with developerToken, and asserts that the stored
// tool rules, MCP servers and halt apply.
func assertStoredStateIsUsable(broker *brokertest.Broker, developerToken string) {
	t, developer := broker.T, broker.NewClient(developerToken)
	require.NoError(t, broker.SendAnswer(developer, waitingSessionID, anyPendingID, "main"))
	claim, err := developer.Runs.ClaimSession(t.Context(), &brokerv1.ClaimSessionRequest{SessionId: waitingSessionID})
	require.NoError(t, err)
	assert.Equal(t, dumpQuestion, claim.Exchanges[0].Question)

	token := claim.Credentials.Token
	assert.Equal(t, "TOOL_DENIED", broker.ConnectMCP(token).Call("list_duo_sessions", "{}").JoinReasons())
	config := broker.SendRequest(http.MethodGet, "/connection-config", "", "Private-Token", token)
	assert.Contains(t, config.Body, `"docs":{"URL":"https://mcp.example.com/"`)

	_, err = developer.Sessions.StartSession(t.Context(), brokertest.NewStartRequest(brokertest.WorkerFlow, "true"))
	refusal := brokertest.RequireReason(t, err, brokerv1.Reason_HALTED)
	assert.Empty(t, refusal.Also)
}

// writeDump fills a new database through a broker, and writes the files of its dump to directory.
func writeDump(t *testing.T, directory string) {
	broker := brokertest.NewDeployment(t, nil, dumpFlags...).StartReplica(t)
	createDumpSetup(broker)
	developerToken := createDumpTokens(broker)
	createDumpSessions(broker)
	applyHalt(broker, &brokerv1.HaltRequest{Flow: brokertest.WorkerFlow})

	files := map[string]string{
		"token":     developerToken,
		"jwks.json": broker.SendRequest(http.MethodGet, "/.well-known/jwks.json", "").Body,
	}
	for name, response := range fetchRecordedResponses(broker) {
		files[name] = protojson.Format(response)
	}
	stopBroker(broker)
	files["dump.sql"] = runPgDump(t, broker.Deployment.DatabaseURL)

	require.NoError(t, os.MkdirAll(directory, 0o755))
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte(content), 0o644))
	}
}

// createDumpSetup applies a setup that has tool rules, an MCP server and group settings.
func createDumpSetup(broker *brokertest.Broker) {
	broker.ApplySetup(
		brokertest.BaseSetup,
		brokertest.BuildAcmeSettingsSetup(`tool_rules: { run_command: ask }, settings: { seats: [developer] },
			mcp_servers: [{ key: docs, url: "https://mcp.example.com/" }]`),
		brokertest.BuildCallerFlowSetup(brokertest.DefaultFlowKeys+"tools: [get_duo_session, list_duo_sessions]"),
		`projects: [{ id: 8, path: acme/docs, tool_rules: { list_duo_sessions: deny },
			flows: [{ id: 1, flow: triage, `+brokertest.DefaultConsumerKeys+" }] }]",
	)
}

// createDumpTokens creates a revoked service token, and returns a token of the developer that is valid for ten years.
func createDumpTokens(broker *brokertest.Broker) string {
	const tenYears = 10 * 365 * 24 * time.Hour
	token := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "developer", ExpiresIn: durationpb.New(tenYears)})
	broker.Deployment.Tokens.Store("developer", token)
	broker.GetToken("chat-service")
	revokeTokens(broker, &brokerv1.RevokeTokensRequest{Service: "chat-service"})
	return token
}

// createDumpSessions creates a finished, a waiting, a canceled and a queued session, in this order.
func createDumpSessions(broker *brokertest.Broker) {
	t := broker.T
	job := broker.NewClient(broker.StartRun("developer").Token)
	_, err := job.Runs.ReportSession(t.Context(), &brokerv1.ReportSessionRequest{
		Status:    brokertest.StatusFinished,
		Message:   "Done ✓",
		Artifacts: []*brokerv1.Artifact{{Kind: "merge_request", Title: "Fix", Url: "https://gitlab.example.com/mr/1"}},
	})
	require.NoError(t, err)

	waiting, err := startSessionAs(broker, "developer", &brokerv1.StartSessionRequest{
		Project: "acme/docs", Flow: brokertest.CallerFlow, Goal: "Ask.", RequestId: "r",
	})
	require.NoError(t, err)
	require.NoError(t, broker.ReportStatus(waiting.Credentials.Token, brokertest.StatusInputRequired, dumpQuestion))

	require.NoError(t, broker.CancelSession(broker.NewAdminClient(), broker.QueueSession("Canceled.")))
	broker.QueueSession("Queued.")
}

// runPgDump returns a dump of databaseURL as plain SQL, without comments, empty lines and psql commands.
func runPgDump(t *testing.T, databaseURL string) string {
	t.Helper()
	args := []string{"--no-owner", "--inserts", "--exclude-table-data=river_job", databaseURL}
	output, err := exec.CommandContext(t.Context(), "pg_dump", args...).Output()
	require.NoError(t, err)
	nonSQLLines := regexp.MustCompile(`(?m)^(--.*|\\.*|)\n`)
	return strings.TrimSpace(nonSQLLines.ReplaceAllString(string(output), ""))
}
