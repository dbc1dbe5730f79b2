package tool

// The toolsets that contain a tool of this broker.
const (
	ToolsetCore          Toolset = "core"
	ToolsetMergeRequests Toolset = "merge_requests"
	ToolsetWorkItems     Toolset = "work_items"
	ToolsetAgentPlatform Toolset = "duo_agent_platform"
	ToolsetOrbit         Toolset = "orbit"
)

// Toolsets maps each of GitLab's toolsets to whether it is enabled by default.
var Toolsets = map[Toolset]bool{
	"meta":               true,
	ToolsetCore:          true,
	ToolsetMergeRequests: true,
	ToolsetWorkItems:     true,
	"repository":         true,
	"ci":                 true,
	ToolsetAgentPlatform: true,
	"wikis":              false,
	"code_security":      false,
	ToolsetOrbit:         false,
}

// SessionTools are the tools that manage sessions. The broker always serves them.
var SessionTools = []Definition{
	{Name: "start_duo_session", Toolset: ToolsetAgentPlatform, Audience: AudienceUsers},
	{
		Name:     "get_duo_session",
		Aliases:  []ServedName{"get_duo_workflow_status"},
		Toolset:  ToolsetAgentPlatform,
		ReadOnly: true,
		Audience: AudienceUsers | AudienceSessions,
	},
	{
		Name:     "get_duo_session_log",
		Toolset:  ToolsetAgentPlatform,
		ReadOnly: true,
		Audience: AudienceUsers | AudienceSessions,
	},
	{
		Name:     "list_duo_sessions",
		Toolset:  ToolsetAgentPlatform,
		ReadOnly: true,
		Audience: AudienceUsers | AudienceSessions,
	},
	{Name: "send_duo_session_input", Toolset: ToolsetAgentPlatform, Audience: AudienceUsers},
	{Name: "cancel_duo_session", Toolset: ToolsetAgentPlatform, Audience: AudienceUsers},
	{Name: "list_duo_agents_and_flows", Toolset: ToolsetAgentPlatform, ReadOnly: true, Audience: AudienceUsers},
}

// GitLabTools are the tools that call GitLab. The broker serves them if GitLab is configured.
var GitLabTools = []Definition{
	{
		Name:     "search",
		Aliases:  []ServedName{"gitlab_search"},
		Toolset:  ToolsetCore,
		ReadOnly: true,
		Audience: AudienceSessions,
	},
	{Name: "get_issue", Toolset: ToolsetWorkItems, ReadOnly: true, Audience: AudienceSessions},
	{Name: "get_merge_request", Toolset: ToolsetMergeRequests, ReadOnly: true, Audience: AudienceSessions},
	{
		Name:     "save_note",
		Aliases:  []ServedName{"create_merge_request_note", "create_workitem_note", "create_work_item_note"},
		Toolset:  ToolsetCore,
		Audience: AudienceSessions,
	},
}

// NativeTools maps each tool of the Duo Workflow Service that accepts rules to whether it is pre-approved when no rule
// applies.
var NativeTools = func() map[NativeName]bool {
	// These tools only read from GitLab.
	preApprovedTools := []NativeName{
		"ascp_list_components", "ascp_list_scans", "build_review_merge_request_context", "ci_linter",
		"evaluate_vuln_fp_status", "extract_lines_from_text", "fetch_glql_schema", "get_commit", "get_commit_comments",
		"get_commit_diff", "get_current_user", "get_downstream_pipelines", "get_epic", "get_epic_note",
		"get_failing_bridge_jobs", "get_glql_schema", "get_issue", "get_issue_note", "get_job_logs",
		"get_merge_request", "get_merge_request_conflicts", "get_pipeline_failing_jobs", "get_project",
		"get_repository_file", "get_repository_files", "get_security_finding_details", "get_session_context",
		"get_vulnerability_details", "get_wiki_page", "get_work_item", "get_work_item_notes", "get_work_item_statuses",
		"gitlab__user_search", "gitlab_api_get", "gitlab_blob_search", "gitlab_commit_search",
		"gitlab_documentation_search", "gitlab_graphql", "gitlab_group_project_search", "gitlab_issue_search",
		"gitlab_merge_request_search", "gitlab_milestone_search", "gitlab_note_search", "gitlab_wiki_blob_search",
		"list_all_merge_request_notes", "list_commits", "list_epic_notes", "list_epics", "list_group_audit_events",
		"list_instance_audit_events", "list_issue_notes", "list_issues", "list_merge_request_diffs",
		"list_mr_discussions", "list_project_audit_events", "list_repository_tree", "list_security_findings",
		"list_vulnerabilities", "list_work_items", "run_glql_query",
	}
	// As in GitLab, these include the tools that read the job's own files.
	promptingTools := []NativeName{
		"add_merge_request_reviewers", "ascp_create_component", "ascp_create_scan", "ascp_create_security_context",
		"confirm_vulnerability", "create_branch", "create_commit", "create_epic", "create_file_with_contents",
		"create_issue", "create_issue_note", "create_merge_request", "create_merge_request_diff_note",
		"create_merge_request_note", "create_vulnerability_issue", "create_work_item", "create_work_item_note",
		"dismiss_vulnerability", "edit_file", "find_files", "grep", "link_vulnerability_to_issue",
		"link_vulnerability_to_merge_request", "list_dir", "mkdir", "post_sast_fp_analysis_to_gitlab",
		"post_secret_fp_analysis_to_gitlab", "read_file", "read_files", "reply_to_discussion",
		"revert_to_detected_vulnerability", "run_command", "run_git_command", "run_tests", "set_discussion_resolved",
		"set_form_permissions", "submit_mr_review", "update_epic", "update_issue", "update_merge_request",
		"update_vulnerability_severity", "update_work_item",
	}
	nativeTools := map[NativeName]bool{}
	for _, name := range preApprovedTools {
		nativeTools[name] = true
	}
	for _, name := range promptingTools {
		nativeTools[name] = false
	}
	return nativeTools
}()
