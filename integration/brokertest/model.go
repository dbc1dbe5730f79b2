package brokertest

import (
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/gateway/modelproxy/modeltest"
)

// DefaultReplyText is the text of modeltest.DefaultReply.
const DefaultReplyText = "Hello, world."

// DefaultReplyCost is the cost of modeltest.DefaultReply in microdollars, at the prices of a [ModelFixture].
const DefaultReplyCost = 100*5 + 1000/2 + 200*10 + 50*25

// ModelFixture is a broker with two model providers, anthropic and openai, that are both served by Provider. Their
// models are those whose names begin with "large".
type ModelFixture struct {
	*Broker
	Provider *modeltest.Provider
}

// ModelKeyEnv is the environment of a broker that has the key of the fake provider.
var ModelKeyEnv = []string{"BROKER_MODEL_KEY_FAKE=" + modeltest.Key}

// BuildModelProviderSetup returns a setup of the providers of a [ModelFixture], at providerURL.
func BuildModelProviderSetup(providerURL string) string {
	const format = `
model_providers:
  - { name: anthropic, api: anthropic, url: %[1]q, key_env: BROKER_MODEL_KEY_FAKE, models: [%[2]s] }
  - { name: openai, api: openai, url: %[1]q, key_env: BROKER_MODEL_KEY_FAKE, models: [%[2]s] }`
	return fmt.Sprintf(format, providerURL, `{ name: "large*", input: 5, output: 25, cache_read: 0.5, cache_write: 10 }`)
}

// BuildModelFlowSetup returns a setup of [CallerFlow] whose only version has the YAML keys in versionKeys.
func BuildModelFlowSetup(versionKeys string) string {
	return BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0, " + versionKeys + " }]")
}

// NewModelFixture starts a broker with flags and [BaseSetup], in which [CallerFlow] uses the provider anthropic.
func NewModelFixture(t *testing.T, flags ...string) ModelFixture {
	t.Helper()
	provider := modeltest.NewProvider()
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close) // after the broker has exited, which ends any response that a test has left open
	broker := NewDeployment(t, ModelKeyEnv, flags...).StartReplica(t)
	broker.ApplySetup(BaseSetup, BuildModelProviderSetup(server.URL), BuildModelFlowSetup("model_provider: anthropic"))
	return ModelFixture{Broker: broker, Provider: provider}
}

// AssertChargedReplies asserts that sessionID has been charged for exactly replyCount times modeltest.DefaultReply.
func (f ModelFixture) AssertChargedReplies(sessionID, replyCount int64) {
	f.T.Helper()
	// An SDK stops reading at the last event of a stream, which precedes the commit of its charge.
	WaitUntil(f.T, "no request is in flight", func() bool {
		return f.CountRows("model_reservations") == 0
	})
	expected, actual := modeltest.DefaultReply.Usage, f.GetSession(sessionID).GetUsage()
	assert.Equal(f.T, replyCount*expected.Input, actual.GetInputTokens())
	assert.Equal(f.T, replyCount*expected.CacheRead, actual.GetCacheReadTokens())
	assert.Equal(f.T, replyCount*expected.CacheWrite, actual.GetCacheWriteTokens())
	assert.Equal(f.T, replyCount*expected.Output, actual.GetOutputTokens())
	assert.Equal(f.T, replyCount*DefaultReplyCost, actual.GetCostMicrousd())
}
