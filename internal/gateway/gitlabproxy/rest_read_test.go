package gitlabproxy

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/tool"
)

const getProject = "GET /api/v4/projects/7"

var unknownRoute = expectForbidden("not a route that the proxy allows")

func TestServeREST_AllowsOnlySessionProject(t *testing.T) {
	otherProject := expectForbidden("valid only in acme/shop")
	outsideProjects := expectForbidden("outside /api/v4/projects/")
	f := newFixture(t)
	for path, expected := range map[string]outcome{
		"projects/7":               allowed,
		"projects/acme%2Fshop":     allowed,
		"projects/ACME%2fShop":     allowed,
		"projects/acme%2Fold-shop": allowed,
		"projects/8":               otherProject,
		"projects/07":              otherProject,
		"projects/acme/shop":       otherProject,
		"projects/acme%252Fshop":   otherProject,
		"projects/acme%2Fdocs":     otherProject,
		"projects/7%2F..%2F8":      otherProject,
		"projects":                 outsideProjects,
		"projects/":                outsideProjects,
		"projects//issues":         outsideProjects,
		"groups/10/search":         outsideProjects,
		"user":                     outsideProjects,
	} {
		f.assertRequestOutcome(expected, "GET /api/v4/"+path, "")
	}
}

func TestServeREST_AllowsOnlyListedReadRoutes(t *testing.T) {
	f := newFixture(t)
	for _, path := range []string{
		"", "/search?scope=blobs",
		"/issues", "/issues/1", "/issues/1/notes", "/issues/1/discussions",
		"/repository/tree", "/repository/files/a", "/repository/files/a/raw", "/repository/branches",
		"/repository/branches/main", "/repository/commits", "/repository/commits/abc", "/repository/commits/abc/diff",
		"/merge_requests", "/merge_requests/1", "/merge_requests/1/commits", "/merge_requests/1/pipelines",
		"/merge_requests/1/approvals", "/merge_requests/1/diffs", "/merge_requests/1/notes",
		"/merge_requests/1/discussions", "/pipelines", "/pipelines/1", "/pipelines/1/jobs", "/jobs/1", "/jobs/1/trace",
	} {
		f.assertRequestOutcome(allowed, getProject+path, "")
	}
	for _, path := range []string{
		"/", "//issues", "/issues/", "/Issues", "/issues%2F1", "/issues/1.json", "/../8", "/%2e%2e/8",
		"/variables", "/members/all", "/hooks", "/access_tokens", "/repository/archive", "/repository/files/a/blame",
		"/pipelines/1/variables", "/jobs", "/jobs/1/artifacts",
	} {
		f.assertRequestOutcome(unknownRoute, getProject+path, "")
	}
}

func TestServeREST_ValidatesPathSegments(t *testing.T) {
	f := newFixture(t)
	for id, expected := range map[string]outcome{
		"1":                   allowed,
		"999999999999999999":  allowed,
		"9999999999999999999": unknownRoute,
		"0":                   unknownRoute,
		"01":                  unknownRoute,
		"-1":                  unknownRoute,
		"+1":                  unknownRoute,
		"1%0A":                unknownRoute,
		"%D9%A1":              unknownRoute, // an Arabic-Indic digit
	} {
		f.assertRequestOutcome(expected, getProject+"/issues/"+id, "")
	}
	for _, name := range []string{"README.md", "docs/a b.md", ".gitignore", "a..b", "...", "100%", "é", "a?b#c"} {
		f.assertRequestOutcome(allowed, getProject+"/repository/files/"+url.PathEscape(name), "")
	}
	for _, name := range []string{
		"", ".", "..", "../a", "a/..", "a/./b", "a//b", "/a", "a/", `a\b`, "%2e%2e", "a%2Fb", "a\x00", "a\n", "\xff",
	} {
		f.assertRequestOutcome(unknownRoute, getProject+"/repository/files/"+url.PathEscape(name), "")
	}
}

func TestServeREST_ValidatesQueryParameters(t *testing.T) {
	unknownScope := expectForbidden("search in a scope other than blobs, commits, issues")
	f := newFixture(t)
	for target, expected := range map[string]outcome{
		"/issues?page=2&per_page=5&state=opened": allowed,
		"/issues?iids[]=1&iids[]=2":              allowed,
		"/issues?page=1&page=2":                  expectForbidden(`send the parameter "page" more than once`),
		"/issues?sudo=1":                         expectForbidden(`send the parameter "sudo"`),
		"/issues?sudo[]=1":                       expectForbidden(`send the parameter "sudo[]"`),
		"/issues?private_token=x":                expectForbidden(`send the parameter "private_token"`),
		"/issues?access_token=x":                 expectForbidden(`send the parameter "access_token"`),
		"/issues?job_token=x":                    expectForbidden(`send the parameter "job_token"`),
		"/issues?id=8":                           expectForbidden(`send the parameter "id"`),
		"/issues?PAGE=1":                         expectForbidden(`send the parameter "PAGE"`),
		"/issues?labels[a]=1":                    expectForbidden(`send the parameter "labels[a]"`),
		"/issues?page=1;sudo=1":                  expectForbidden("malformed or ambiguous query string"),
		"/issues?search=%zz":                     expectForbidden("malformed or ambiguous query string"),
		"/search?scope=issues&search=a":          allowed,
		"/search?scope=issues&group_id=10":       expectForbidden(`send the parameter "group_id"`),
		"/search?search=a":                       unknownScope,
		"/search?scope=projects":                 unknownScope,
		"/search?scope=issues&scope[]=blobs":     unknownScope,
	} {
		f.assertRequestOutcome(expected, getProject+target, "")
	}
}

func TestServeREST_RefusesOverrideHeaders(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{
		"sudo", "JOB-TOKEN", "Deploy-Token", "X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override",
	} {
		expected := expectForbidden("send the header " + http.CanonicalHeaderKey(name))
		f.assertRequestOutcome(expected, getProject, "", name, "")
	}
}

func TestServeREST_RebuildsRequestAndFiltersResponse(t *testing.T) {
	f := newFixture(t)
	response, err := f.sendRequest("GET /api/v4/projects/acme%2Fshop/repository/files/docs%2Fa.md/raw?ref=main", "")
	require.NoError(t, err)
	assert.Equal(t, []string{getProject + "/repository/files/docs%2Fa%2Emd/raw?ref=main"}, f.drainRequests())
	assert.JSONEq(t, `{"method":"GET","path":"repository/files/docs/a.md/raw","query":{"ref":["main"]}}`,
		f.tools.lastCall.GetArguments())
	assert.Equal(t, "3", response.Header().Get("X-Total"))
	assert.Equal(t, "sandbox", response.Header().Get("Content-Security-Policy"))
	assert.Empty(t, response.Header().Get("Set-Cookie"))

	f.setResponse(
		http.StatusOK,
		`{"id":7,"runners_token":"a","import_url":"b","import_error":"c","custom_attributes":[]}`,
	)
	response, err = f.sendRequest(getProject, "")
	require.NoError(t, err)
	assert.JSONEq(t, `{"id":7}`, response.Body.String())
}

func TestServeREST_SelectsToolsByRouteAndQuery(t *testing.T) {
	f := newFixture(t)
	for target, expected := range map[string]tool.Call{
		"/issues":             newNativeToolCall("list_issues", "list_work_items"),
		"/issues?search=a":    newNativeToolCall("list_issues", "list_work_items", "gitlab_issue_search"),
		"/issues?search[]=a":  newNativeToolCall("list_issues", "list_work_items", "gitlab_issue_search"),
		"/issues/1":           newServedToolCall("get_issue", "get_work_item"),
		"/search?scope=blobs": newServedToolCall("search", "gitlab_blob_search"),
	} {
		f.assertRequestOutcome(allowed, getProject+target, "")
		assert.Equal(t, []tool.Call{expected}, f.tools.lastCall.Uses, target)
		assert.Subset(t, ListProxiedTools(), expected.Natives, target)
	}
}

func TestRewriteLinks_KeepsOnlyPaginationParameters(t *testing.T) {
	header := `<https://gitlab.test/x?cursor=c&id=7>; rel="next", <https://gitlab.test/x?page=1>; rel="first"`
	actual := rewriteLinks(header, "https://broker.test/issues", url.Values{"state": {"opened"}, "page": {"2"}})
	expected := `<https://broker.test/issues?cursor=c&state=opened>; rel="next", ` +
		`<https://broker.test/issues?page=1&state=opened>; rel="first"`
	assert.Equal(t, expected, actual)
}
