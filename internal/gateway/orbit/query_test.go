package orbit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
	"example.com/broker/internal/gateway/orbit/orbittest"
)

func TestExecuteQuery_ReturnsOnlyAuthorizedRows(t *testing.T) {
	f := newFixture(t)
	f.fake.SetRows(
		newRow("allowed", newProjectResource(1)),
		newRow("denied", newProjectResource(2)),
		newRow("partly denied", newProjectResource(1), newProjectResource(2)),
		orbittest.Row{Text: "other group", Path: "1/220/"},
		newRow("user", orbittest.Resource{Type: "user", Ability: "read_user", ID: 1}),
		newRow("note", newProjectResource(1), orbittest.Resource{Type: "note", Ability: "read_note", ID: 1}),
	)
	f.startDiscovery()

	result, err := f.executeCommand(QueryCommand, traversalQuery, allowProjects(1))
	require.NoError(t, err)
	assert.Equal(t, Result{Text: "allowed", WithheldTypes: []string{"note", "user"}}, result)

	const rawQuery = `{"query":"{\"query_type\":\"neighbors\"}","format":"raw"}`
	result, err = f.executeCommand(QueryCommand, rawQuery, allowProjects(1))
	require.NoError(t, err)
	assert.JSONEq(t, `{"result":{"rows":["allowed"]},"query_type":"neighbors","row_count":1}`, result.Text)
}

func TestExecuteQuery_RequiresEveryAbilityOfType(t *testing.T) {
	newOtherResource := func(id int64) orbittest.Resource {
		return orbittest.Resource{Type: "project", Ability: "other", ID: id}
	}
	f := newFixture(t)
	f.fake.SetRows(
		newRow("1", newProjectResource(1)),
		newRow("2", newOtherResource(2)),
		newRow("3", newProjectResource(3), newOtherResource(3)),
		newRow("4", newProjectResource(4), newOtherResource(4)),
	)
	f.startDiscovery()
	var actualChecks []string
	checkPermission := func(_ context.Context, _, ability string, ids []int64) (map[int64]bool, bool, error) {
		actualChecks = append(actualChecks, fmt.Sprint(ability, ids))
		return map[int64]bool{1: true, 2: true, 3: ability == "other", 4: ability != "other"}, true, nil
	}

	result, err := f.executeCommand(QueryCommand, traversalQuery, checkPermission)
	require.NoError(t, err)
	assert.Equal(t, Result{Text: "1\n2"}, result)
	assert.Equal(t, []string{"other[1 2 3 4]", "read_code[1 2 3 4]"}, actualChecks)
}

func TestBuildRedactionResponse_WithholdsResourceWithoutAbility(t *testing.T) {
	required := &orbitv1.RedactionRequired{Resources: []*orbitv1.ResourceToAuthorize{
		{ResourceType: "project", ResourceIds: []int64{1}},
		{ResourceType: "note"},
	}}
	response, withheldTypes, err := buildRedactionResponse(t.Context(), required, allowProjects(1))
	require.NoError(t, err)
	assert.Empty(t, response.GetAuthorizations()[0].GetAuthorized())
	assert.Equal(t, []string{"project"}, withheldTypes)
}

func TestExecuteQuery_ReturnsPermissionCheckError(t *testing.T) {
	f := newFixture(t)
	f.fake.SetRows(newRow("allowed", newProjectResource(1)))
	f.startDiscovery()
	expectedErr := errors.New("the directory is unavailable")
	failCheck := func(context.Context, string, string, []int64) (map[int64]bool, bool, error) {
		return nil, true, expectedErr
	}

	_, err := f.executeCommand(QueryCommand, traversalQuery, failCheck)
	assert.Same(t, expectedErr, err)
	f.waitUntil(func() bool { return f.fake.CountOpenStreams() == 0 })
}

func TestExecuteQuery_ClosesStreamOnCancellation(t *testing.T) {
	for _, faults := range []orbittest.Faults{{Delay: time.Minute}, {ResultDelay: time.Minute}} {
		f := newFixture(t)
		f.fake.SetRows(newRow("allowed", newProjectResource(1)))
		command := f.startDiscovery().FindCommand(QueryCommand)
		f.fake.SetFaults(faults)
		ctx, cancel := context.WithCancel(t.Context())
		queryErr := make(chan error, 1)
		go func() {
			_, err := f.client.ExecuteCommand(ctx, alice, command, json.RawMessage(traversalQuery), allowProjects(1))
			queryErr <- err
		}()
		f.waitUntil(func() bool { return f.fake.CountOpenStreams() == 1 })
		time.Sleep(30 * time.Millisecond) // lets the redaction finish, unless faults.Delay blocks it
		cancel()
		f.waitUntil(func() bool { return f.fake.CountOpenStreams() == 0 })
		assert.ErrorIs(t, <-queryErr, context.Canceled)
	}
}

func TestExecuteQuery_SendsSubjectAsClaims(t *testing.T) {
	f := newFixture(t)
	command := f.startDiscovery().FindCommand(QueryCommand)
	sessionSubject := alice
	sessionSubject.FromSession, sessionSubject.SessionID = true, 99
	for _, subject := range []Subject{alice, sessionSubject} {
		_, err := f.client.ExecuteCommand(t.Context(), subject, command, json.RawMessage(traversalQuery), nil)
		require.NoError(t, err)
	}

	userClaims, sessionClaims := f.fake.ListCalls()[0].Claims, f.fake.ListCalls()[1].Claims
	assert.InDelta(t, time.Now().Unix(), userClaims.IssuedAt, 10)
	assert.Equal(t, orbittest.Claims{
		Issuer:         "gitlab",
		Audience:       "gitlab-knowledge-graph",
		Subject:        "user:7",
		IssuedAt:       userClaims.IssuedAt,
		ExpiresAt:      userClaims.IssuedAt + 300,
		UserID:         7,
		Username:       "alice",
		SourceType:     "mcp",
		OrganizationID: 1,
		MinAccessLevel: 20,
		Realm:          "self-managed",
		InstanceID:     "instance",
		Paths:          []orbittest.GroupPath{{Path: "1/22/", Levels: []int32{30}}},
	}, userClaims)
	assert.Equal(t, "dws", sessionClaims.SourceType)
	assert.Equal(t, "99", sessionClaims.SessionID)
}

func BenchmarkExecuteQuery(b *testing.B) {
	f := newFixture(b)
	f.client.config.RefreshInterval = time.Hour
	f.fake.SetRows(newRow("allowed", newProjectResource(1)))
	f.startDiscovery()
	for b.Loop() {
		_, err := f.executeCommand(QueryCommand, traversalQuery, allowProjects(1))
		require.NoError(b, err)
	}
}
