// Package setup parses the file that `broker apply` loads, and resolves it against the stored directory.
package setup

import "go.yaml.in/yaml/v4"

// File is a parsed setup file. Its entries refer to each other by name, and every value records its line number.
//
// Resolve validates the values. The struct tags other than yaml only document the keys: the setupdoc command, which
// describes the tags, generates the JSON Schema and the reference page from them. A new key also needs a value in
// export_entries.go and in testdata/every_key.yaml, from which the export and the diff derive and are tested.
type File struct {
	Users           []userEntry           `yaml:"users" section:"User" omitted:"none" help:"The people who start sessions. Omit this key when GitLab is the directory."`
	ServiceAccounts []serviceAccountEntry `yaml:"service_accounts" section:"Service account" omitted:"none" help:"The accounts that jobs run as. They share IDs and usernames with users, and are members in the same way."`
	Services        []serviceEntry        `yaml:"services" section:"Service" omitted:"none" help:"The programs that call the broker with a token of their own."`
	ModelProviders  []modelProviderEntry  `yaml:"model_providers" section:"Model provider" omitted:"none" help:"The providers that the model gateway forwards to."`
	Flows           []flowEntry           `yaml:"flows" section:"Flow" omitted:"none" help:"The flows and agents that groups and projects can enable."`
	Groups          []groupEntry          `yaml:"groups" section:"Group" omitted:"none" help:"The top-level groups and subgroups."`
	Projects        []projectEntry        `yaml:"projects" section:"Project" omitted:"none" help:"The projects. When GitLab is the directory, a project needs an entry only for settings of its own."`

	sources sourceMap
}

// userEntry is a user, or the keys that a service account shares with a user.
type userEntry struct {
	ID       scalar `yaml:"id" required:"" type:"id" help:"Identifies the account across renames. With a real GitLab, use the account's ID in GitLab."`
	Username scalar `yaml:"username" required:"" help:"The case-insensitive name by which other entries refer to the account. Letters, digits, {_}, {.} and {-}."`
	Name     scalar `yaml:"name" omitted:"the username" help:"The name in Git commits."`
	Email    scalar `yaml:"email" required:"" help:"The email address in Git commits."`
	Blocked  scalar `yaml:"blocked" type:"boolean" default:"false" help:"If true, the broker refuses every request and session of the account."`
}

type serviceAccountEntry struct {
	User              userEntry `yaml:",inline"`
	CompositeIdentity scalar    `yaml:"composite_identity" type:"boolean" default:"true" help:"Lets the account act together with a user. If false, no session starts with this account."`
	GitLabTokenEnv    scalar    `yaml:"gitlab_token_env" omitted:"none" help:"The server's environment variable that holds the account's GitLab token. The name must begin with {BROKER_ACCOUNT_TOKEN_}."`
}

type serviceEntry struct {
	Name        scalar    `yaml:"name" required:"" help:"Identifies the service in its tokens and sessions. It is stored in lower case."`
	Permissions []scalar  `yaml:"can" required:"" type:"permission" help:"The permissions of the service. {delegate}: start sessions on behalf of users, and read and cancel those. {answer}: answer the sessions that it started. {introspect}: check session tokens. {work}: claim {worker} runs. {admin}: manage the broker, and read and cancel every session. {audit}: read the audit trail."`
	Groups      []scalar  `yaml:"groups" omitted:"none" help:"The top-level groups in which the service may act. Required unless {can} has only {admin} or {audit}."`
	Flows       allowlist `yaml:"flows" omitted:"every flow" help:"The names of the flows that the service may use. {[]} allows none."`
}

type modelProviderEntry struct {
	Name   scalar            `yaml:"name" required:"" help:"Identifies the provider in flow versions and in the gateway's URL. It is stored in lower case."`
	API    scalar            `yaml:"api" required:"" type:"model_api" help:"The protocol that the provider serves."`
	URL    scalar            `yaml:"url" required:"" help:"The base URL, without {/v1}."`
	KeyEnv scalar            `yaml:"key_env" required:"" help:"The server's environment variable that holds the API key. The name must begin with {BROKER_MODEL_KEY_}."`
	Models []modelPriceEntry `yaml:"models" required:"" section:"Model price" help:"The models that jobs may use."`
}

type modelPriceEntry struct {
	Name         scalar `yaml:"name" required:"" help:"The name of the model. A final {*} matches any suffix."`
	Input        scalar `yaml:"input" required:"" type:"usd" help:"The price of a million uncached input tokens."`
	Output       scalar `yaml:"output" required:"" type:"usd" help:"The price of a million output tokens."`
	CacheRead    scalar `yaml:"cache_read" type:"usd" omitted:"the input price" help:"The price of a million tokens that are read from the cache."`
	CacheWrite   scalar `yaml:"cache_write" type:"usd" omitted:"the input price" help:"The price of a million tokens that are written to the cache."`
	CacheWrite1h scalar `yaml:"cache_write_1h" type:"usd" omitted:"the cache write price" help:"The price of a million tokens that are written to Anthropic's one-hour cache."`
}

type flowEntry struct {
	ID           scalar         `yaml:"id" required:"" type:"id" help:"Identifies the flow across renames. MCP calls it {flow_item_id}."`
	Name         scalar         `yaml:"name" required:"" help:"The case-insensitive name by which a start request selects the flow, such as {developer/v1}."`
	Description  scalar         `yaml:"description" omitted:"empty" help:"The text that lists of flows display."`
	Type         scalar         `yaml:"type" type:"flow_type" default:"flow" help:"Determines which group setting applies: {custom_flows}, {custom_agents} or {third_party_flows}."`
	Foundational scalar         `yaml:"foundational" type:"boolean" default:"false" help:"If true, the flow needs no publisher, and the group settings for foundational flows apply to it."`
	Enabled      scalar         `yaml:"enabled" type:"boolean" default:"true" help:"If false, no session of the flow starts in any project."`
	Beta         scalar         `yaml:"beta" type:"boolean" default:"false" help:"If true, the flow runs only in top-level groups that set {beta_features}."`
	Plan         scalar         `yaml:"plan" type:"plan" default:"free" help:"The lowest plan that may run the flow."`
	Group        scalar         `yaml:"group" omitted:"none" help:"The path of the group that publishes the flow. Required unless the flow is foundational and not restricted."`
	Restricted   scalar         `yaml:"restricted" type:"boolean" default:"false" help:"If true, the flow runs only within the top-level group of its publisher."`
	Tools        allowlist      `yaml:"tools" omitted:"every tool" help:"The tools that the flow's sessions get from the broker. {[]} allows none. The agent's local tools are not affected."`
	Versions     []versionEntry `yaml:"versions" section:"Flow version" omitted:"none" help:"The versions that a group or project can enable."`
}

type versionEntry struct {
	Version       scalar            `yaml:"version" required:"" help:"The name of the version, such as {1.0.0}. It must be unique within the flow."`
	Draft         scalar            `yaml:"draft" type:"boolean" default:"false" help:"If true, no session starts with this version."`
	Command       []scalar          `yaml:"command" omitted:"none" help:"The program and the arguments that a worker or a CI job runs."`
	Env           map[string]scalar `yaml:"env" omitted:"none" help:"The environment variables of the command, by name. Names that the broker reserves, such as {BROKER_*} and {GITLAB_TOKEN}, are errors."`
	SecretEnv     []scalar          `yaml:"secret_env" omitted:"none" help:"The names of the variables that the worker or CI job passes on to the command. Their values are masked. Reserved names are errors."`
	AllowedHosts  []scalar          `yaml:"allowed_hosts" omitted:"none" help:"The hosts that a job in a sandbox can reach, besides the broker: {example.com} (ports 80 and 443), {example.com:8443}, {*.example.com} or {*}. A wildcard matches only public addresses."`
	ModelProvider scalar            `yaml:"model_provider" omitted:"none" help:"The name of the model provider that the job may call through the model gateway."`
	Budget        scalar            `yaml:"budget_usd" type:"usd" default:"10" help:"What one session may spend at its model provider."`
	Timeout       scalar            `yaml:"timeout" type:"duration" default:"1h" help:"The maximum lifetime of a run and its token, from {1s} to {24h}, such as {90m}."`
}

// namespaceEntry holds the keys that groups and projects share.
type namespaceEntry struct {
	ID        scalar            `yaml:"id" omitted:"the ID in GitLab" type:"id" help:"Identifies the group or project across renames. Required unless GitLab is the directory, where it must be the ID of {path}."`
	Path      scalar            `yaml:"path" required:"" help:"The case-insensitive full path, such as {acme/web}."`
	Members   map[string]scalar `yaml:"members" type:"role" omitted:"none" help:"The role of each username. An account's highest role in a project and its ancestor groups applies. Omit this key when GitLab is the directory."`
	Flows     []consumerEntry   `yaml:"flows" section:"Enabled flow" omitted:"none" help:"The flows that are enabled in a project, or in every project beneath a group. For each flow, the entry nearest to the project applies."`
	ToolRules map[string]scalar `yaml:"tool_rules" type:"effect" omitted:"none" help:"The effect for each tool name. The strictest rule of a project and of the groups above it applies."`

	AvailableFlows []consumerEntry `yaml:"available_flows" section:"Enabled flow" omitted:"none" help:"Entries as under {flows}, which are off until a Maintainer enables them in a project or an Owner in a group. They may also pin another released version."`
}

// consumerEntry enables a flow in a group or project.
type consumerEntry struct {
	ID             scalar `yaml:"id" omitted:"the stored ID, or a generated one" type:"id" help:"The consumer ID, unique across all groups and projects. MCP calls it {ai_catalog_item_consumer_id}."`
	Flow           scalar `yaml:"flow" required:"" help:"The name of the flow to enable."`
	Version        scalar `yaml:"version" required:"" help:"The version of the flow that runs."`
	ServiceAccount scalar `yaml:"service_account" omitted:"none" help:"The username of the service account that the jobs run as. Without one, every start is refused."`
	Runner         scalar `yaml:"runner" type:"runner" default:"worker" help:"Who executes the run and receives the session token: a worker, a GitLab CI job, or the caller that starts the session."`
}

type groupEntry struct {
	Namespace  namespaceEntry   `yaml:",inline"`
	Plan       scalar           `yaml:"plan" type:"plan" default:"ultimate" help:"The GitLab plan of the group. Valid only in a top-level group."`
	Settings   *settingsEntry   `yaml:"settings" section:"Group settings" omitted:"every default" help:"The settings for all projects of the group. Valid only in a top-level group."`
	MCPServers []mcpServerEntry `yaml:"mcp_servers" section:"MCP server" omitted:"none" help:"Additional MCP servers that a session's client connects to, without the session token and outside the tool rules. Valid only in a top-level group."`
}

type mcpServerEntry struct {
	Key scalar `yaml:"key" required:"" help:"The name of the server: up to 64 letters, digits, {_} and {-}. It cannot begin with {gitlab} or {orbit}."`
	URL scalar `yaml:"url" required:"" help:"The HTTP or HTTPS URL of the server, without a username or password."`
}

type settingsEntry struct {
	Duo                   scalar    `yaml:"duo" type:"boolean" default:"true" help:"If false, no session starts in the group."`
	Seats                 allowlist `yaml:"seats" omitted:"every user" help:"The usernames that may start sessions. {[]} allows none."`
	BetaFeatures          scalar    `yaml:"beta_features" type:"boolean" default:"false" help:"Allows the flows that set {beta}."`
	FoundationalFlows     scalar    `yaml:"foundational_flows" type:"boolean" default:"true" help:"Allows foundational flows."`
	FoundationalAllowlist allowlist `yaml:"foundational_allowlist" omitted:"every foundational flow" help:"The names of the foundational flows that may run. {[]} allows none."`
	CustomFlows           scalar    `yaml:"custom_flows" type:"boolean" default:"true" help:"Allows the flows of type {flow} that are not foundational."`
	CustomAgents          scalar    `yaml:"custom_agents" type:"boolean" default:"true" help:"Allows the flows of type {agent} that are not foundational."`
	ThirdPartyFlows       scalar    `yaml:"third_party_flows" type:"boolean" default:"true" help:"Allows the flows of type {third_party_flow}."`
	OwnFlowsOnly          scalar    `yaml:"own_flows_only" type:"boolean" default:"false" help:"If true, refuses the flows that another top-level group publishes. Foundational flows are exempt."`
	MonthlyBudget         scalar    `yaml:"monthly_budget_usd" type:"usd" omitted:"no limit" help:"What all sessions in the group may spend on models in a calendar month, in UTC."`
	UserMonthlyBudget     scalar    `yaml:"user_monthly_budget_usd" type:"usd" omitted:"no limit" help:"What the sessions of one user in the group may spend on models in a calendar month, in UTC."`
	MCPToolGovernance     scalar    `yaml:"mcp_tool_governance" type:"boolean" default:"true" help:"If false, the broker enforces no tool rules on its MCP tools or the GitLab proxy. Rules for native tools are still sent to the agent."`
	SessionVisibility     scalar    `yaml:"session_visibility" type:"session_visibility" default:"owner" help:"With {developers}, a project's Developers can read all of its sessions. If {owner} is stated, no project of the group can choose {developers}."`
}

type projectEntry struct {
	Namespace  namespaceEntry `yaml:",inline"`
	Visibility scalar         `yaml:"visibility" type:"visibility" default:"private" help:"Only members can see a {private} project. Omit this key when GitLab is the directory."`
	Archived   scalar         `yaml:"archived" type:"boolean" default:"false" help:"If true, no session starts in the project. Omit this key when GitLab is the directory."`
	Duo        scalar         `yaml:"duo" type:"boolean" default:"true" help:"If false, no session starts in the project."`

	SessionVisibility scalar `yaml:"session_visibility" type:"session_visibility" omitted:"the group's value" help:"With {developers}, the project's Developers can read all of its sessions, unless a group above it sets {owner}."`
}

// allowlist is a list that allows everything when its key is omitted. It remains a YAML node until parseAllowlist reads
// it, because a decoded slice cannot distinguish a null value, which is an error, from an omitted key.
type allowlist = yaml.Node
