package worker

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/text"
)

// SecretNamesVariable is the environment variable of a job that lists, separated by spaces, the variables whose values
// `broker session report` must mask.
const SecretNamesVariable = "BROKER_SECRET_ENV"

// readSecretVariables returns the value of each variable in secret_env. It returns an error that names the first
// variable that the runner does not have, or must not pass on.
func (j *job) readSecretVariables() (map[string]string, error) {
	variables := map[string]string{}
	for _, name := range j.claim.GetSecretEnv() {
		value := os.Getenv(name)
		isWithheld := slices.ContainsFunc(j.withheldSecrets, func(secret string) bool {
			return strings.Contains(value, secret)
		})
		if isWithheld || access.IsReservedVariable(name) {
			return nil, fmt.Errorf("the flow's secret_env lists %s, which is reserved or contains a token of the runner "+
				"itself. An operator must remove it from the flow", name)
		}
		if value == "" {
			return nil, fmt.Errorf("the flow's secret_env lists %s, which is not set on the runner. An operator must "+
				"set it in the environment of the worker, or as a CI/CD variable of the runner project", name)
		}
		variables[name] = value
	}
	return variables, nil
}

// listSecrets returns the values to mask in the output of the command.
func (j *job) listSecrets(secretVariables map[string]string) []string {
	secrets := append([]string{j.claim.GetCredentials().GetToken()}, j.withheldSecrets...)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		if proxyURL, err := url.Parse(j.sandbox.GetVariables()[name]); err == nil && proxyURL.User != nil {
			secrets = append(secrets, proxyURL.User.String()+"@")
		}
	}
	return slices.AppendSeq(secrets, maps.Values(secretVariables))
}

// buildEnvironment writes the input file, and returns the complete environment of the command as sorted NAME=value
// entries. The variables of the flow override those of the machine, but not those of the session.
func (j *job) buildEnvironment(secretVariables map[string]string) (environment []string, err error) {
	variables := j.sandbox.GetVariables()
	maps.Copy(variables, j.claim.GetEnv())
	maps.Copy(variables, secretVariables)
	if len(secretVariables) > 0 {
		variables[SecretNamesVariable] = strings.Join(j.claim.GetSecretEnv(), " ")
	}

	brokerURL := strings.TrimRight(j.brokerURL, "/")
	maps.Copy(variables, buildSessionVariables(brokerURL, j.claim))
	maps.Copy(variables, buildModelVariables(brokerURL, j.claim))
	maps.Copy(variables, buildGitConfigVariables(brokerURL))
	if omittedCount := j.claim.GetOmittedExchangeCount(); omittedCount > 0 {
		variables["BROKER_INPUT_OMITTED"] = strconv.Itoa(int(omittedCount))
	}
	variables["BROKER_INPUT_FILE"], err = j.sandbox.WriteFile("input.json", encodeInputFile(j.claim.GetExchanges()))

	for _, name := range slices.Sorted(maps.Keys(variables)) {
		environment = append(environment, name+"="+variables[name])
	}
	return environment, err
}

// buildSessionVariables returns the variables for the goal, identity and token of claim. Every URL points to
// brokerURL, so that no tool sends the token to another host.
func buildSessionVariables(brokerURL string, claim *brokerv1.ClaimSessionResponse) map[string]string {
	session, credentials := claim.GetSession(), claim.GetCredentials()
	return map[string]string{
		"DUO_WORKFLOW_GOAL":        session.GetGoal(),
		"DUO_WORKFLOW_WORKFLOW_ID": strconv.FormatInt(session.GetId(), 10),
		"DUO_WORKFLOW_DEFINITION":  session.GetFlow(),
		"DUO_WORKFLOW_PROJECT_ID":  strconv.FormatInt(session.GetProjectId(), 10),
		"GITLAB_PROJECT_PATH":      session.GetProjectPath(),

		"GIT_AUTHOR_NAME":     credentials.GetGitAuthor().GetName(),
		"GIT_AUTHOR_EMAIL":    credentials.GetGitAuthor().GetEmail(),
		"GIT_COMMITTER_NAME":  credentials.GetGitCommitter().GetName(),
		"GIT_COMMITTER_EMAIL": credentials.GetGitCommitter().GetEmail(),

		"BROKER_TOKEN": credentials.GetToken(),
		"GITLAB_TOKEN": credentials.GetToken(),

		"BROKER_URL":      brokerURL,
		"GITLAB_HOST":     brokerURL,
		"GITLAB_BASE_URL": brokerURL,
		"BROKER_MCP_URL":  brokerURL + "/api/v4/mcp",
		"BROKER_GIT_URL":  brokerURL + "/git/" + session.GetProjectPath() + ".git",
		"BROKER_BRANCH":   access.FormatBranchPrefix(session.GetId()) + "work",
	}
}

// buildModelVariables returns the variables with which the SDK of the provider of claim calls the model gateway.
func buildModelVariables(brokerURL string, claim *brokerv1.ClaimSessionResponse) map[string]string {
	gatewayURL, token := brokerURL+"/models/"+claim.GetModelProvider(), claim.GetCredentials().GetToken()
	switch access.ModelAPI(claim.GetModelApi()) {
	case access.ModelAPIAnthropic:
		return map[string]string{"ANTHROPIC_BASE_URL": gatewayURL, "ANTHROPIC_AUTH_TOKEN": token}
	case access.ModelAPIOpenAI:
		return map[string]string{"OPENAI_BASE_URL": gatewayURL + "/v1", "OPENAI_API_KEY": token}
	}
	return nil
}

// buildGitConfigVariables returns the GIT_CONFIG_* variables that make Git authenticate to brokerURL with the session
// token.
func buildGitConfigVariables(brokerURL string) map[string]string {
	settings := []struct{ key, value string }{
		// An empty value disables the credential helpers of the machine, which might store the token.
		{"credential.helper", ""},
		{"credential." + brokerURL + ".helper", `!f() { echo username=oauth2; echo "password=$BROKER_TOKEN"; }; f`},
		{"push.autoSetupRemote", "true"},
	}
	variables := map[string]string{"GIT_CONFIG_COUNT": strconv.Itoa(len(settings))}
	for index, setting := range settings {
		variables["GIT_CONFIG_KEY_"+strconv.Itoa(index)] = setting.key
		variables["GIT_CONFIG_VALUE_"+strconv.Itoa(index)] = setting.value
	}
	return variables
}

// inputFileEntry is one question of an earlier run with its answer.
type inputFileEntry struct {
	Status   string `json:"status"`
	Question string `json:"question"`
	Approved bool   `json:"approved"`
	Answer   string `json:"answer"`
}

// encodeInputFile returns the content of BROKER_INPUT_FILE: exchanges as a JSON array, oldest first.
func encodeInputFile(exchanges []*brokerv1.Exchange) []byte {
	entries := make([]inputFileEntry, len(exchanges))
	for index, exchange := range exchanges {
		entries[index] = inputFileEntry{
			Status:   client.Word(exchange.GetStatus()),
			Question: exchange.GetQuestion(),
			Approved: exchange.GetApproved(),
			Answer:   exchange.GetAnswer(),
		}
	}
	content, _ := text.FormatJSON(entries) // Encoding strings and booleans cannot fail.
	return []byte(text.IndentJSON(content) + "\n")
}
