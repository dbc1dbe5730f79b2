package chaos

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/gateway/orbit/orbittest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestBroker_RecoversFromGitLabAndOrbitFaults(t *testing.T) {
	t.Parallel()
	gitLab, gitLabToken := startGitLab(t)
	orbit, err := orbittest.New(brokertest.Secret)
	require.NoError(t, err)
	t.Cleanup(orbit.Close)
	orbit.SetRows(orbittest.Row{Text: orbitRowText, Path: "1/10/"})
	h, _ := startTwoReplicas(t, buildSetupWithoutUsers(),
		fmt.Sprint("BROKER_HEARTBEAT_TIMEOUT=", heartbeatTimeout),
		"BROKER_GITLAB_URL="+gitLab.URL,
		"BROKER_GITLAB_TOKEN="+gitLabToken,
		"BROKER_GITLAB_CACHE_AGE=200ms",
		"BROKER_ORBIT_ADDRESS="+orbit.URL.String(),
		"BROKER_ORBIT_SECRET="+brokertest.Secret,
		"BROKER_ORBIT_QUERIES_PER_MINUTE=100000",
	)
	token := h.getReplica(0).GetToken("developer")
	for index := range replicaCount {
		brokertest.WaitUntil(t, "the replica has discovered Orbit's commands", func() bool {
			return strings.Contains(h.getReplica(index).PostMCP(token, orbitQueryMessage).Body, orbitRowText)
		})
	}
	h.includesOrbitQueries = true

	runGitLabFaults(h, gitLab)
	runOrbitFaults(h, orbit)
}

// buildSetupWithoutUsers returns brokertest.BaseSetup without its users and members, which GitLab supplies, and with a
// plan that includes Orbit.
func buildSetupWithoutUsers() string {
	_, setup, _ := strings.Cut(brokertest.BaseSetup, "service_accounts:")
	return "service_accounts:" + regexp.MustCompile(`members: \{.*?\}`).ReplaceAllString(setup, "plan: ultimate")
}

// startGitLab starts a fake GitLab with the users and the projects of brokertest.BaseSetup. It also returns the value
// for BROKER_GITLAB_TOKEN.
func startGitLab(t *testing.T) (gitLab *gitlabtest.GitLab, token string) {
	const directoryUserID = 901
	gitLab, err := gitlabtest.New()
	require.NoError(t, err)
	t.Cleanup(gitLab.Close)
	gitLab.PutGroup(gitlabtest.Group{ID: 10, Path: "acme"})
	gitLab.PutGroup(gitlabtest.Group{ID: 11, Path: "acme/web"})
	gitLab.PutProject(gitlabtest.Project{ID: 7, Path: brokertest.ShopPath})
	gitLab.PutProject(gitlabtest.Project{ID: brokertest.DocsID, Path: "acme/docs"})
	gitLab.PutGroup(gitlabtest.Group{ID: 20, Path: "globex"})
	gitLab.PutProject(gitlabtest.Project{ID: 9, Path: "globex/secret"})
	for user, level := range map[gitlabtest.User]int{
		{ID: 101, Username: "developer"}:                        gitlabtest.Developer,
		{ID: 105, Username: "colleague"}:                        gitlabtest.Developer,
		{ID: 102, Username: "reporter"}:                         gitlabtest.Reporter,
		{ID: 900, Username: "duo", Bot: true}:                   gitlabtest.Developer,
		{ID: directoryUserID, Username: "directory", Bot: true}: gitlabtest.Reporter,
	} {
		gitLab.PutUser(user)
		gitLab.PutMember("acme", gitlabtest.Member{UserID: user.ID, Level: level})
	}
	gitLab.PutMember("globex", gitlabtest.Member{UserID: directoryUserID, Level: gitlabtest.Reporter})
	return gitLab, gitLab.NewToken(gitlabtest.Token{UserID: directoryUserID, Scopes: []string{"read_api"}})
}

func runGitLabFaults(h *harness, gitLab *gitlabtest.GitLab) {
	h.runFault("GitLab: down for longer than the heartbeat timeout", func(w *workload) {
		w.sendHeartbeatsDuringOutage(func() {
			gitLab.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
			time.Sleep(outageDuration)
			gitLab.Intercept(nil)
		})
	})
	h.runFault("GitLab: high latency", func(*workload) {
		delay := selectByMode(100*time.Millisecond, 6*time.Second)
		gitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			time.Sleep(delay)
			next.ServeHTTP(w, r)
		})
		time.Sleep(3 * delay)
		gitLab.Intercept(nil)
	})
	h.runFault("GitLab: rate limit", func(w *workload) {
		w.injectUntilObserved(func() { gitLab.InjectRateLimit(1000, time.Second) })
		gitLab.InjectRateLimit(0, 0)
	})
	h.runFault("GitLab: invalid responses", func(w *workload) {
		bodies := []string{"<html>Sign in</html>", `{"id": 1`, "", "null", "{}", `"text"`, `{"id": "seven"}`}
		var requestCount atomic.Int64
		writeInvalidBody := func(writer http.ResponseWriter, _ *http.Request, _ http.Handler) {
			writer.Header().Set("Content-Type", "application/json")
			fmt.Fprint(writer, bodies[int(requestCount.Add(1))%len(bodies)])
		}
		w.injectUntilObserved(func() { gitLab.Intercept(writeInvalidBody) })
		gitLab.Intercept(nil)
	})
}

func runOrbitFaults(h *harness, orbit *orbittest.Orbit) {
	injectFaults := func(faults orbittest.Faults) func(*workload) {
		return func(w *workload) {
			w.injectUntilObserved(func() { orbit.SetFaults(faults) })
			orbit.SetFaults(orbittest.Faults{})
		}
	}
	h.runFault("Orbit: down", func(w *workload) {
		w.injectUntilObserved(orbit.Stop)
		brokertest.WaitUntil(h.t, "Orbit listens on its port again", func() bool { return orbit.Restart() == nil })
	})
	h.runFault("Orbit: high latency", func(w *workload) {
		delay := selectByMode(100*time.Millisecond, 3*time.Second)
		orbit.SetFaults(orbittest.Faults{Delay: delay, ResultDelay: delay})
		time.Sleep(3 * delay)
		if isLongRun { // only the broker's timeout ends these queries
			w.injectUntilObserved(func() { orbit.SetFaults(orbittest.Faults{Delay: time.Hour}) })
		}
		orbit.SetFaults(orbittest.Faults{})
	})
	h.runFault("Orbit: rate limit", injectFaults(orbittest.Faults{RateLimited: true}))
	h.runFault("Orbit: invalid responses", injectFaults(orbittest.Faults{InvalidResponse: true}))
	h.expectsExhaustedCredits = true
	h.runFault("Orbit: credits exhausted", injectFaults(orbittest.Faults{CreditsExhausted: true}))
	h.expectsExhaustedCredits = false
}
