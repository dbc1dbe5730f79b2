package integration

import (
	"fmt"
	"net/http"
	"strings"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// IDs of the users that brokertest.NewGitLabFixture creates. The IDs of bot users start at gitLabAccountID.
const (
	gitLabDeveloperID  = 101
	gitLabMaintainerID = 104
	gitLabAccountID    = 900
	gitLabReaderID     = 901
)

// gitLabWriteEvents is the argument of CountRows that selects the audit events of writes through the proxy.
const gitLabWriteEvents = "audit_events WHERE action = 'gitlab.write'"

// startInProject starts brokertest.CallerFlow in project, authenticating with token.
func startInProject(fixture brokertest.GitLabFixture, token, project string) (*brokerv1.StartSessionResponse, error) {
	request := &brokerv1.StartSessionRequest{Project: project, Flow: brokertest.CallerFlow, Goal: "goal"}
	return fixture.NewClient(token).Sessions.StartSession(fixture.Context(), request)
}

// startInShop starts brokertest.CallerFlow in brokertest.ShopPath as the user username.
func startInShop(fixture brokertest.GitLabFixture, username string) error {
	_, err := startInProject(fixture, fixture.GetToken(username), brokertest.ShopPath)
	return err
}

// overrideGitLabRoute makes handler serve the GitLab requests whose path contains pathSubstring. It replaces the
// previous interceptor.
func overrideGitLabRoute(fixture brokertest.GitLabFixture, pathSubstring string, handler http.HandlerFunc) {
	fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, pathSubstring) {
			handler(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// newStaticHandler returns a handler that responds to every request with statusCode, contentType and body.
func newStaticHandler(statusCode int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(statusCode)
		fmt.Fprint(w, body)
	}
}
