package integration

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// docsLookupPath is the path of GitLab's lookups about brokertest.DocsID.
const docsLookupPath = "/api/v4/projects/8"

// newGitLabWorkerFixture returns a fixture without a cache, in whose groups acme and initech workers run
// brokertest.WorkerFlow. It also returns the ID of a queued session in acme/docs.
func newGitLabWorkerFixture(t *testing.T) (fixture brokertest.GitLabFixture, sessionID int64) {
	t.Helper()
	fixture = brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	fixture.GitLab.PutGroup(gitlabtest.Group{ID: 20, Path: "initech"})
	for _, userID := range []int64{gitLabDeveloperID, gitLabAccountID, gitLabReaderID} {
		fixture.GitLab.PutMember("initech", gitlabtest.Member{UserID: userID, Level: gitlabtest.Developer})
	}
	fixture.ApplySetup(`
services:
  - { name: worker-service, can: [work], groups: [acme] }
  - { name: foreign-service, can: [work], groups: [initech] }
groups:
  - { id: 10, path: acme, flows: [{ id: 773, flow: developer/v1, version: 1.0.0, service_account: duo }] }
  - { id: 20, path: initech, flows: [{ id: 775, flow: developer/v1, version: 1.0.0, service_account: duo }] }`)
	request := &brokerv1.StartSessionRequest{Project: "acme/docs", Goal: "goal"}
	started, err := fixture.NewClientAs("developer").Sessions.StartSession(t.Context(), request)
	require.NoError(t, err)
	return fixture, started.Session.Id
}

// blockDocsLookups makes the requests for docsLookupPath wait until unblock is called. isBlocked reports whether one
// has arrived.
func blockDocsLookups(fixture brokertest.GitLabFixture) (isBlocked func() bool, unblock func()) {
	var hasArrived atomic.Bool
	unblocked := make(chan struct{})
	unblock = sync.OnceFunc(func() { close(unblocked) })
	fixture.T.Cleanup(unblock)
	fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == docsLookupPath {
			hasArrived.Store(true)
			<-unblocked
		}
		next.ServeHTTP(w, r)
	})
	return hasArrived.Load, unblock
}

func TestClaimNext_IsNotDelayedBySlowProject(t *testing.T) {
	t.Parallel()
	fixture, slowID := newGitLabWorkerFixture(t)
	otherID := fixture.QueueSession("goal")
	isBlocked, unblock := blockDocsLookups(fixture)
	slowClaims := make(chan *brokerv1.ClaimSessionResponse, 1)
	worker := fixture.NewClientAs("worker-service")
	go func() {
		claimed, _ := worker.Runs.ClaimSession(t.Context(), &brokerv1.ClaimSessionRequest{})
		slowClaims <- claimed
	}()
	brokertest.WaitUntil(t, "the first worker waits for GitLab", isBlocked)

	assert.Equal(t, otherID, claimNextRun(fixture.Broker, "worker-service", 0).GetSession().GetId())
	unblock()
	assert.Equal(t, slowID, (<-slowClaims).GetSession().GetId(), "the first claim must not have timed out")
}

func TestClaimNext_RetriesFailedAuthorizationInBackground(t *testing.T) {
	t.Parallel()
	fixture, failingID := newGitLabWorkerFixture(t)
	overrideGitLabRoute(fixture, docsLookupPath, newStaticHandler(http.StatusInternalServerError, "text/plain", ""))

	assert.Nil(t, claimNextRun(fixture.Broker, "worker-service", 0).GetSession())
	fixture.Process.WaitForStderr(`failed to authorize a queued run.*acme/docs.*\b1s`)

	isBlocked, unblock := blockDocsLookups(fixture)
	brokertest.WaitUntil(t, "the authorization is retried", func() bool {
		return claimNextRun(fixture.Broker, "worker-service", 0).GetSession() == nil && isBlocked()
	})
	unblock()

	assert.Equal(t, failingID, claimNextRun(fixture.Broker, "worker-service", 10).GetSession().GetId())
	assert.Equal(t, 1, strings.Count(fixture.Process.Stderr.String(), "failed to authorize"),
		"the worker must not have waited until the retry timed out")
}

func TestClaimTimeout_IsRenewedDuringOutageFor24Hours(t *testing.T) {
	t.Parallel()
	fixture, sessionID := newGitLabWorkerFixture(t)
	overrideGitLabRoute(fixture, docsLookupPath, newStaticHandler(http.StatusInternalServerError, "text/plain", ""))

	assert.Equal(t, brokertest.StatusCreated, expireClaimTimeout(fixture.Broker, sessionID, "23 hours").Status)
	assert.Equal(t, brokerv1.EndReason_END_REASON_NOT_CLAIMED,
		expireClaimTimeout(fixture.Broker, sessionID, "25 hours").EndReason)
}

func TestHandover_DetectsMoveInGitLab(t *testing.T) {
	t.Parallel()
	fixture, sessionID := newGitLabWorkerFixture(t)
	fixture.GitLab.PutProject(gitlabtest.Project{ID: brokertest.DocsID, Path: "initech/docs"})

	claimed := claimNextRun(fixture.Broker, "foreign-service", 30)

	assert.Equal(t, sessionID, claimed.GetSession().GetId())
	assert.Equal(t, "initech/docs", claimed.GetSession().GetProjectPath())
}
