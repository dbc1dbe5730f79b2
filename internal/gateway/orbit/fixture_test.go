package orbit

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/gateway/orbit/orbittest"
)

const (
	testSecret      = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	wrongSecret     = "a secret that the fake server does not have"
	anyObjectSchema = `{"type":"object"}`
	traversalQuery  = `{"query":{"query_type":"traversal"}}`
	waitTimeout     = 10 * time.Second
)

var alice = Subject{UserID: 7, Username: "alice", Paths: []TraversalPath{{GroupIDs: []int64{22}, Level: 30}}}

// fixture is a fake Orbit and a client of it. Discovery does not run until startDiscovery is called.
type fixture struct {
	t      testing.TB
	client *Client
	fake   *orbittest.Orbit
}

func newFixture(t testing.TB) fixture {
	t.Helper()
	fake, err := orbittest.New(testSecret)
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	return fixture{t: t, client: newTestClient(t, fake.URL, testSecret), fake: fake}
}

func newTestClient(t testing.TB, address *url.URL, secret string) *Client {
	t.Helper()
	client, err := NewClient(Config{
		Address:         address,
		Secret:          secret,
		OrganizationID:  1,
		InstanceID:      "instance",
		RefreshInterval: 10 * time.Millisecond,
		IsReservedName:  isReservedTestName,
		Logger:          slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	return client
}

func isReservedTestName(name string) bool { return name == "search" }

// startDiscovery runs discovery until the test ends, and returns the cached commands after the first attempt.
func (f fixture) startDiscovery() *CommandList {
	f.t.Helper()
	var waitGroup sync.WaitGroup
	waitGroup.Go(func() { f.client.RunDiscovery(f.t.Context()) })
	f.t.Cleanup(waitGroup.Wait)
	select {
	case <-f.client.initialWaitDone:
	case <-time.After(waitTimeout):
		f.t.Fatal("the first discovery attempt did not end the initial wait")
	}
	return f.client.GetCachedCommands()
}

func (f fixture) findCommand(name string) *Command {
	return f.client.GetCachedCommands().FindCommand(name)
}

// executeCommand executes the command with the given name for alice.
func (f fixture) executeCommand(name, arguments string, checkPermission PermissionCheck) (Result, error) {
	return f.client.ExecuteCommand(f.t.Context(), alice, f.findCommand(name), json.RawMessage(arguments), checkPermission)
}

func (f fixture) waitUntil(condition func() bool) {
	f.t.Helper()
	require.Eventually(f.t, condition, waitTimeout, 2*time.Millisecond)
}

// allowProjects returns a PermissionCheck that supports only projects, and authorizes projectIDs.
func allowProjects(projectIDs ...int64) PermissionCheck {
	return func(_ context.Context, resourceType, _ string, _ []int64) (map[int64]bool, bool, error) {
		authorized := map[int64]bool{}
		for _, projectID := range projectIDs {
			authorized[projectID] = true
		}
		return authorized, resourceType == "project", nil
	}
}

// newRow returns a row within the traversal path of alice.
func newRow(rowText string, resources ...orbittest.Resource) orbittest.Row {
	return orbittest.Row{Text: rowText, Path: "1/22/305/", Resources: resources}
}

func newProjectResource(id int64) orbittest.Resource {
	return orbittest.Resource{Type: "project", Ability: "read_code", ID: id}
}
