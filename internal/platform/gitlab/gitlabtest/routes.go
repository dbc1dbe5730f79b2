package gitlabtest

import (
	"net/http"
	"strings"
)

func (g *GitLab) newRouter() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", g.serveGit)
	mux.Handle("/api/", g.newHTTPHandler(func(*apiRequest) *response {
		return newErrorResponse(http.StatusNotFound, "404 Not Found")
	}))
	mux.Handle("GET /.well-known/openid-configuration", g.newHTTPHandler(g.getDiscoveryDocument))
	mux.HandleFunc("GET /oauth/discovery/keys", g.serveJWKS)
	mux.Handle("GET /oauth/token/info", g.newHTTPHandler(g.getOAuthTokenInfo))
	mux.Handle("GET /oauth/authorize", g.newHTTPHandler(g.authorizeSignIn))
	mux.Handle("POST /oauth/token", g.newHTTPHandler(g.redeemCode))

	// extraScopes are the scopes that a route accepts in addition to api and, for reads, read_api.
	addRoute := func(route string, handler apiHandler, extraScopes ...string) {
		method, path, _ := strings.Cut(route, " ")
		mux.Handle(method+" /api/v4"+path, g.newHTTPHandler(g.authenticateRequest(handler, extraScopes)))
	}
	addRoute("GET /personal_access_tokens/self", requireToken(getCurrentToken), anyScope)
	addRoute("GET /user", requireToken(g.getCurrentUser), "read_user", "ai_features", "ai_workflows")
	addRoute("GET /users", g.listUsers, "read_user")
	addRoute("GET /users/{user}", requireToken(g.getUser), "read_user")
	addRoute("GET /groups/{group}", g.resolveGroup(g.getGroup))
	addRoute("GET /groups/{group}/projects", g.resolveGroup(g.listGroupProjects))
	addRoute("GET /groups/{group}/members/all/{user}", requireToken(g.resolveGroup(g.getGroupMember)))

	g.addProjectRoutes(func(route string, minLevel int, handler apiHandler, extraScopes ...string) {
		method, path, _ := strings.Cut(route, " ")
		addRoute(method+" /projects/{project}"+path, g.resolveProject(minLevel, handler), extraScopes...)
	})
	return mux
}

// addProjectRoutes calls addRoute for each route under /projects/{project}, with the access level that it requires.
func (g *GitLab) addProjectRoutes(addRoute func(route string, minLevel int, handler apiHandler, scopes ...string)) {
	addRoute("GET", Guest, g.getProject)
	addRoute("GET /members/all/{user}", Guest, requireToken(g.getProjectMember))
	addRoute("GET /search", Guest, requireToken(g.searchProject), "mcp")

	addRoute("GET /repository/branches", Reporter, g.listBranches)
	addRoute("GET /repository/branches/{branch}", Reporter, g.getBranch)
	addRoute("GET /protected_branches", Reporter, listProtectedBranches)
	addRoute("GET /repository/tree", Reporter, listTree)
	addRoute("GET /repository/files/{file}", Reporter, resolveFile(getFile))
	addRoute("GET /repository/files/{file}/raw", Reporter, resolveFile(getRawFile))
	addRoute("GET /repository/commits", Reporter, listCommits)
	addRoute("GET /repository/commits/{sha}", Reporter, resolveCommit(getCommit))
	addRoute("GET /repository/commits/{sha}/diff", Reporter, resolveCommit(getCommitDiff))

	addRoute("GET /issues", Guest, g.listIssues)
	addRoute("GET /issues/{iid}", Guest, resolveIssue(g.getIssue), "mcp")
	addRoute("GET /merge_requests", Reporter, g.listMergeRequests)
	addRoute("POST /merge_requests", Developer, g.createMergeRequest, "mcp")
	addRoute("GET /merge_requests/{iid}", Reporter, resolveMergeRequest(g.getMergeRequest), "mcp")
	addRoute("PUT /merge_requests/{iid}", Developer, resolveMergeRequest(g.updateMergeRequest))
	addRoute("GET /merge_requests/{iid}/diffs", Reporter, resolveMergeRequest(listMergeRequestDiffs), "mcp")
	addRoute("GET /merge_requests/{iid}/approvals", Reporter, resolveMergeRequest(getApprovals), "mcp")
	addRoute("GET /merge_requests/{iid}/commits", Reporter, resolveMergeRequest(listMergeRequestCommits), "mcp")
	addRoute("GET /merge_requests/{iid}/pipelines", Reporter, resolveMergeRequest(g.listMergeRequestPipelines), "mcp")

	addNoteRoutes := func(path string, minLevel int, resolveIssuable func(apiHandler) apiHandler) {
		addRoute("GET "+path+"/notes", minLevel, resolveIssuable(g.listNotes))
		addRoute("POST "+path+"/notes", minLevel, resolveIssuable(g.createNote))
		addRoute("GET "+path+"/discussions", minLevel, resolveIssuable(g.listDiscussions))
		addRoute("POST "+path+"/discussions/{discussion}/notes", minLevel, resolveIssuable(g.createNote))
	}
	addNoteRoutes("/issues/{iid}", Guest, resolveIssue)
	addNoteRoutes("/merge_requests/{iid}", Reporter, resolveMergeRequest)

	addRoute("POST /pipeline", Developer, g.createPipeline)
	addRoute("GET /pipelines", Reporter, g.listPipelines)
	addRoute("GET /pipelines/{pipeline}", Reporter, g.resolvePipeline(g.getPipeline))
	addRoute("POST /pipelines/{pipeline}/cancel", Developer, g.resolvePipeline(g.cancelPipeline))
	addRoute("GET /pipelines/{pipeline}/jobs", Reporter, g.resolvePipeline(g.listJobs), "mcp")
	addRoute("GET /jobs/{job}", Reporter, resolveJob(g.getJob))
	addRoute("GET /jobs/{job}/trace", Reporter, resolveJob(getJobTrace))
}
