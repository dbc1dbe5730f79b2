package integration

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/gateway/modelproxy/modeltest"
)

// TestSecrets_DoNotAppearInAnyOutput runs sessions that mishandle their secrets, sends each secret in fields that are
// not meant for it, and then searches everything that the broker has written.
func TestSecrets_DoNotAppearInAnyOutput(t *testing.T) {
	t.Parallel()
	collectorVariable, traces := startTraceCollector(t)
	original := brokertest.NewGitLabFixture(t,
		brokertest.DisableGitLabCacheFlag, "--log-level=debug", "--metrics-listen=127.0.0.1:0")
	// The test uses a second replica, which also has Orbit, a model provider's key and tracing.
	_, orbitEnv := brokertest.StartOrbit(t)
	original.Deployment.Env = slices.Concat(original.Deployment.Env, orbitEnv, brokertest.ModelKeyEnv,
		[]string{collectorVariable})
	fixture := original.WithBroker(original.StartReplica())

	job, idToken, jobResponse := runJobThatPrintsSecrets(fixture, original.URL)
	run := fixture.StartRun("developer")
	secrets := map[string]string{
		"admin token":            brokertest.AdminToken,
		"broker secret":          brokertest.Secret,
		"Orbit secret":           brokertest.OrbitSecret,
		"model key":              brokertest.ModelKey,
		"model provider's key":   modeltest.Key,
		"pipeline ID token":      idToken,
		"session token":          run.Token,
		"workflow service token": fetchWorkflowServiceToken(original.Broker, run),
		"user token":             fixture.GetToken("developer"),
		"service token":          fixture.GetToken("gateway-service"),
		"unknown token":          "glpat-a-mistyped-token",
	}
	maps.Copy(secrets, fixture.OperatorTokens)

	require.NoError(t, fixture.AppendLog(run.Token, &logAppend{Content: run.Token}))
	responses := append(callToolsWithSessionToken(fixture, run), jobResponse, fixture.ReadLog(run.SessionID))
	responses = append(responses, sendSecretsInWrongFields(fixture, secrets)...)
	responses = append(responses, callProviderThatEchoesKey(t, fixture)...)
	// Error messages about a GitLab outage must not contain secrets either.
	fixture.GitLab.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	responses = append(responses, sendSecretsInWrongFields(fixture, secrets)...)
	doctor := brokertest.StartCommand(t, fixture.Deployment.Env, "doctor")
	doctor.RequireExitCode(brokertest.ExitFailure)

	metrics, databaseDump := scrapeMetrics(fixture.Broker), fixture.DumpDatabase()
	stopBroker(fixture.Broker) // Flushes the traces.

	for outputName, output := range map[string]string{
		"logs":          original.Process.Stderr.String() + fixture.Process.Stderr.String() + job.Stderr.String(),
		"CI job output": job.Stdout.String(),
		"responses":     strings.Join(responses, "\n"),
		"doctor output": doctor.Stdout.String(),
		"metrics":       metrics,
		"traces":        traces.String(),
		"database":      strings.Join(databaseDump, ""),
	} {
		require.NotEmpty(t, output, outputName)
		for secretName, secret := range secrets {
			if containsSecret(output, secret) {
				t.Errorf("found the %s in the %s", secretName, outputName)
			}
		}
	}
}

// runJobThatPrintsSecrets runs a CI job that pushes a commit, reports its secrets and prints its environment. It
// returns the job's process, its ID token for the audience publicURL, and the responses with the session and its log.
func runJobThatPrintsSecrets(
	fixture brokertest.GitLabFixture, publicURL string,
) (job *brokertest.Process, idToken, response string) {
	const script = `git clone -q $BROKER_GIT_URL . && git commit -q --allow-empty -m m && ` +
		`git push -q origin HEAD:refs/heads/$BROKER_BRANCH && broker session report -m "$BROKER_TOKEN $MODEL_KEY" && env`
	fixture.ApplySetup(
		brokertest.BuildWorkerFlowSetup(`secret_env: [MODEL_KEY], command: [sh, -c, 'eval "$DUO_WORKFLOW_GOAL"']`))
	tools := fixture.ConnectMCP(fixture.GetToken("developer"))
	sessionID := tools.Call("start_duo_session", `{"project_id": "7", "goal": `+strconv.Quote(script)+`}`).WorkflowID

	idToken = fixture.GitLab.SignIDToken(fixture.WaitForPipeline(sessionID).ID, publicURL, nil)
	env := []string{"BROKER_URL=" + fixture.URL, "BROKER_TOKEN=" + idToken, "MODEL_KEY=" + brokertest.ModelKey}
	job = brokertest.StartCommand(fixture.T, env, "job", "--trust-jobs", "--session", strconv.FormatInt(sessionID, 10))
	job.RequireSuccess()
	arguments := brokertest.BuildWorkflowArguments(sessionID, "")
	sessionLog := fixture.ReadCompleteLog(sessionID)
	require.Contains(fixture.T, sessionLog, "MODEL_KEY=[MASKED]")
	return job, idToken, tools.Call(
		"get_duo_session",
		arguments,
	).Text + tools.Call(
		"get_duo_session_log",
		arguments,
	).Text +
		sessionLog
}

// callToolsWithSessionToken calls a tool that requires approval, with the token of run as an argument, and an Orbit
// tool. It returns their responses, and the session, which includes the pending call.
func callToolsWithSessionToken(fixture brokertest.GitLabFixture, run brokertest.Run) []string {
	fixture.GitLab.AddIssue(brokertest.ShopID, "An issue", "")
	fixture.ApplySetup("projects: [{ id: 7, path: acme/web/shop, tool_rules: { save_note: ask } }]")
	const graphQuery = `{"query": {"query_type": "traversal", "nodes": [{"id": "p", "entity": "Project"}]}}`
	tools := fixture.ConnectMCP(run.Token)
	return []string{
		tools.Call("save_note", `{"work_item_iid": 1, "body": "`+run.Token+`"}`).Text,
		tools.Call("query_graph", graphQuery).Text,
		fixture.GetSession(run.SessionID).String(),
	}
}

// callProviderThatEchoesKey calls a model whose provider repeats its key in a header, in generated text, in errors and
// in a malformed response. It returns the headers and the bodies of the responses.
func callProviderThatEchoesKey(t *testing.T, fixture brokertest.GitLabFixture) []string {
	t.Helper()
	provider := modeltest.NewProvider()
	server := httptest.NewServer(provider)
	defer server.Close()
	fixture.ApplySetup(
		brokertest.BuildModelProviderSetup(server.URL), brokertest.BuildModelFlowSetup("model_provider: anthropic"))
	run := fixture.StartRun("developer")
	var responses []string
	callModel := func(expectedStatus int) {
		for _, body := range []string{plainMessageBody, streamMessageBody} {
			response := sendMessage(fixture.Broker, run, body)
			require.Equal(t, expectedStatus, response.StatusCode, response.Body)
			responses = append(responses, fmt.Sprint(response.Header), response.Body)
		}
	}
	for _, testCase := range []struct{ providerStatus, expectedStatus int }{
		{0, http.StatusOK},
		{http.StatusBadRequest, http.StatusBadRequest},
		{http.StatusUnauthorized, http.StatusServiceUnavailable},
	} {
		provider.SetReply(modeltest.Reply{
			Status: testCase.providerStatus, ErrorMessage: modeltest.Key, Chunks: []string{modeltest.Key},
			Header: http.Header{"X-Echo": {modeltest.Key}}, Usage: modeltest.DefaultReply.Usage, Compress: true,
		})
		callModel(testCase.expectedStatus)
	}
	fixture.ApplySetup(brokertest.BuildModelProviderSetup(startKeyEchoServer(t)))
	callModel(http.StatusServiceUnavailable)
	return responses
}

// sendSecretsInWrongFields sends each of secrets as a credential and as an argument of several endpoints, and returns
// the responses.
func sendSecretsInWrongFields(fixture brokertest.GitLabFixture, secrets map[string]string) []string {
	var responses []string
	for _, secret := range secrets {
		_, authorizeErr := fixture.AuthorizeToken(secret, "https://user:"+secret+"@host/acme/docs", 0)
		responses = append(responses,
			fmt.Sprint(authorizeErr),
			fixture.PostMCP(secret, brokertest.BuildToolCall("cancel_duo_session", "{}")).Body,
			fixture.SendREST(secret, http.MethodGet, "projects/7?private_token="+secret, "").Body,
			fixture.IntrospectAs("gateway-service", secret).Body,
			fixture.SendRequest(http.MethodPost, "/broker.v1.SessionService/GetSession", `{"sessionId": "`+secret+`"}`,
				"Private-Token", brokertest.AdminToken, "Content-Type", "application/json").Body,
			fixture.SendRequest(http.MethodPost, "/sign-in", "token="+secret,
				"Content-Type", "application/x-www-form-urlencoded").Body,
		)
	}
	return responses
}

// containsSecret reports whether text contains the last 40 bytes of secret, as they are, in hex or in base64. It uses
// the suffix because only the signature of a JWT is secret.
func containsSecret(text, secret string) bool {
	suffix := []byte(secret[max(len(secret)-40, 0):])
	return strings.Contains(text, string(suffix)) ||
		strings.Contains(text, hex.EncodeToString(suffix)) ||
		strings.Contains(text, base64.StdEncoding.EncodeToString(suffix))
}
