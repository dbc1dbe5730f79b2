package gitlab

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

const (
	runnerProjectID   = 7
	runnerProjectPath = "acme/runner"
	testSessionID     = 42
)

// runnerFixture is a fake GitLab with a runner project, and a client that may run pipelines in it.
type runnerFixture struct {
	fake   *gitlabtest.GitLab
	client *RunnerClient
}

func newRunnerFixture(t *testing.T) runnerFixture {
	t.Helper()
	fake, client := startFakeGitLab(t)
	fake.PutProject(gitlabtest.Project{ID: runnerProjectID, Path: runnerProjectPath})
	return runnerFixture{fake: fake, client: addRunnerUser(fake, client, 1)}
}

// addRunnerUser adds userID as a Maintainer of the runner project, and returns a client with that user's token.
func addRunnerUser(fake *gitlabtest.GitLab, client *Client, userID int64) *RunnerClient {
	fake.PutUser(gitlabtest.User{ID: userID, Username: "runner"})
	fake.PutMember(runnerProjectPath, gitlabtest.Member{UserID: userID, Level: gitlabtest.Maintainer})
	token := fake.NewToken(gitlabtest.Token{UserID: userID, Scopes: []string{"api"}})
	return NewRunnerClient(client, token, runnerProjectPath, "main", MaxCacheAge)
}

func createPipeline(t *testing.T, client *RunnerClient, sessionID int64) Pipeline {
	t.Helper()
	pipeline, err := client.CreatePipeline(t.Context(), runnerProjectID, sessionID)
	require.NoError(t, err)
	return pipeline
}

func TestGetProjectID_ReportsInvisibleProject(t *testing.T) {
	fixture := newRunnerFixture(t)
	fixture.fake.RemoveMember(runnerProjectPath, 1)
	_, err := fixture.client.GetProjectID(t.Context())
	requireReason(t, reasonUnavailable, err)
	assert.ErrorIs(t, err, ErrNoRunnerProject)
}

func TestCreatePipeline_SendsOnlySessionID(t *testing.T) {
	fixture := newRunnerFixture(t)
	pipeline := createPipeline(t, fixture.client, testSessionID)
	assert.False(t, pipeline.HasEnded())
	assert.Equal(t, map[string]string{"session_id": "42"}, fixture.fake.ListPipelines(runnerProjectID)[0].Inputs)
}

func TestCancelPipeline_ReturnsResultingState(t *testing.T) {
	fixture := newRunnerFixture(t)
	pipelineID := createPipeline(t, fixture.client, testSessionID).ID

	pipeline, found, err := fixture.client.CancelPipeline(t.Context(), runnerProjectID, pipelineID)
	require.NoError(t, err)
	assert.True(t, found)
	assert.True(t, pipeline.HasEnded())

	_, found, err = fixture.client.CancelPipeline(t.Context(), runnerProjectID, pipelineID+100)
	require.NoError(t, err)
	assert.False(t, found)
}

func TestFindSessionPipeline_MatchesOnlyOwnNewPipeline(t *testing.T) {
	fixture := newRunnerFixture(t)
	own := createPipeline(t, fixture.client, testSessionID)
	createPipeline(t, fixture.client, testSessionID+1)
	createPipeline(t, addRunnerUser(fixture.fake, fixture.client.Client, 2), testSessionID)

	for _, testCase := range []struct {
		name               string
		createdSince       time.Time
		previousPipelineID int64
		expectedID         int64
	}{
		{"new pipeline", own.CreatedAt, 0, own.ID},
		{"created earlier", own.CreatedAt.Add(time.Millisecond), 0, 0},
		{"pipeline of the previous run", own.CreatedAt, own.ID, 0},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			actual, found, err := fixture.client.FindSessionPipeline(
				t.Context(), runnerProjectID, testSessionID, testCase.createdSince, testCase.previousPipelineID,
			)
			require.NoError(t, err)
			assert.Equal(t, testCase.expectedID != 0, found)
			assert.Equal(t, testCase.expectedID, actual.ID)
		})
	}
}
