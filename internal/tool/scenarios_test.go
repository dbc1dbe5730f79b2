package tool_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/tool"
)

// gitLabCatalog is a subset of GitLab's catalog, for which GitLab's behavior is known.
var gitLabCatalog = tool.NewCatalog([]tool.Definition{
	{Name: "search", Aliases: []tool.ServedName{"gitlab_search"}, ReadOnly: true, Audience: tool.AudienceSessions},
	{Name: "get_merge_request", ReadOnly: true, Audience: tool.AudienceSessions},
	{
		Name:     "list_merge_requests",
		Aliases:  []tool.ServedName{"gitlab_merge_request_search"},
		ReadOnly: true,
		Audience: tool.AudienceSessions,
	},
	{Name: "get_job", Aliases: []tool.ServedName{"get_job_log"}, ReadOnly: true, Audience: tool.AudienceSessions},
	{
		Name:     "save_note",
		Aliases:  []tool.ServedName{"create_merge_request_note", "create_workitem_note", "create_work_item_note"},
		Audience: tool.AudienceSessions,
	},
}, tool.NativeTools)

const (
	canonicalNames     = "search get_merge_request list_merge_requests get_job save_note"
	readOnlyClaimNames = "gitlab_search gitlab_get_merge_request gitlab_list_merge_requests gitlab_get_job"
	readOnlyNames      = "search gitlab_search get_merge_request list_merge_requests " +
		"gitlab_merge_request_search get_job get_job_log"
)

// subtractNames returns the space-separated names in all that are not in excluded.
func subtractNames(all, excluded string) []string {
	isExcluded := func(name string) bool { return slices.Contains(strings.Fields(excluded), name) }
	return slices.DeleteFunc(strings.Fields(all), isExcluded)
}

func TestBuildClientConfig_MatchesGitLabScenarios(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		policy tool.Policy
		// The other fields are space-separated names. deny and ask are the expected lists of the claim.
		deny, ask string
		// excluded are the names that the session does not get, and notPreApproved those that need a prompt.
		excluded, notPreApproved string
	}{
		"1: no rules": {},
		"2: deny search": {
			policy:   tool.Policy{Group: tool.Rules{"search": tool.Deny}},
			deny:     "gitlab_search",
			excluded: "search gitlab_search"},
		// Intentional difference from GitLab: an ask rule removes the tool from PreApprovedTools.
		"3: ask search": {
			policy:         tool.Policy{Group: tool.Rules{"search": tool.Ask}},
			ask:            "gitlab_search",
			notPreApproved: "search gitlab_search",
		},
		"5: deny a name that both kinds have": {
			policy:   tool.Policy{Project: tool.Rules{"get_merge_request": tool.Deny}},
			deny:     "get_merge_request gitlab_get_merge_request",
			excluded: "get_merge_request",
		},
		"6: the same with governance disabled": {
			policy: tool.Policy{
				Project:            tool.Rules{"get_merge_request": tool.Deny, "search": tool.Deny, "save_note": tool.Deny},
				GovernanceDisabled: true,
			},
			deny: "get_merge_request",
		},
		"7: deny native tools": {
			policy: tool.Policy{Group: tool.Rules{"run_command": tool.Deny, "read_file": tool.Deny}},
			deny:   "run_command read_file",
		},
		// The configuration equals GitLab's. The decision for a call intentionally differs: see
		// TestDecideCall_DeniesOnlyScopeOfNativeRule.
		"8: deny a narrower search": {
			policy: tool.Policy{Group: tool.Rules{"gitlab_issue_search": tool.Deny}},
			deny:   "gitlab_issue_search",
		},
		"9: deny a native tool that is an alias": {
			policy:   tool.Policy{Group: tool.Rules{"gitlab_merge_request_search": tool.Deny}},
			deny:     "gitlab_merge_request_search gitlab_list_merge_requests",
			excluded: "list_merge_requests gitlab_merge_request_search",
		},
		"11: two rules on one served tool": {
			policy: tool.Policy{
				Group: tool.Rules{"create_merge_request_note": tool.Deny, "create_work_item_note": tool.Allow},
			},
			deny:     "create_merge_request_note gitlab_save_note",
			excluded: "save_note create_merge_request_note create_workitem_note create_work_item_note",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			actual := tool.Set{Catalog: gitLabCatalog, Policy: test.policy}.BuildClientConfig()
			assert.ElementsMatch(t, strings.Fields(test.deny), text.ToStrings(actual.Claim.Deny))
			assert.ElementsMatch(t, strings.Fields(test.ask), text.ToStrings(actual.Claim.Ask))
			assert.Subset(t, text.ToStrings(actual.Claim.Allow), subtractNames(readOnlyClaimNames, test.deny+" "+test.ask))
			deniedNames := slices.Collect(maps.Keys(gitLabCatalog.GetDeniedServedTools(actual.Claim.Deny)))
			assert.ElementsMatch(t, strings.Fields(test.excluded), text.ToStrings(deniedNames))
			assert.ElementsMatch(t, subtractNames(readOnlyNames, test.excluded), text.ToStrings(actual.Header))
			assert.ElementsMatch(
				t,
				subtractNames(readOnlyNames, test.excluded+" "+test.notPreApproved),
				text.ToStrings(actual.PreApproved),
			)
			if test.excluded == "" {
				assert.Nil(t, actual.Tools)
			} else {
				assert.ElementsMatch(t, subtractNames(canonicalNames, test.excluded), text.ToStrings(actual.Tools))
			}
		})
	}
}

// Scenario 4.
func TestGetDeniedServedTools_IgnoresNativeNames(t *testing.T) {
	t.Parallel()
	assert.Equal(t, map[tool.ServedName]bool{"search": true, "gitlab_search": true, "get_merge_request": true},
		gitLabCatalog.GetDeniedServedTools([]tool.ClaimName{"gitlab_search", "run_command", "gitlab_get_merge_request"}))
}

// Scenario 10.
func TestGetDeniedServedTools_IgnoresPrefixedAlias(t *testing.T) {
	t.Parallel()
	assert.Empty(t, gitLabCatalog.GetDeniedServedTools([]tool.ClaimName{"gitlab_get_job_log"}))
}

// Scenario 12.
func TestBuildClientConfig_ReturnsEmptyListsIfOnlySelectedToolIsDenied(t *testing.T) {
	t.Parallel()
	policy := tool.Policy{Group: tool.Rules{"search": tool.Deny}, Selection: []tool.ConfiguredName{"search"}}
	actual := tool.Set{Catalog: gitLabCatalog, Policy: policy}.BuildClientConfig()
	assert.Equal(t, []tool.ClaimName{"gitlab_search"}, actual.Claim.Deny)
	assert.Empty(t, actual.Header)
	assert.Equal(t, []tool.ServedName{}, actual.Tools)
	assert.Equal(t, []tool.ServedName{}, actual.PreApproved)
}

// Scenario 13, an intentional difference from GitLab: every session is governed. With three empty lists a client's own
// pre-approvals would apply, so even a flow without tools gets a non-empty claim.
func TestBuildClientConfig_ClaimIsNeverEmpty(t *testing.T) {
	t.Parallel()
	policy := tool.Policy{GovernanceDisabled: true, Selection: []tool.ConfiguredName{}}
	actual := tool.Set{Catalog: gitLabCatalog, Policy: policy}.BuildClientConfig()
	assert.NotEmpty(t, actual.Claim.Allow)
	assert.Equal(t, []tool.ClaimName{}, actual.Claim.Deny)
}

func TestDecideCall_DeniesOnlyScopeOfNativeRule(t *testing.T) {
	t.Parallel()
	set := tool.Set{Catalog: gitLabCatalog, Policy: tool.Policy{Group: tool.Rules{"gitlab_issue_search": tool.Deny}}}
	assert.Equal(
		t,
		tool.Deny,
		set.DecideCall(tool.Call{Served: "search", Natives: []tool.NativeName{"gitlab_issue_search"}}).Effect,
	)
	assert.Equal(
		t,
		tool.NoRule,
		set.DecideCall(tool.Call{Served: "search", Natives: []tool.NativeName{"gitlab_blob_search"}}).Effect,
	)
}

func TestDecideCall_AppliesStrictestRuleUnderAnyName(t *testing.T) {
	t.Parallel()
	set := tool.Set{Catalog: gitLabCatalog, Policy: tool.Policy{
		Group:   tool.Rules{"gitlab_search": tool.Ask, "gitlab_save_note": tool.Allow},
		Project: tool.Rules{"search": tool.Allow, "get_job_log": tool.Deny},
	}}
	assert.Equal(
		t,
		tool.Decision{Effect: tool.Ask, Origin: tool.OriginGroup, Rule: "gitlab_search"},
		set.DecideCall(tool.Call{Served: "search"}),
	)
	assert.Equal(
		t,
		tool.Decision{Effect: tool.Deny, Origin: tool.OriginProject, Rule: "get_job_log"},
		set.DecideCall(tool.Call{Served: "get_job"}),
	)
	assert.Contains(t, set.BuildClientConfig().PreApproved, tool.ServedName("save_note"))
}

func TestNativeTools_DoNotCollideWithPrefixedServedNames(t *testing.T) {
	t.Parallel()
	catalog := tool.NewCatalog(slices.Concat(tool.SessionTools, tool.GitLabTools), tool.NativeTools)
	prefixedCount := 0
	for native := range tool.NativeTools {
		if stripped, ok := strings.CutPrefix(string(native), "gitlab_"); ok {
			prefixedCount++
			assert.Nil(
				t,
				catalog.FindServedTool(tool.ServedName(stripped)),
				"a deny on %s would also deny a served tool",
				native,
			)
		}
	}
	assert.Equal(t, 12, prefixedCount)
}
