package brokertest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

// Credentials that the fixtures configure.
const (
	// AdminToken is the value of BROKER_ADMIN_TOKEN.
	AdminToken = "admin-token-for-the-tests-0123456789"
	// Secret is the value of BROKER_SECRET.
	Secret = "secret-for-the-tests-0123456789abcdef"
	// ModelKey is the value of MODEL_KEY in the environment of a worker.
	ModelKey = "model-key-that-must-not-leak"
)

// Deployment is the state that the replicas of a broker share.
type Deployment struct {
	DatabaseURL string
	// Env and Flags are passed to `broker serve` for each replica that is started.
	Env, Flags []string
	// Tokens caches the result of [Broker.GetToken] by the name of the token's owner.
	Tokens sync.Map
}

// NewDeployment creates an empty database and returns a deployment that has no replica. env overrides the default
// environment, which raises the rate limits.
func NewDeployment(t *testing.T, env []string, flags ...string) *Deployment {
	t.Helper()
	databaseURL := CreateDatabase(t)
	separator := "?"
	if strings.Contains(databaseURL, "?") {
		separator = "&"
	}
	defaultEnv := []string{
		"BROKER_DATABASE_URL=" + databaseURL + separator + "pool_max_conns=4",
		"BROKER_SECRET=" + Secret,
		"BROKER_ADMIN_TOKEN=" + AdminToken,
		"BROKER_LISTEN=127.0.0.1:0",
		"BROKER_STARTS_PER_MINUTE=100000",
		"BROKER_GITLAB_LOOKUPS_PER_MINUTE=100000",
		"BROKER_MCP_CALLS_PER_MINUTE=100000",
	}
	return &Deployment{DatabaseURL: databaseURL, Env: slices.Concat(defaultEnv, env), Flags: flags}
}

// StartReplica starts a replica with the additional flags and waits until it listens. All replicas have the public URL
// of the first one.
func (d *Deployment) StartReplica(t *testing.T, flags ...string) *Broker {
	t.Helper()
	process := StartCommand(t, d.Env, slices.Concat([]string{"serve"}, d.Flags, flags)...)
	address := process.WaitForStderr(`"listen":"([^"]+)"`)
	publicURL := process.WaitForStderr(`"url":"([^"]+)"`)
	d.Env = append(d.Env, "BROKER_PUBLIC_URL="+publicURL)
	return &Broker{T: t, URL: "http://" + address, Process: process, Deployment: d}
}

// Broker is one running replica.
type Broker struct {
	// T is the test that the methods fail. See [Broker.ForTest].
	T *testing.T
	// URL is the base URL of this replica.
	URL        string
	Process    *Process
	Deployment *Deployment
}

// NewBroker starts a broker with flags on an empty database and applies [BaseSetup].
func NewBroker(t *testing.T, flags ...string) *Broker {
	t.Helper()
	broker := NewDeployment(t, nil, flags...).StartReplica(t)
	broker.ApplySetup(BaseSetup)
	return broker
}

// StartReplica starts another replica of the same deployment with the additional flags.
func (b *Broker) StartReplica(flags ...string) *Broker {
	b.T.Helper()
	return b.Deployment.StartReplica(b.T, flags...)
}

// Restart starts a replica at the address of b, whose process must have exited.
func (b *Broker) Restart() *Broker {
	b.T.Helper()
	return b.StartReplica("--listen", strings.TrimPrefix(b.URL, "http://"))
}

// ForTest returns a copy of b whose methods fail the subtest t.
func (b *Broker) ForTest(t *testing.T) *Broker {
	copied := *b
	copied.T = t
	return &copied
}

// Context returns the context of b.T.
func (b *Broker) Context() context.Context { return b.T.Context() }

// NewClient returns an RPC client that authenticates with token.
func (b *Broker) NewClient(token string) *client.Client { return client.New(HTTPClient, b.URL, token) }

// NewAdminClient returns an RPC client that authenticates with [AdminToken].
func (b *Broker) NewAdminClient() *client.Client { return b.NewClient(AdminToken) }

// NewClientAs returns an RPC client that authenticates as the user or service name.
func (b *Broker) NewClientAs(name string) *client.Client {
	b.T.Helper()
	return b.NewClient(b.GetToken(name))
}

// GetToken returns the API token of the user or service name, which it creates on the first call. The name of a
// service ends in "-service".
func (b *Broker) GetToken(name string) string {
	b.T.Helper()
	if cached, found := b.Deployment.Tokens.Load(name); found {
		return cached.(string)
	}
	request := &brokerv1.CreateTokenRequest{User: name}
	if strings.HasSuffix(name, "-service") {
		request = &brokerv1.CreateTokenRequest{Service: name}
	}
	token := b.CreateToken(request)
	b.Deployment.Tokens.Store(name, token)
	return token
}

// CreateToken sends request as the admin and returns the secret of the new token.
func (b *Broker) CreateToken(request *brokerv1.CreateTokenRequest) string {
	b.T.Helper()
	response, err := b.NewAdminClient().Admin.CreateToken(b.Context(), request)
	require.NoError(b.T, err)
	return response.Secret
}

// ApplySetup applies each of the YAML documents setups, in order, with force.
func (b *Broker) ApplySetup(setups ...string) {
	b.T.Helper()
	for _, setup := range setups {
		request := &brokerv1.ApplyRequest{Content: []byte(setup), Force: true}
		_, err := b.NewAdminClient().Admin.Apply(b.Context(), request)
		require.NoError(b.T, err)
	}
}

// RunCLI starts the broker program with args, as a client of b that authenticates with token. It does not wait.
func (b *Broker) RunCLI(token string, args ...string) *Process {
	b.T.Helper()
	return StartCommand(b.T, []string{"BROKER_URL=" + b.URL, "BROKER_TOKEN=" + token}, args...)
}

// StartWorker starts `broker worker --trust-jobs` with args, as worker-service, and waits until it polls for sessions.
// The variables MODEL_KEY and UNLISTED let a test check what a job inherits.
func (b *Broker) StartWorker(args ...string) *Process {
	b.T.Helper()
	env := []string{
		"BROKER_URL=" + b.URL,
		"BROKER_TOKEN=" + b.GetToken("worker-service"),
		"MODEL_KEY=" + ModelKey,
		"UNLISTED=private",
	}
	worker := StartCommand(b.T, env, append([]string{"worker", "--trust-jobs"}, args...)...)
	worker.WaitForStderr(`"working"`)
	return worker
}
